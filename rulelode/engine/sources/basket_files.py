"""Files with one basket a line: FIMI `.dat`, LUCS-KDD `.num`, and ragged CSV. Each is a list column, `items`."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO, Any

import polars as pl

from rulelode.engine.arrays import lists_of
from rulelode.engine.parts import LocalParts
from rulelode.engine.sources import cells, headers, notations
from rulelode.engine.sources.delimited import SEPARATORS, Sample
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.table import LIST_WIDTH, Table
from rulelode.engine.sources.text import opened
from rulelode.messages import RulelodeError, counted, note

_ITEMS_AT_A_TIME = 1_000_000


def spaced_table(name: str, paths: Sequence[Path], last_is_class: bool) -> Table:
    """Items between white space. In a `.num` file the last of each line is the target, `class`."""

    def split(lines: list[str]) -> pl.Series:
        return pl.Series(lines, dtype=pl.String).str.extract_all(r"[^\s\x1a\x{feff}]+")

    table = _records(name, paths, lambda file, _: file, split)
    if not last_is_class:
        return table

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        for (records,) in table.stream(["items"], size):
            columns = {"items": records.list.eval(pl.element().head(pl.len() - 1)), "class": records.list.last()}
            yield [columns[each] for each in names]

    return replace(table, column_names=["items", "class"], stream=stream, default_target="class")


def ragged_table(name: str, paths: Sequence[Path]) -> Table:
    """Items between separators, with no header. A blank cell is no item, and a blank line is no basket."""

    def rows(file: IO[str], path: Path) -> Iterator[list[str]]:
        sample = _sample(path, name)
        reader = csv.reader(file, delimiter=sample.separator, skipinitialspace=True, strict=True)
        return islice(reader, _rows_above_baskets(sample.rows, name), None)

    def split(lines: list[list[str]]) -> pl.Series:
        flat = pl.Series([cell for line in lines for cell in line], dtype=pl.String)
        items = lists_of(cells.Typing(current_dialect()).tidy(flat, ()), pl.Series(map(len, lines)).to_numpy())
        return items.list.drop_nulls()

    return _records(name, paths, rows, split)


def looks_ragged(path: Path, name: str) -> bool:
    """A table's header has one width with its rows, and its names do not come back as values."""
    rows = Sample.of(path, name).rows
    start = headers.title_rows(rows)
    first, *others = [row for row in rows[start:] if any(row)] or [[]]
    values = {cell for line in others for cell in line}
    if any(cell and cell in values for row in rows[:start] for cell in row):
        return True  # short baskets, and no title
    items = set(first) - {""}
    recurring = items & values
    if len(first) > 1 < len(others) and len(set(map(len, others))) == 1 and not recurring:
        return False  # even rows, which are malformed if they do not fit the header
    if sum(len(line) != len(first) for line in others) * 2 > max(len(others), 1):
        return True
    if any(len(line) > len(first) for line in others) and (len(first) == 1 or _wander(others)):
        return True
    # Numbers that recur are more likely a table's first row, where the header is missing.
    has_numbers = notations.plain_numbers(pl.Series(list(items), dtype=pl.String)).count() > 0
    widths = {sum(map(bool, line)) for line in [first, *others]}
    header_repeats = len(widths) == 1 and headers.is_pasted(first, others)
    if current_dialect().header is False and len(widths) == 1:
        return False
    return len(recurring) * 2 > len(items) and not header_repeats and (len(widths) > 1 or not has_numbers)


def starts_with_items(path: Path, known: Collection[str]) -> bool:
    """Whether the first line is a basket, and not a header over ids, items or quantities."""
    first, *others = [row for row in _sample(path, str(path)).rows if any(row)] or [[]]
    items = [cell for cell in first if cell in known]
    if not items:
        # Under a header, each column holds one sort of thing, and the first of several holds ids.
        is_headed = any(re.search("item|product|basket|order|id$", cell.lower()) for cell in first)
        return (
            not is_headed
            and bool(others)
            and 2 * sum(line[0] in known for line in others) > len(others)
            and not any(cell[:1].isdigit() for line in others for cell in line)
        )
    below = [line[place].lower() for line in others for place, cell in enumerate(first[: len(line)]) if cell in known]
    is_quantities = bool(below) and all(re.fullmatch(r"[\d.]*|true|false", cell) for cell in below)
    return not is_quantities or all(map(str.isdecimal, items))


def _rows_above_baskets(rows: list[list[str]], name: str) -> int:
    """Comments, a title above the only gap, or a header of item1, item2, ... None of them comes back as an item."""
    dialect, n_hints = current_dialect(), int(bool(rows) and "".join(rows[0]).startswith("sep="))
    if dialect.header is False or dialect.skip_lines is not None:
        return n_hints
    top = rows[n_hints:]
    if top and "".join(top[0]).startswith("```"):
        raise RulelodeError(f"{name} starts with a Markdown fence. Remove the lines with ```.")
    n_rows = len(list(takewhile(lambda row: "".join(row).startswith("# "), top)))
    gaps = [place for place, row in enumerate(top) if not any(row) and any(map(any, top[place : place + 3]))]
    if gaps and gaps[-1] < 4 and len(top) > 10 and all(sum(map(bool, row)) <= 1 for row in top[: gaps[-1]]):
        n_rows = max(n_rows, gaps[-1] + 1)
    names = [re.sub(r"[ _]", "", cell.lower()) for row in top[n_rows : n_rows + 1] for cell in row]
    n_rows += len(names) > 1 and names == [f"item{place}" for place in range(1, len(names) + 1)]
    above = [cell for row in top[:n_rows] for cell in row if cell]
    if not above or not set(above).isdisjoint(chain.from_iterable(top[n_rows:])):
        return n_hints
    note(f"Skipped {counted(n_rows, 'line')} above the baskets in {name}: {above[0][:60]!r}. --skip-lines 0 keeps all.")
    return n_hints + n_rows


def _wander(lines: Sequence[Sequence[str]]) -> bool:
    """Items turn up in any column, and once in a line. A table's values keep to their columns, or repeat in a row."""
    places = defaultdict(list)
    for line in lines:
        if len(set(line) - {""}) < sum(map(bool, line)):
            return False
        for place, cell in enumerate(line):
            places[cell].append(place)
    repeated = [own for cell, own in places.items() if len(own) > 1 and cell[:1].isalpha()]
    return 2 * sum(len(set(own)) > 1 for own in repeated) > len(repeated) > 5


def _sample(path: Path, name: str) -> Sample:
    """With the separator that splits the most lines. A comma is common inside items, so it must split far more."""
    samples = [Sample.of(path, name, separator) for separator in current_dialect().separator or SEPARATORS]
    return max(samples, key=lambda each: sum(len(row) > 1 for row in each.rows) / (2 if each.separator == "," else 1))


def _records(
    name: str,
    paths: Sequence[Path],
    lines_of: Callable[[IO[str], Path], Iterator[Any]],
    split: Callable[[list], pl.Series],
) -> Table:
    """The file is parsed once, into pieces that can spill. Its items are whole numbers only if all of them are."""
    types = set()

    def pieces() -> Iterator[pl.Series]:
        for path in paths:
            with opened(path, name if len(paths) == 1 else None) as file:
                list(islice(file, current_dialect().skip_lines or 0))
                lines, n_lines = lines_of(file, path), 1_000
                while some := list(islice(lines, n_lines)):
                    piece = split(some)
                    n_lines = 1 + _ITEMS_AT_A_TIME * len(some) // (int(piece.list.len().sum()) + len(some))
                    if len(piece := piece.filter(piece.list.len() > 0)):
                        numbered = piece.cast(pl.List(pl.Int64), strict=False)
                        piece = numbered if numbered.cast(piece.dtype).equals(piece) else piece
                        types.add(piece.dtype)
                        yield piece

    def stream(_names: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
        return parts.ask(lambda piece: [piece if len(types) == 1 else piece.cast(pl.List(pl.String))])

    parts = LocalParts(pieces())
    if not parts:
        raise RulelodeError(f"{name} has only blank lines.")
    return Table(name, ["items"], stream, least_width=LIST_WIDTH)
