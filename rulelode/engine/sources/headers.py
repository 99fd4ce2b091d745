"""Finding the table in the first rows of a file or a sheet: any title above it, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from rulelode.engine.sources.cells import MISSING, MISSING_NUMBER, TOTALS
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.table import check_width
from rulelode.messages import RulelodeError, counted, note

Row = Sequence[str]  # its cells, without padding
_MOST_TITLE_ROWS = 30
_FIGURE = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/' -]*([eE][+-]?\d+|T[\d:.+Z-]+|[%)])?")  # a number or a date
_DATE = re.compile(r"\d{4}-\d\d|(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?")
_YEAR = re.compile(r"(19|20)\d\d")
_FEWEST_ROWS = 3
_TELLING_ROWS = 15  # among fewer, a value that occurs once says nothing


@dataclass(frozen=True)
class Header:
    names: list[str]
    n_rows: int  # above the first row of data
    has_header: bool


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and the rows that have it."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths.items(), key=lambda entry: (entry[1], entry[0] > 1), default=(0, 0))


def title_rows(rows: Sequence[Row], plan: ReadPlan) -> int:
    """Rows above the table are blank, or comments, or fill few of its columns, or stand apart above its header."""
    width, _ = usual_width(rows)
    is_headless = plan.header is False or bool(plan.columns)
    for place, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if not (filled := sum(map(bool, row))):
            continue
        if plan.skip_lines is not None or len(rows) == place + 1:
            return place
        is_detail = filled == 2 < width and not all(map(any, rows[place : place + 6]))  # "Exported:,2024", then a gap
        is_sparse = 2 * filled <= width and (filled > 1 or bool(row[0]) or width > 2)
        is_comment = row[0].startswith("# ")
        if len(row) != width:
            is_title = is_sparse or is_detail or (is_comment and any(len(each) == width for each in rows[place:]))
        elif is_sparse or is_detail:
            is_title = not (is_headless or _is_like_data(row))
        else:
            signs = (
                _signs_of_a_header(rows[place + 1 :], plan) if _stands_apart(rows[place:]) and not is_headless else []
            )
            # Rare values can pass for a header, so a plain row is not dropped on their word alone.
            is_sure = "figures" in signs or bool(_figures_in(row))
            is_title = bool(signs) and (is_comment or (is_sure and len(signs) >= min(2, width)))
        if not is_title:
            return place
    return next((place for place, row in enumerate(rows) if any(row)), 0)


def heading(name: str, rows: Sequence[Row], plan: ReadPlan) -> Header:
    if not any(map(any, rows)):
        raise RulelodeError(f"{name} has only blank lines.")
    start, columns = _first_row(name, rows, plan), plan.columns
    first = list(rows[start])
    below = [row for row in rows[start + 1 :] if any(row)]
    check_width(name, len(first))
    while len(first) > 1 and not first[-1] and not any(any(row[len(first) - 1 :]) for row in below):
        first.pop()  # a separator at the end of each line
    has_header = _has_header(name, first, below, plan)
    if columns and len(columns) != len(first):
        raise RulelodeError(f"--columns gives {counted(len(columns), 'name')}, but {name} has {len(first):,} columns.")
    names = columns or [cell if has_header and cell else f"column{place}" for place, cell in enumerate(first)]
    return Header(list(names), start + has_header, has_header)


def _first_row(name: str, rows: Sequence[Row], plan: ReadPlan) -> int:
    """Of the table. Where it could be either of two, the user must say."""
    start = title_rows(rows, plan)
    titles = [row for row in rows[:start] if any(row) and not row[0].startswith("sep=")]
    is_adjacent = bool(titles) and titles[-1] is rows[start - 1] and len(titles[-1]) == len(rows[start])
    if is_adjacent and not plan.columns and is_data(rows[start], rows[start + 1 :], plan):
        if plan.header is None:
            raise _doubt(name, titles[-1], "could be a title, a header or data", start - 1)
        if plan.header:
            start, titles = start - 1, titles[:-1]
    elif plan.skip_lines is None and plan.header is None and not plan.columns:
        needed = 1 if _stands_apart(rows[start:]) else min(2, len(rows[start]))
        if len(_signs_of_a_header(rows[start + 1 :], plan)) >= needed:
            raise _doubt(
                name,
                rows[start],
                "could be a title, since the next row looks like a header too (if that row has units, remove it)",
                start,
            )
    if titles:
        note(
            f"Skipped {counted(len(titles), 'line')} above the table in {name}: {_quoted(titles[0])}. See --skip-lines."
        )
    return start


def _doubt(name: str, row: Row, fault: str, n_above: int) -> RulelodeError:
    return RulelodeError(
        f"In {name}, {_quoted(row)} {fault}. "
        f"Add --skip-lines={n_above + 1} to leave it out, or --skip-lines={n_above} to keep it."
    )


def _quoted(row: Row) -> str:
    return repr(" ".join(filter(None, row))[:60])


def _has_header(name: str, first: Row, below: Sequence[Row], plan: ReadPlan) -> bool:
    if plan.header is not None:
        return bool(plan.header)
    if plan.columns:
        return first == list(plan.columns) or (_heads_figures(first, below, plan) and not is_data(first, below, plan))
    if _are_periods(first, below):
        return True
    if is_data(first, below, plan):
        if _dwarfs(first, below):
            raise RulelodeError(
                f"In {name}, {_quoted(first)} could be a header of item numbers, or a row. "
                "Add --header=True or --no-header=True."
            )
        note(
            f"The first row of {name} is data, so its columns are column0, column1, ... "
            "See --columns and --header=True."
        )
        return False
    recurring = [cell for cell, cells in _columns(first, below) if cell and cell in cells]
    if odd := _figures_in(first) or (recurring if not _heads_figures(first, below, plan) else []):
        note(f"The first row of {name} was taken as its header, though it has {odd[0]!r}. See --no-header=True.")
    return True


def _stands_apart(rows: Sequence[Row]) -> bool:
    """The first row is unlike a header: a comment, or with a figure, or above the only gap."""
    is_above_gap = not all(map(any, rows[1:2])) and all(
        map(any, list(dropwhile(lambda row: not any(row), rows[1:]))[:3])
    )
    return rows[0][0].startswith("# ") or bool(_figures_in(rows[0])) or is_above_gap


def _signs_of_a_header(rows: Sequence[Row], plan: ReadPlan) -> list[str]:
    """What the first cell stands out from, in each column where it does: "figures", or "categories" that all recur.

    There are none unless the whole first row could be names.
    """
    first, *below = [row for row in rows if any(row)] or [[]]
    if len(below) < _FEWEST_ROWS or len(set(first) - _blanks(plan)) < len(first):
        return []
    if _figures_in(first):
        return ["figures"] * len(first) if _are_periods(first, below) else []
    signs = []
    for cell, cells in _columns(first, below):
        if cell in cells:
            return []
        if _are_figures(cells):
            signs.append("figures")
        elif len(cells) >= _TELLING_ROWS and min(Counter(cells).values()) > 1:
            signs.append("categories")
    return signs


def is_data(first: Row, below: Sequence[Row], plan: ReadPlan) -> bool:
    """It has figures wherever the rows below do, or its words come back in their own columns."""
    if is_pasted(first, below, plan) or _are_periods(first, below):
        return False
    figures = _figures_in(first)
    words = [(cell, cells) for cell, cells in _columns(first, below) if cell and cell not in figures]
    n_recurring = sum(cell in cells for cell, cells in words)
    has_figures = any(_FIGURE.fullmatch(cell) and _are_figures(cells) for cell, cells in _columns(first, below))
    if _heads_figures(first, below, plan):  # a header, unless the word is a stray in a row that is like the others
        return has_figures and n_recurring >= len(words) - 1 > 0
    if len(figures) > 1 and not n_recurring and _is_a_series(figures, first, below):
        return False
    return has_figures or 2 * n_recurring > len(words)


def is_pasted(first: Row, below: Sequence[Row], plan: ReadPlan) -> bool:
    """It comes back whole, and never in part, as a header does where files were joined."""
    others = [row for row in below if row != first]
    if len(others) in (0, len(below)) or _figures_in(first) or any(c in cells for c, cells in _columns(first, others)):
        return False
    return _heads_figures(first, others, plan) or (len(first) > 2 and len(others) > 3 * (len(below) - len(others)))


def _figures_in(row: Row) -> list[str]:
    return [cell for cell in row if _FIGURE.fullmatch(cell)]


def _are_periods(first: Row, below: Sequence[Row]) -> bool:
    """Its figures are different dates, or several years in order, above values that are not."""
    figures = _figures_in(first)
    if not figures or len(set(figures)) < len(figures):
        return False
    is_ordered = len(figures) > 1 and sorted(figures) in (figures, figures[::-1])
    under = [each for cell, cells in _columns(first, below) if cell in figures for each in cells[:50] if each]
    return any(
        all(map(period.fullmatch, figures)) and 2 * sum(bool(period.fullmatch(cell)) for cell in under) <= len(under)
        for period in ((_YEAR, _DATE) if is_ordered else (_DATE,) if _are_figures(under) else ())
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


def _dwarfs(first: Row, below: Sequence[Row]) -> bool:
    """Most of its cells are whole numbers above all that lie under them, as item numbers are above quantities."""
    n_dwarfing = sum(
        cell.isdecimal() and all(len(each) < 2 for each in cells) and int(cell) > 1 and cell not in cells
        for cell, cells in _columns(first, below)
    )
    return len(below) >= _FEWEST_ROWS and n_dwarfing > max(1, len(first) / 2)


def _heads_figures(first: Row, below: Sequence[Row], plan: ReadPlan) -> bool:
    """Some column has a word above numbers or dates."""
    blanks = _blanks(plan)
    return any(
        cell not in blanks and not _FIGURE.fullmatch(cell) and cell not in cells and _are_figures(cells)
        for cell, cells in _columns(first, below)
    )


def _blanks(plan: ReadPlan) -> set[str]:
    return {*MISSING, *MISSING_NUMBER, *plan.missing_value}


def _is_like_data(row: Row) -> bool:
    return all(_FIGURE.fullmatch(cell) for cell in row if cell)


def _are_figures(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells[:50] if cell not in MISSING and cell not in MISSING_NUMBER]
    return 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in present) > len(present)


def _columns(first: Row, below: Sequence[Row]) -> Iterator[tuple[str, list[str]]]:
    return ((cell, [row[place] for row in below if len(row) > place]) for place, cell in enumerate(first))


def note_totals(name: str, last_row: Row) -> None:
    if TOTALS.fullmatch(label := last_row[0].strip(' "')):
        note(f"The last row of {name} starts with {label!r}, and was read as data. If it holds totals, remove it.")
