"""Weka's ARFF files, and KEEL's `.dat` files, which have the same form."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from rulelode.engine.sources import cells
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import opened
from rulelode.messages import RulelodeError, counted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_CELL = re.compile(rf"""\s*((?:\d+\s+)?(?:{_QUOTED})|(?:[^,'"%\s][^,%]*?)?)\s*(,|%.*|$)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def is_arff(path: Path, name: str) -> bool:
    with opened(path, name) as file:
        return (
            next((line.strip() for line in file if line.strip()[:1] not in ("", "%")), "")
            .lower()
            .startswith("@relation")
        )


def arff_table(path: Path, name: str) -> Table:
    """Nominal and string attributes stay categories, even where their values are digits."""
    zeros: list[str] = []  # what a sparse row has where it says nothing
    names, categories, rows, is_data = [], [], [], False
    with opened(path, name) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if not line or line.startswith("%"):
                continue
            try:
                if is_data:
                    rows.append(_row(line, zeros))
                elif attribute := _ATTRIBUTE.fullmatch(line):
                    names.append(_unquoted(attribute[1]))
                    kind = attribute[2]
                    zeros.append(_cells(kind[1:].rpartition("}")[0])[0] if kind.startswith("{") else "0")
                    categories += [names[-1]] if kind.lower().startswith(("{", "string")) else []
                elif not (is_data := line.lower().startswith("@data")) and not re.match("@(rel|inp|outp)", line, re.I):
                    raise ValueError("is no @relation, @attribute or @data line")
            except ValueError as error:
                raise RulelodeError(f"Line {number} of {name} {error}: {line[:80]!r}. Correct the line.") from None
    if not (is_data and names):
        raise RulelodeError(f"{name} needs @attribute lines and then @data.")
    frame = pl.DataFrame(rows, schema={str(place): pl.String for place in range(len(names))}, orient="row")
    table = frame_table(frame.select(pl.all().replace("<null>", None))).renamed(names)  # KEEL's word for missing
    return replace(table, name=name, typing=cells.Typing(current_dialect()), categories=categories)


def _row(line: str, zeros: list[str]) -> list[str]:
    if not line.startswith("{"):
        row = list(map(_unquoted, _cells(line if "," in line else line.replace("\t", ","))))
        if len(row) != len(zeros):
            raise ValueError(f"has {counted(len(row), 'value')} for {counted(len(zeros), 'attribute')}")
        return row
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
    return list(map(_unquoted, row))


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
