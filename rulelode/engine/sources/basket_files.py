"""Files with one basket a line: FIMI `.dat`, LUCS-KDD `.num`, and ragged CSV. Each is a list column, `items`."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from rulelode.engine.arrays import lists_of
from rulelode.engine.parts import LocalParts
from rulelode.engine.sources import cells
from rulelode.engine.sources.basket_signs import basket_sample, rows_above_baskets
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.table import LIST_WIDTH, Table
from rulelode.engine.sources.text import opened
from rulelode.messages import RulelodeError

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
        sample = basket_sample(path, name)
        reader = csv.reader(file, delimiter=sample.separator, skipinitialspace=True, strict=True)
        return islice(reader, rows_above_baskets(sample.rows, name), None)

    def split(lines: list[list[str]]) -> pl.Series:
        flat = pl.Series([cell for line in lines for cell in line], dtype=pl.String)
        items = lists_of(cells.Typing(current_dialect()).tidy(flat, ()), pl.Series(map(len, lines)).to_numpy())
        return items.list.drop_nulls()

    return _records(name, paths, rows, split)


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
