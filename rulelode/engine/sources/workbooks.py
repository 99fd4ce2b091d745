"""Excel and OpenDocument sheets."""

import logging
import re
import warnings
import zipfile
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from rulelode.engine.sources import cells, headers
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import format_of
from rulelode.messages import RulelodeError, folded, listing, note, suggestion

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLED_ROWS = 500
_MIDNIGHT = " 00:00:00"
_ZERO_PADDED = re.compile(r"00[0\\ -]*")

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it warns of every empty column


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
        sample = top[:_SAMPLED_ROWS, margin:].select(
            pl.all().fill_null("").str.strip_chars().str.strip_suffix(_MIDNIGHT)
        )
        heading = headers.heading(name, sample.rows())
        skipped = (dialect.skip_lines or 0) + heading.n_rows
        body = numbers = load(skipped) if top.height > heading.n_rows else top[:0]
        if any(column.dtype == pl.String and column.str.contains(r"^-?\d+(\.\d+)?$").any() for column in body):
            # Beside text, number cells come rounded. Only they can be read as Booleans, which tells them apart.
            floats = load(skipped, dtypes="float")
            is_number = load(skipped, dtypes="boolean")
            numbers = pl.DataFrame([own.set(mask.is_null(), None) for own, mask in zip(floats, is_number, strict=True)])
    except fastexcel.FastExcelError as error:
        raise RulelodeError(f"Cannot read {name}: {str(error).splitlines()[0]}. Is it a workbook, and whole?") from None
    digits = _digits_shown(path, sheet)
    columns = [_as_text(column, own) for column, own in zip(body, numbers, strict=True)][margin:]
    texts = pl.DataFrame([_padded(column, digits.get(place, 0)) for place, column in enumerate(columns)])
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


def _digits_shown(path: Path, sheet: str) -> dict[int, int]:
    """The columns whose numbers are shown with leading zeros, as postcodes are, from the first that has a value.
    Only openpyxl gives a cell's format. It is slow, so it is asked only where the workbook has such a format.
    """
    if format_of(path) not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as parts:
        if not any(b'formatCode="00' in parts.read(part) for part in parts.namelist() if part.endswith("styles.xml")):
            return {}
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about parts that it could not save again
        rows = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet].iter_rows()
        filled = [cell for row in islice(rows, _SAMPLED_ROWS) for cell in row if cell.value is not None]
    margin = min((cell.column for cell in filled), default=0)
    formats = {(cell.column - margin, cell.number_format.partition(";")[0]) for cell in filled if cell.data_type == "n"}
    return {place: spelling.count("0") for place, spelling in sorted(formats) if _ZERO_PADDED.fullmatch(spelling)}


def _padded(texts: pl.Series, digits: int) -> pl.Series:
    return texts.str.zfill(digits).zip_with(texts.str.contains(r"^\d+$").fill_null(False), texts) if digits else texts
