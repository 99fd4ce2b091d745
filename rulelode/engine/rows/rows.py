"""Binned training rows: what miners and learners ask for counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelode.engine.items import intervals, values
from rulelode.engine.items.bins import Binning
from rulelode.engine.items.columns import Column
from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.rows.bitmaps import Bitmaps, pack
from rulelode.engine.rows.branches import Branches
from rulelode.engine.rows.encoded import EncodedColumn, EncodedTable
from rulelode.engine.rows.moments import Moments
from rulelode.engine.rows.remaining import Remaining
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import RulelodeError, progress, suggestion


@dataclass(frozen=True)
class Summary:
    """What a run keeps of its rows: the items, and how often each occurs with each class."""

    vocabulary: Vocabulary
    item_counts: np.ndarray  # [items, classes]
    class_counts: np.ndarray  # [classes]
    intervals: np.ndarray | None = None  # [items + classes] of `intervals.STATISTICS`; NaN where not a range

    @property
    def n_rows(self) -> int:
        return int(self.class_counts.sum())

    @property
    def in_every_row(self) -> np.ndarray:
        """For each item: it is a condition that removes no row."""
        return self.item_counts.sum(axis=1) == self.n_rows


class Rows:
    def __init__(self, table: EncodedTable, columns: Sequence[Column], histograms: Sequence[np.ndarray]) -> None:
        """Sort each of the table's columns into the slots of the matching one in `columns`."""
        vocabulary = Vocabulary.of_partitions(columns, table.target)
        items_per_column = np.diff(vocabulary.column_starts)

        def sort(column_id: int) -> tuple[np.ndarray, np.ndarray]:
            encoded, column = table.columns[column_id], columns[column_id]
            slots = encoded.slots_of_codes(column)
            counts = np.zeros((column.unseen_slot + 1, table.target.n_values), np.int64)
            np.add.at(counts, slots, histograms[column_id])
            return slots.take(encoded.codes), counts[: items_per_column[column_id]]

        sorted_columns = list(in_threads(sort, range(len(columns)), len(table) > THREADED_ROWS))
        class_counts = table.class_counts()
        item_counts = np.concatenate([class_counts[None][:0], *(counts for _, counts in sorted_columns)])
        self.summary = Summary(vocabulary, item_counts, class_counts)
        self._slots = [slots for slots, _ in sorted_columns]
        self._table, self._histograms = table, histograms

    @classmethod
    def binned(
        cls,
        table: EncodedTable,
        binning: Binning,
        histograms: Sequence[np.ndarray] | None = None,
        absence_is_item: bool = False,
    ) -> "Rows":
        """Learn each column's bins or categories from these rows."""
        progress(f"Binning {len(table):,} rows")
        _check_cuts(table, binning)
        histograms = table.histograms() if histograms is None else histograms
        pairs = zip(table.columns, histograms, strict=True)
        return cls(table, [_learn(*pair, binning, absence_is_item) for pair in pairs], histograms)

    def with_intervals(self) -> Summary:
        """The summary, with the range, mean and spread of the training values in each bin."""
        vocabulary = self.summary.vocabulary
        statistics = np.full(len(vocabulary.items) + len(vocabulary.class_items), np.nan, intervals.STATISTICS)
        starts = vocabulary.column_starts
        for column_id, (encoded, column) in enumerate(zip(self._table.columns, vocabulary.columns, strict=True)):
            if encoded.numbers is not None and starts[column_id] < starts[column_id + 1]:
                found = intervals.statistics(column, encoded.numbers, self._histograms[column_id][:-1].sum(axis=1))
                statistics[starts[column_id] :][: len(found)] = found
        if vocabulary.target.is_binned:
            statistics[starts[-1] :] = intervals.statistics(vocabulary.target, *self._table.target_histogram())
        return replace(self.summary, intervals=statistics)

    def bitmaps(self, item_ids: np.ndarray, compiled: bool = False) -> Bitmaps:
        vocabulary = self.summary.vocabulary

        def pack_rows(rows: np.ndarray) -> np.ndarray:
            return pack(vocabulary, item_ids, lambda column_id: self._slots[column_id].take(rows), len(rows))

        return Bitmaps(pack_rows, self._table.classes, vocabulary.target.n_values, item_ids, compiled)

    def item_matrix(self) -> np.ndarray:
        """Each row's item on each column, and then its class; -1 where it has none."""
        vocabulary = self.summary.vocabulary
        starts, slots = vocabulary.column_starts.tolist(), [*self._slots, self._table.classes]
        matrix = np.empty((len(slots), len(self._table)), np.int32)
        for row, column, start, stop in zip(
            matrix, slots, starts, [*starts[1:], starts[-1] + len(vocabulary.class_items)], strict=True
        ):
            row[:] = np.where(column < stop - start, column.astype(np.int32) + start, -1)
        return np.ascontiguousarray(matrix.T)

    def remaining(self) -> Remaining:
        summary = self.summary
        return Remaining(
            summary.vocabulary, self._slots, self._table.classes, summary.item_counts, summary.class_counts
        )

    def branches(self, folds: np.ndarray | None = None) -> Branches:
        return Branches(self.summary.vocabulary, self._slots, self._table.classes, folds)

    def moments(self) -> Moments:
        return Moments(self.summary.vocabulary, self._table, self._slots, self.summary.item_counts.sum(axis=1))


def _learn(encoded: EncodedColumn, histogram: np.ndarray, binning: Binning, absence_is_item: bool) -> Column:
    name, kind, value_type = encoded.name, encoded.kind, encoded.value_type
    has_missing = bool(histogram[-1].any())
    if kind == "basket":
        return Column(name, kind, value_type, tuple(encoded.labels), has_missing=has_missing and absence_is_item)
    present = np.flatnonzero(histogram[:-1].any(axis=1))
    if encoded.numbers is None:
        categories = values.in_value_order([encoded.labels[code] for code in present.tolist()], value_type)
        return Column(name, kind, value_type, tuple(categories), has_missing=has_missing)
    cuts = binning.cuts_for(name, value_type, encoded.numbers[present], histogram[present])
    return Column(name, kind, value_type, cuts=cuts, has_missing=has_missing)


def _check_cuts(table: EncodedTable, binning: Binning) -> None:
    binned = [column.name for column in table.columns if column.numbers is not None]
    if table.target.is_binned:
        binned.append(table.target.name)
    for name in binning.cuts or ():
        if name not in binned:
            hint = suggestion(str(name), binned, "Cuts apply to columns of numbers or dates.")
            raise RulelodeError(f"--cuts names {name!r}, which is not a numeric column here. {hint}")
