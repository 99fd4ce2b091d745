"""Values laid out for a terminal. Users' text is never read as markup or control codes."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from rich import box
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NARROWEST_COLUMN = 11


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text), style)


def without_controls(text: str) -> str:
    """For whole lines of data on a terminal."""
    return _CONTROL.sub(lambda found: found[0] if found[0] in "\n\t" else plain(found[0]).plain, text)


def cell(value: object) -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, list) and any(isinstance(part, str | dict) for part in value):
        return Text("\n").join(map(cell, value))
    return plain(spelt(value), "dim" if value is None else "")


def spelt(value: object) -> str:
    """
    >>> spelt(0.123456), spelt(1234.5678), spelt([1, 2.0]), spelt(None)
    ('0.1235', '1234.57', '[1, 2]', 'NULL')
    """
    if isinstance(value, float):
        return f"{value:.2f}".removesuffix(".00") if 100 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, dict):
        return ", ".join(f"{key} {spelt(part)}" for key, part in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(spelt, value))}]"
    return "NULL" if value is None else str(value)


def share(fraction: float | None, decimals: int = 2) -> str:
    return "" if fraction is None else f"{fraction:.{decimals}%}"


def grid(
    headings: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = (), spaced: bool = False
) -> Table:
    """Numbers, and the columns listed in `right`, are aligned right and never wrapped."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), leading=int(spaced))
    for position, heading in enumerate(headings):
        numeric = position in right or any(isinstance(row[position], int | float | Decimal) for row in rows)
        table.add_column(plain(heading), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    return table


def fitted(headings: Sequence[str], rows: Sequence[Sequence[object]], width: int) -> Table:
    """A grid if the columns fit the width, otherwise one block of `name value` lines for each row."""
    cells = [[cell(value) for value in row] for row in rows]
    needed = sum(
        2 + max(len(heading), min(_NARROWEST_COLUMN, max((len(row[position]) for row in cells), default=0)))
        for position, heading in enumerate(headings)
    )
    if needed <= width or not rows:
        return grid(headings, rows, spaced=any("\n" in text for row in cells for text in row))
    blocks = Table.grid(padding=(0, 2))
    blocks.add_column(style="bold", overflow="fold")
    blocks.add_column(overflow="fold")
    for number, row in enumerate(cells):
        if number:
            blocks.add_row()
        for heading, text in zip(headings, row, strict=True):
            blocks.add_row(plain(heading), text)
    return blocks
