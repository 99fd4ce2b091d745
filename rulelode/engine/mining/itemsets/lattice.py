"""Itemsets linked to their subsets, which is all that making rules from them needs."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.thresholds import TooManyResults
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import decoded, distinct_rows, lengths_of, row_order, widened
from rulelode.engine.runtime.threads import THREADED_ROWS, in_threads


@dataclass(frozen=True)
class Lattice:
    """Sets of codes, by length and then item order. So the first `len(item_ids)` are the items themselves."""

    item_ids: np.ndarray
    sets: np.ndarray  # [n, longest], padded with -1
    lengths: np.ndarray
    counts: np.ndarray
    subsets: np.ndarray  # [longest, n]: the set without its j-th item; -1 for the empty set
    members: np.ndarray  # the sets that were mined, as against those added as subsets

    @classmethod
    def of_complete(cls, itemsets: Itemsets) -> "Lattice":
        """For itemsets that include all their own subsets, as the frequent ones do."""
        padded = itemsets.padded()
        memory.require_for_result(6 * padded.size + 60 * len(padded), f"rules from {len(padded):,} itemsets")
        in_dictionary = row_order(padded)
        lengths = lengths_of(padded)[in_dictionary]
        places = np.argsort(lengths, kind="stable")
        order, lengths = in_dictionary[places], lengths[places]
        sets = padded.take(order, axis=0)
        subsets = np.full(padded.shape[::-1], -1, np.int32)
        starts = np.searchsorted(lengths, np.arange(1, padded.shape[1] + 2)).tolist()
        keys = np.arange(starts[1])  # of the level before: (its own prefix + 1, its last item)
        for length, ((before, start), (_, stop)) in enumerate(pairwise(pairwise(starts)), start=2):
            # In a dictionary, a set's prefix is the last shorter set before it.
            prefixes = before + np.searchsorted(places[before:start], places[start:stop]) - 1
            last = sets[start:stop, length - 1].astype(np.int64)
            subsets[length - 1, start:stop] = prefixes
            link = partial(_link, slice(start, stop), prefixes, last, keys, before)
            list(in_threads(link, list(subsets[: length - 1]), stop - start > THREADED_ROWS // 4))
            keys = (prefixes + 1) << 32 | last
        return cls(itemsets.item_ids, sets, lengths, itemsets.counts[order], subsets, np.arange(len(sets)))

    @classmethod
    def around(cls, itemsets: Itemsets, depth: int, baskets: Transactions, limit: int) -> "Lattice":
        """Any itemsets, with their subsets up to `depth` items shorter, which are counted in the baskets."""
        mined = itemsets.padded()
        singles = np.full((len(itemsets.item_ids), mined.shape[1]), -1, mined.dtype)
        singles[:, 0] = np.arange(len(singles))
        layers = [singles, mined]
        for _ in range(min(depth, mined.shape[1] - 1)):
            layers.append(distinct_rows(np.vstack([_without(layers[-1], j)[1] for j in range(mined.shape[1])]))[0])
            if sum(map(len, layers[2:])) > limit:
                raise TooManyResults("subsets of the itemsets")
        sets, _ = distinct_rows(np.vstack(layers))
        keys, subsets = _keys(sets), np.full(sets.shape[::-1], -1, np.int32)
        for position, row in enumerate(subsets):
            longer, shorter = _without(sets, position)
            row[longer] = np.searchsorted(keys, _keys(shorter))  # meaningless in the last layer, where none is used
        counts = Counter(baskets).sets(decoded(sets, itemsets.item_ids))
        return cls(
            itemsets.item_ids, sets, lengths_of(sets), counts, subsets, np.sort(np.searchsorted(keys, _keys(mined)))
        )

    def unextended(self, kind: str) -> np.ndarray:
        """In a complete lattice, the sets that are `closed` or `maximal`."""
        kept = np.ones(len(self.sets) + 1, bool)
        for row in self.subsets:
            kept[row if kind == "maximal" else row[self.counts[row] == self.counts]] = False
        return np.flatnonzero(kept[:-1])


def _link(level: slice, prefixes: np.ndarray, last: np.ndarray, keys: np.ndarray, before: int, row: np.ndarray) -> None:
    """A set without one item of its prefix is that shorter prefix with the same last item."""
    row[level] = before + np.searchsorted(keys, (row.take(prefixes).astype(np.int64) + 1) << 32 | last)


def _without(sets: np.ndarray, position: int) -> tuple[np.ndarray, np.ndarray]:
    """The sets that have this position and another, and what is left of them without it."""
    longer = np.flatnonzero(sets[:, max(position, 1)] >= 0) if sets.shape[1] > 1 else np.zeros(0, np.intp)
    return longer, widened(np.delete(sets[longer], position, axis=1), sets.shape[1])


def _keys(sets: np.ndarray) -> np.ndarray:
    """Byte strings that sort by length and item order."""
    digits = np.column_stack([lengths_of(sets).astype(sets.dtype), sets + 1]).astype(f">u{sets.itemsize}")
    return np.ascontiguousarray(digits).view(f"S{digits.shape[1] * digits.itemsize}").ravel()
