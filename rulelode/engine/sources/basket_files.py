"""Files with one basket a line: FIMI `.dat`, LUCS-KDD `.num`, and ragged CSV. Each is a list column, `items`."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from rulelode.engine.sources import cells
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import PARQUET_SUFFIXES, SEPARATORS, format_of, opened
from rulelode.messages import RulelodeError

SPACED_SUFFIXES = (".dat", ".num")
_SAMPLED_LINES = 1_000


def spaced_table(name: str, paths: Sequence[Path], last_is_class: bool) -> Table:
    """Items between white space. In a `.num` file the last of each line is the target, `class`."""
    lines = []
    for path in paths:
        with opened(path) as file:
            lines += file.read().splitlines()
    records = _records(name, pl.Series(lines, dtype=pl.String).str.extract_all(r"[^\s\x1a]+"))
    if not last_is_class:
        return replace(frame_table({"items": records}), name=name)
    columns = {"items": records.list.eval(pl.element().head(pl.len() - 1)), "class": records.list.last()}
    return replace(frame_table(columns), name=name, default_target="class")


def ragged_table(name: str, paths: Sequence[Path]) -> Table:
    """Items between separators, with no header. A blank cell is no item, and a blank line is no basket."""
    lines: list[list[str]] = []
    for path in paths:
        separator, _ = _sample(path)
        with opened(path) as file:
            lines += csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    stripped = pl.element().str.strip_chars()
    baskets = pl.Series(lines, dtype=pl.List(pl.String)).list.eval(stripped.filter(stripped != ""))
    return replace(frame_table({"items": _records(name, baskets)}), name=name)


def looks_ragged(path: Path) -> bool:
    """A table's header has one width with its rows, and its names do not come back as values."""
    _, (first, *others) = _sample(path)
    if sum(len(line) != len(first) for line in others) * 2 > max(len(others), 1):
        return True
    items = {cell.strip() for cell in first} - {""}
    recurring = items & {cell.strip() for line in others for cell in line}
    # Numbers that recur are more likely a table's first row, where the header is missing.
    has_numbers = cells.numbers(pl.Series(list(items), dtype=pl.String)).count() > 0
    widths = {sum(bool(cell.strip()) for cell in line) for line in [first, *others]}
    header_repeats = first in others and len(widths) == 1 and len(first) > 3  # as when tables are pasted together
    return len(recurring) * 2 > len(items) and not header_repeats and (len(widths) > 1 or not has_numbers)


def starts_with_items(path: Path, known: Collection[str]) -> bool:
    """Whether the first line is a basket of known items, and not the header over their quantities."""
    if format_of(path) in (*SPACED_SUFFIXES, *PARQUET_SUFFIXES):
        return False
    _, (first, *others) = _sample(path)
    items = [cell.strip() for cell in first if cell.strip() in known]
    below = [
        line[place].strip().lower()
        for line in others
        for place, cell in enumerate(first[: len(line)])
        if cell.strip() in known
    ]
    is_quantities = bool(below) and all(re.fullmatch(r"[\d.]*|true|false", cell) for cell in below)
    return bool(items) and (not is_quantities or all(map(str.isdecimal, items)))


def _sample(path: Path) -> tuple[str, list[list[str]]]:
    """The separator that makes the most cells, and the first lines split by it."""
    with opened(path) as file:
        text = list(islice(file, _SAMPLED_LINES))
        splits = {
            separator: [line for line in csv.reader(text, delimiter=separator) if line] or [[]]
            for separator in SEPARATORS
        }
    return max(splits.items(), key=lambda split: sum(map(len, split[1])))


def _records(name: str, lines: pl.Series) -> pl.Series:
    records = lines.filter(lines.list.len() > 0)
    if records.is_empty():
        raise RulelodeError(f"{name} has only blank lines.")
    tokens = records.explode()
    is_integers = cells.typed(tokens).dtype == pl.Int64 and not tokens.is_in(cells.MISSING_NUMBER).any()
    return records.cast(pl.List(pl.Int64)) if is_integers else records
