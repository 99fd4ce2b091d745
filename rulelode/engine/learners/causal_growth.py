"""Growing streamlined causal trees a level at a time.

The alpha search grows one tree for each fold and alpha. Trees that reach the same node share its counts, so a level
of all of them is still one aggregation. A *visit* is one tree being at one node.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np

from rulelode.engine.arrays import spans
from rulelode.engine.rows.branches import Branches
from rulelode.engine.rows.rows import Summary
from rulelode.engine.threads import in_threads
from rulelode.messages import progress

LEAST_DETERMINING_ROWS = 3  # keeps id-like columns from winning; factor analysis has no minimum


class _Arrays:
    """A dataclass of arrays with one entry per row."""

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Visits(_Arrays):
    trees: np.ndarray
    nodes: np.ndarray  # ascending
    classes: np.ndarray  # the majority of the tree's training rows there


@dataclass(frozen=True)
class Candidates(_Arrays):
    """A column with more than one value at a visit."""

    visits: np.ndarray
    columns: np.ndarray
    degrees: np.ndarray
    entropies: np.ndarray
    chosen: np.ndarray


@dataclass(frozen=True)
class Children(_Arrays):
    """A value of the column chosen at a visit."""

    visits: np.ndarray
    items: np.ndarray
    counts: np.ndarray  # [children, classes] of training rows; all 0 where only held-out rows have the value
    held_out: np.ndarray  # [children, classes]
    classes: np.ndarray
    determining: np.ndarray

    @property
    def growing(self) -> np.ndarray:
        return self.counts.any(axis=1) & ~self.determining


@dataclass(frozen=True)
class Level:
    visits: Visits
    candidates: Candidates
    children: Children
    next_visits: np.ndarray  # the child behind each visit of the next level


class Forest:
    """Tree t uses `alphas[t]`, and trains on all rows but those of fold `folds[t]`, if there are folds."""

    def __init__(self, branches: Branches, summary: Summary, alphas: np.ndarray, folds: np.ndarray | None) -> None:
        self._branches, self._alphas, self._folds = branches, alphas, folds
        self._item_columns, self._least = (
            summary.vocabulary.item_columns,
            summary.weighing.least(LEAST_DETERMINING_ROWS),
        )

    def grow(self, root_counts: np.ndarray) -> Iterator[Level]:
        """From each tree's training rows by class [trees, classes]. A visit with no children is a leaf."""
        trees = np.flatnonzero(np.count_nonzero(root_counts, axis=1) > 1)
        visits, depth = Visits(trees, np.zeros_like(trees), root_counts[trees].argmax(axis=1)), 0
        while len(visits.trees):
            depth += 1
            progress(f"Growing level {depth}")
            parts = list(in_threads(partial(self._split, visits), self._branches.batches()))
            children = Children.joined([children for _, children in parts])
            growing = np.flatnonzero(children.growing)
            n_items = len(self._item_columns)
            steps, nodes = np.unique(
                visits.nodes[children.visits[growing]] * n_items + children.items[growing], return_inverse=True
            )
            order = np.argsort(nodes, kind="stable")
            yield Level(visits, Candidates.joined([candidates for candidates, _ in parts]), children, growing[order])
            if len(steps):
                self._branches.descend(*np.divmod(steps, n_items))
            visits = Visits(visits.trees[children.visits[growing]], nodes, children.classes[growing]).take(order)

    def _split(self, visits: Visits, batch: tuple[int, int]) -> tuple[Candidates, Children]:
        cells = self._branches.cells(*batch)
        first, stop = np.searchsorted(visits.nodes, batch)
        nodes = visits.nodes[first:stop]
        # From here on, one entry for each visit and each value at its node.
        owners, places = spans(np.searchsorted(cells.nodes, nodes), np.searchsorted(cells.nodes, nodes, side="right"))
        owners += first
        trees, items = visits.trees.take(owners), cells.items.take(places)
        by_fold = np.ascontiguousarray(cells.counts.transpose(2, 1, 0))  # NumPy is slow along a short last axis
        counts = by_fold.sum(axis=1, dtype=by_fold.dtype).take(places, axis=1)
        if self._folds is None:
            held_out = np.zeros_like(counts)
        else:
            held_out = by_fold.reshape(len(by_fold), -1).take(
                self._folds.take(trees) * len(cells.items) + places, axis=1
            )
            counts -= held_out

        rows, majority, alphas = counts.sum(axis=0), counts.max(axis=0), self._alphas.take(trees)
        determining = (majority == rows) | (majority / np.maximum(rows, 1) > alphas)
        settled = majority * (determining & ((rows >= self._least) | (alphas == 1)))
        bits = _x_log_x(rows) - _x_log_x(counts).sum(axis=0)

        columns = self._item_columns.take(items)
        starts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(columns, prepend=-1))
        n_values, n_rows, n_settled, n_bits = (np.add.reduceat(x, starts) for x in (np.sign(rows), rows, settled, bits))
        usable = np.flatnonzero(n_values > 1)
        degrees, entropies = n_settled[usable] / n_rows[usable], n_bits[usable] / n_rows[usable]
        chosen = _best(owners[starts[usable]], degrees, entropies)
        candidates = Candidates(owners[starts[usable]], columns[starts[usable]], degrees, entropies, chosen)

        _, kept = spans(starts[usable[chosen]], np.append(starts, len(owners))[usable[chosen] + 1])
        counts, parent_classes = counts[:, kept].T, visits.classes[owners[kept]]
        ties_with_parent = counts[np.arange(len(kept)), parent_classes] == majority[kept]
        classes = np.where(ties_with_parent, parent_classes, counts.argmax(axis=1))
        return candidates, Children(owners[kept], items[kept], counts, held_out[:, kept].T, classes, determining[kept])


def _x_log_x(counts: np.ndarray) -> np.ndarray:
    return counts * np.log2(np.maximum(counts, 1))


def _best(visits: np.ndarray, degrees: np.ndarray, entropies: np.ndarray) -> np.ndarray:
    """Marks each visit's highest degree. Ties go to the lowest entropy, then to column order."""
    is_first = np.diff(visits, prepend=-1) > 0
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    entropies = np.where(degrees == np.maximum.reduceat(degrees, starts)[group], entropies, np.inf)
    # Equal entropies differ in their last digits.
    tied = np.flatnonzero(entropies <= np.minimum.reduceat(entropies, starts)[group] + 1e-10)
    chosen = np.zeros(len(visits), bool)
    chosen[tied[np.diff(group[tied], prepend=-1) > 0]] = True
    return chosen
