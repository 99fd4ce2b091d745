"""Rows as an Excel sheet, in which text is always a text cell."""

import math
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from rulelode.engine.store.plain import for_csv, without_decimals
from rulelode.messages import RulelodeError

_ROWS, _COLUMNS, CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits
_EXACT_DIGITS = 10**15


def write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    frames, n_rows = [*_fitting(frames)], 1
    book = Workbook(path, {"constant_memory": True, "remove_timezone": True, "tmpdir": str(path.parent)})
    sheet = book.add_worksheet("rulelode")
    bold = book.add_format({"bold": True})
    day, moment = (book.add_format({"num_format": spelling}) for spelling in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))

    def write(row: int, place: int, value: Any, *style: Any) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, place, value)
        elif isinstance(value, date) and value.year >= 1900:
            sheet.write_datetime(row, place, value, day if type(value) is date else moment)
        elif (isinstance(value, float) and math.isfinite(value)) or (
            isinstance(value, int) and abs(value) < _EXACT_DIGITS
        ):
            sheet.write_number(row, place, value)
        elif value is not None and value == value:
            if len(text := str(value)) > CHARACTERS:
                raise RulelodeError(
                    f"A cell has {len(text):,} characters, and Excel holds {CHARACTERS:,}. Use .parquet or .csv."
                )
            if text.startswith("<r>"):  # XlsxWriter would take it for its own markup
                sheet.write_rich_string(row, place, text[0], book.add_format(), text[1:])
            else:
                sheet.write_string(row, place, text, *style)

    try:
        with book:
            for place, name in enumerate(frames[0].columns):
                write(0, place, name, bold)
                sheet.set_column(place, place, min(40, max(12, len(name) + 2)))
            sheet.freeze_panes(1, 0)
            for frame in frames:
                for row, values in enumerate(without_decimals(for_csv(frame, exact=True)).iter_rows(), n_rows):
                    for place, value in enumerate(values):
                        write(row, place, value)
                n_rows += frame.height
    except FileCreateError as error:
        raise error.args[0] from None


def _fitting(frames: Iterable[pl.DataFrame]) -> Iterable[pl.DataFrame]:
    n_rows = 1
    for frame in frames:
        if (n_rows := n_rows + frame.height) > _ROWS or frame.width > _COLUMNS:
            raise RulelodeError(
                f"An Excel sheet holds {_ROWS - 1:,} rows and {_COLUMNS:,} columns, and there are more. "
                "Use .parquet or .csv."
            )
        yield frame
