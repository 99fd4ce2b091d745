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
_PERIOD = re.compile(r"\d{4}-\d\d(-\d\d)?( 00:00:00)?")
_YEAR = re.compile(r"(19|20)\d\d")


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
    titles = [row for row in rows[:start] if any(row) and not row[0].startswith("sep=")]
    is_adjacent = bool(titles) and titles[-1] is rows[start - 1] and len(titles[-1]) == len(rows[start])
    if is_adjacent and not dialect.columns and is_data(rows[start], rows[start + 1 :]):
        if dialect.header is None:
            raise RulelodeError(
                f"In {name}, {' '.join(filter(None, titles[-1]))[:60]!r} could be a title, a header or data. "
                f"Add --skip-lines {start} to leave it out, or --skip-lines {start - 1} to keep it."
            )
        if dialect.header:
            start, titles = start - 1, titles[:-1]
    if titles:
        example = " ".join(filter(None, titles[0]))[:60]
        note(f"Skipped {counted(len(titles), 'line')} above the table in {name}: {example!r}. See --skip-lines.")
    first, below = list(rows[start]), [row for row in rows[start + 1 :] if any(row)]
    check_width(name, len(first))
    while len(first) > 1 and not first[-1] and not any(any(row[len(first) - 1 :]) for row in below):
        first.pop()  # a separator at the end of each line
    has_header = dialect.header
    if has_header is None and dialect.columns:
        has_header = first == list(dialect.columns) or (_heads_figures(first, below) and not is_data(first, below))
    elif has_header is None and not (has_header := not is_data(first, below)):
        note(f"The first row of {name} is data, so its columns are column0, column1, ... See --columns and --header.")
    elif dialect.header is None and not _are_years(first, below) and (figures := _figures_in(first)):
        note(f"The first row of {name} was taken as its header, though it has {figures[0]!r}. See --no-header.")
    if dialect.columns and len(dialect.columns) != len(first):
        raise RulelodeError(
            f"--columns gives {counted(len(dialect.columns), 'name')}, but {name} has {len(first):,} columns."
        )
    names = dialect.columns or [cell if has_header and cell else f"column{place}" for place, cell in enumerate(first)]
    return Heading(list(names), start + bool(has_header))


def is_data(first: Row, below: Sequence[Row]) -> bool:
    """It has figures wherever the rows below do, or its words come back in their own columns."""
    if is_pasted(first, below) or _are_years(first, below):
        return False
    figures = _figures_in(first)
    words = [(cell, cells) for cell, cells in _columns(first, below) if cell and cell not in figures]
    n_recurring = sum(cell in cells for cell, cells in words)
    has_figures = any(_FIGURE.fullmatch(cell) and _are_figures(cells) for cell, cells in _columns(first, below))
    if _heads_figures(first, below):  # a header, unless the word is a stray in a row that is like the others
        return has_figures and n_recurring >= len(words) - 1 > 0
    if len(figures) > 1 and not n_recurring and _is_a_series(figures, first, below):
        return False
    return has_figures or 2 * n_recurring > len(words)


def is_pasted(first: Row, below: Sequence[Row]) -> bool:
    """It comes back whole, and never in part, as a header does where files were joined."""
    others = [row for row in below if row != first]
    if len(others) in (0, len(below)) or _figures_in(first) or any(c in cells for c, cells in _columns(first, others)):
        return False
    return _heads_figures(first, others) or (len(first) > 2 and len(others) > 3 * (len(below) - len(others)))


def _figures_in(row: Row) -> list[str]:
    return [cell for cell in row if _FIGURE.fullmatch(cell)]


def _are_years(first: Row, below: Sequence[Row]) -> bool:
    """Its figures are several years or months, in order, above values that are not."""
    figures = _figures_in(first)
    is_ordered = len(set(figures)) == len(figures) > 1 and sorted(figures) in (figures, figures[::-1])
    under = [each for cell, cells in _columns(first, below) if cell in figures for each in cells[:50]]
    return is_ordered and any(
        all(map(period.fullmatch, figures)) and 2 * sum(bool(period.fullmatch(cell)) for cell in under) <= len(under)
        for period in (_YEAR, _PERIOD)
    )


def _is_a_series(figures: Sequence[str], first: Row, below: Sequence[Row]) -> bool:
    """Such as item numbers or a frame's 0, 1, 2, which head columns of other values."""
    if not all(cell.isdecimal() for cell in figures):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(figures)}
    n_strangers = sum(cell not in cells for cell, cells in _columns(first, below) if cell in figures)
    is_counting = steps == {1} and figures[0] == "0"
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
