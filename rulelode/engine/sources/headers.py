"""Finding the table in the first rows of a file or a sheet: any title above it, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rulelode.engine.sources.cells import MISSING, MISSING_NUMBER
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.table import check_width
from rulelode.messages import RulelodeError, counted, note

Row = Sequence[str]  # its cells, without padding
_MOST_TITLE_ROWS = 30
_FIGURE = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/' -]*([eE][+-]?\d+|T[\d:.+Z-]+|[%)])?")  # a number or a date


@dataclass(frozen=True)
class Heading:
    names: list[str]
    n_rows: int  # above the first row of data


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and the rows that have it."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths.items(), key=lambda entry: (entry[1], entry[0] > 1), default=(0, 0))


def title_rows(rows: Sequence[Row]) -> int:
    """Rows above the table are blank, or fill few of its columns."""
    dialect, (width, _) = current_dialect(), usual_width(rows)
    is_headless = dialect.header is False or bool(dialect.columns)
    for place, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        filled = sum(map(bool, row))
        is_detail = filled == 2 < width and not all(map(any, rows[place : place + 6]))  # "Exported:,2024", then a gap
        is_sparse = 2 * filled <= width and (filled > 1 or bool(row and row[0]) or width > 2)
        is_title = (is_sparse or is_detail) and len(rows) > place + 1 and dialect.skip_lines is None
        if filled and not (is_title and (len(row) != width or not (is_headless or _is_like_data(row)))):
            return place
    return next((place for place, row in enumerate(rows) if any(row)), 0)


def heading(name: str, rows: Sequence[Row]) -> Heading:
    dialect, start = current_dialect(), title_rows(rows)
    if not any(map(any, rows)):
        raise RulelodeError(f"{name} has only blank lines.")
    if titles := [row for row in rows[:start] if any(row) and not row[0].startswith("sep=")]:
        example = " ".join(filter(None, titles[0]))[:60]
        note(f"Skipped {counted(len(titles), 'line')} above the table in {name}: {example!r}. See --skip-lines.")
    first, below = list(rows[start]), [row for row in rows[start + 1 :] if any(row)]
    check_width(name, len(first))
    while len(first) > 1 and not first[-1] and not any(any(row[len(first) - 1 :]) for row in below):
        first.pop()  # a separator at the end of each line
    has_header = dialect.header
    if has_header is None and dialect.columns:
        has_header = first == list(dialect.columns) or _heads_figures(first, below)
    elif has_header is None and not (has_header := not is_data(first, below)):
        note(f"The first row of {name} is data, so its columns are column0, column1, ... See --columns and --header.")
    if dialect.columns and len(dialect.columns) != len(first):
        raise RulelodeError(
            f"--columns gives {counted(len(dialect.columns), 'name')}, but {name} has {len(first):,} columns."
        )
    names = dialect.columns or [cell if has_header and cell else f"column{place}" for place, cell in enumerate(first)]
    return Heading(list(names), start + bool(has_header))


def is_data(first: Row, below: Sequence[Row]) -> bool:
    """It has figures wherever the rows below do, or its words come back in their own columns."""
    if _heads_figures(first, below):
        return False
    figures = [cell for cell in first if _FIGURE.fullmatch(cell)]
    words = [(cell, cells) for cell, cells in _columns(first, below) if cell and cell not in figures]
    n_recurring = sum(cell in cells for cell, cells in words)
    if len(figures) > 1 and not n_recurring and _is_a_series(figures, first, below):
        return False
    if any(_FIGURE.fullmatch(cell) and _are_figures(cells) for cell, cells in _columns(first, below)):
        return True
    is_pasted = first in below and len(first) > 3 and all(cells.count(cell) * 10 < len(cells) for cell, cells in words)
    return 2 * n_recurring > len(words) and not is_pasted


def _is_a_series(figures: Sequence[str], first: Row, below: Sequence[Row]) -> bool:
    """Such as years, item numbers or a frame's 0, 1, 2, which head columns of other values."""
    if not all(cell.isdecimal() for cell in figures):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(figures)}
    n_strangers = sum(cell not in cells for cell, cells in _columns(first, below) if cell in figures)
    is_counting = steps == {1} and (figures[0] == "0" or 1900 <= int(figures[0]) <= 2100)
    return is_counting or (
        min(steps) > 0
        and len(figures) > 3
        and n_strangers >= len(figures) - 2
        and len(below) > 5
        and all(
            cell in ("", "0", "1") for row in below for cell, head in zip(row, first, strict=False) if head in figures
        )
    )


def _heads_figures(first: Row, below: Sequence[Row]) -> bool:
    """Some column has a word above numbers or dates."""
    blanks = (*MISSING, *MISSING_NUMBER, *current_dialect().missing_value)
    return any(
        cell not in blanks and not _FIGURE.fullmatch(cell) and cell not in cells and _are_figures(cells)
        for cell, cells in _columns(first, below)
    )


def _is_like_data(row: Row) -> bool:
    return all(_FIGURE.fullmatch(cell) for cell in row if cell)


def _are_figures(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells[:50] if cell not in MISSING and cell not in MISSING_NUMBER]
    return 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in present) > len(present)


def _columns(first: Row, below: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    return ((cell, [row[place] for row in below if len(row) > place]) for place, cell in enumerate(first))
