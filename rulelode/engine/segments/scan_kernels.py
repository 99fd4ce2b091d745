"""Finding the best conjunctions in the tables of `cube_kernels`, without the rows.

A *cube* is the table of three columns. A condition on the first sums some of it to a *plane*, one on the second sums
that to a *line*, and one on the third gives a segment. A plane or line whose cells lack the merit is passed by.
Conditions come by first slot and then by length, so most sums grow from the one before.
"""

from typing import NamedTuple

import numpy as np

from rulelode.engine.runtime.compiling import inlined_kernel, inner_kernel, kernel
from rulelode.engine.segments.cube_kernels import Layout

ID_BITS = 19
SLACK = 1 + 1e-9  # on every bound, for rounding
_LEAST_EXCESS = 1e-11  # a mean that is no more than rounding


class Candidates(NamedTuple):
    starts: np.ndarray  # [columns + 1]: each column's first condition
    periods: np.ndarray  # [columns]: the slot at which spans wrap
    spans: np.ndarray  # [conditions, 2]: the first slot within the column, and how many
    costs: np.ndarray
    meets: np.ndarray  # a bit for each required group


class Aim(NamedTuple):
    weight_exponent: float
    excess_exponent: float
    unit: float  # of excesses in fixed point; negative to look the other way
    trend: float  # the excess for each unit of weight that is no departure
    least_weight: int
    required: int  # the bits that a segment's conditions must meet together


class Best(NamedTuple):
    """The best so far, in order. A key packs the cost and the conditions, each plus 1. The lower wins a tie."""

    merits: np.ndarray
    keys: np.ndarray
    floor: np.ndarray  # [1]: no segment of less merit is wanted. Threads share it, and any value it had is safe


@kernel
def scan(
    length: int, column: int, layout: Layout, table: np.ndarray, candidates: Candidates, aim: Aim, best: Best
) -> None:
    """Every conjunction of `length` conditions whose first is on `column`, in the table of that many slots."""
    starts, n_columns = layout.starts, len(layout.modes)
    widest = 0
    for later in range(column + 1, n_columns):
        widest = max(widest, starts[later + 1] - starts[later])
    line = np.empty((widest, 2), np.int64)
    if length == 1:
        _scan_line(table[starts[column] : starts[column + 1]], column, 0, 0, candidates, aim, best)
    elif length == 2:
        plane = np.empty(((starts[column + 1] - starts[column]) * widest, 2), np.int64)
        for second in range(column + 1, n_columns):
            own = plane[: (starts[column + 1] - starts[column]) * (starts[second + 1] - starts[second])]
            own[:] = 0
            _add_plane(own, table, 0, column, second, layout)
            _scan_plane(own, column, second, line, 0, 0, layout, candidates, aim, best)
    else:
        for second in range(column + 1, n_columns - 1):
            plane = np.empty(((starts[second + 1] - starts[second]) * widest, 2), np.int64)
            for third in range(second + 1, n_columns):
                own = plane[: (starts[second + 1] - starts[second]) * (starts[third + 1] - starts[third])]
                _scan_cube(table, column, second, third, own, line, layout, candidates, aim, best)


@inner_kernel
def _scan_cube(
    table: np.ndarray,
    first: int,
    second: int,
    third: int,
    plane: np.ndarray,
    line: np.ndarray,
    layout: Layout,
    candidates: Candidates,
    aim: Aim,
    best: Best,
) -> None:
    start, n_summed = -1, 0
    for condition in range(candidates.starts[first], candidates.starts[first + 1]):
        if candidates.spans[condition, 0] != start or candidates.spans[condition, 1] < n_summed:
            start, n_summed = candidates.spans[condition, 0], 0
            _clear(plane)
        while n_summed < candidates.spans[condition, 1]:
            slot = layout.starts[first] + _slot(start, n_summed, candidates.periods[first])
            _add_plane(plane, table, layout.triple_rows[slot], second, third, layout)
            n_summed += 1
        key, met = _with(0, condition, candidates), candidates.meets[condition]
        _scan_plane(plane, second, third, line, key, met, layout, candidates, aim, best)


@inlined_kernel
def _add_plane(plane: np.ndarray, table: np.ndarray, base: int, first: int, second: int, layout: Layout) -> None:
    width = layout.starts[second + 1] - layout.starts[second]
    for slot in range(layout.starts[first], layout.starts[first + 1]):
        row = base + layout.pair_rows[slot] + layout.starts[second]
        _add_line(plane, (slot - layout.starts[first]) * width, table, row, width)


@inner_kernel
def _scan_plane(
    plane: np.ndarray,
    first: int,
    second: int,
    buffer: np.ndarray,
    key: int,
    met: int,
    layout: Layout,
    candidates: Candidates,
    aim: Aim,
    best: Best,
) -> None:
    if not _may_reach(plane, aim, best):
        return
    line = buffer[: layout.starts[second + 1] - layout.starts[second]]
    start, n_summed = -1, 0
    for condition in range(candidates.starts[first], candidates.starts[first + 1]):
        if candidates.spans[condition, 0] != start or candidates.spans[condition, 1] < n_summed:
            start, n_summed = candidates.spans[condition, 0], 0
            _clear(line)
        while n_summed < candidates.spans[condition, 1]:
            _add_line(line, 0, plane, _slot(start, n_summed, candidates.periods[first]) * len(line), len(line))
            n_summed += 1
        if _may_reach(line, aim, best):
            longer = _with(key, condition, candidates)
            _scan_line(line, second, longer, met | candidates.meets[condition], candidates, aim, best)


@inner_kernel
def _scan_line(line: np.ndarray, column: int, key: int, met: int, candidates: Candidates, aim: Aim, best: Best) -> None:
    start, n_summed, weight, excess = -1, 0, 0, 0
    for condition in range(candidates.starts[column], candidates.starts[column + 1]):
        if candidates.spans[condition, 0] != start or candidates.spans[condition, 1] < n_summed:
            start, n_summed, weight, excess = candidates.spans[condition, 0], 0, 0, 0
        while n_summed < candidates.spans[condition, 1]:
            slot = _slot(start, n_summed, candidates.periods[column])
            weight, excess, n_summed = weight + line[slot, 0], excess + line[slot, 1], n_summed + 1
        departure = excess * aim.unit - weight * aim.trend
        if weight >= aim.least_weight and departure > _LEAST_EXCESS * weight:
            merit = _merit(weight, departure, aim)
            if merit >= best.floor[0] and met | candidates.meets[condition] == aim.required:
                _offer(merit, _with(key, condition, candidates), best)


@inlined_kernel
def _may_reach(cells: np.ndarray, aim: Aim, best: Best) -> bool:
    bound, weight = 0.0, 0
    for cell in range(len(cells)):
        weight += cells[cell, 0]
        departure = cells[cell, 1] * aim.unit - cells[cell, 0] * aim.trend
        if departure > 0:
            bound += _merit_at_most(cells[cell, 0], departure, aim)
    return weight >= aim.least_weight and bound > 0 and bound * SLACK >= best.floor[0]


@inlined_kernel
def _merit(weight: int, excess: float, aim: Aim) -> float:
    merit = _merit_at_most(weight, excess, aim)
    return merit if aim.weight_exponent == 1 else merit / weight * float(weight) ** aim.weight_exponent


@inlined_kernel
def _merit_at_most(weight: int, total: float, aim: Aim) -> float:
    if aim.excess_exponent == 2:
        return total * total / weight
    return total if aim.excess_exponent == 1 else weight * (total / weight) ** aim.excess_exponent


@inner_kernel
def _offer(merit: float, key: int, best: Best) -> None:
    place = len(best.merits)
    while place and (
        merit > best.merits[place - 1] or (merit == best.merits[place - 1] and key < best.keys[place - 1])
    ):
        if place < len(best.merits):
            best.merits[place], best.keys[place] = best.merits[place - 1], best.keys[place - 1]
        place -= 1
    if place < len(best.merits):
        best.merits[place], best.keys[place] = merit, key
        best.floor[0] = max(best.floor[0], best.merits[-1])


@inlined_kernel
def _with(key: int, condition: int, candidates: Candidates) -> int:
    cost, conditions = key >> 3 * ID_BITS, key & (1 << 3 * ID_BITS) - 1
    return cost + candidates.costs[condition] << 3 * ID_BITS | conditions << ID_BITS | condition + 1


@inlined_kernel
def _slot(start: int, step: int, period: int) -> int:
    return start + step - period if step and start + step >= period else start + step


@inlined_kernel
def _add_line(cells: np.ndarray, to: int, table: np.ndarray, start: int, width: int) -> None:
    for step in range(width):
        own, given = np.uint64(to + step), np.uint64(start + step)
        cells[own, 0] += table[given, 0]
        cells[own, 1] += table[given, 1]


@inlined_kernel
def _clear(cells: np.ndarray) -> None:
    for cell in range(len(cells)):
        cells[cell, 0] = cells[cell, 1] = 0
