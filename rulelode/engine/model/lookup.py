"""Matches very many rules row by row: each row looks up the few children that it can reach in a tree of them."""

from collections.abc import Callable

import numpy as np

from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.runtime.arrays import offsets_of, spans
from rulelode.engine.runtime.threads import in_threads

_TRIAL_ROWS = 64
_PIECE_ROWS = 8_192
_NODES_PER_PROBE = 300  # that bitmaps walk for a row in the time of one lookup
_NO_RULE = np.iinfo(np.int64).max


class Lookup:
    """For items that each are one bin code of a column, so that a row meets at most one item of each column."""

    def __init__(self, vocabulary: Vocabulary, antecedents: np.ndarray) -> None:
        parents, item_ids, ends = _decision_tree(antecedents, vocabulary)
        self._firsts = vocabulary.column_starts
        self._rules = np.full(len(parents) + 1, _NO_RULE)
        np.minimum.at(self._rules, ends, np.arange(len(ends)))
        self._stride = len(vocabulary.items) + 1  # the last stands for a bin code that no item has
        self._column_ids, places = np.unique(vocabulary.item_columns[item_ids], return_inverse=True)
        nodes, self._tested = np.divmod(np.unique(parents * len(self._column_ids) + places), len(self._column_ids))
        self._starts = offsets_of(np.bincount(nodes, minlength=len(self._rules)))  # of each node's columns in `_tested`
        self._keys = parents * self._stride + item_ids  # they ascend

    @staticmethod
    def suits(vocabulary: Vocabulary) -> bool:
        partitions = [
            item for column_id, column in enumerate(vocabulary.columns) for item in column.partition(column_id)
        ]
        return list(vocabulary.items) == partitions and all(column.kind != "basket" for column in vocabulary.columns)

    def first(self, bin_codes_of: Callable[[int], np.ndarray], n_rows: int) -> np.ndarray | None:
        """Each row's first rule, or -1. None if the rows reach so many nodes that bitmaps would be faster."""

        def of_piece(start: int, size: int = _PIECE_ROWS) -> tuple[np.ndarray, int]:
            bin_codes = np.column_stack(
                [bin_codes_of(column_id)[start : start + size] for column_id in self._column_ids.tolist()]
            )
            items = bin_codes + self._firsts[self._column_ids]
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
            rows, nodes = rows.take(reached), places.take(reached) + 1
        return firsts, n_probes


def _decision_tree(antecedents: np.ndarray, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parent and item of each node after the root, and the node at which each rule ends.

    Below a node, each rule goes on with the column that most rules there test. So a node tests few columns, and the
    rules of a causal tree give that tree back.
    """
    n_items, n_columns = len(vocabulary.items), len(vocabulary.columns)
    rules, places = np.nonzero(antecedents >= 0)
    items = antecedents[rules, places]
    nodes, n_nodes, levels = np.zeros(len(antecedents), np.int64), 1, [np.zeros(0, np.int64)]
    while len(rules):
        _, tests, n_testing = np.unique(
            nodes[rules] * n_columns + vocabulary.item_columns[items], return_inverse=True, return_counts=True
        )
        firsts = np.flatnonzero(np.diff(rules, prepend=-1))
        # Each rule's first place with the highest count: the count leads the key, and the place is its remainder.
        taken = np.minimum.reduceat(np.arange(len(rules)) - n_testing[tests] * len(rules), firsts) % len(rules)
        steps, children = np.unique(nodes[rules[taken]] * n_items + items[taken], return_inverse=True)
        nodes[rules[taken]] = n_nodes + children
        n_nodes += len(steps)
        levels.append(steps)
        rules, items = np.delete(rules, taken), np.delete(items, taken)
    parents, item_ids = np.divmod(np.concatenate(levels), n_items)
    return parents, item_ids, nodes
