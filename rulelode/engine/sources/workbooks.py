"""Excel and OpenDocument sheets."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.sources import cells, headers, xlsx
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.precedent import mark_for
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import SourceFile
from rulelode.messages import RulelodeError, folded, listing, note, suggestion

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLED_ROWS = 500
_MIDNIGHT = " 00:00:00"
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}  # the others are spelt like #VALUE!
_ERROR = r"^#(N/A|[A-Z/0]+[!?])$"

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it warns of every empty column


def sheet_table(file: SourceFile) -> Table:
    """Its cells are typed as a text file's are, so that a sheet and its CSV export agree."""
    import fastexcel

    name, plan = file.name, file.plan
    try:
        book = fastexcel.read_excel(file.path)
        sheet = _chosen(name, book.sheet_names, plan.sheet)

        def load(skipped: int, **options: Any) -> Any:
            return book.load_sheet(sheet, header_row=None, skip_rows=skipped, schema_sample_rows=None, **options)

        def frame(skipped: int, **options: Any) -> pl.DataFrame:
            return pl.DataFrame(load(skipped, **options).to_arrow())

        whole = load(plan.skip_lines or 0, dtypes="string")
        top = _as_shown(whole)
        margin = next((place for place, column in enumerate(top) if column.count()), 0)
        sample = top[:_SAMPLED_ROWS, margin:].select(
            pl.all().fill_null("").str.strip_chars().str.strip_suffix(_MIDNIGHT).str.replace(_ERROR, "?")
        )
        heading = headers.heading(name, sample.rows(), plan)
        skipped = (plan.skip_lines or 0) + heading.n_rows
        body = numbers = frame(skipped) if top.height > heading.n_rows else top[:0]
        if any(column.dtype == pl.String and column.str.contains(r"^-?\d+(\.\d+)?$").any() for column in body):
            # Beside text, number cells come rounded. Only they can be read as Booleans, which tells them apart.
            floats = frame(skipped, dtypes="float")
            is_number = frame(skipped, dtypes="boolean")
            numbers = pl.DataFrame([own.set(mask.is_null(), None) for own, mask in zip(floats, is_number, strict=True)])
        left = whole.selected_columns[margin].absolute_index
    except fastexcel.FastExcelError as error:
        raise RulelodeError(f"Cannot read {name}: {str(error).splitlines()[0]}. Is it a workbook, and whole?") from None
    details = xlsx.Details.of(file.path, sheet)
    columns = []
    for place in range(body.width - margin):
        mark = mark_for(heading.names[place], plan, file.precedent) if place < len(heading.names) else None
        texts = _as_text(body[:, margin + place], numbers[:, margin + place], mark)
        # fastexcel drops errors, and words such as None among numbers.
        texts = texts.fill_null(top[heading.n_rows :, margin + place]) if texts.has_nulls() else texts
        columns.append(_padded(texts, details.digits.get(left + place, 0)))
    rows = pl.DataFrame(_unmerged(columns, details.merged, (skipped, left)))
    rows = rows.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    if rows.height:
        headers.note_totals(name, [rows[-1, 0] or ""])
    unnamed = [f"column{place}" for place in range(len(heading.names), rows.width) if rows[:, place].count()]
    columns = [column for place, column in enumerate(rows) if place < len(heading.names) or column.count()]
    table = frame_table({str(place): column for place, column in enumerate(columns)}).renamed(heading.names + unnamed)

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        """Formulas with no value matter only in the columns that are read."""
        unread = {left + place for place, each in enumerate(heading.names) if each not in names}
        places = {cell: xlsx.cell_at(cell) for cell in details.uncalculated}
        if empty := [cell for cell, (row, column) in places.items() if row >= skipped and column not in unread]:
            raise RulelodeError(
                f"{name} has formulas with no saved value, in {listing(empty)}. "
                "Open it in Excel or LibreOffice and save it, so that they are calculated."
            )
        return table.stream(names, size)

    return replace(table, name=name, stream=stream, typing=cells.Typing(plan), plan=plan)


def _as_shown(sheet: Any) -> pl.DataFrame:
    """Every cell as text, with errors as Excel shows them."""
    rows, faults = sheet.to_arrow_with_errors()
    places = defaultdict(list)
    for fault in faults.errors if faults else ():
        if error := re.search(r"Error\((\w+)\)", fault.detail):
            row, column = fault.offset_position
            places[column, _ERRORS.get(error[1], f"#{error[1].upper()}!")].append(row)
    columns = pl.DataFrame(rows).get_columns()
    for (column, text), own in places.items():
        columns[column] = columns[column].scatter(own, text)
    return pl.DataFrame(columns)


def _unmerged(
    columns: list[pl.Series], merged: list[tuple[xlsx.Cell, xlsx.Cell]], corner: xlsx.Cell
) -> list[pl.Series]:
    """A block that is merged down the table has its value in each of its rows. `corner` is the table's first cell."""
    origins: dict[int, np.ndarray] = {}
    for (first, column), (last, _) in merged:
        if first >= corner[0] and 0 <= (place := column - corner[1]) < len(columns):
            if place not in origins:
                origins[place] = np.arange(len(columns[place]))
            origins[place][first - corner[0] : last - corner[0] + 1] = first - corner[0]
    return [column.gather(origins[place]) if place in origins else column for place, column in enumerate(columns)]


def _chosen(name: str, sheets: list[str], wanted: str | None) -> str:
    if wanted is None:
        if len(sheets) > 1:
            note(f"Read the first sheet of {name}, {sheets[0]!r}. --sheet chooses among {listing(sheets)}.")
        return sheets[0]
    matching = [sheet for sheet in sheets if folded(sheet) == folded(wanted)]
    matching += [sheet for number, sheet in enumerate(sheets, 1) if str(number) == wanted]
    if not matching:
        raise RulelodeError(
            f"No sheet {wanted!r} in {name}. {suggestion(wanted, sheets, f'It has {listing(sheets)}.')}"
        )
    return matching[0]


def _as_text(column: pl.Series, numbers: pl.Series, mark: str | None) -> pl.Series:
    """Number cells are written in full, with the decimal mark given or else that of the text around them."""
    text = column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)
    if not (numbers.dtype.is_float() and (column.dtype.is_float() or column.dtype == pl.String)):
        return text
    is_number = numbers.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    if (mark or cells.mark_in(text.filter(~is_number).drop_nulls()[:1000], ",")) == "comma":
        exact = exact.str.replace(".", ",", literal=True)
    return exact.zip_with(is_number, text).alias(column.name)


def _padded(texts: pl.Series, digits: int) -> pl.Series:
    return texts.str.zfill(digits).zip_with(texts.str.contains(r"^\d+$").fill_null(False), texts) if digits else texts
