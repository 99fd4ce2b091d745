"""Binned training rows: what miners and learners ask for counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelode.engine.items import values
from rulelode.engine.items.bins import Binning
from rulelode.engine.items.columns import Column
from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.rows.bitmaps import Bitmaps
from rulelode.engine.rows.encoding import EncodedColumn, EncodedTable
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import RulelodeError, progress, suggestion


@dataclass(frozen=True)
class Summary:
    """What a run keeps of its rows: the items, and how often each occurs with each class."""

    vocabulary: Vocabulary
    item_counts: np.ndarray  # [items, classes]
    class_counts: np.ndarray  # [classes]

    @property
    def n_rows(self) -> int:
        return int(self.class_counts.sum())


class Rows:
    def __init__(self, table: EncodedTable, columns: Sequence[Column], histograms: Sequence[np.ndarray]) -> None:
        """Sort each of the table's columns into the slots of the matching one in `columns`."""
        vocabulary = Vocabulary.of_partitions(columns, table.target)
        items_per_column = np.bincount(vocabulary.item_columns, minlength=len(columns))

        def sort(column_id: int) -> tuple[np.ndarray, np.ndarray]:
            encoded, column = table.columns[column_id], columns[column_id]
            slots = encoded.slots_of_codes(column)
            counts = np.zeros((column.unseen_slot + 1, len(table.target.categories)), np.int64)
            np.add.at(counts, slots, histograms[column_id])
            return slots.take(encoded.codes), counts[: items_per_column[column_id]]

        sorted_columns = list(in_threads(sort, range(len(columns)), len(table) > THREADED_ROWS))
        class_counts = table.class_counts()
        item_counts = np.concatenate([class_counts[None][:0], *(counts for _, counts in sorted_columns)])
        self.summary = Summary(vocabulary, item_counts, class_counts)
        self._slots = [slots for slots, _ in sorted_columns]
        self._classes = table.classes

    @classmethod
    def binned(cls, table: EncodedTable, binning: Binning, histograms: Sequence[np.ndarray] | None = None) -> "Rows":
        """Learn each column's bins or categories from these rows."""
        progress(f"Binning {len(table):,} rows")
        _check_cuts(table, binning)
        histograms = table.histograms() if histograms is None else histograms
        columns = [_learn(*pair, binning) for pair in zip(table.columns, histograms, strict=True)]
        return cls(table, columns, histograms)

    def bitmaps(self, item_ids: np.ndarray, compiled: bool = False) -> Bitmaps:
        return Bitmaps(self.summary.vocabulary, self._slots, self._classes, item_ids, compiled)


def _learn(encoded: EncodedColumn, histogram: np.ndarray, binning: Binning) -> Column:
    name, kind, value_type = encoded.name, encoded.kind, encoded.value_type
    if kind == "basket":  # absence is no item
        return Column(name, kind, value_type, tuple(encoded.labels))
    present = np.flatnonzero(histogram[:-1].any(axis=1))
    has_missing = bool(histogram[-1].any())
    if encoded.numbers is None:
        categories = values.in_value_order([encoded.labels[code] for code in present.tolist()], value_type)
        return Column(name, kind, value_type, tuple(categories), has_missing=has_missing)
    cuts = binning.cuts_for(name, value_type, encoded.numbers[present], histogram[present])
    return Column(name, kind, value_type, cuts=cuts, has_missing=has_missing)


def _check_cuts(table: EncodedTable, binning: Binning) -> None:
    binned = [column.name for column in table.columns if column.numbers is not None]
    for name in binning.cuts or ():
        if name not in binned:
            hint = suggestion(str(name), binned, "Cuts apply to input columns of numbers or dates.")
            raise RulelodeError(f"--cuts names {name!r}, which is not a numeric input column. {hint}")
