"""What an .xlsx file says of a sheet besides its values, which are all that fastexcel gives."""

import re
import warnings
import zipfile
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

_SAMPLED_ROWS = 500
_ZERO_PADDED = re.compile(r"00[0\\ -]*")
_MERGED = re.compile(rb'<mergeCell ref="(\w+):(\w+)"')
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f\b(?:[^>]*/>|[^<]*</f>)(?:<v>([^<]+))?')

Cell = tuple[int, int]  # a row and a column, from 0


@dataclass(frozen=True)
class Details:
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)  # the first and the last cell of each block
    uncalculated: list[str] = field(default_factory=list)  # formulas whose value was never saved, such as B2
    digits: dict[int, int] = field(default_factory=dict)  # of the columns shown with leading zeros, as postcodes are

    @classmethod
    def of(cls, path: Path, sheet: str) -> "Details":
        """Other kinds of workbook have none."""
        if not zipfile.is_zipfile(path):
            return cls()
        with zipfile.ZipFile(path) as parts:
            if "xl/workbook.xml" not in parts.namelist():
                return cls()
            book = parts.read("xl/workbook.xml")
            content = parts.read(_part_of(sheet, book, parts.read("xl/_rels/workbook.xml.rels")))
            has_padding = any(b'formatCode="00' in parts.read(p) for p in parts.namelist() if p.endswith("styles.xml"))
        return cls(
            [(cell_at(first.decode()), cell_at(last.decode())) for first, last in _MERGED.findall(content)],
            _uncalculated(content, asks_to_calculate=b'fullCalcOnLoad="1"' in book),
            _digits_shown(path, sheet) if has_padding else {},
        )


def cell_at(reference: str) -> Cell:
    """
    >>> cell_at("A1"), cell_at("AB12")
    ((0, 0), (11, 27))
    """
    letters, column = reference.rstrip("0123456789"), 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]) - 1, column - 1


def _part_of(sheet: str, book: bytes, links: bytes) -> str:
    entry = next(each for each in ElementTree.fromstring(book).iterfind(".//{*}sheet") if each.get("name") == sheet)
    link = next(value for key, value in entry.attrib.items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in ElementTree.fromstring(links) if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _uncalculated(content: bytes, asks_to_calculate: bool) -> list[str]:
    """Libraries that write formulas leave the value out, or put 0 for all and ask Excel to calculate on opening."""
    formulas = _FORMULA.findall(content) if b"<f" in content else []
    if asks_to_calculate and all(value in (b"", b"0") for *_, value in formulas):
        return [cell.decode() for cell, *_ in formulas]
    return [cell.decode() for cell, attributes, value in formulas if not value and b't="str"' not in attributes]


def _digits_shown(path: Path, sheet: str) -> dict[int, int]:
    """Only openpyxl gives a cell's format. It is slow, so it is asked only where the workbook has such a format."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about parts that it could not save again
        rows = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet].iter_rows()
        filled = [cell for row in islice(rows, _SAMPLED_ROWS) for cell in row if cell.value is not None]
    formats = {(cell.column - 1, cell.number_format.partition(";")[0]) for cell in filled if cell.data_type == "n"}
    return {column: spelling.count("0") for column, spelling in sorted(formats) if _ZERO_PADDED.fullmatch(spelling)}
