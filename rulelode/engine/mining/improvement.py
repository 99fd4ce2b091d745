"""Dropping rules that a shorter one makes redundant, without comparing pairs of rules."""

from typing import TYPE_CHECKING

import numpy as np

from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.runtime.threads import in_pieces

if TYPE_CHECKING:
    from rulelode.engine.mining.itemsets.lattice import Lattice

_ROUNDING = 1e-12  # so that 0.7 - 0.6 meets 0.1


def improved(rules: RuleSet, best_shorter: np.ndarray, min_improvement: float) -> RuleSet:
    """The rules whose confidence beats that of their best sub-rule by that much."""
    gains = rules.counts / rules.antecedent_counts - best_shorter
    return rules.take(_enough(gains, min_improvement), improvement=gains)


def improving(rules: RuleSet, lattice: "Lattice", wholes: np.ndarray, min_improvement: float) -> RuleSet:
    """For rules made from a lattice, in which every sub-rule can be looked up. The one with no antecedent counts."""

    def best_shorter(chosen: np.ndarray, at_any_depth: bool) -> np.ndarray:
        right = rules.right.at(rules.right.places[chosen])
        best = _best_sub_rule(lattice, wholes[chosen], rules.left.places[chosen], right, at_any_depth)
        return np.maximum(best, right.counts() / rules.total)

    def hopeful(own: slice) -> np.ndarray:
        gains = rules.counts[own] / rules.left.counts(own) - best_shorter(np.arange(own.start, own.stop), False)
        return _enough(gains, min_improvement) + own.start

    # Few rules beat even the sub-rules that lack one item, which spares the others the search through all of theirs.
    chosen = np.concatenate(list(map(hopeful, in_pieces(len(rules)))))
    best = np.concatenate([best_shorter(chosen[own], True) for own in in_pieces(len(chosen))])
    return improved(rules.take(chosen), best, min_improvement)


def _enough(gains: np.ndarray, min_improvement: float) -> np.ndarray:
    return np.flatnonzero((gains > 0) & (gains >= min_improvement - _ROUNDING))


def _best_sub_rule(
    lattice: "Lattice", wholes: np.ndarray, antecedents: np.ndarray, right: Side, at_any_depth: bool
) -> np.ndarray:
    """The best confidence of a shorter, non-empty antecedent. Rules that share a sub-rule share the work on it."""
    best = np.zeros(len(wholes))
    lengths, steps = lattice.lengths.take(antecedents), []
    for position in range(int(lengths.max(initial=0))):
        rows = np.flatnonzero(lengths > max(position, 1))
        item, following = lattice.sets[antecedents[rows], position], right.sets[right.places[rows]]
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
    below = _best_sub_rule(lattice, wholes, antecedents, right.at(right.places[rows[examples]]), at_any_depth)
    np.maximum.at(best, rows, np.maximum(below, lattice.counts[wholes] / lattice.counts[antecedents])[places])
    return best
