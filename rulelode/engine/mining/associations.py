"""Association rules, made by moving items of an itemset to the consequent."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.mining.constraints import Sides
from rulelode.engine.mining.itemsets.lattice import Lattice
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.mining.thresholds import TooManyResults
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import decoded, distinct_rows, widened
from rulelode.engine.runtime.threads import THREADED_ROWS, in_pieces, in_threads

_BYTES_PER_RULE = 80  # while they are ranked
_UNADMITTED_PER_RULE = 10  # confident rules that constraints turn down take memory too


class _Splits(NamedTuple):
    """Itemsets, each split into the antecedent that is left and the items that were moved."""

    wholes: np.ndarray
    antecedents: np.ndarray
    moved: np.ndarray  # [splits, items moved]
    # Items move in ascending order, so that each consequent is reached once: the next is at this position or later.
    earliest: np.ndarray

    def where(self, wanted: np.ndarray) -> "_Splits":
        return self if wanted.all() else _Splits(*(part[wanted] for part in self))


def _move(lattice: Lattice, splits: _Splits, lengths: np.ndarray, min_confidence: float, position: int) -> _Splits:
    """The confident splits that come of moving the item at one position of the antecedent."""
    rows = np.flatnonzero((lengths > max(position, 1)) & (splits.earliest <= position))
    wholes = splits.wholes.take(rows)
    before = splits.antecedents.take(rows).astype(np.intp)
    after = lattice.subsets[position].take(before)
    items = lattice.sets[:, position][before]
    moved = np.column_stack([splits.moved.take(rows, axis=0), items])
    confident = np.flatnonzero(lattice.counts.take(wholes) / lattice.counts.take(after) >= min_confidence)
    earliest = np.full(len(confident), position, lattice.lengths.dtype)
    return _Splits(wholes.take(confident), after.take(confident), moved.take(confident, axis=0), earliest)


def make_rules(
    lattice: Lattice,
    baskets: Transactions,
    sides: Sides,
    min_confidence: float,
    max_conditions: int | None,
    max_consequents: int,
    limit: int,
) -> tuple[RuleSet, np.ndarray]:
    """The rules, and the place in the lattice of each one's two sides together.

    Moving a further item can only lower confidence, so only confident splits are taken further.
    """
    item_ids, wholes = lattice.item_ids, lattice.members.astype(np.int32)
    if sides.whole.required:
        wholes = wholes[sides.whole.admits(item_ids, lattice.sets[wholes])]
    may_follow = sides.consequent.allowed[item_ids]
    may_lead = sides.antecedent.admits(item_ids, lattice.sets)
    if max_conditions is not None:
        may_lead &= lattice.lengths.astype(np.int64) <= max_conditions
    is_free = may_follow.all() and may_lead.all() and not sides.consequent.required

    none_moved = np.zeros((len(wholes), 0), lattice.sets.dtype)
    splits = _Splits(wholes, wholes, none_moved, np.zeros(len(wholes), lattice.lengths.dtype))
    found = []
    n_found = 0
    width = min(max_consequents, lattice.sets.shape[1])
    for size in range(1, width + 1):
        move = partial(_move, lattice, splits, lattice.lengths.take(splits.antecedents), min_confidence)
        steps = []
        for step in in_threads(move, range(len(lattice.subsets)), len(splits.wholes) > THREADED_ROWS):
            rules = step
            if not is_free:
                step = step.where(may_follow[step.moved[:, -1]])
                rules = step.where(may_lead[step.antecedents] & sides.consequent.admits(item_ids, step.moved))
            steps.append(step)
            found.append((rules.wholes, rules.antecedents, widened(rules.moved, width)))
            n_found += len(rules.wholes)
            if max(n_found, sum(len(step.wholes) for step in steps) // _UNADMITTED_PER_RULE) > limit:
                raise TooManyResults("rules")
            memory.require_for_result(2 * lattice.subsets.nbytes + _BYTES_PER_RULE * n_found, f"{n_found:,} rules")
        if size < width:
            splits = _Splits(*map(np.concatenate, zip(*steps, strict=True)))

    wholes, antecedents, moved = in_threads(np.concatenate, list(zip(*found, strict=True)), n_found > THREADED_ROWS)
    if width == 1:
        sets = lattice.sets[: len(item_ids), :1]
        counts = lattice.counts[: len(item_ids)]
        consequents = moved[:, 0]
    else:
        sets, consequents = distinct_rows(moved)
        counts = Counter(baskets).sets(decoded(sets, item_ids))
    left, right = Side(item_ids, lattice.sets, lattice.counts, antecedents), Side(item_ids, sets, counts, consequents)
    both = np.concatenate(list(in_threads(lambda rows: lattice.counts.take(wholes[rows]), in_pieces(len(wholes)))))
    return RuleSet(left, right, both, baskets.total, weight_scale=baskets.weight_scale), wholes
