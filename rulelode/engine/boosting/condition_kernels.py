"""The compiled search for one rule's conditions.

Column c owns the cells `starts[c]` to `starts[c + 1]`: its bins or categories, for categories one cell for all others,
and then missing. A rule is a mask of allowed cells. It climbs: each step changes, adds or drops the condition on one
column, whichever raises its score most. The histogram makes that one scan, since a column's cells hold the rows that
meet the conditions on all the *other* columns.

Gradients are whole numbers held in doubles, so the histogram stays exact as rows come and go.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from rulelode.engine.compiling import kernel

_MISS = 1 << 20  # a row's state is the sum of _MISS + c over the columns c whose condition it fails
_NONE = -1e300
_PRECISION = 2.0**44  # of the hessians' sum
_MOST_STEPS = 12
_MOST_LISTED = 8  # categories in one condition
_LISTED_COST = 0.5  # of each category after the first, where a condition costs 1

inner = njit(error_model="numpy", no_cpython_wrapper=True)


class Goal(NamedTuple):
    """A rule's score is the loss that it removes, less what chance would, times `discount` for each unit of cost."""

    total_gradient: float
    total_hessian: float
    penalty: float
    least_hessian: float
    centring: float  # how far the base is expected to make up for the rule
    discount: float
    charge: float  # the squared gradient that chance gives, for each unit of hessian and of cost


@njit(inline="always")
def _score(gradient: float, hessian: float, cost: float, discount: float, goal: Goal, sign: float) -> float:
    share = hessian * (goal.centring / goal.total_hessian)
    excess, spread = gradient - goal.total_gradient * share, hessian * (1 - share)
    score = (excess * excess * discount - goal.charge * cost * spread) / (spread + goal.penalty)
    return _NONE if (hessian < goal.least_hessian) | (excess * sign < 0) else score


@inner
def _best_range(
    sums: np.ndarray, allowed: np.ndarray, others: float, goal: Goal, sign: float, mask: np.ndarray
) -> tuple[float, float]:
    """One end moves, while the other stays or opens. A cut goes midway across the bins that no row is in."""
    n_bins, low, high = len(sums) - 1, 0, len(sums) - 2
    while low < n_bins and not allowed[low]:
        low += 1
    while high > low and not allowed[high]:
        high -= 1
    best, best_cost, best_fixed, best_end, one_more = _NONE, 1.0, 0, 0, goal.discount ** (others + 1)
    for way in range(4):
        step, outer = (1, 0) if way < 2 else (-1, n_bins - 1)
        fixed = outer if way % 2 == 0 else low if step > 0 else high
        if way % 2 and (fixed == outer or low == n_bins):
            continue
        cost, discount = (2.0, one_more * goal.discount) if way % 2 else (1.0, one_more)
        gradient, hessian, last = 0.0, 0.0, 0
        for cell in range(fixed, n_bins if step > 0 else -1, step):
            if sums[cell, 1] > 0:
                score = _score(gradient, hessian, others + cost, discount, goal, sign)
                if score > best:
                    best, best_cost, best_fixed, best_end = score, cost, fixed, (last + cell + 1) // 2 - (step > 0)
                gradient, hessian, last = gradient + sums[cell, 0], hessian + sums[cell, 1], cell
        score = _score(gradient, hessian, others + 1, one_more, goal, sign)
        if score > best and (way % 2 or sums[n_bins, 1] > 0):
            best, best_cost, best_fixed, best_end = score, 1.0, fixed, n_bins - 1 - outer
    for cell in range(len(mask)):
        mask[cell] = min(best_fixed, best_end) <= cell <= max(best_fixed, best_end)
    return best, best_cost


@inner
def _best_set(
    sums: np.ndarray, others: float, goal: Goal, sign: float, mask: np.ndarray, order: np.ndarray
) -> tuple[float, float]:
    """A few categories from either end of their order by mean gradient, or all but those."""
    n_present, all_gradient, all_hessian = 0, 0.0, 0.0
    for cell in range(len(sums) - 1):
        all_gradient, all_hessian = all_gradient + sums[cell, 0], all_hessian + sums[cell, 1]
        if sums[cell, 1] > 0 and cell < len(sums) - 2:
            mean, place = sums[cell, 0] / (sums[cell, 1] + goal.penalty), n_present
            while place and sums[order[place - 1], 0] > mean * (sums[order[place - 1], 1] + goal.penalty):
                order[place] = order[place - 1]
                place -= 1
            order[place] = cell
            n_present += 1
    best, best_first, best_stop, is_excluding = _NONE, 0, 0, False
    for from_top in range(2):
        gradient, hessian = 0.0, 0.0
        for n_listed in range(1, min(n_present, _MOST_LISTED) + 1):
            first = (n_present - n_listed) * from_top
            cell, cost = order[first if from_top else n_listed - 1], others + 1 + _LISTED_COST * (n_listed - 1)
            gradient, hessian, discount = gradient + sums[cell, 0], hessian + sums[cell, 1], goal.discount**cost
            among = _score(gradient, hessian, cost, discount, goal, sign)
            rest = _score(
                all_gradient - gradient, all_hessian - hessian, cost + 1e-6, discount * (1 - 1e-9), goal, sign
            )
            if max(among, rest) > best:  # by the hair above, a tie goes to `in`
                best, best_first, best_stop, is_excluding = max(among, rest), first, first + n_listed, rest > among
    for cell in range(len(mask)):
        mask[cell] = is_excluding and cell < len(mask) - 1
    for place in range(best_first, best_stop):
        mask[order[place]] = not is_excluding
    return best, 1 + _LISTED_COST * (best_stop - best_first - 1)


@inner
def _best_condition(
    sums: np.ndarray,
    is_ordered: bool,
    allowed: np.ndarray,
    others: float,
    goal: Goal,
    sign: float,
    mask: np.ndarray,
    order: np.ndarray,
) -> tuple[float, float]:
    """The rule's best score by one column's cells, and that condition's cost. `others` is the cost of the rest.

    `mask` gets the cells that the condition allows. Beside others, it may be no condition at all.
    """
    if is_ordered:
        best, cost = _best_range(sums, allowed, others, goal, sign, mask)
    else:
        best, cost = _best_set(sums, others, goal, sign, mask, order)
    gradient, hessian, is_tested = 0.0, 0.0, False
    for cell in range(len(sums)):
        gradient, hessian, is_tested = (
            gradient + sums[cell, 0],
            hessian + sums[cell, 1],
            is_tested | (not allowed[cell]),
        )
    missing = _score(sums[-1, 0], sums[-1, 1], others + 1, goal.discount ** (others + 1), goal, sign)
    without = _score(gradient, hessian, others, goal.discount**others, goal, sign) if others and is_tested else _NONE
    if max(missing, without) > best:
        best, cost = (missing, 1.0) if missing > without else (without, 0.0)
        for cell in range(len(mask)):
            mask[cell] = cost == 0 or cell == len(mask) - 1
    return best, cost


@njit(inline="always")
def _count_row(cells: np.ndarray, starts: np.ndarray, row: int, pair: tuple, sums: np.ndarray) -> None:
    for column in range(cells.shape[1]):
        cell = np.uint32(starts[column] + cells[row, column])
        sums[cell, 0] += pair[0]
        sums[cell, 1] += pair[1]


@inner
def _count(
    cells: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
    states: np.ndarray,
    lists: np.ndarray,
    n_rows: int,
    sign: float,
    sums: np.ndarray,
) -> None:
    """Add the first rows of `lists[0]` to the histogram, or take them out.

    A row that meets the rule is in every column, and one that fails one condition is in that column. Sorting them into
    the other two lists first leaves no branch to mispredict.
    """
    n_meeting, n_near = np.uint64(0), np.uint64(0)
    for row in lists[0, :n_rows]:
        lists[1, n_meeting], lists[2, n_near] = row, row
        n_meeting += np.uint64(states[row] == 0)
        n_near += np.uint64(states[row] // _MISS == 1)
    for row in lists[1, :n_meeting]:
        _count_row(cells, starts, row, (sign * pairs[row, 0], sign * pairs[row, 1]), sums)
    for row in lists[2, :n_near]:
        column = np.uint32(states[row] - _MISS)
        cell = np.uint32(starts[column] + cells[row, column])
        sums[cell, 0] += sign * pairs[row, 0]
        sums[cell, 1] += sign * pairs[row, 1]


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
def openings(
    cells: np.ndarray, starts: np.ndarray, ordered: np.ndarray, pairs: np.ndarray, goal: Goal, work: tuple
) -> None:
    """Each column's best single condition for a rise, and for a fall.

    cells: uint8 [rows, columns]; pairs: [rows, 2] of gradient and hessian. `work` has the zeroed sums [cells, 2] and
    a scratch order, and gets masks [2, cells], scores [2, columns] and costs [2, columns].
    """
    sums, order, masks, scores, costs = work
    for row in range(len(cells)):
        _count_row(cells, starts, row, (pairs[row, 0], pairs[row, 1]), sums)
    for column in range(len(ordered)):
        own = slice(starts[column], starts[column + 1])
        for side in range(2):
            mask = masks[side][own]
            scores[side, column], costs[side, column] = _best_condition(
                sums[own], ordered[column], mask, 0.0, goal, 2.0 * side - 1, mask, order
            )


@kernel
def climb(
    cells: np.ndarray,
    starts: np.ndarray,
    ordered: np.ndarray,
    pairs: np.ndarray,
    goal: Goal,
    sign: float,
    max_conditions: int,
    allowed: np.ndarray,
    costs: np.ndarray,
    work: tuple,
) -> float:
    """Improve the rule in `allowed` [cells] and `costs` [columns], and return its score.

    `work` has the zeroed sums [cells, 2] and states [rows], and scratch: an order, a mask and lists [3, rows].
    """
    sums, states, order, masks, lists = work
    for column in range(len(costs)):
        if costs[column]:
            for cell in range(starts[column], starts[column + 1]):
                order[cell - starts[column]] = 0 if allowed[cell] else _MISS + column
            for row in range(len(cells)):
                states[row] += order[cells[row, column]]
    gradient, hessian, cost, n_conditions = 0.0, 0.0, 0.0, 0
    for row in range(len(cells)):
        lists[0, row] = row
    _count(cells, starts, pairs, states, lists, len(cells), 1.0, sums)
    for cell in range(starts[1]):
        gradient, hessian = gradient + sums[cell, 0] * allowed[cell], hessian + sums[cell, 1] * allowed[cell]
    for own_cost in costs:
        cost, n_conditions = cost + own_cost, n_conditions + (own_cost > 0)
    score = _score(gradient, hessian, cost, goal.discount**cost, goal, sign)

    for _ in range(_MOST_STEPS):
        changed, new_cost, bar = -1, 0.0, score + abs(score) * 1e-5
        for column in range(len(costs)):
            if costs[column] or n_conditions < max_conditions:
                own, others = slice(starts[column], starts[column + 1]), cost - costs[column]
                candidate, own_cost = _best_condition(
                    sums[own], ordered[column], allowed[own], others, goal, sign, masks[own], order
                )
                if candidate > bar:
                    bar, changed, new_cost = candidate, column, own_cost
        if changed < 0:
            break
        n_conditions += int(new_cost > 0) - int(costs[changed] > 0)
        score, cost, costs[changed], first = bar, cost - costs[changed] + new_cost, new_cost, starts[changed]
        for cell in range(first, starts[changed + 1]):  # `order` becomes what each cell's rows gain in state
            order[cell - first], allowed[cell] = (
                (np.int64(allowed[cell]) - masks[cell]) * (_MISS + changed),
                masks[cell],
            )
        n_moved = np.uint64(0)
        for row in range(len(cells)):
            lists[0, n_moved] = row
            n_moved += np.uint64(order[cells[row, changed]] != 0)
        _count(cells, starts, pairs, states, lists, np.int64(n_moved), -1.0, sums)
        for row in lists[0, :n_moved]:
            states[row] += order[cells[row, changed]]
        _count(cells, starts, pairs, states, lists, np.int64(n_moved), 1.0, sums)
    return score


@kernel
def matching_rows(
    cells: np.ndarray, starts: np.ndarray, allowed: np.ndarray, costs: np.ndarray, rows: np.ndarray
) -> int:
    """Fill the start of `rows` [rows] with those that meet a rule, and return how many they are."""
    n_found = np.uint64(len(rows))
    for row in range(n_found):
        rows[row] = row
    for column in range(len(costs)):
        if costs[column]:
            own, n_before, n_found = allowed[starts[column] :], n_found, np.uint64(0)
            for row in rows[:n_before]:
                rows[n_found] = row
                n_found += np.uint64(own[cells[row, column]])
    return int(n_found)
