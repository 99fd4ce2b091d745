"""Weka's ARFF files, and KEEL's `.dat` files, which have the same form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from rulelode.engine.sources import cells
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import SourceFile
from rulelode.messages import RulelodeError, counted, note

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_CELL = re.compile(rf"""\s*((?:\d+\s+)?(?:{_QUOTED})|(?:[^,'"%\s][^,%]*?)?)\s*(,|%.*|$)""")
_WEIGHT = re.compile(r"(.+?)[,\s]\s*\{\s*([\d.eE+-]+)\s*\}\s*(%[^'\"]*)?")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_MISSING = ("?", "", "<null>")  # without quotes. The last is KEEL's.
_DATE_FIELDS = {  # Java's, and Polars'
    **{"yyyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "SSS": "%3f"},
    **{"a": "%p", "EEEE": "%A", "EEE": "%a", "E": "%a", "Z": "%#z", "X": "%#z", "XX": "%#z", "XXX": "%#z"},
}
_DEFAULT_DATES = "yyyy-MM-dd'T'HH:mm:ss"


@dataclass(frozen=True)
class _Attribute:
    name: str
    declared: str  # such as numeric, {a, b} or date "yyyy-MM-dd"

    @property
    def is_category(self) -> bool:
        return self.declared.lower().startswith(("{", "string"))

    @property
    def zero(self) -> str:
        """What a sparse row has where it says nothing."""
        return _cells(self.declared[1:].rpartition("}")[0])[0] if self.declared.startswith("{") else "0"

    def read(self, texts: pl.Series) -> pl.Series:
        if self.is_category:
            return texts
        if self.declared.lower().startswith("date"):
            return self._dates(texts, _unquoted(_cells(self.declared[4:])[0]) or _DEFAULT_DATES)
        whole = texts.cast(pl.Int64, strict=False)
        return whole if whole.count() == texts.count() else texts.cast(pl.Float64, strict=False)

    def _dates(self, texts: pl.Series, pattern: str) -> pl.Series:
        def spelt(field: re.Match[str]) -> str:
            if field[1] is not None:
                return field[1] or "'"
            if field[0].startswith("."):
                return "%.f"
            if field[0] not in _DATE_FIELDS:
                raise RulelodeError(f"The date format of {self.name!r} has the field {field[0]!r}. Write ISO dates.")
            return _DATE_FIELDS[field[0]]

        spelling = re.sub(r"'([^']*)'|\.S+|([A-Za-z])\2*", spelt, pattern.replace("%", "%%"))
        if "%I" in spelling and "%p" not in spelling:  # a slip for HH, which Java forgives
            spelling = spelling.replace("%I", "%H")
        # As in Weka, a field that the format lacks is that of 1970-01-01 00:00.
        for fields, start in (("Yy", "1970"), ("mbB", "1"), ("d", "1"), ("HI", "0"), ("M", "0")):
            if not re.search(f"%[{fields}]", spelling):
                texts, spelling = texts + f"|{start}", f"{spelling}|%{fields[0]}"
        try:
            moments = texts.str.to_datetime(spelling, time_unit="us", strict=False).dt.replace_time_zone(None)
        except pl.exceptions.ComputeError:
            raise RulelodeError(f"Cannot use the date format {pattern!r} of {self.name!r}. Write ISO dates.") from None
        return moments if re.search("[Hh]", re.sub("'.*?'", "", pattern)) else moments.dt.date()


def is_arff(file: SourceFile) -> bool:
    with file.opened() as lines:
        first = next((line.strip() for line in lines if line.strip()[:1] not in ("", "%")), "")
    return first.lower().startswith("@relation")


def arff_table(file: SourceFile) -> Table:
    """Every attribute is what the header declares. Instance weights become a column, which weighs the rows."""
    attributes, rows, weights = _parsed(file)
    frame = pl.DataFrame(rows, schema={str(place): pl.String for place in range(len(attributes))}, orient="row")
    names, columns = [attribute.name for attribute in attributes], []
    for attribute, texts in zip(attributes, frame, strict=True):
        texts = cells.without(
            texts, [*file.plan.missing_value, *([] if attribute.is_category else cells.MISSING_NUMBER)]
        )
        columns.append(attribute.read(texts))
        if len(strays := texts.filter(columns[-1].is_null()).drop_nulls()):
            raise RulelodeError(
                f"{file.name} declares {attribute.name!r} as {attribute.declared}, but has the value {strays[0]!r}. "
                f"{cells.stray_remedy(strays[0])}."
            )
    weight = None
    if any(weights):
        weight = next(name for name in ("weight", "instance_weight", "arff_weight") if name not in names)
        names, columns = (
            [*names, weight],
            [*columns, pl.Series([own or "1" for own in weights]).cast(float, strict=False)],
        )
        note(f"{file.name} gives its rows weights, which were read as the column {weight!r}.")
    table = frame_table({str(place): column for place, column in enumerate(columns)}).renamed(names)
    categories = [attribute.name for attribute in attributes if attribute.is_category]
    return replace(table, name=file.name, plan=file.plan, categories=categories, default_weight=weight)


def _parsed(file: SourceFile) -> tuple[list[_Attribute], list[list[str | None]], list[str | None]]:
    attributes: list[_Attribute] = []
    zeros: list[str] = []
    rows, weights, is_data = [], [], False
    with file.opened() as lines:
        for number, line in enumerate(map(str.strip, lines), 1):
            if not line or line.startswith("%"):
                continue
            try:
                if is_data:
                    weighted = _WEIGHT.fullmatch(line) if "}" in line else None
                    rows.append(_row(weighted[1].rstrip(", ") if weighted else line, zeros))
                    weights.append(weighted[2] if weighted else None)
                elif declaration := _ATTRIBUTE.fullmatch(line):
                    attributes.append(_Attribute(_unquoted(declaration[1]), declaration[2]))
                    zeros.append(attributes[-1].zero)
                elif not (is_data := line.lower().startswith("@data")) and not re.match("@(rel|inp|outp)", line, re.I):
                    raise ValueError("is no @relation, @attribute or @data line")
            except ValueError as error:
                raise RulelodeError(f"Line {number} of {file.name} {error}: {line[:80]!r}. Correct the line.") from None
    if not (is_data and attributes):
        raise RulelodeError(f"{file.name} needs @attribute lines and then @data.")
    return attributes, rows, weights


def _row(line: str, zeros: Sequence[str]) -> list[str | None]:
    row = _sparse_row(line, zeros) if line.startswith("{") else _cells(line if "," in line else line.replace("\t", ","))
    if len(row) != len(zeros):
        raise ValueError(f"has {counted(len(row), 'value')} for {counted(len(zeros), 'attribute')}")
    return [None if cell in _MISSING else _unquoted(cell) for cell in row]


def _sparse_row(line: str, zeros: Sequence[str]) -> list[str]:
    row = list(zeros)
    entries, _, rest = line[1:].rpartition("}")
    for place, value in (re.split(r"\s+|$", entry, maxsplit=1) for entry in _cells(entries) if entry):
        if (
            not (place.isdecimal() and int(place) < len(row) and value)
            or "}" in entries.split("'")[-1]
            or rest.strip()[:1] not in ("", "%")
        ):
            raise ValueError("is no sparse row of these attributes")
        row[int(place)] = value
    return row


def _cells(text: str) -> list[str]:
    if not re.search("['\"%]", text):
        return list(map(str.strip, text.split(",")))
    found, position = [], 0
    while cell := _CELL.match(text, position):
        found.append(cell[1])
        if cell[2] != ",":
            return found
        position = cell.end()
    raise ValueError("has a quote that is not closed")


def _unquoted(text: str) -> str:
    if not text.startswith(("'", '"')):
        return text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])
