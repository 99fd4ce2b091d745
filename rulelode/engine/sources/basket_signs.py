"""Telling from its first lines whether a text file holds baskets, and where they start."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, takewhile

import polars as pl

from rulelode.engine.sources import headers, notations
from rulelode.engine.sources.cells import PRESENCE
from rulelode.engine.sources.delimited import SEPARATORS, Opening
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.text import SourceFile
from rulelode.messages import counted, note


def looks_ragged(file: SourceFile) -> bool:
    """A table's header has one width with its rows, and its names do not come back as values."""
    rows = Opening.of(file).rows
    start = headers.title_rows(rows, file.plan)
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
    header_repeats = len(widths) == 1 and headers.is_pasted(first, others, file.plan)
    if file.plan.header is False and len(widths) == 1:
        return False
    return len(recurring) * 2 > len(items) and not header_repeats and (len(widths) > 1 or not has_numbers)


def starts_with_items(file: SourceFile, known: Collection[str]) -> bool:
    """Whether the first line is a basket, and not a header over ids, items or quantities."""
    first, *others = [row for row in basket_sample(file).rows if any(row)] or [[]]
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
    return not heads_quantities(file, known)


def heads_quantities(file: SourceFile, known: Collection[str]) -> bool:
    """Whether the first line names items, and the others say how many of each a basket has, or just yes and no."""
    first, *others = [row for row in basket_sample(file).rows if any(row)] or [[]]
    places = [place for place, cell in enumerate(first) if cell in known]
    below = [line[place] for line in others for place in places if place < len(line)]
    if not below or not all(re.fullmatch(r"[\d.?]*", cell) or cell.lower() in PRESENCE for cell in below):
        return False
    if not any(cell in known for cell in below):
        return not all(first[place].isdecimal() for place in places) or set(map(len, others)) == {len(first)}
    # Items may be numbers too, but a basket has each of them once.
    return set(map(len, others)) == {len(first)} and 2 * sum(len(set(own)) < len(own) for own in others) > len(others)


def has_no_header_either(file: SourceFile, before: ReadPlan, known: Collection[str]) -> bool:
    """Whether it is like the table without a header that a run was mined from, and not a basket on each line."""
    if before.header is not False:
        return False
    rows = [row for row in Opening.of(file).rows if any(row)]
    return (
        set(map(len, rows)) == {len(before.columns)}
        and 0 < sum(cell in known for cell in rows[0]) < len(rows[0])
        and set(rows[0]).isdisjoint(before.columns)
    )


def rows_above_baskets(rows: list[list[str]], file: SourceFile) -> int:
    """Comments, a title above the only gap, or a header of item1, item2, ... None of them comes back as an item."""
    n_hints = int(bool(rows) and "".join(rows[0]).startswith("sep="))
    if file.plan.header is False or file.plan.skip_lines is not None:
        return n_hints
    top = rows[n_hints:]
    n_rows = len(list(takewhile(lambda row: "".join(row).startswith("# "), top)))
    gaps = [place for place, row in enumerate(top) if not any(row) and any(map(any, top[place : place + 3]))]
    if gaps and gaps[-1] < 4 and len(top) > 10 and all(sum(map(bool, row)) <= 1 for row in top[: gaps[-1]]):
        n_rows = max(n_rows, gaps[-1] + 1)
    names = [re.sub(r"[ _]", "", cell.lower()) for row in top[n_rows : n_rows + 1] for cell in row]
    n_rows += len(names) > 1 and names == [f"item{place}" for place in range(1, len(names) + 1)]
    above = [cell for row in top[:n_rows] for cell in row if cell]
    if not above or not set(above).isdisjoint(chain.from_iterable(top[n_rows:])):
        return n_hints
    note(
        f"Skipped {counted(n_rows, 'line')} above the baskets in {file.name}: {above[0][:60]!r}. "
        "--skip-lines=0 keeps all."
    )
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


def basket_sample(file: SourceFile) -> Opening:
    """With the separator that splits the most lines. A comma is common inside items, so it must split far more.

    For an earlier run, the one that finds the most of its items comes first.
    """
    known = file.precedent.known_items if file.precedent else frozenset()
    before = (file.precedent and file.precedent.plan.separator) or ""

    def fitness(sample: Opening) -> tuple[int, float]:
        n_split = sum(len(row) > 1 for row in sample.rows) / (2 if sample.separator == "," else 1)
        return sum(cell in known for row in sample.rows for cell in row), n_split

    return max((Opening.of(file, each) for each in file.plan.separator or SEPARATORS + before), key=fitness)
