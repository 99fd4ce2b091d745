"""Finding a support threshold by trying some: for the top N, and for advice when a result is too large."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.mining.thresholds import TooManyResults
from rulelode.messages import progress, quietly

Result = TypeVar("Result", Itemsets, RuleSet)
Attempt = Callable[[int, int | None, int], Result]  # from a least count, a greatest length and a limit

_MOST_LEVERAGE = 0.25
_STEP_DOWN = 0.7
_TRIAL_LIMIT = 100_000
_TRIAL_RESULTS_PER_WANTED = 50
_LONGEST_TRIED = 12


def commonest(attempt: Attempt[Result], wanted: int, lowest: int, highest: int, limit: int) -> list[Result]:
    """The commonest results, in one or two parts."""
    trial_limit = min(limit, max(_TRIAL_LIMIT, _TRIAL_RESULTS_PER_WANTED * wanted))
    too_low, too_high = lowest - 1, max(highest, lowest) + 1  # counts that give more than a trial may hold, and too few
    fewer: list[Result] = []
    while too_high > lowest:
        if too_high - too_low == 1:
            if (tied := _shortest_tied(attempt, too_low, wanted - sum(map(len, fewer)), limit)) is not None:
                fewer.append(tied)
                return fewer
            too_low, trial_limit = lowest - 1, limit  # not ties, then: rules are few among the itemsets
        min_count = (too_low + too_high) // 2 if too_low >= lowest else max(lowest, int(too_high * _STEP_DOWN))
        progress(f"Looking for the top {wanted:,}: trying a count of {min_count:,}")
        try:
            with quietly():
                found = attempt(min_count, None, trial_limit).commonest(wanted)
        except TooManyResults:
            too_low = min_count
            continue
        if len(found) >= wanted:
            return [found]
        too_high, fewer = min_count, [found]
    return fewer


def by_leverage(attempt: Callable[[float], tuple[RuleSet, bool]], wanted: int) -> RuleSet:
    """`attempt` gives rules that include all with a given leverage, and whether they are all that there are."""
    least = _MOST_LEVERAGE * _STEP_DOWN
    while True:
        progress(f"Looking for the top {wanted:,}: trying a leverage of {least:.2g}")
        with quietly():
            rules, are_all = attempt(least)
        rules = rules.strongest("leverage", wanted)
        reached = float(rules.strength("leverage")[-1]) if len(rules) == wanted else 0
        if are_all or reached >= least:
            return rules
        least = max(reached, least * (_STEP_DOWN if len(rules) == wanted else _STEP_DOWN**2))


def counts_for_leverage(leverage: float, total: int, class_counts: np.ndarray) -> np.ndarray:
    """The least count of a rule with that leverage: for each class, or without classes for any rule.

    Leverage is at most support x (1 - the consequent's support), and the consequent's is at least the rule's.
    """
    if len(class_counts):
        supports = leverage / np.maximum(1 - class_counts / total, 1 / (2 * total))
    else:
        supports = np.array([2 * leverage / (1 + np.sqrt(max(0, 1 - 4 * leverage)))])
    return np.clip(np.ceil(supports * total * (1 - 1e-9)), 1, total + 1).astype(np.int64)


def _shortest_tied(attempt: Attempt[Result], count: int, wanted: int, limit: int) -> Result | None:
    """The first results with exactly this count, or None if there are too few. There may be 2**100 in all."""
    for length in (*range(1, _LONGEST_TRIED), None):
        found = attempt(count, length, limit)
        tied = np.flatnonzero(found.counts == count)
        if len(tied) >= wanted:
            return found.take(tied).commonest(wanted)
    return None


def fitting_count(attempt: Attempt[Result], min_count: int, highest: int, limit: int) -> tuple[int, int] | None:
    """A count above `min_count` whose result is a comfortable size, and that size."""
    too_low, fits, size = min_count, highest + 1, 0
    while fits - too_low > max(1, fits // 20):
        middle = max(too_low + 1, min(fits - 1, round((too_low * fits) ** 0.5)))
        try:
            with quietly():
                size = len(attempt(middle, None, min(limit, _TRIAL_LIMIT)))
                fits = middle
        except TooManyResults:
            too_low = middle
    return (fits, size) if size else None
