"""Fisher's exact test of each rule, corrected for all the rules that chance could have put in the result.

The rules that passed the thresholds are no fair count of the tests: they passed because their sides met often. Fisher's
test takes each side's own count as given, so the *family* is every pair of a frequent antecedent and a frequent
consequent. A pair counts only as far as it could give a false result (after Tarone 1990): not at all if its counts
allow no p-value that small, and never for more than its chance of passing the thresholds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.runtime.arrays import distinct_rows, lengths_of
from rulelode.engine.runtime.threads import in_pieces

_PAIRS_AT_A_TIME = 500_000
_EXACT_TERMS = 3
_ROUNDING = 1e-6  # of a probability that comes from log factorials


class Tests(NamedTuple):
    """So many tests for each count of an antecedent and of a consequent."""

    antecedent_counts: np.ndarray
    consequent_counts: np.ndarray
    n_tests: np.ndarray


@dataclass(frozen=True)
class Family:
    """The sides that a rule could have had, and the thresholds that it had to pass."""

    antecedents: Itemsets
    consequents: Itemsets
    are_distinct: bool  # each antecedent stands for itself, and not for all the sets with its baskets
    n_baskets: int
    min_count: int
    min_confidence: float
    weight_scale: WeightScale

    def corrected(self, p_values: np.ndarray, counts: np.ndarray, correction: str) -> np.ndarray:
        """`counts` [3, rules] are those of the rules, their antecedents and their consequents."""
        order = np.argsort(p_values, kind="stable")
        ascending, ranks = p_values[order], np.arange(1, len(order) + 1)
        levels, places = np.unique(ascending, return_inverse=True)
        false = sum(self._false_results(levels, tests) for tests in self._tests())
        false = np.maximum(false, levels)[places]
        if correction == "holm":  # a rule that has passed no longer counts against the next
            of_results = self._false_results(levels, Tests(counts[1], counts[2], np.ones(len(order))))[places]
            n_to_come = np.searchsorted(np.sort(self._least_p(*counts[1:])), ascending, "right") - ranks + 1
            remaining = np.maximum(false - of_results, 0) + ascending * np.maximum(n_to_come, 1)
            false = np.maximum.accumulate(np.minimum(remaining, false))
        elif correction == "bh":
            false = np.minimum.accumulate(np.maximum(false / ranks, ascending)[::-1])[::-1]
        corrected = np.empty(len(order))
        corrected[order] = np.minimum(false, 1)
        return corrected

    def _tests(self) -> Iterator[Tests]:
        in_rows = self.weight_scale.in_rows
        left, n_left = np.unique(in_rows(self.antecedents.counts), return_counts=True)
        right, n_right = np.unique(in_rows(self.consequents.counts), return_counts=True)
        for rows in np.array_split(np.arange(len(left)), 1 + len(left) * len(right) // _PAIRS_AT_A_TIME):
            yield Tests(
                left[rows].repeat(len(right)), np.tile(right, len(rows)), np.outer(n_left[rows], n_right).ravel()
            )
        if self.are_distinct:
            yield from self._overlaps()

    def _overlaps(self) -> Iterator[Tests]:
        """Takes back the pairs whose consequent is one of the antecedent's own items."""
        consequents = self.consequents
        singles = np.flatnonzero(np.diff(consequents.offsets) == 1)
        single_ids = consequents.item_ids[consequents.codes[consequents.offsets[singles]]]
        counts_by_id = np.zeros(max(single_ids.max(initial=0), self.antecedents.item_ids.max(initial=0)) + 1, np.int64)
        counts_by_id[single_ids] = consequents.counts[singles]
        for rows in in_pieces(len(self.antecedents)):
            own = self.antecedents.span(rows)
            left, right = own.counts.repeat(np.diff(own.offsets)), counts_by_id[own.item_ids][own.codes]
            pairs = pl.DataFrame({"left": left, "right": right}).filter(right > 0).group_by("left", "right").len()
            left, right, n_pairs = pairs.sort("left", "right").cast(pl.Int64).to_numpy().T
            yield Tests(self.weight_scale.in_rows(left), self.weight_scale.in_rows(right), -n_pairs)

    def _false_results(self, levels: np.ndarray, tests: Tests) -> np.ndarray:
        """For each level, at most how many of the tests pass the thresholds by chance with a p-value that low."""
        left, right, n_tests = tests
        least = int(self.weight_scale.in_rows(np.array(self.min_count)))
        needed = np.maximum(least, np.ceil(self.min_confidence * left * (1 - 1e-12)))
        possible = np.flatnonzero(needed <= np.minimum(left, right))
        left, right, n_tests, needed = (each[possible].astype(float) for each in (left, right, n_tests, needed))
        passing = _chance_of_at_least(needed, left, right, self.n_baskets)
        # A test adds nothing below its least p-value, then the level itself, and at most its chance of passing.
        starts, stops = np.searchsorted(levels, self._least_p(left, right)), np.searchsorted(levels, passing)

        def running(places: np.ndarray, amounts: np.ndarray) -> np.ndarray:
            return np.bincount(places, amounts, len(levels) + 1)[:-1].cumsum()

        return levels * (running(starts, n_tests) - running(stops, n_tests)) + running(stops, n_tests * passing)

    def _least_p(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return chance_of(np.minimum(left, right), left, right, self.n_baskets) * (1 - _ROUNDING)


@dataclass(frozen=True)
class SearchSpace:
    """For a family too large to list: every set of the frequent items, with a share of the risk for each length
    (Webb 2008). The shares are 1 / (k (k + 1)), which add up to 1.
    """

    n_antecedent_items: int
    n_consequent_items: int
    has_longer_consequents: bool

    def corrected(self, p_values: np.ndarray, rules: RuleSet) -> np.ndarray:
        from scipy.special import comb

        left, right = (lengths_of(side.sets)[side.places].astype(float) for side in (rules.left, rules.right))
        n_tests = comb(self.n_antecedent_items, left) * left * (left + 1) * comb(self.n_consequent_items, right)
        n_tests *= right * (right + 1) if self.has_longer_consequents else 1
        return np.minimum(p_values * np.minimum(n_tests, 1e300), 1)


def counts_as_rows(dataset: Dataset) -> bool:
    """Whether their weights, if any, are copies. A test on other weights would trust the heavy rows too much."""
    return not dataset.is_weighted or dataset.weight_scale.as_copies


def significant(
    rules: RuleSet, dataset: Dataset, family: Family | SearchSpace | None, max_p_value: float, correction: str
) -> RuleSet:
    """The rules whose sides meet more often than by chance. Under weights, they must do so in the rows as well."""
    in_rows = dataset.weight_scale.in_rows
    counts = in_rows(np.array([rules.counts, rules.antecedent_counts, rules.right.counts()]))
    p_values = _fisher(counts, max(1, int(in_rows(np.array(dataset.total)))))
    if len(rules) and not counts_as_rows(dataset):
        counts = Counter(dataset.unweighted()).rules(rules.antecedents, rules.right.ids())
        p_values = np.maximum(p_values, _fisher(counts, len(dataset)))
    if isinstance(family, Family):
        p_values = family.corrected(p_values, counts, correction)
    elif family is not None:
        p_values = family.corrected(p_values, rules)
    return rules.take(np.flatnonzero(p_values <= max_p_value), p_value=p_values)


def _fisher(counts: np.ndarray, n_baskets: int) -> np.ndarray:
    from scipy.stats import hypergeom

    # Many rules share a 2x2 table, and each test is slow.
    tables, places = distinct_rows(counts.T)
    both, left, right = tables.T
    return hypergeom.sf(both - 1, n_baskets, right, left)[places]


def chance_of(both: np.ndarray, left: np.ndarray, right: np.ndarray, n_baskets: int) -> np.ndarray:
    """That independent sides with these counts meet exactly so often. SciPy's own takes a hundred times as long."""
    from scipy.special import gammaln

    margins = sum(gammaln(count + 1) for count in (left, right, n_baskets - left, n_baskets - right))
    cells = sum(gammaln(count + 1) for count in (both, left - both, right - both, n_baskets - left - right + both))
    return np.exp(margins - cells - gammaln(n_baskets + 1))


def _chance_of_at_least(both: np.ndarray, left: np.ndarray, right: np.ndarray, n_baskets: int) -> np.ndarray:
    """An upper bound. Above the mean, each count is less likely than the last by a ratio that only shrinks."""
    chances, above = np.ones(len(both)), np.flatnonzero(both * n_baskets > left * right)
    both, left, right = both[above], left[above], right[above]
    term, total = chance_of(both, left, right, n_baskets), 0
    for count in both + np.arange(_EXACT_TERMS)[:, None]:
        ratio = (
            (left - count).clip(0) * (right - count).clip(0) / ((count + 1) * (n_baskets - left - right + count + 1))
        )
        term, total = term * ratio, total + term
    chances[above] = np.minimum((total + term / (1 - ratio)) * (1 + _ROUNDING), 1)
    return chances
