"""Walks the prefix tree for a whole batch of rows at once, with row bitmaps. Needs no JIT."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.model.prefix_tree import PrefixTree
from rulelode.engine.rows.bitmaps import pack
from rulelode.engine.threads import in_threads

_BATCH_WORDS = 262_144  # nodes times words: one batch's bitmaps stay in cache


class Matcher:
    def __init__(self, vocabulary: Vocabulary, tree: PrefixTree) -> None:
        header, nodes = tree.header, tree.nodes.fill_null(0)
        self._vocabulary = vocabulary
        self._item_ids = header["item_id"].to_numpy()[(header["side"] == "input").to_numpy()]
        self._parents, self._items = nodes["parent_id"].to_numpy(), nodes["serial"].to_numpy() - 1
        depths, rule_ids = nodes["depth"].to_numpy(), nodes["rule_id"].to_numpy()
        self._level_starts = np.searchsorted(depths, np.arange(1, depths[-1] + 2)).tolist()
        self._ends = np.argsort(rule_ids)[np.count_nonzero(rule_ids == 0) :]  # each rule's node, in rule order
        self._rules = np.append(rule_ids[self._ends] - 1, -1)
        self.column_ids: list[int] = np.unique(vocabulary.item_columns[self._item_ids]).tolist()

    def first_match(self, slots_of: Callable[[int], np.ndarray], n_rows: int) -> np.ndarray:
        """The position of the first rule that each row matches, or -1."""
        bits = pack(self._vocabulary, self._item_ids, slots_of, n_rows)
        firsts = in_threads(lambda batch: _first_set(self._walk(batch)), list(self._batches(bits)))
        return self._rules.take(np.concatenate([np.zeros(0, np.uint32), *firsts])[:n_rows], mode="clip")

    def _batches(self, bits: np.ndarray) -> Iterator[np.ndarray]:
        words = max(16, _BATCH_WORDS // len(self._parents))
        for start in range(0, bits.shape[1], words):
            yield bits[:, start : start + words]

    def _walk(self, item_bits: np.ndarray) -> np.ndarray:
        """The rows that match each rule [rules, words]. A node's rows are its parent's that meet its item."""
        node_bits = np.ascontiguousarray(item_bits).take(self._items, axis=0)
        for start, stop in pairwise(self._level_starts):
            node_bits[start:stop] &= node_bits.take(self._parents[start:stop], axis=0)
        return node_bits.take(self._ends, axis=0)


def _first_set(bitmaps: np.ndarray) -> np.ndarray:
    """For each bit position, the index of the first bitmap that has it; at least `len(bitmaps)` if none does.

    A knockout between neighbours. Each round adds one binary digit of the winner's index, as a bitmap too.
    """
    words = bitmaps.shape[1]
    rounds = np.zeros((1, len(bitmaps) + 1, words), np.uint64)  # [matched and digits, entrants, words]
    rounds[0, :-1] = bitmaps
    while rounds.shape[1] > 1:
        first, second = rounds[:, 0::2], rounds[:, 1::2]
        winners = np.empty((len(rounds) + 1, first.shape[1], words), np.uint64)
        winners[:-1] = first
        np.invert(first[0], out=winners[-1])
        paired = second.shape[1]
        winners[:-1, :paired] |= second & winners[-1, :paired]
        winners[-1] &= winners[0]  # digits stay 0 for rows that nobody matched, so that OR can select
        rounds = winners
    matched, *digits = np.unpackbits(rounds[:, 0].view(np.uint8), axis=1, bitorder="little")
    index = np.where(matched, np.uint32(0), np.uint32(len(bitmaps)))
    for place, digit in enumerate(digits):
        index |= digit.astype(np.uint32) << np.uint32(place)
    return index
