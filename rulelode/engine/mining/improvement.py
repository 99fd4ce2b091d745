"""Dropping rules that a shorter one makes redundant, without comparing pairs of rules."""

import numpy as np

from rulelode.engine.mining.associations import Associations
from rulelode.engine.runtime.threads import in_pieces

_ROUNDING = 1e-12  # so that 0.7 - 0.6 meets 0.1


def improving(rules: Associations, n_baskets: int, min_improvement: float) -> Associations:
    """Rules whose confidence beats that of every sub-rule, the one with no antecedent included, by that much."""
    # Few rules beat even the sub-rules that lack one item, which spares the others the search through all of theirs.
    hopeful = [
        np.flatnonzero(_is_enough(_gains(rules, own, n_baskets, False), min_improvement)) + own.start
        for own in in_pieces(len(rules))
    ]
    rules = rules.take(np.concatenate(hopeful))
    gains = np.concatenate([_gains(rules, own, n_baskets, True) for own in in_pieces(len(rules))])
    return rules.take(np.flatnonzero(_is_enough(gains, min_improvement)), improvement=gains)


def _is_enough(gains: np.ndarray, min_improvement: float) -> np.ndarray:
    return (gains > 0) & (gains >= min_improvement - _ROUNDING)


def _gains(rules: Associations, rows: slice, n_baskets: int, at_any_depth: bool) -> np.ndarray:
    wholes, antecedents, consequents = rules.wholes[rows], rules.antecedents[rows], rules.consequents[rows]
    best = _best_sub_rule(rules, wholes, antecedents, consequents, at_any_depth)
    confidence = rules.lattice.counts.take(wholes) / rules.lattice.counts.take(antecedents)
    return confidence - np.maximum(best, rules.consequent_set_counts.take(consequents) / n_baskets)


def _best_sub_rule(
    rules: Associations, wholes: np.ndarray, antecedents: np.ndarray, consequents: np.ndarray, at_any_depth: bool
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
    if not at_any_depth:
        np.maximum.at(best, rows, lattice.counts[wholes] / lattice.counts[antecedents])
        return best
    _, examples, places = np.unique(wholes.astype(np.int64) << 32 | antecedents, return_index=True, return_inverse=True)
    wholes, antecedents = wholes[examples], antecedents[examples]
    below = _best_sub_rule(rules, wholes, antecedents, consequents[rows[examples]], at_any_depth)
    np.maximum.at(best, rows, np.maximum(below, lattice.counts[wholes] / lattice.counts[antecedents])[places])
    return best
