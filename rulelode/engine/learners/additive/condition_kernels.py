"""The compiled search for one rule's conditions.

A rule climbs: each step changes, adds or drops the condition on one column, whichever raises its score most. The
rule's histogram makes that one scan of the cells.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from rulelode.engine.learners.additive.histogram_kernels import GradientHistogram, add_failing, clear, recount
from rulelode.engine.learners.additive.sample_rows import SampleRows
from rulelode.engine.runtime.compiling import inner_kernel, kernel

_NONE = -1e300
_MOST_STEPS = 12
_MOST_LISTED = 8  # categories in one condition
_NEARLY = 0.95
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


class Problem(NamedTuple):
    cells: SampleRows
    starts: np.ndarray
    ordered: np.ndarray
    pairs: np.ndarray  # [rows, 2] of gradient and hessian
    goal: Goal
    max_conditions: int


class Work(NamedTuple):
    """A histogram, at first empty, and scratch space."""

    histogram: GradientHistogram
    order: np.ndarray  # [the most cells of a column]
    masks: np.ndarray  # [cells]
    opening_masks: np.ndarray  # [2, cells]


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
    for step, is_bounded in ((1, False), (1, True), (-1, False), (-1, True)):  # the way of the scan, and its start
        outer = 0 if step > 0 else n_bins - 1
        fixed = outer if not is_bounded else low if step > 0 else high
        if is_bounded and (fixed == outer or low == n_bins):
            continue
        cost, discount = (2.0, one_more * goal.discount) if is_bounded else (1.0, one_more)
        gradient, hessian, last = 0.0, 0.0, 0
        first = n_under_low * is_bounded if step > 0 else (n_up_to_high if is_bounded else n_filled) - 1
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
        if score > best and (is_bounded or sums[n_bins, 1] > 0):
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
    """A few categories from either end of their order by mean gradient, or all but those, or any value at all."""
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
    # Where it is being present that matters, leaving out a stray row's category gains a little, and hides that.
    present = _score(all_gradient, all_hessian, others + 1, goal.discount ** (others + 1), goal, sign)
    if sums[-1, 1] > 0 and n_present > 1 and present > max(0.0, _NEARLY * best):
        best, best_first, best_stop, is_excluding = present, 0, 0, True
    for cell in range(len(mask)):
        mask[cell] = is_excluding and cell < len(mask) - 1
    for place in range(best_first, best_stop):
        mask[order[place]] = not is_excluding
    return best, 1 + _LISTED_COST * max(0, best_stop - best_first - 1)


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


@kernel
def climb(problem: Problem, sign: float, allowed: np.ndarray, costs: np.ndarray, work: Work) -> float:
    """Improve the rule in `allowed` [cells] and `costs` [columns], and return its score."""
    cells, starts, ordered, pairs, goal, max_conditions = problem
    histogram, order, masks = work.histogram, work.order, work.masks
    sums, failing = histogram.sums, histogram.failing
    score, cost, n_conditions, changed = 0.0, 0.0, 0, -1
    for step in range(_MOST_STEPS):
        for column in range(len(costs)):
            if costs[column] and (changed < 0 or column == changed):
                clear(failing[column])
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
def best_climb(problem: Problem, n_openings: int, allowed: np.ndarray, costs: np.ndarray, work: Work) -> float:
    """Climb from each of the best single conditions. The best rule replaces the empty one in `allowed` and `costs`."""
    cells, starts, ordered, pairs, goal, _ = problem
    n_columns = len(costs)
    recount(cells.by_row, starts, pairs, costs, work.histogram)
    # Each column's best condition for a fall, and then each one's for a rise.
    scores, opening_costs = np.empty(2 * n_columns), np.empty(2 * n_columns)
    for opening in range(2 * n_columns):
        side, column = divmod(opening, n_columns)
        own = slice(starts[column], starts[column + 1])
        sums, mask = work.histogram.sums[own], work.opening_masks[side][own]
        scores[opening], opening_costs[opening] = _best_condition(
            sums, ordered[column], allowed[own], 0.0, goal, 2.0 * side - 1, mask, work.order
        )
    best, own_allowed, own_costs = _NONE, np.empty(len(allowed), np.bool_), np.empty(n_columns)
    for _ in range(n_openings):
        opening = 0
        for other in range(len(scores)):
            opening = other if scores[other] > scores[opening] else opening
        if scores[opening] <= _NONE:
            break
        scores[opening] = _NONE
        side, first = divmod(opening, n_columns)
        for column in range(n_columns):
            own_costs[column] = opening_costs[opening] * (column == first)
            for cell in range(starts[column], starts[column + 1]):
                own_allowed[cell] = work.opening_masks[side, cell] or column != first
        score = climb(problem, 2.0 * side - 1, own_allowed, own_costs, work)
        if score > best:
            best = score
            for cell in range(len(allowed)):
                allowed[cell] = own_allowed[cell]
            for column in range(n_columns):
                costs[column] = own_costs[column]
    return best
