"""The compiled search for one rule's conditions.

A rule climbs: each step changes, adds or drops the condition on one column, whichever raises its score most. The
rule's histogram makes that one scan of the cells.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from rulelode.engine.boosting.grid import Cells
from rulelode.engine.boosting.histogram_kernels import Histogram, add_failing, recount
from rulelode.engine.compiling import inner_kernel, kernel

_NONE = -1e300
_MOST_STEPS = 12
_MOST_LISTED = 8  # categories in one condition
_LISTED_COST = 0.5  # of each category after the first, where a condition costs 1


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
    excess = gradient - goal.total_gradient * share
    spread = hessian * (1 - share)
    score = (excess * excess * discount - goal.charge * cost * spread) / (spread + goal.penalty)
    return _NONE if (hessian < goal.least_hessian) | (excess * sign < 0) else score


@inner_kernel
def _best_range(
    sums: np.ndarray, allowed: np.ndarray, others: float, goal: Goal, sign: float, mask: np.ndarray, filled: np.ndarray
) -> tuple[float, float]:
    """One end moves, while the other stays or opens. A cut goes midway across the bins that no row is in."""
    n_bins, low, high = len(sums) - 1, 0, len(sums) - 2
    while low < n_bins and not allowed[low]:
        low += 1
    while high > low and not allowed[high]:
        high -= 1
    n_filled = n_under_low = n_up_to_high = 0
    for cell in range(np.uint64(n_bins)):  # listing the bins that have rows spares the scans a branch to mispredict
        filled[np.uint64(n_filled)], is_filled = cell, sums[cell, 1] > 0
        n_filled += is_filled
        n_under_low += is_filled & (np.int64(cell) < low)
        n_up_to_high += is_filled & (np.int64(cell) <= high)
    best = _NONE
    best_cost = 1.0
    best_fixed = 0
    best_end = 0
    one_more = goal.discount ** (others + 1)
    for way in range(4):
        step, outer = (1, 0) if way < 2 else (-1, n_bins - 1)
        fixed = outer if way % 2 == 0 else low if step > 0 else high
        if way % 2 and (fixed == outer or low == n_bins):
            continue
        cost, discount = (2.0, one_more * goal.discount) if way % 2 else (1.0, one_more)
        gradient, hessian, last = 0.0, 0.0, 0
        first = n_under_low * (way % 2) if step > 0 else (n_up_to_high if way % 2 else n_filled) - 1
        for place in range(first, n_filled if step > 0 else -1, step):
            cell = filled[np.uint64(place)]
            score = _score(gradient, hessian, others + cost, discount, goal, sign)
            if score > best:
                best = score
                best_cost = cost
                best_fixed = fixed
                best_end = (last + cell + 1) // 2 - (step > 0)
            gradient = gradient + sums[np.uint64(cell), 0]
            hessian = hessian + sums[np.uint64(cell), 1]
            last = cell
        score = _score(gradient, hessian, others + 1, one_more, goal, sign)
        if score > best and (way % 2 or sums[n_bins, 1] > 0):
            best = score
            best_cost = 1.0
            best_fixed = fixed
            best_end = n_bins - 1 - outer
    for cell in range(len(mask)):
        mask[cell] = min(best_fixed, best_end) <= cell <= max(best_fixed, best_end)
    return best, best_cost


@inner_kernel
def _best_set(
    sums: np.ndarray, others: float, goal: Goal, sign: float, mask: np.ndarray, order: np.ndarray
) -> tuple[float, float]:
    """A few categories from either end of their order by mean gradient, or all but those."""
    n_present, all_gradient, all_hessian = 0, 0.0, 0.0
    for cell in range(len(sums) - 1):
        all_gradient = all_gradient + sums[cell, 0]
        all_hessian = all_hessian + sums[cell, 1]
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
            cell = order[first if from_top else n_listed - 1]
            cost = others + 1 + _LISTED_COST * (n_listed - 1)
            gradient = gradient + sums[cell, 0]
            hessian = hessian + sums[cell, 1]
            discount = goal.discount**cost
            among = _score(gradient, hessian, cost, discount, goal, sign)
            rest = _score(
                all_gradient - gradient, all_hessian - hessian, cost + 1e-6, discount * (1 - 1e-9), goal, sign
            )
            if max(among, rest) > best:  # by the hair above, a tie goes to `in`
                best = max(among, rest)
                best_first = first
                best_stop = first + n_listed
                is_excluding = rest > among
    for cell in range(len(mask)):
        mask[cell] = is_excluding and cell < len(mask) - 1
    for place in range(best_first, best_stop):
        mask[order[place]] = not is_excluding
    return best, 1 + _LISTED_COST * (best_stop - best_first - 1)


@inner_kernel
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
        best, cost = _best_range(sums, allowed, others, goal, sign, mask, order)
    else:
        best, cost = _best_set(sums, others, goal, sign, mask, order)
    gradient, hessian, is_tested = 0.0, 0.0, False
    for cell in range(len(sums)):
        gradient = gradient + sums[cell, 0]
        hessian = hessian + sums[cell, 1]
        is_tested = is_tested | (not allowed[cell])
    missing = _score(sums[-1, 0], sums[-1, 1], others + 1, goal.discount ** (others + 1), goal, sign)
    without = _score(gradient, hessian, others, goal.discount**others, goal, sign) if others and is_tested else _NONE
    if max(missing, without) > best:
        best, cost = (missing, 1.0) if missing > without else (without, 0.0)
        for cell in range(len(mask)):
            mask[cell] = cost == 0 or cell == len(mask) - 1
    return best, cost


@inner_kernel
def _climb(
    cells: Cells,
    starts: np.ndarray,
    ordered: np.ndarray,
    pairs: np.ndarray,
    goal: Goal,
    sign: float,
    max_conditions: int,
    allowed: np.ndarray,
    costs: np.ndarray,
    histogram: Histogram,
    order: np.ndarray,
    masks: np.ndarray,
) -> float:
    """Improve a rule, and return its score. `order` and `masks` are scratch."""
    sums, failing = histogram.sums, histogram.failing
    score, cost, n_conditions, changed = 0.0, 0.0, 0, -1
    for step in range(_MOST_STEPS):
        for column in range(len(costs)):
            if costs[column] and (changed < 0 or column == changed):
                for word in range(failing.shape[1]):
                    failing[column, word] = 0
                add_failing(cells, column, allowed[starts[column] : starts[column + 1]], failing[column])
        recount(cells.by_row, starts, pairs, costs, histogram)
        if not step:
            gradient, hessian = 0.0, 0.0
            for cell in range(starts[1]):
                gradient = gradient + sums[cell, 0] * allowed[cell]
                hessian = hessian + sums[cell, 1] * allowed[cell]
            for own_cost in costs:
                cost, n_conditions = cost + own_cost, n_conditions + (own_cost > 0)
            score = _score(gradient, hessian, cost, goal.discount**cost, goal, sign)
        changed, new_cost, bar = -1, 0.0, score + abs(score) * 1e-5
        for column in range(len(costs)):
            if costs[column] or n_conditions < max_conditions:
                own = slice(starts[column], starts[column + 1])
                others = cost - costs[column]
                candidate, own_cost = _best_condition(
                    sums[own], ordered[column], allowed[own], others, goal, sign, masks[own], order
                )
                if candidate > bar:
                    bar, changed, new_cost = candidate, column, own_cost
        if changed < 0:
            break
        n_conditions += int(new_cost > 0) - int(costs[changed] > 0)
        score = bar
        cost = cost - costs[changed] + new_cost
        costs[changed] = new_cost
        for cell in range(starts[changed], starts[changed + 1]):
            allowed[cell] = masks[cell]
    return score


@kernel
def best_climb(
    cells: Cells,
    starts: np.ndarray,
    ordered: np.ndarray,
    pairs: np.ndarray,
    goal: Goal,
    max_conditions: int,
    n_openings: int,
    allowed: np.ndarray,
    costs: np.ndarray,
    work: tuple,
) -> float:
    """Climb from the rule in `allowed` [cells] and `costs` [columns], or else from each of the best single conditions.

    pairs: [rows, 2] of gradient and hessian. The best rule is left in `allowed` and `costs`. Returns its score.
    `work` has an empty histogram, and scratch: an order [most cells], masks [4, cells] and figures [5, columns].
    """
    histogram, order, masks, figures = work
    n_columns, own_allowed, own_costs = len(costs), masks[3], figures[4]
    if n_openings:  # each column's best single condition for a fall and for a rise, with its score and its cost
        recount(cells.by_row, starts, pairs, costs, histogram)
        for side in range(2):
            for column in range(n_columns):
                own = slice(starts[column], starts[column + 1])
                figures[side, column], figures[2 + side, column] = _best_condition(
                    histogram.sums[own],
                    ordered[column],
                    allowed[own],
                    0.0,
                    goal,
                    2.0 * side - 1,
                    masks[side][own],
                    order,
                )
    best = _NONE
    for _ in range(max(1, n_openings)):
        side, first, highest = 0, -1, _NONE
        for opening in range(2 * n_columns if n_openings else 0):
            if figures[opening // n_columns, opening % n_columns] > highest:
                side, first = opening // n_columns, opening % n_columns
                highest = figures[side, first]
        if n_openings and first < 0:
            break
        for column in range(n_columns):
            own_costs[column] = figures[2 + side, column] * (column == first) if n_openings else costs[column]
            for cell in range(starts[column], starts[column + 1]):
                own_allowed[cell] = masks[side, cell] or column != first if n_openings else allowed[cell]
        figures[side, first] = _NONE
        sign = 2.0 * side - 1 if n_openings else 0.0
        score = _climb(
            cells,
            starts,
            ordered,
            pairs,
            goal,
            sign,
            max_conditions,
            own_allowed,
            own_costs,
            histogram,
            order,
            masks[2],
        )
        if score > best:
            best = score
            for cell in range(len(allowed)):
                allowed[cell] = own_allowed[cell]
            for column in range(n_columns):
                costs[column] = own_costs[column]
    return best
