"""Dropping rules that a shorter one makes redundant, without comparing pairs of rules."""

import numpy as np

from rulelode.engine.associations.rules import Associations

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
