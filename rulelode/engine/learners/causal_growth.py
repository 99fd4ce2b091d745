"""Growing streamlined causal trees a level at a time.

The alpha search grows one tree for each fold and alpha. Trees that reach the same node share its counts, so a level
of all of them is still one aggregation. A *visit* is one fold's trees being at one node. A set of its trees is a
*mask*, with a bit for each alpha.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np

from rulelode.engine.counting.branches import Branches
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.runtime.arrays import spans
from rulelode.engine.runtime.threads import in_threads
from rulelode.messages import progress

LEAST_DETERMINING_ROWS = 3  # keeps id-like columns from winning; factor analysis has no minimum


class _Arrays:
    """A dataclass of arrays with one entry per row."""

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Visits:
    folds: np.ndarray
    nodes: np.ndarray  # ascending
    classes: np.ndarray  # the majority of the fold's training rows there
    trees: np.ndarray  # masks


@dataclass(frozen=True)
class Candidates(_Arrays):
    """A column with more than one value at a visit."""

    visits: np.ndarray
    columns: np.ndarray
    degrees: np.ndarray  # at the first alpha
    entropies: np.ndarray
    chosen_by: np.ndarray  # masks


@dataclass(frozen=True)
class Children(_Arrays):
    """A value of a column that some trees chose at a visit."""

    visits: np.ndarray
    items: np.ndarray
    counts: np.ndarray  # [children, classes] of training rows; all 0 where only held-out rows have the value
    gains: np.ndarray  # the held-out rows that its class gets right, less those that its parent's does
    classes: np.ndarray
    trees: np.ndarray  # masks
    growing: np.ndarray  # masks of the trees for which it determines no class


@dataclass(frozen=True)
class TreeLevel:
    candidates: Candidates
    children: Children
    next_visits: np.ndarray  # the child behind each visit of the next level


def totals_by_alpha(masks: np.ndarray, amounts: np.ndarray | None, n_alphas: int) -> np.ndarray:
    distinct, places = np.unique(masks, return_inverse=True)
    return np.bincount(places, amounts) @ _unpacked(distinct, n_alphas)


class Forest:
    """One tree for each of the ascending `alphas` and each fold. Where there are folds, a tree leaves its own out."""

    def __init__(self, branches: Branches, summary: Summary, alphas: np.ndarray) -> None:
        self._branches, self._alphas = branches, alphas
        self._n_items = len(summary.vocabulary.items)
        self._item_places = np.searchsorted(branches.columns, summary.vocabulary.item_columns)
        self._least = summary.weight_scale.least(LEAST_DETERMINING_ROWS)

    def grow(self, root_counts: np.ndarray) -> Iterator[TreeLevel]:
        """From each fold's training rows [folds, classes]. A tree that has no child at a visit has a leaf there."""
        folds = np.flatnonzero(np.count_nonzero(root_counts, axis=1) > 1)
        every_tree = np.full(len(folds), (1 << len(self._alphas)) - 1)
        visits = Visits(folds, np.zeros_like(folds), root_counts[folds].argmax(axis=1), every_tree)
        depth = 0
        while len(visits.nodes) and len(self._branches.columns):
            depth += 1
            progress(f"Growing level {depth}")
            candidates, found = zip(*in_threads(partial(self._split, visits), self._branches.batches()), strict=True)
            children = Children.joined(list(found))
            growing = np.flatnonzero(children.growing)
            steps = visits.nodes[children.visits[growing]] * self._n_items + children.items[growing]
            order = np.argsort(steps, kind="stable")
            growing, steps = growing[order], steps[order]
            yield TreeLevel(Candidates.joined(list(candidates)), children, growing)
            is_new = np.diff(steps, prepend=-1) > 0
            if len(steps):
                self._branches.descend(*np.divmod(steps[is_new], self._n_items))
            folds = visits.folds[children.visits[growing]]
            visits = Visits(folds, np.cumsum(is_new) - 1, children.classes[growing], children.growing[growing])

    def _split(self, visits: Visits, batch: tuple[int, int]) -> tuple[Candidates, Children]:
        cells = self._branches.cells(*batch)
        first, stop = np.searchsorted(visits.nodes, batch)
        nodes, n_columns = visits.nodes[first:stop], len(self._branches.columns)

        # From here on, one entry for each visit and each value at its node. A node has values of every column.
        owners, places = spans(np.searchsorted(cells.nodes, nodes), np.searchsorted(cells.nodes, nodes, side="right"))
        items = cells.items.take(places)
        n_classes, n_folds, n_cells = cells.counts.shape
        counts = cells.counts.sum(axis=1, dtype=cells.counts.dtype).take(places, axis=1)
        held_out = np.zeros_like(counts)
        if n_folds > 1:
            held_out = cells.counts.reshape(n_classes, -1).take(
                visits.folds[first:].take(owners) * n_cells + places, axis=1
            )
            counts -= held_out
        rows, majority = counts.sum(axis=0), counts.max(axis=0)
        n_settled_at = np.searchsorted(self._alphas, majority / np.maximum(rows, 1))  # so many of the first alphas
        n_settled_at[majority == rows] = len(self._alphas)

        groups = owners * n_columns + self._item_places.take(items)
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        n_values, n_rows, bits = (
            np.add.reduceat(each, starts).reshape(-1, n_columns)
            for each in (np.sign(rows), rows, _x_log_x(rows) - _x_log_x(counts).sum(axis=0))
        )
        entropies = np.where(n_values > 1, bits / n_rows, np.inf)
        settled = self._settled(groups, n_settled_at, rows, majority, len(starts)).reshape(-1, *entropies.shape)
        chosen_by = _choices(settled, entropies, visits.trees[first:stop]).ravel()
        usable = np.flatnonzero(n_values > 1)
        candidates = Candidates(
            first + usable // n_columns,
            self._branches.columns[usable % n_columns],
            (settled[0] / n_rows).take(usable),
            entropies.take(usable),
            chosen_by[usable],
        )

        kept = np.flatnonzero(chosen_by.take(groups))
        counts = counts.take(kept, axis=1)
        held_out = held_out.take(kept, axis=1)
        trees = chosen_by[groups[kept]]
        each = np.arange(len(kept))
        parent_classes = visits.classes[first + owners[kept]]
        classes = np.where(counts[parent_classes, each] == majority[kept], parent_classes, counts.argmax(axis=0))
        gains = held_out[classes, each] - held_out[parent_classes, each]
        growing = trees >> n_settled_at[kept] << n_settled_at[kept]
        return candidates, Children(first + owners[kept], items[kept], counts.T, gains, classes, trees, growing)

    def _settled(
        self, groups: np.ndarray, n_settled_at: np.ndarray, rows: np.ndarray, majority: np.ndarray, n_groups: int
    ) -> np.ndarray:
        """The rows that each group's values settle at each alpha [alphas, groups]."""
        n_alphas, is_enough = len(self._alphas), rows >= self._least
        by_last = np.bincount(n_settled_at * n_groups + groups, majority * is_enough, (n_alphas + 1) * n_groups)
        settled = by_last.reshape(n_alphas + 1, n_groups)[1:]
        for alpha in range(n_alphas - 2, -1, -1):
            settled[alpha] += settled[alpha + 1]
        if self._alphas[-1] == 1:
            settled[-1] += np.bincount(groups, majority * (~is_enough & (majority == rows)), n_groups)
        return settled


def _choices(settled: np.ndarray, entropies: np.ndarray, trees: np.ndarray) -> np.ndarray:
    """The trees that choose each column at each visit, from `settled` [alphas, visits, columns].

    A tree takes the highest degree. Ties go to the lowest entropy, then to column order.
    """
    visits, alphas = np.nonzero(_unpacked(trees * np.isfinite(entropies).any(axis=1), len(settled)))
    own_entropies = np.ascontiguousarray(entropies[visits].T)  # NumPy is slow along a short last axis
    degrees = np.where(np.isfinite(own_entropies), settled[alphas, visits].T, -1)
    own_entropies[degrees < degrees.max(axis=0)] = np.inf
    # Equal entropies differ in their last digits.
    columns = (own_entropies <= own_entropies.min(axis=0) + 1e-10).argmax(axis=0)
    masks = np.bincount(visits * entropies.shape[1] + columns, 1 << alphas, entropies.size)
    return masks.astype(np.int64).reshape(entropies.shape)


def _unpacked(masks: np.ndarray, n_alphas: int) -> np.ndarray:
    return np.unpackbits(masks.astype("<u4")[:, None].view(np.uint8), axis=1, count=n_alphas, bitorder="little")


def _x_log_x(counts: np.ndarray) -> np.ndarray:
    return counts * np.log2(np.maximum(counts, 1))
