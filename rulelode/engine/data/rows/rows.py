"""A table's binned rows, as a `Dataset`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from rulelode.engine.data.baskets.baskets import BYTES_PER_LINE, Baskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.crosstab import crosstab, totals
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.items import intervals, values
from rulelode.engine.data.items.bins import cuts_for, is_named
from rulelode.engine.data.items.calendar import CYCLES
from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.items.look_alikes import note_look_alikes
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.data.rows.histograms import Histogram, require_room_for_categories
from rulelode.engine.data.weights import UNWEIGHTED, WeightScale
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import offsets_of
from rulelode.engine.runtime.partitions import LocalPartitions, Partitions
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

    def beside(self, weighted: "Summary") -> "Summary":
        """For a result: these counts of rows, with a weighted job's own summary of the same rows."""
        scale = weighted.weight_scale.scale
        weights = replace(
            weighted, item_counts=weighted.item_counts / scale, class_counts=weighted.class_counts / scale
        )
        return replace(self, intervals=weighted.intervals, weighted=weights)


class Rows(Dataset[BinnedRows]):
    def __init__(self, summary: Summary, n_rows: int, is_weighted: bool, table: EncodedTable | None = None) -> None:
        self.summary, self.items, self.weight_scale = summary, summary.vocabulary, summary.weight_scale
        self.total, self.is_weighted, self._n_rows, self._table = summary.n_rows, is_weighted, n_rows, table

    @property
    def table(self) -> EncodedTable:
        """The rows before binning, which a group does not keep."""
        assert self._table is not None
        return self._table

    @cached_property
    def parts(self) -> Partitions[BinnedRows]:  # type: ignore[override]
        return _binned(self.table, self.summary.vocabulary)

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
        return cls(summary, len(table), table.weight_scale is not None, table)

    @classmethod
    def of_items(cls, table: EncodedTable, vocabulary: Vocabulary) -> "Rows":
        """In the terms of given items, which may overlap."""
        return cls._counted(_binned(table, vocabulary), vocabulary, table.weight_scale, table)

    @classmethod
    def _counted(
        cls,
        parts: Partitions[BinnedRows],
        vocabulary: Vocabulary,
        weight_scale: WeightScale | None,
        table: EncodedTable | None = None,
    ) -> Self:
        (sizes, owners, cells), n_classes = vocabulary.item_cells, vocabulary.target.n_values

        def count(part: BinnedRows) -> np.ndarray:
            by_cell = crosstab([*part.columns.values()], sizes, part.classes, n_classes, part.weights)
            return np.vstack([by_cell, *(totals(part.classes, n_classes, own) for own in (part.weights, None))])

        counts = parts.total(count)
        item_counts = np.zeros((vocabulary.n_inputs, n_classes), np.int64)
        np.add.at(item_counts, owners, counts[cells])
        summary = Summary(vocabulary, item_counts, counts[-2], None, weight_scale or UNWEIGHTED)
        rows = cls(summary, int(counts[-1].sum()), weight_scale is not None, table)
        rows.parts = parts
        return rows

    def __len__(self) -> int:
        return self._n_rows

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.append(self.summary.item_counts.sum(axis=1), self.summary.class_counts)[: self.items.n_ids]

    def of_parts(self, parts: Partitions[BinnedRows]) -> Self:
        return self._counted(parts, self.summary.vocabulary, self.weight_scale if self.is_weighted else None)

    def unweighted(self) -> Self:
        """Their summary has the weights beside the counts."""
        if not self.is_weighted:
            return self
        rows = self._counted(self.parts.derive(partial(replace, weights=None)), self.summary.vocabulary, None)
        rows.summary = rows.summary.beside(self.summary)
        return rows

    def as_baskets(self) -> Transactions:
        return self._baskets

    @cached_property
    def _baskets(self) -> Transactions:
        vocabulary, scale = self.summary.vocabulary, self.weight_scale
        make = partial(_baskets_of, firsts=vocabulary.column_starts.tolist(), n_ids=vocabulary.n_ids)
        if self.parts.is_remote or not memory.holds(BYTES_PER_LINE * len(self) * len(vocabulary.columns)):
            baskets = Transactions(vocabulary, self.parts, make, scale)
        else:
            baskets = Transactions(vocabulary, LocalPartitions([list(self.parts.map(make))]), Baskets.joined, scale)
        baskets.origin = self.origin
        return baskets


def _baskets_of(part: BinnedRows, firsts: list[int], n_ids: int) -> Baskets:
    """A row's basket has its item on each column, and its class. `firsts` are each column's first item id."""
    columns = [(bin_codes, firsts[i], firsts[i + 1]) for i, bin_codes in part.columns.items()]
    matrix = np.empty((len(columns) + 1, len(part)), np.int32)
    for row, (bin_codes, start, stop) in zip(matrix, [*columns, (part.classes, firsts[-1], n_ids)], strict=True):
        row[:] = np.where(bin_codes < stop - start, bin_codes.astype(np.int32) + start, -1)
    matrix = np.ascontiguousarray(matrix.T)
    return Baskets(offsets_of((matrix >= 0).sum(axis=1)), matrix[matrix >= 0], n_ids, part.weights, part.row_keys)


def _binned(table: EncodedTable, vocabulary: Vocabulary) -> Partitions[BinnedRows]:
    columns = {column_id: vocabulary.columns[column_id] for column_id in np.unique(vocabulary.item_columns).tolist()}

    def sort(part: EncodedRows) -> BinnedRows:
        bin_codes = in_threads(part.bin_codes, list(columns.values()), len(part) > THREADED_ROWS)
        numbers = None if part.numeric_target is None else part.numeric_target.doubles()
        return BinnedRows(
            dict(zip(columns, bin_codes, strict=True)), part.classes, part.weights, part.row_keys, numbers
        )

    return table.parts.derive(sort)


def _learn(histogram: Histogram, binning: Binning, weight_scale: WeightScale, absence_is_item: bool) -> Column:
    name, kind, value_type = histogram.name, histogram.kind, histogram.value_type
    has_missing = bool(histogram.rows[-1])
    if kind == "basket":
        return Column(name, kind, value_type, tuple(histogram.labels), has_missing=has_missing and absence_is_item)
    if kind in CYCLES:
        return Column(name, kind, value_type, CYCLES[kind], has_missing=has_missing)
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
