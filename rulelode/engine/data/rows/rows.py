"""Binned training rows: what miners and learners ask for counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rulelode.engine.counting.bitmaps import Bitmaps
from rulelode.engine.counting.branches import Branches
from rulelode.engine.counting.remaining import Remaining
from rulelode.engine.data.crosstab import crosstab
from rulelode.engine.data.items import intervals, values
from rulelode.engine.data.items.bins import cuts_for, is_named
from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.items.look_alikes import note_look_alikes
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.data.rows.histograms import Histogram, require_room_for_categories
from rulelode.engine.data.rows.splitting import Folds
from rulelode.engine.data.weights import UNWEIGHTED, WeightScale
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.threads import THREADED_ROWS, in_threads
from rulelode.messages import RulelodeError, progress, suggestion
from rulelode.options.groups import Binning


@dataclass(frozen=True)
class Summary:
    """What a run keeps of its rows: the items, and how often each occurs with each class.

    While a weighted job runs, counts are fixed-point weights. In its result they are rows, with `weighted` beside them.
    """

    vocabulary: Vocabulary
    item_counts: np.ndarray  # [items, classes]
    class_counts: np.ndarray  # [classes]
    intervals: np.ndarray | None = None  # [items + classes] of `intervals.STATISTICS`; NaN where not a range
    weight_scale: WeightScale = UNWEIGHTED
    weighted: "Summary | None" = None

    @property
    def n_rows(self) -> int:
        return int(self.class_counts.sum())

    @property
    def in_every_row(self) -> np.ndarray:
        """For each item: it is a condition that removes no row."""
        return self.item_counts.sum(axis=1) == self.n_rows

    @property
    def class_shares(self) -> np.ndarray:
        counts = (self.weighted or self).class_counts
        return counts / counts.sum()


class Rows:
    def __init__(self, table: EncodedTable, summary: Summary, parts: Partitions[BinnedRows] | None = None) -> None:
        self.table, self.summary, self._parts = table, summary, parts

    @property
    def parts(self) -> Partitions[BinnedRows]:
        if self._parts is None:
            self._parts = _slotted(self.table, self.summary.vocabulary)
        return self._parts

    @classmethod
    def binned(
        cls,
        table: EncodedTable,
        binning: Binning,
        histograms: Iterable[Histogram] | None = None,
        absence_is_item: bool = False,
        with_intervals: bool = False,
    ) -> "Rows":
        """Learn each column's bins or categories. `with_intervals` adds each bin's range, mean and spread."""
        progress(f"Binning {len(table):,} rows")
        weight_scale = table.weight_scale or UNWEIGHTED
        class_counts = table.class_counts
        columns, item_counts, statistics = [], [class_counts[None][:0]], []
        n_categories, largest = 0, (0, "")
        for histogram in table.histograms() if histograms is None else histograms:
            if histogram.numbers is None:
                n_categories += histogram.n_present
                largest = max(largest, (histogram.n_present, histogram.name))
                require_room_for_categories(largest[1], n_categories, len(class_counts))
            columns.append(column := _learn(histogram, binning, weight_scale, absence_is_item))
            item_counts.append(histogram.by_bin_code(column)[: column.n_items])
            if with_intervals:
                statistics.append(_intervals(column, histogram, column.n_items))
        _check_cuts([*columns, table.target], binning)
        vocabulary = Vocabulary.of_partitions(columns, table.target)
        if with_intervals:
            target = table.target_histogram() if table.target.is_binned else None
            statistics.append(_intervals(table.target, target, len(vocabulary.class_items)))
        found = np.concatenate(statistics) if with_intervals else None
        summary = Summary(vocabulary, np.concatenate(item_counts), class_counts, found, weight_scale)
        return cls(table, summary)

    @classmethod
    def of_items(cls, table: EncodedTable, vocabulary: Vocabulary) -> "Rows":
        """In the terms of given items, which may overlap."""
        parts, n_classes = _slotted(table, vocabulary), table.target.n_values
        used = list(vocabulary.by_column(np.arange(len(vocabulary.items))))
        sizes = [vocabulary.columns[column_id].unseen_bin_code + 1 for column_id, _ in used]
        cells = parts.total(
            lambda part: crosstab([*part.columns.values()], sizes, part.classes, n_classes, part.weights)
        )
        item_counts = np.zeros((len(vocabulary.items), n_classes), np.int64)
        for (column_id, items), counts in zip(used, np.split(cells, np.cumsum(sizes)), strict=False):
            for item_id, item in items:
                item_counts[item_id] = counts[vocabulary.columns[column_id].bin_codes_meeting(item)].sum(axis=0)
        return cls(
            table, Summary(vocabulary, item_counts, table.class_counts, None, table.weight_scale or UNWEIGHTED), parts
        )

    def bitmaps(self, item_ids: np.ndarray, compiled: bool = False, removable: bool = False) -> Bitmaps:
        summary = self.summary
        return Bitmaps.of(self.parts, summary.vocabulary, item_ids, summary.class_counts, compiled, removable)

    def remaining(self) -> Remaining:
        return Remaining(self.summary.vocabulary, self.parts, self.summary.item_counts, self.summary.class_counts)

    def branches(self, folds: Folds | None = None) -> Branches:
        return Branches(self.summary.vocabulary, self.parts, folds)


def _slotted(table: EncodedTable, vocabulary: Vocabulary) -> Partitions[BinnedRows]:
    columns = {column_id: vocabulary.columns[column_id] for column_id in np.unique(vocabulary.item_columns).tolist()}

    def sort(part: EncodedRows) -> BinnedRows:
        bin_codes = in_threads(part.bin_codes, list(columns.values()), len(part) > THREADED_ROWS)
        return BinnedRows(dict(zip(columns, bin_codes, strict=True)), part.classes, part.weights, part.row_keys)

    return table.parts.derive(sort)


def _learn(histogram: Histogram, binning: Binning, weight_scale: WeightScale, absence_is_item: bool) -> Column:
    name, kind, value_type = histogram.name, histogram.kind, histogram.value_type
    has_missing = bool(histogram.rows[-1])
    if kind == "basket":
        return Column(name, kind, value_type, tuple(histogram.labels), has_missing=has_missing and absence_is_item)
    if histogram.numbers is None:
        categories = values.in_value_order(histogram.occurring_labels(), value_type)
        note_look_alikes(name, categories)
        return Column(name, kind, value_type, tuple(categories), has_missing=has_missing)
    cuts = cuts_for(binning, name, value_type, *histogram.occurring(), weight_scale.unit)
    return Column(name, kind, value_type, cuts=cuts, has_missing=has_missing)


def _intervals(column: Column, histogram: Histogram | None, n_items: int) -> np.ndarray:
    statistics = np.full(n_items, np.nan, intervals.STATISTICS)
    if histogram is not None and histogram.numbers is not None and n_items:
        statistics[: column.n_values] = intervals.statistics(column, *histogram.occurring())
    return statistics


def _check_cuts(columns: Sequence[Column], binning: Binning) -> None:
    binned = [column.name for column in columns if column.is_binned]
    for name in binning.cuts or ():
        if not any(is_named(binning, name, known) for known in binned):
            hint = suggestion(str(name), binned, "Cuts apply to columns of numbers or dates.")
            raise RulelodeError(f"--cuts names {name!r}, which is not a numeric column here. {hint}")
