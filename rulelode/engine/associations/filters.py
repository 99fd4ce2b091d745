"""Dropping redundant and insignificant rules. Neither filter compares pairs of rules."""

import numpy as np

from rulelode.engine.associations.rules import Associations
from rulelode.engine.baskets.lattice import distinct_rows
from rulelode.engine.baskets.spread import AnyBaskets

CORRECTIONS = ("holm", "bonferroni", "bh", "none")
_ROUNDING = 1e-12  # so that 0.7 - 0.6 meets 0.1


def improving(rules: Associations, n_baskets: int, min_improvement: float) -> Associations:
    """Rules whose confidence beats that of every sub-rule, the one with no antecedent included, by that much."""
    best = np.maximum(
        _best_sub_rule(rules, rules.wholes, rules.antecedents, rules.consequents), rules.consequent_counts / n_baskets
    )
    improvement = rules.counts / rules.antecedent_counts - best
    return rules.take(
        np.flatnonzero((improvement > 0) & (improvement >= min_improvement - _ROUNDING)), improvement=improvement
    )


def _best_sub_rule(
    rules: Associations, wholes: np.ndarray, antecedents: np.ndarray, consequents: np.ndarray
) -> np.ndarray:
    """The best confidence of a shorter, non-empty antecedent. Rules that share a sub-rule share the work on it."""
    lattice, best = rules.lattice, np.zeros(len(wholes))
    lengths, steps = lattice.lengths.take(antecedents), []
    for position in range(int(lengths.max(initial=0))):
        rows = np.flatnonzero(lengths > max(position, 1))
        item, following = lattice.sets[antecedents[rows], position], rules.consequent_sets[consequents[rows]]
        in_whole = position + ((following >= 0) & (following < item[:, None])).sum(axis=1)
        steps.append((rows, lattice.subsets[in_whole, wholes[rows]], lattice.subsets[position, antecedents[rows]]))
    if lengths.max(initial=0) < 2:
        return best
    rows, wholes, antecedents = map(np.concatenate, zip(*steps, strict=True))
    _, examples, places = np.unique(wholes.astype(np.int64) << 32 | antecedents, return_index=True, return_inverse=True)
    wholes, antecedents = wholes[examples], antecedents[examples]
    below = _best_sub_rule(rules, wholes, antecedents, consequents[rows[examples]])
    np.maximum.at(best, rows, np.maximum(below, lattice.counts[wholes] / lattice.counts[antecedents])[places])
    return best


def significant(rules: Associations, baskets: AnyBaskets, max_p_value: float, correction: str) -> Associations:
    """Fisher's exact test that the two sides meet more often than by chance, corrected for the rules tested."""
    from scipy.stats import hypergeom

    # Many rules share a 2x2 table, and each test is slow.
    in_rows = baskets.weighing.in_rows
    tables, places = distinct_rows(
        in_rows(np.column_stack([rules.counts, rules.antecedent_counts, rules.consequent_counts]))
    )
    n_baskets = max(1, int(in_rows(np.array(baskets.total))))
    counts, antecedent_counts, consequent_counts = tables.T
    p_values = _corrected(hypergeom.sf(counts - 1, n_baskets, consequent_counts, antecedent_counts)[places], correction)
    return rules.take(np.flatnonzero(p_values <= max_p_value), p_value=p_values)


def _corrected(p_values: np.ndarray, correction: str) -> np.ndarray:
    n_tests, order = len(p_values), np.argsort(p_values, kind="stable")
    ascending, ranks = p_values[order], np.arange(1, n_tests + 1)
    if correction == "holm":
        ascending = np.maximum.accumulate(ascending * (n_tests - ranks + 1))
    elif correction == "bh":
        ascending = np.minimum.accumulate((ascending * n_tests / ranks)[::-1])[::-1]
    elif correction == "bonferroni":
        ascending = ascending * n_tests
    corrected = np.empty(n_tests)
    corrected[order] = np.minimum(ascending, 1)
    return corrected
