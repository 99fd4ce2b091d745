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
    """For each bit position, the index of the first bitmap that has it; `len(bitmaps)` if none does.

    First among groups of bitmaps, then within the winning group, so that the full array is read only three times.
    """
    n_bitmaps, words = bitmaps.shape
    size = 1 << (n_bitmaps.bit_length() + 1) // 2
    groups = np.zeros((n_bitmaps // size + 1, size, words), np.uint64)
    groups.reshape(-1, words)[:n_bitmaps] = bitmaps
    groups.reshape(-1, words)[n_bitmaps] = ~np.uint64(0)
    first_groups = _only_first(np.bitwise_or.reduce(groups, axis=1))
    groups &= first_groups[:, None]
    return _index_of(first_groups) * np.uint32(size) + _index_of(_only_first(np.bitwise_or.reduce(groups, axis=0)))


def _only_first(bitmaps: np.ndarray) -> np.ndarray:
    """Clears each bit that an earlier bitmap has."""
    bitmaps[1:] &= ~np.bitwise_or.accumulate(bitmaps[:-1], axis=0)
    return bitmaps


def _index_of(disjoint: np.ndarray) -> np.ndarray:
    """For each bit position, the one bitmap that has it, put together a binary digit at a time."""
    index, numbers = np.zeros(64 * disjoint.shape[1], np.uint32), np.arange(len(disjoint))
    for place in range((len(disjoint) - 1).bit_length()):
        digit = np.bitwise_or.reduce(disjoint[numbers >> place & 1 == 1], axis=0)
        index += np.unpackbits(digit.view(np.uint8), bitorder="little") * np.uint32(1 << place)
    return index
