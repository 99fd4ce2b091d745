"""The distinct training rows as one byte a cell, in an order that depends only on what they hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelode.engine.items.columns import Column
from rulelode.engine.rows.moments import Design
from rulelode.engine.rows.rows import Rows
from rulelode.messages import UsageError

MAX_CELLS = 256  # of a column


class Cells(NamedTuple):
    """Some rows, for counting, and their columns, for comparing. A column is copied out when it is first tested."""

    by_row: np.ndarray  # uint8 [rows, columns]
    by_column: np.ndarray  # uint8 [columns, rows], in whole words of 64 rows
    is_copied: np.ndarray  # [columns]

    @classmethod
    def of(cls, by_row: np.ndarray, copied: bool = False) -> "Cells":
        """Threads can share them only if all are `copied` at once."""
        n_rows, n_columns = by_row.shape
        by_column = np.empty((n_columns, n_rows + -n_rows % 64), np.uint8)
        if copied:
            by_column[:, :n_rows] = by_row.T
        return cls(by_row, by_column, np.full(n_columns, copied))


@dataclass(frozen=True)
class Grid:
    column_ids: list[int]
    slots: list[np.ndarray]  # for each column, the slot behind each cell
    starts: np.ndarray  # [columns + 1]: the first cell of each
    ordered: np.ndarray  # [columns]: its cells are bins
    cells: Cells
    classes: np.ndarray
    weights: np.ndarray  # in rows' worth
    copies: np.ndarray  # that folds may share out
    design: np.ndarray | None  # for a numeric target: 1, the terms, and the target

    @classmethod
    def of(cls, rows: Rows, design: Design | None, seed: int) -> "Grid":
        vocabulary = rows.summary.vocabulary
        weighing = rows.summary.weighing
        parts = list(rows.parts)
        firsts = vocabulary.column_starts
        counts = rows.summary.item_counts.sum(axis=1)
        column_ids = [i for i in parts[0].columns if counts[firsts[i] : firsts[i + 1]].max() < rows.summary.n_rows]
        columns = [vocabulary.columns[i] for i in column_ids]
        slots = [_cell_slots(vocabulary.columns[i], counts[firsts[i] : firsts[i + 1]]) for i in column_ids]
        classes = np.concatenate([part.classes for part in parts]).astype(np.uint16)
        cells = np.zeros((len(columns) // 8 * 8 + 8, len(classes)), np.uint8)  # whole words, for hashing
        for row, column_id, column, own in zip(cells, column_ids, columns, slots, strict=False):
            cell_of = np.full(column.unseen_slot + 1, len(own) - 2, np.uint8)
            cell_of[own] = np.arange(len(own))
            row[:] = cell_of.take(np.concatenate([part.columns[column_id] for part in parts]))
        cells = np.ascontiguousarray(cells.T)
        matrix = None if design is None else np.vstack(list(rows.table.parts.ask(design.matrix)))

        words = [*cells.view(np.uint64).T, *(() if matrix is None else matrix.view(np.uint64).T)]
        keys = _hashes(words, seed) >> 10 | classes.astype(np.uint64) << 54
        _, places = np.unique(keys, return_inverse=True)
        distinct = np.empty(places.max() + 1, np.intp)
        distinct[places] = np.arange(len(places))
        fixed = None if parts[0].weights is None else np.concatenate([part.weights for part in parts])
        weights = np.bincount(places, fixed) / weighing.unit
        return cls(
            column_ids,
            slots,
            np.cumsum([0, *map(len, slots)], dtype=np.int64),
            np.array([column.is_binned for column in columns], bool),
            Cells.of(np.ascontiguousarray(cells.take(distinct, axis=0)[:, : len(columns)]), copied=True),
            classes.take(distinct),
            weights,
            np.maximum(np.rint(weights), 1) if weighing.as_copies else np.bincount(places).astype(float),
            None if matrix is None else matrix.take(distinct, axis=0),
        )

    @cached_property
    def design_by_term(self) -> np.ndarray:
        assert self.design is not None
        return np.ascontiguousarray(self.design.T)

    def held_out(self, fold: int, n_folds: int) -> np.ndarray:
        """The weight of each row that is in a fold. Copies are dealt out in turn, so classes keep their shares."""
        dealt = (np.append(0, np.cumsum(self.copies)) + n_folds - 1 - fold) // n_folds
        return self.weights * (np.diff(dealt) / self.copies)


def _cell_slots(column: Column, item_counts: np.ndarray) -> np.ndarray:
    """Of very many categories, the rarest share the cell for all others."""
    if not column.is_binned:
        commonest = np.sort(np.argsort(-item_counts[: column.n_values], kind="stable")[: MAX_CELLS - 2])
        return np.append(commonest, [column.unseen_slot, column.missing_slot])
    if column.n_values >= MAX_CELLS:
        raise UsageError(
            f"Additive rules take at most {MAX_CELLS - 1} bins, and {column.name!r} has {column.n_values:,}."
        )
    return np.arange(column.n_values + 1)


def _hashes(words: list[np.ndarray], seed: int) -> np.ndarray:
    """SplitMix64's mixing, one word at a time."""
    mixed = np.full(len(words[0]), seed + 1, np.uint64)
    for word in words:
        mixed += word
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed ^= mixed >> np.uint64(shift)
            mixed *= np.uint64(factor)
    return mixed
