"""The one order of rules: by confidence, then count, then the shorter antecedent, then item order."""

from dataclasses import replace

import numpy as np

from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.runtime.arrays import stable_order
from rulelode.engine.runtime.threads import in_pieces, in_threads

_FEW_RULES = 500  # for which making keys costs more than it saves


def ranked(rules: RuleSet) -> RuleSet:
    """The sets of each side must be in item order, as every search leaves them."""
    if len(rules) < _FEW_RULES:
        confidence = rules.counts / np.maximum(rules.antecedent_counts, 1)
        return rules.take(np.lexsort((rules.right.places, rules.left.places, -rules.antecedent_counts, -confidence)))
    keys, pieces = _Keys(rules), in_pieces(len(rules))
    parts = list(in_threads(keys.of, pieces))
    if len(pieces) == 1 or rules.extras or not keys.fit_a_word(max(int(levels.max()) for levels, _ in parts)):
        levels, ties = map(np.concatenate, zip(*parts, strict=True))
        order = stable_order(ties)
        return rules.take(order.take(stable_order(levels.take(order))))

    # A whole rule fits in one word, and sorting words is several times faster than finding their order.
    words = np.concatenate(list(in_threads(lambda part: keys.packed(*part), parts)))
    words.partition(len(words) // 2)
    list(in_threads(np.ndarray.sort, np.split(words, [len(words) // 2])))
    lefts, rights, counts = (np.empty(len(rules), dtype) for dtype in ("int32", "int32", "int64"))

    def unpack(rows: slice) -> None:
        lefts[rows], rights[rows], counts[rows] = keys.unpacked(words[rows])

    list(in_threads(unpack, pieces))
    return replace(rules, left=rules.left.at(lefts), right=rules.right.at(rights), counts=counts)


class _Keys:
    """A rule sorts by its *level*, a whole number that grows with 1 - confidence, and then by its *tie*.

    At one confidence, the larger count has the larger antecedent count. So the tie is the antecedent's place among
    the sets from commonest to rarest, followed by the consequent.
    """

    def __init__(self, rules: RuleSet) -> None:
        self._rules, self._counts = rules, rules.left.set_counts
        most = int(self._counts.max(initial=0))
        self._by_count = stable_order(most - self._counts.astype(np.int64))
        self._n_sets, self._n_consequents = np.uint64(len(self._counts)), np.uint64(len(rules.right.sets))
        self._places = np.empty(len(self._counts), np.int64)
        self._places[self._by_count] = np.arange(len(self._counts)) * len(rules.right.sets)
        # Below 2**24 rows, unequal error rates scale to unequal integers. Beyond, the confidence's own bits serve.
        self._scale = 2.0 * most * most if most < 2**24 else 0

    def of(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        lefts, counts = self._rules.left.places[rows].astype(np.intp, copy=False), self._rules.counts[rows]
        totals = np.maximum(self._counts.take(lefts), 1)
        if self._scale:
            levels = ((totals - counts) / totals * self._scale).astype(np.int64)
        else:
            levels = np.float64(1).view(np.int64) - (counts / totals).view(np.int64)
        return levels, self._places.take(lefts) + self._rules.right.places[rows]

    def fit_a_word(self, highest_level: int) -> bool:
        return bool(self._scale) and (highest_level + 1) * int(self._n_sets) * int(self._n_consequents) < 2**64

    def packed(self, levels: np.ndarray, ties: np.ndarray) -> np.ndarray:
        return levels.view(np.uint64) * (self._n_sets * self._n_consequents) + ties.view(np.uint64)

    def unpacked(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The places of antecedents and consequents, and counts."""
        leading = words // self._n_consequents
        levels = leading // self._n_sets
        lefts = self._by_count.take((leading - levels * self._n_sets).view(np.int64))
        counts = np.rint((1 - levels / self._scale) * self._counts.take(lefts))
        return lefts, words - leading * self._n_consequents, counts
