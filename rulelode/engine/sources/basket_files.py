"""Files with one basket a line: FIMI `.dat`, SPMF, LUCS-KDD `.num`, and ragged CSV. Each is a list column, `items`."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import polars as pl

from rulelode.engine.runtime.arrays import lists_of
from rulelode.engine.runtime.partitions import LocalPartitions
from rulelode.engine.sources import cells
from rulelode.engine.sources.basket_signs import basket_sample, rows_above_baskets
from rulelode.engine.sources.table import LIST_WIDTH, Table
from rulelode.engine.sources.text import SourceFile
from rulelode.messages import RulelodeError

_ITEMS_AT_A_TIME = 1_000_000


def is_spmf(file: SourceFile) -> bool:
    with file.opened() as opened:
        return opened.read(20).startswith(("@CONVERTED_FROM_", "@ITEM="))


def spaced_table(name: str, files: Sequence[SourceFile], last_is_class: bool) -> Table:
    """Items between white space. In a `.num` file the last of each line is the target, `class`."""
    names: dict[str, str] = {}

    def spmf_rows(opened: IO[str]) -> Iterator[str]:
        """SPMF's lines that start with @ name the items, and are no baskets."""
        for line in opened:
            if line[0] != "@":
                yield line
            elif line.startswith("@ITEM="):
                number, _, item = line.removeprefix("@ITEM=").partition("=")
                names[number] = item.strip()

    def split(lines: list[str]) -> pl.Series:
        items = pl.Series(lines, dtype=pl.String).str.extract_all(r"[^\s\x1a\x{feff}]+")
        return cells.on_text(items, lambda texts: texts.replace(names)) if names else items

    table = _records(name, files, lambda opened, file: spmf_rows(opened) if is_spmf(file) else opened, split)
    if not last_is_class:
        return table

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        for (records,) in table.stream(["items"], size):
            columns = {"items": records.list.eval(pl.element().head(pl.len() - 1)), "class": records.list.last()}
            yield [columns[each] for each in names]

    return replace(table, column_names=["items", "class"], stream=stream, default_target="class")


def ragged_table(name: str, files: Sequence[SourceFile]) -> Table:
    """Items between separators, with no header. A blank cell is no item, and a blank line is no basket."""

    def rows(opened: IO[str], file: SourceFile) -> Iterator[list[str]]:
        sample = basket_sample(file)
        reader = csv.reader(opened, delimiter=sample.separator, skipinitialspace=True, strict=True)
        return islice(reader, rows_above_baskets(sample.rows, file), None)

    def split(lines: list[list[str]]) -> pl.Series:
        flat = pl.Series([cell for line in lines for cell in line], dtype=pl.String)
        items = lists_of(cells.Typing(files[0].plan).tidy(flat, ()), pl.Series(map(len, lines)).to_numpy())
        return items.list.drop_nulls()

    return _records(name, files, rows, split)


def _records(
    name: str,
    files: Sequence[SourceFile],
    lines_of: Callable[[IO[str], SourceFile], Iterator[Any]],
    split: Callable[[list], pl.Series],
) -> Table:
    """The file is parsed once, into pieces that can spill. Its items are whole numbers only if all of them are."""
    types = set()

    def pieces() -> Iterator[pl.Series]:
        for file in files:
            with file.opened() as opened:
                list(islice(opened, file.plan.skip_lines or 0))
                lines, n_lines = lines_of(opened, file), 1_000
                while some := list(islice(lines, n_lines)):
                    piece = split(some)
                    n_lines = 1 + _ITEMS_AT_A_TIME * len(some) // (int(piece.list.len().sum()) + len(some))
                    if len(piece := piece.filter(piece.list.len() > 0)):
                        numbered = piece.cast(pl.List(pl.Int64), strict=False)
                        piece = numbered if numbered.cast(piece.dtype).equals(piece) else piece
                        types.add(piece.dtype)
                        yield piece

    def stream(_names: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
        return parts.map(lambda piece: [piece if len(types) == 1 else piece.cast(pl.List(pl.String))])

    parts = LocalPartitions(pieces())
    if not parts:
        raise RulelodeError(f"{name} has only blank lines.")
    return Table(name, ["items"], stream, plan=files[0].plan, least_width=LIST_WIDTH)
