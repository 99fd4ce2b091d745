"""Excel and OpenDocument sheets."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from rulelode.engine.sources import cells, headers
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, folded, listing, note, suggestion

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLED_ROWS = 500


def sheet_table(path: Path, name: str) -> Table:
    """Its cells are typed as a text file's are, so that a sheet and its CSV export agree."""
    import fastexcel

    dialect = current_dialect()
    try:
        book = fastexcel.read_excel(path)
        sheet = _chosen(name, book.sheet_names, dialect.sheet)

        def load(skipped: int, **options: object) -> pl.DataFrame:
            found = book.load_sheet(sheet, header_row=None, skip_rows=skipped, schema_sample_rows=None, **options)  # type: ignore[call-overload]
            return pl.DataFrame(found.to_arrow())

        top = load(dialect.skip_lines or 0, dtypes="string")
        margin = next((place for place, column in enumerate(top) if column.count()), 0)
        rows = [[(cell or "").strip() for cell in row[margin:]] for row in top[:_SAMPLED_ROWS].rows()]
        heading = headers.heading(name, rows)
        skipped = (dialect.skip_lines or 0) + heading.n_rows
        body = load(skipped) if top.height > heading.n_rows else top[:0]
        numbers = body
        if any(column.dtype == pl.String and column.str.contains(r"^-?\d+(\.\d+)?$").any() for column in body):
            # Beside text, number cells come rounded. Only they can be read as Booleans, which tells them apart.
            floats, is_number = load(skipped, dtypes="float"), load(skipped, dtypes="boolean")
            numbers = pl.DataFrame([own.set(mask.is_null(), None) for own, mask in zip(floats, is_number, strict=True)])
    except fastexcel.FastExcelError as error:
        raise RulelodeError(f"Cannot read {name}: {str(error).splitlines()[0]}. Is it a workbook, and whole?") from None
    texts = pl.DataFrame([_as_text(column, own) for column, own in zip(body, numbers, strict=True)][margin:])
    texts = texts.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    unnamed = [f"column{place}" for place in range(len(heading.names), texts.width) if texts[:, place].count()]
    columns = [column for place, column in enumerate(texts) if place < len(heading.names) or column.count()]
    table = frame_table({str(place): column for place, column in enumerate(columns)}).renamed(heading.names + unnamed)
    return replace(table, name=name, typing=cells.Typing(dialect))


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


def _as_text(column: pl.Series, numbers: pl.Series) -> pl.Series:
    """Number cells are written in full, and with the decimal mark of the text around them."""
    text = column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)
    if not (numbers.dtype.is_float() and (column.dtype.is_float() or column.dtype == pl.String)):
        return text
    is_number = numbers.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    if (current_dialect().decimal or cells.mark_in(text.filter(~is_number).drop_nulls()[:1000], ",")) == "comma":
        exact = exact.str.replace(".", ",", literal=True)
    return exact.zip_with(is_number, text).alias(column.name)
