"""The rows at each node of one level of a growing tree."""

from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter, methodcaller
from typing import NamedTuple

import numpy as np
import polars as pl

from rulelode.engine.data.crosstab import summed_by_key, totals
from rulelode.engine.data.items.values import code_type
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.data.rows.splitting import Folds
from rulelode.engine.runtime.arrays import offsets_of, spans

_BATCH_CELLS = 500_000


class Cells(NamedTuple):
    """The (node, item) pairs that some row has, in that order."""

    nodes: np.ndarray
    items: np.ndarray
    counts: np.ndarray  # [classes, folds, cells]


@dataclass(frozen=True)
class _Part:
    keys: np.ndarray  # [rows, columns]: item, class and fold in one number, so that a node's rows are quick to gather
    weights: np.ndarray | None
    rows: np.ndarray  # node by node
    starts: np.ndarray  # [nodes + 1]

    def runs(self, first: int, stop: int, n_keys: int) -> pl.DataFrame:
        """The count of each (node - first, key) that some row has, in that order."""
        key_type = np.uint32 if (stop - first) * n_keys < 2**32 else np.uint64
        node_keys = np.repeat(np.arange(stop - first) * n_keys, np.diff(self.starts[first : stop + 1])).astype(key_type)
        rows, n_columns = self.rows[self.starts[first] : self.starts[stop]], self.keys.shape[1]
        step, pieces = 1 + 2 * _BATCH_CELLS // max(1, n_columns), []
        for start in range(0, max(1, len(rows)), step):
            own = rows[start : start + step]
            keys = self.keys.take(own, axis=0) + node_keys[start : start + step, None]
            if self.weights is None:  # deep in a tree most keys are distinct, and counting sorted runs beats hashing
                pieces.append(
                    pl.Series(np.sort(keys, axis=None)).rle().struct.rename_fields(["count", "key"]).struct.unnest()
                )
            else:
                pieces.append(summed_by_key(keys.ravel(), self.weights.take(own).repeat(n_columns)).sort("key"))
        return _merged(pieces)

    def below(self, parents: np.ndarray, items: np.ndarray, positions: np.ndarray, shape: tuple[int, int]) -> "_Part":
        (n_items, n_groups), n_columns = shape, self.keys.shape[1]
        is_new = (np.diff(parents, prepend=-1) | np.diff(positions, prepend=-1)) != 0
        split_nodes, split_columns = parents[is_new], positions[is_new]
        splits, places = spans(self.starts[split_nodes], self.starts[split_nodes + 1])
        rows = self.rows.take(places)
        row_items = self.keys.ravel().take(rows * n_columns + split_columns.take(splits)) // n_groups
        children = parents * n_items + items
        wanted = split_nodes.take(splits) * n_items + row_items
        child_of_row = np.searchsorted(children, wanted)
        going_on = np.flatnonzero(children.take(child_of_row, mode="clip") == wanted)
        child_of_row = child_of_row.take(going_on).astype(code_type(len(children)))  # narrow keys get a radix sort
        rows = rows.take(going_on.take(np.argsort(child_of_row, kind="stable")))
        return replace(self, rows=rows, starts=offsets_of(np.bincount(child_of_row, minlength=len(children))))


class Branches:
    """Starts with every row at node 0. Several trees can share the nodes, so a row may be at more than one."""

    def __init__(self, rows: Rows, folds: Folds | None = None) -> None:
        vocabulary = rows.summary.vocabulary
        n_classes = vocabulary.target.n_values
        n_folds = folds.n_folds if folds else 1
        firsts = vocabulary.column_starts
        self._vocabulary, self._shape = vocabulary, (n_classes, n_folds)
        self._n_keys = n_keys = len(vocabulary.items) * n_folds * n_classes
        self.columns = columns = np.flatnonzero(np.diff(firsts) > 1)  # no other column can split

        def start(number: int, part: BinnedRows) -> tuple[_Part, tuple[int, np.ndarray]]:
            groups = part.classes.astype(np.int64) * n_folds + (folds.of_part(number, part.classes) if folds else 0)
            keys = np.empty((len(columns), len(groups)), code_type(n_keys))
            for row, column_id in zip(keys, columns.tolist(), strict=True):
                row[:] = (part.columns[column_id] + firsts[column_id]) * (n_folds * n_classes) + groups
            root = _Part(np.ascontiguousarray(keys.T), part.weights, np.arange(len(groups)), np.array([0, len(groups)]))
            return root, (len(groups), totals(groups, n_folds * n_classes, part.weights))

        self._parts, answers = rows.parts.map_partitions(start)
        self._starts = np.array([0, sum(n_rows for n_rows, _ in answers)])
        self.root_counts = np.sum([counts for _, counts in answers], axis=0).reshape(self._shape).T  # [folds, classes]
        self._count_type = np.int32 if self.root_counts.sum() < 2**31 else np.int64

    def batches(self) -> list[tuple[int, int]]:
        """Spans of nodes that are each worth one aggregation."""
        cells = _BATCH_CELLS * (1 if len(self._parts) == 1 else 16)
        edges = np.searchsorted(self._starts, np.arange(0, self._starts[-1], 1 + cells // max(1, len(self.columns))))
        return list(pairwise(np.unique([*edges, len(self._starts) - 1]).tolist()))

    def cells(self, first: int, stop: int) -> Cells:
        """The contingency tables of these nodes."""
        runs = _merged(list(self._parts.map(methodcaller("runs", first, stop, self._n_keys))))
        keys, n_groups = runs["key"].to_numpy(), self.root_counts.size
        cell_keys, groups = np.divmod(keys, keys.dtype.type(n_groups))
        is_first = np.ones(len(cell_keys), bool)
        is_first[1:] = cell_keys[1:] != cell_keys[:-1]
        n_cells = np.count_nonzero(is_first)
        counts = np.zeros(n_groups * n_cells, self._count_type)
        counts[groups.astype(np.intp) * n_cells + np.cumsum(is_first) - 1] = runs["count"].to_numpy()
        nodes, items = np.divmod(cell_keys[is_first].astype(np.int64), max(1, len(self._vocabulary.items)))
        return Cells(nodes + first, items, counts.reshape(*self._shape, n_cells))

    def descend(self, parents: np.ndarray, items: np.ndarray) -> None:
        """Move to the next level, whose node i has the rows of `parents[i]` that meet `items[i]`.

        The pairs must be sorted and distinct.
        """
        positions = np.searchsorted(self.columns, self._vocabulary.item_columns[items])
        shape = len(self._vocabulary.items), self.root_counts.size
        self._parts = self._parts.derive(methodcaller("below", parents, items, positions, shape))
        self._starts = self._parts.total(attrgetter("starts"))


def _merged(runs: list[pl.DataFrame]) -> pl.DataFrame:
    if len(runs) == 1:
        return runs[0]
    return (
        pl.concat(each.select("key", pl.col("count").cast(pl.Int64)) for each in runs).group_by("key").sum().sort("key")
    )
