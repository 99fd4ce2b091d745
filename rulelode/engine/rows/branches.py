"""The rows at each node of one level of a growing tree."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from rulelode.engine.arrays import spans
from rulelode.engine.items.values import code_type
from rulelode.engine.items.vocabulary import Vocabulary

_BATCH_CELLS = 500_000


class Cells(NamedTuple):
    """The (node, item) pairs that some row has, in that order."""

    nodes: np.ndarray
    items: np.ndarray
    counts: np.ndarray  # [cells, folds, classes]


class Branches:
    """Starts with every row at node 0. Several trees can share the nodes, so a row may be at more than one."""

    def __init__(
        self, vocabulary: Vocabulary, slots: Sequence[np.ndarray], classes: np.ndarray, folds: np.ndarray | None
    ) -> None:
        self._vocabulary, self._n_classes = vocabulary, vocabulary.target.n_values
        self._n_folds = 1 if folds is None else int(folds.max()) + 1
        self._n_groups = self._n_folds * self._n_classes
        self._n_keys = len(vocabulary.items) * self._n_groups
        self._columns = np.flatnonzero(np.diff(vocabulary.column_starts) > 1)  # no other column can split
        # Each cell as item, fold and class in one number, row by row, so that a node's rows are quick to gather.
        groups = classes.astype(np.int64) + (0 if folds is None else folds.astype(np.int64) * self._n_classes)
        keys = np.empty((len(self._columns), len(classes)), code_type(self._n_keys))
        for row, column_id in zip(keys, self._columns.tolist(), strict=True):
            row[:] = (slots[column_id] + vocabulary.column_starts[column_id]) * self._n_groups + groups
        self._keys = np.ascontiguousarray(keys.T)
        self._rows, self._starts = np.arange(len(classes)), np.array([0, len(classes)])

    def batches(self) -> list[tuple[int, int]]:
        """Spans of nodes that are each worth one aggregation."""
        rows_per_batch = max(1, _BATCH_CELLS // max(1, len(self._columns)))
        edges = np.searchsorted(self._starts, np.arange(0, self._starts[-1], rows_per_batch))
        return list(pairwise(np.unique([*edges, len(self._starts) - 1]).tolist()))

    def cells(self, first: int, stop: int) -> Cells:
        """The contingency tables of these nodes."""
        key_type = np.uint32 if (stop - first) * self._n_keys < 2**32 else np.uint64
        node_keys = np.repeat(np.arange(stop - first) * self._n_keys, np.diff(self._starts[first : stop + 1]))
        rows, step = (
            self._rows[self._starts[first] : self._starts[stop]],
            1 + 2 * _BATCH_CELLS // max(1, len(self._columns)),
        )
        parts = []
        for start in range(0, len(rows), step):
            keys = self._keys.take(rows[start : start + step], axis=0) + node_keys[start : start + step, None].astype(
                key_type
            )
            # Deep in a tree most keys are distinct, and there counting sorted runs beats hashing.
            parts.append(pl.Series(np.sort(keys, axis=None)).rle().struct.unnest())
        runs = parts[0] if len(parts) == 1 else pl.concat(parts).group_by("value").sum().sort("value")
        cell_keys, groups = np.divmod(runs["value"].to_numpy(), key_type(self._n_groups))
        is_first = np.ones(len(cell_keys), bool)
        is_first[1:] = cell_keys[1:] != cell_keys[:-1]
        counts = np.zeros((np.count_nonzero(is_first), self._n_groups), np.int32)
        counts[np.cumsum(is_first) - 1, groups] = runs["len"].to_numpy()
        nodes, items = np.divmod(cell_keys[is_first].astype(np.int64), max(1, len(self._vocabulary.items)))
        return Cells(nodes + first, items, counts.reshape(-1, self._n_folds, self._n_classes))

    def descend(self, parents: np.ndarray, items: np.ndarray) -> None:
        """Move to the next level, whose node i has the rows of `parents[i]` that meet `items[i]`.

        The pairs must be sorted and distinct.
        """
        n_items, n_columns = len(self._vocabulary.items), len(self._columns)
        positions = np.searchsorted(self._columns, self._vocabulary.item_columns[items])
        split_nodes, split_columns = np.divmod(np.unique(parents * n_columns + positions), n_columns)
        splits, places = spans(self._starts[split_nodes], self._starts[split_nodes + 1])
        rows = self._rows.take(places)
        row_items = self._keys.ravel().take(rows * n_columns + split_columns.take(splits)) // self._n_groups
        children, wanted = parents * n_items + items, split_nodes.take(splits) * n_items + row_items
        child_of_row = np.searchsorted(children, wanted)
        going_on = np.flatnonzero(children.take(child_of_row, mode="clip") == wanted)
        child_of_row = child_of_row.take(going_on).astype(code_type(len(children)))  # narrow keys get a radix sort
        self._rows = rows.take(going_on.take(np.argsort(child_of_row, kind="stable")))
        self._starts = np.cumsum([0, *np.bincount(child_of_row, minlength=len(children)).tolist()])
