"""The compiled histogram of a rule: for each column, the rows that meet the conditions on all the *other* columns.

Column c owns the cells `starts[c]` to `starts[c + 1]`: its bins or categories, for categories one cell for all others,
and then missing. A rule is a mask of `allowed` cells, and has a cost above 0 for each column that it tests.

Gradients are whole numbers held in doubles, so the histogram stays exact as rows come and go.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from rulelode.engine.learners.additive.sample_rows import SampleRows
from rulelode.engine.runtime.compiling import inner_kernel, kernel
from rulelode.engine.runtime.intrinsics import add_pair, lowest_bit, popcount, within

_PRECISION = 2.0**44  # of the hessians' sum


class GradientHistogram(NamedTuple):
    """Each of the sets has a bitmap: the rows that fail only column c, and last the rows that fail none."""

    sums: np.ndarray  # [cells, 2]
    failing: np.ndarray  # [columns, words]
    counted: np.ndarray  # [sets, words]: what the sums hold now
    wanted: np.ndarray  # [sets + 1, words]: scratch
    is_live: np.ndarray  # [sets]: the others are empty, whatever their bitmaps hold


@njit(inline="always")
def _rows_of_word(n_rows: int, word: int) -> np.uint64:
    return ~np.uint64(0) >> np.uint64(max(0, 64 * word + 64 - n_rows))


@njit(inline="always")
def clear(bitmap: np.ndarray) -> None:
    for word in range(len(bitmap)):
        bitmap[word] = 0


@inner_kernel
def add_failing(cells: SampleRows, column: int, allowed: np.ndarray, bitmap: np.ndarray) -> None:
    """Set the bits of the rows whose cell is not among the column's `allowed`, a run of such cells at a time."""
    own = cells.by_column[column]
    if not cells.is_copied[column]:
        for row in range(len(cells.by_row)):
            own[row] = cells.by_row[row, np.uint64(column)]
        cells.is_copied[column] = True
    low = 0
    for cell in range(len(allowed)):
        if allowed[cell]:
            low = cell + 1
        elif cell + 1 == len(allowed) or allowed[cell + 1]:
            for word in range(len(bitmap)):
                bitmap[word] |= within(own, word, low, cell)


@inner_kernel
def _exchange(
    cells: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
    histogram: GradientHistogram,
    own: int,
    first: int,
    stop: int,
) -> None:
    """In the columns from `first` to `stop`, make the counted rows of one set its wanted ones."""
    sums, counted, wanted = histogram.sums, histogram.counted[own], histogram.wanted[own]
    for word in range(len(counted)):
        moved = counted[word] ^ wanted[word]
        counted[word] = staying = wanted[word]
        while moved:
            bit = np.uint64(lowest_bit(moved))
            moved &= moved - np.uint64(1)
            row = np.uint64(64 * word) + bit
            sign = np.int64(staying >> bit & np.uint64(1)) * 2.0 - 1
            gradient, hessian = sign * pairs[row, 0], sign * pairs[row, 1]
            for column in range(np.uint64(first), np.uint64(stop)):
                add_pair(sums, starts[column] + cells[row, column], gradient, hessian)


@inner_kernel
def _want(n_rows: int, costs: np.ndarray, histogram: GradientHistogram) -> None:
    """Work out the sets from `failing`. A column that the rule no longer tests has an empty one."""
    _, failing, counted, wanted, is_live = histogram
    n_columns, words = failing.shape
    meeting, failing_twice = wanted[n_columns], wanted[n_columns + 1]
    for word in range(words):
        meeting[word] = _rows_of_word(n_rows, word)
        failing_twice[word] = ~meeting[word]
    for column in range(n_columns):
        if costs[column]:
            for word in range(words):
                failing_twice[word] |= failing[column, word] & ~meeting[word]
                meeting[word] &= ~failing[column, word]
    for own in range(n_columns + 1):
        if (own == n_columns or costs[own]) and not is_live[own]:
            clear(counted[own])
            is_live[own] = True
        if own < n_columns and is_live[own]:
            for word in range(words):
                wanted[own, word] = failing[own, word] & ~failing_twice[word] if costs[own] else np.uint64(0)


@inner_kernel
def recount(
    cells: np.ndarray, starts: np.ndarray, pairs: np.ndarray, costs: np.ndarray, histogram: GradientHistogram
) -> None:
    """Bring the sums in step with `failing`: by the rows that moved, or afresh where that is no more work."""
    _want(len(cells), costs, histogram)
    sums, _, counted, wanted, is_live = histogram
    n_columns, saving = len(costs), 0
    for own in range(n_columns + 1):
        if is_live[own]:
            for word in range(counted.shape[1]):
                n_spared = popcount(counted[own, word] ^ wanted[own, word]) - popcount(wanted[own, word])
                saving += n_spared * (n_columns if own == n_columns else 2)
    is_afresh = saving >= 0
    if is_afresh:
        for cell in range(len(sums)):
            sums[cell, 0] = sums[cell, 1] = 0.0
    for own in range(n_columns + 1):
        if is_live[own]:
            if is_afresh:
                clear(counted[own])
            first, stop = (0, n_columns) if own == n_columns else (own, own + 1)
            _exchange(cells, starts, pairs, histogram, own, first, stop)
            is_live[own] = own == n_columns or costs[own] > 0


@kernel
def round_gradients(pairs: np.ndarray, least: float) -> tuple[float, float, float]:
    """Scale `pairs` [rows, 2] to whole numbers, as if the hessians summed to at least `least`. Gives scale and sums."""
    gradient, hessian = 0.0, 0.0
    for row in range(len(pairs)):
        hessian += pairs[row, 1]
    scale, hessian = _PRECISION / max(hessian, least), 0.0
    for row in range(len(pairs)):
        pairs[row, 0], pairs[row, 1] = np.rint(pairs[row, 0] * scale), np.rint(pairs[row, 1] * scale)
        gradient, hessian = gradient + pairs[row, 0], hessian + pairs[row, 1]
    return scale, gradient, hessian


@kernel
def matching_rows(cells: SampleRows, starts: np.ndarray, allowed: np.ndarray, costs: np.ndarray) -> np.ndarray:
    failing = np.zeros(cells.by_column.shape[1] // 64, np.uint64)
    for column in range(len(costs)):
        if costs[column]:
            add_failing(cells, column, allowed[starts[column] : starts[column + 1]], failing)
    n_rows = 0
    for word in range(len(failing)):
        failing[word] |= ~_rows_of_word(len(cells.by_row), word)
        n_rows += popcount(~failing[word])
    rows, n_rows = np.empty(n_rows, np.uint32), 0
    for word in range(len(failing)):
        bits = ~failing[word]
        while bits:
            rows[n_rows], n_rows = 64 * word + lowest_bit(bits), n_rows + 1
            bits &= bits - np.uint64(1)
    return rows
