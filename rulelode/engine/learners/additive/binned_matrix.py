"""The distinct training rows as one byte a cell, in blocks that are in memory or on disk.

The blocks are the same under any memory limit, so sums over them round the same way, and so do the models.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from rulelode.engine.counting.moments import Design
from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.rows.encoded import EncodedRows
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.learners.additive.distinct_rows import Keyed, in_blocks
from rulelode.engine.learners.additive.sample_rows import SampleRows
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.spillable import Kept, SpillableArrays
from rulelode.engine.runtime.threads import in_threads, thread_count
from rulelode.messages import UsageError

Answer = TypeVar("Answer")

MAX_CELLS = 256  # of a column
_LEAST_SEARCHED, _MOST_SEARCHED = 16_000, 200_000
_BLOCK_BYTES = 32_000_000
_MEMORY_SHARE = 0.7


class Spillables(NamedTuple):
    """Memory goes first to what every step reads and writes."""

    state: SpillableArrays
    cells: SpillableArrays
    members: SpillableArrays


@dataclass(frozen=True)
class RowBlock:
    n_rows: int
    by_row: Kept
    by_column: Kept
    is_copied: np.ndarray
    classes: Kept
    weights: Kept  # in rows
    copies: Kept  # that folds may share out
    copies_before: float
    terms: Kept  # for a numeric target [rows, 1 + terms]
    by_term: Kept  # the same [1 + terms, rows], and then the target

    @classmethod
    def of(
        cls, rows: Keyed, n_columns: int, weight_scale: WeightScale, copies_before: float, spillables: Spillables
    ) -> "RowBlock":
        weights = rows.weights / weight_scale.unit
        cells = SampleRows.of(np.ascontiguousarray(rows.cells[:, :n_columns]), copied=True)
        return cls(
            len(weights),
            spillables.cells.keep(cells.by_row),
            spillables.cells.keep(cells.by_column),
            cells.is_copied,
            spillables.state.keep(rows.classes),
            spillables.state.keep(weights),
            spillables.cells.keep(np.maximum(np.rint(weights), 1) if weight_scale.as_copies else rows.n_rows),
            copies_before,
            spillables.cells.keep(np.ascontiguousarray(rows.design[:, :-1])),
            spillables.cells.keep(np.ascontiguousarray(rows.design.T)),
        )

    def cells(self) -> SampleRows:
        return SampleRows(self.by_row(), self.by_column(), self.is_copied)

    def held_out(self, fold: int, n_folds: int) -> np.ndarray:
        """The weight of each row that is in a fold. Copies are dealt out in turn, so classes keep their shares."""
        copies = self.copies()
        dealt = (self.copies_before + np.append(0, np.cumsum(copies)) + n_folds - 1 - fold) // n_folds
        return self.weights() * (np.diff(dealt) / copies)


@dataclass(frozen=True)
class BinnedMatrix:
    column_ids: list[int]
    bin_codes: list[np.ndarray]  # for each column, the bin code behind each cell
    starts: np.ndarray  # [columns + 1]: the first cell of each
    ordered: np.ndarray  # [columns]: its cells are bins
    blocks: list[RowBlock]
    class_copies: np.ndarray
    spillables: Spillables

    @classmethod
    def of(cls, rows: Rows, design: Design | None, seed: int, n_growers: int) -> "BinnedMatrix":
        vocabulary, weight_scale = rows.summary.vocabulary, rows.summary.weight_scale
        counts = np.split(rows.summary.item_counts.sum(axis=1), vocabulary.column_starts[1:-1])
        column_ids = [i for i, own in enumerate(counts) if len(own) and own.max() < rows.summary.n_rows]
        columns = [vocabulary.columns[i] for i in column_ids]
        bin_codes = [_cell_bin_codes(vocabulary.columns[i], counts[i]) for i in column_ids]

        def keyed(part: EncodedRows) -> Keyed:
            matrix = np.empty((len(part), 0)) if design is None else design.matrix(part)
            return Keyed.of(part, _cells_of(part, columns, bin_codes), matrix, seed)

        n_classes = len(rows.summary.class_counts)
        row_bytes = 20 + 2 * len(columns) + 8 * n_classes + (0 if design is None else 16 * len(design.terms) + 24)
        n_rows = len(rows.table)
        search_bytes = min(n_rows, 1.5 * searched_rows(n_rows, design is not None)) * (60 + 3.4 * len(columns))
        spillables = _spillables(search_bytes, min(_BLOCK_BYTES, n_rows * row_bytes), n_growers)
        blocks, class_copies = [], np.zeros(n_classes)
        for found in in_blocks(rows.table, keyed, max(1, _BLOCK_BYTES // row_bytes)):
            blocks.append(block := RowBlock.of(found, len(columns), weight_scale, class_copies.sum(), spillables))
            class_copies += np.bincount(block.classes(), block.copies(), n_classes)
        starts = np.cumsum([0, *map(len, bin_codes)], dtype=np.int64)
        ordered = np.array([column.is_binned for column in columns], bool)
        return cls(column_ids, bin_codes, starts, ordered, blocks, class_copies, spillables)

    @cached_property
    def n_rows(self) -> int:
        return sum(block.n_rows for block in self.blocks)

    @cached_property
    def cells(self) -> SampleRows:
        """Of all the rows, where they are few enough to search."""
        if len(self.blocks) == 1:
            return self.blocks[0].cells()
        return SampleRows.of(np.concatenate([block.by_row() for block in self.blocks]), copied=True)

    def cells_at(self, rows: Sequence[np.ndarray]) -> SampleRows:
        """Of some rows of each block."""
        return SampleRows.of(joined(self.each(lambda i: self.blocks[i].by_row().take(rows[i], axis=0))))

    def each(self, work: Callable[[int], Answer]) -> Iterable[Answer]:
        """The answer for each block's number, in order."""
        return [work(0)] if len(self.blocks) == 1 else in_threads(work, range(len(self.blocks)))


def joined(arrays: Iterable[np.ndarray]) -> np.ndarray:
    arrays = list(arrays)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def searched_rows(n_rows: int, is_numbers: bool) -> int:
    """That a search for conditions takes, once the table has half as many again."""
    return _MOST_SEARCHED if is_numbers else min(max(_LEAST_SEARCHED, n_rows // 10), _MOST_SEARCHED)


def _spillables(search_bytes: float, block_bytes: int, n_growers: int) -> Spillables:
    """From what is left once each thread has room for a block, and each running grower for a search."""
    working = thread_count() * 2 * block_bytes + min(thread_count(), n_growers) * search_bytes
    memory.require(working, "Training additive rules", "--ignore some columns, or use --sample")
    room = max(0, memory.share(_MEMORY_SHARE) - working)
    return Spillables(SpillableArrays(0.6 * room), SpillableArrays(0.2 * room), SpillableArrays(0.2 * room))


def _cells_of(part: EncodedRows, columns: Sequence[Column], bin_codes: Sequence[np.ndarray]) -> np.ndarray:
    cells = np.zeros((len(columns) // 8 * 8 + 8, len(part)), np.uint8)  # whole words, for hashing
    for row, column, own in zip(cells, columns, bin_codes, strict=False):
        cell_of = np.full(column.unseen_bin_code + 1, len(own) - 2, np.uint8)
        cell_of[own] = np.arange(len(own))
        encoded = part.column(column.key, column.value_type)
        row[:] = cell_of.take(encoded.bin_codes_of_codes(column)).take(encoded.codes)
    return np.ascontiguousarray(cells.T)


def _cell_bin_codes(column: Column, item_counts: np.ndarray) -> np.ndarray:
    """Of very many categories, the rarest share the cell for all others."""
    if not column.is_binned:
        commonest = np.sort(np.argsort(-item_counts[: column.n_values], kind="stable")[: MAX_CELLS - 2])
        return np.append(commonest, [column.unseen_bin_code, column.missing_bin_code])
    if column.n_values >= MAX_CELLS:
        raise UsageError(
            f"Additive rules take at most {MAX_CELLS - 1} bins, and {column.name!r} has {column.n_values:,}."
        )
    return np.arange(column.n_values + 1)
