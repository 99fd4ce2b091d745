"""Walks a very large prefix tree row by row: each row looks up the few children that it can reach."""

from collections.abc import Callable

import numpy as np

from rulelode.engine.arrays import offsets_of, spans
from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.threads import in_threads

_TRIAL_ROWS = 64
_PIECE_ROWS = 8_192
_NODES_PER_PROBE = 300  # that bitmaps walk for a row in the time of one lookup
_NO_RULE = np.iinfo(np.int64).max


class Lookup:
    """For items that each are one slot of a column, so that a row meets at most one item of each column."""

    def __init__(self, vocabulary: Vocabulary, parents: np.ndarray, item_ids: np.ndarray, rules: np.ndarray) -> None:
        """`parents` and `item_ids` are of the nodes after the root. `rules` are of all, with -1 for none."""
        self._firsts, self._rules = vocabulary.column_starts, np.where(rules < 0, _NO_RULE, rules)
        self._stride = len(vocabulary.items) + 1  # the last stands for a slot that no item has
        self._column_ids, places = np.unique(vocabulary.item_columns[item_ids], return_inverse=True)
        nodes, self._tested = np.divmod(np.unique(parents * len(self._column_ids) + places), len(self._column_ids))
        self._starts = offsets_of(np.bincount(nodes, minlength=len(rules)))  # of each node's columns in `_tested`
        keys = parents * self._stride + item_ids
        self._children = np.argsort(keys)
        self._keys = keys[self._children]

    @staticmethod
    def suits(vocabulary: Vocabulary) -> bool:
        partitions = [
            item for column_id, column in enumerate(vocabulary.columns) for item in column.partition(column_id)
        ]
        return list(vocabulary.items) == partitions and all(column.kind != "basket" for column in vocabulary.columns)

    def first(self, slots_of: Callable[[int], np.ndarray], n_rows: int) -> np.ndarray | None:
        """Each row's first rule, or -1. None if the rows reach so many nodes that bitmaps would be faster."""

        def of_piece(start: int, size: int = _PIECE_ROWS) -> tuple[np.ndarray, int]:
            slots = np.column_stack(
                [slots_of(column_id)[start : start + size] for column_id in self._column_ids.tolist()]
            )
            items = slots + self._firsts[self._column_ids]
            return self._walk(np.where(items < self._firsts[self._column_ids + 1], items, self._stride - 1))

        if of_piece(0, _TRIAL_ROWS)[1] * _NODES_PER_PROBE > _TRIAL_ROWS * len(self._rules):
            return None
        firsts = np.concatenate([found for found, _ in in_threads(of_piece, range(0, max(1, n_rows), _PIECE_ROWS))])
        return np.where(firsts == _NO_RULE, -1, firsts)

    def _walk(self, items: np.ndarray) -> tuple[np.ndarray, int]:
        """From each row's items [rows, columns]. Also counts the lookups."""
        rows, nodes = np.arange(len(items)), np.zeros(len(items), np.int64)
        firsts, n_probes = np.full(len(items), _NO_RULE), 0
        while len(rows):
            np.minimum.at(firsts, rows, self._rules.take(nodes))
            owners, tests = spans(self._starts.take(nodes), self._starts.take(nodes + 1))
            rows, n_probes = rows.take(owners), n_probes + len(tests)
            keys = nodes.take(owners) * self._stride + items.ravel().take(
                rows * items.shape[1] + self._tested.take(tests)
            )
            places = np.searchsorted(self._keys, keys)
            reached = np.flatnonzero(self._keys.take(places, mode="clip") == keys)
            rows, nodes = rows.take(reached), self._children.take(places.take(reached)) + 1
        return firsts, n_probes
