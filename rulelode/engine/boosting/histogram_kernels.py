"""The compiled histogram of a rule: for each column, the rows that meet the conditions on all the *other* columns.

Column c owns the cells `starts[c]` to `starts[c + 1]`: its bins or categories, for categories one cell for all others,
and then missing. A rule is a mask of `allowed` cells, and has a cost above 0 for each column that it tests.

Gradients are whole numbers held in doubles, so the histogram stays exact as rows come and go.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from rulelode.engine.boosting.grid import Cells
from rulelode.engine.compiling import inner_kernel, kernel
from rulelode.engine.rows.kernel import popcount

_PRECISION = 2.0**44  # of the hessians' sum


class Histogram(NamedTuple):
    """Each of the sets has a bitmap: the rows that fail only column c, and last the rows that fail none."""

    sums: np.ndarray  # [cells, 2]
    failing: np.ndarray  # [columns, words]
    counted: np.ndarray  # [sets, words]: what the sums hold now
    wanted: np.ndarray  # [sets + 1, words]: scratch
    is_live: np.ndarray  # [sets]: the others are empty, whatever their bitmaps hold


@intrinsic
def _add_pair(_context: Any, sums: Any, cell: Any, gradient: Any, hessian: Any) -> Any:
    """Add to both numbers of a row of `sums` [cells, 2] in one instruction. numba would use two."""

    def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        two = ir.VectorType(ir.DoubleType(), 2)
        data = target.make_array(signature.args[0])(target, builder, arguments[0]).data
        place = builder.gep(builder.bitcast(data, two.as_pointer()), [arguments[1]])
        pair = ir.Constant(two, None)
        for lane in range(2):
            pair = builder.insert_element(pair, arguments[2 + lane], ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(place, align=8, typ=two), pair), place, align=8)

    return types.none(sums, types.int64, types.float64, types.float64), emit


@intrinsic
def _within(_context: Any, octets: Any, word: Any, low: Any, high: Any) -> Any:
    """A bit for each of 64 bytes: it is from `low` to `high`. They are compared side by side."""

    def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(8), 64)

        def in_every_lane(number: Any) -> Any:
            first = builder.insert_element(lanes(None), builder.trunc(number, ir.IntType(8)), ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))

        data = target.make_array(signature.args[0])(target, builder, arguments[0]).data
        own = builder.load(builder.gep(builder.bitcast(data, lanes.as_pointer()), [arguments[1]]), align=1, typ=lanes)
        above = builder.sub(own, in_every_lane(arguments[2]))
        span = builder.sub(arguments[3], arguments[2])
        return builder.bitcast(builder.icmp_unsigned("<=", above, in_every_lane(span)), ir.IntType(64))

    return types.uint64(octets, types.int64, types.int64, types.int64), emit


@njit(inline="always")
def _lowest(bits: int) -> int:
    return popcount(~bits & (bits - np.uint64(1)))


@njit(inline="always")
def _rows_of_word(n_rows: int, word: int) -> np.uint64:
    return ~np.uint64(0) >> np.uint64(max(0, 64 * word + 64 - n_rows))


@njit(inline="always")
def clear(bitmap: np.ndarray) -> None:
    for word in range(len(bitmap)):
        bitmap[word] = 0


@inner_kernel
def add_failing(cells: Cells, column: int, allowed: np.ndarray, bitmap: np.ndarray) -> None:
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
                bitmap[word] |= _within(own, word, low, cell)


@inner_kernel
def _exchange(
    cells: np.ndarray, starts: np.ndarray, pairs: np.ndarray, histogram: Histogram, own: int, first: int, stop: int
) -> None:
    """In the columns from `first` to `stop`, make the counted rows of one set its wanted ones."""
    sums, counted, wanted = histogram.sums, histogram.counted[own], histogram.wanted[own]
    for word in range(len(counted)):
        moved = counted[word] ^ wanted[word]
        counted[word] = staying = wanted[word]
        while moved:
            bit = np.uint64(_lowest(moved))
            moved &= moved - np.uint64(1)
            row = np.uint64(64 * word) + bit
            sign = np.int64(staying >> bit & np.uint64(1)) * 2.0 - 1
            gradient, hessian = sign * pairs[row, 0], sign * pairs[row, 1]
            for column in range(np.uint64(first), np.uint64(stop)):
                _add_pair(sums, starts[column] + cells[row, column], gradient, hessian)


@inner_kernel
def _want(n_rows: int, costs: np.ndarray, histogram: Histogram) -> None:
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
def recount(cells: np.ndarray, starts: np.ndarray, pairs: np.ndarray, costs: np.ndarray, histogram: Histogram) -> None:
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
def matching_rows(cells: Cells, starts: np.ndarray, allowed: np.ndarray, costs: np.ndarray) -> np.ndarray:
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
            rows[n_rows], n_rows = 64 * word + _lowest(bits), n_rows + 1
            bits &= bits - np.uint64(1)
    return rows
