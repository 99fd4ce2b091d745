"""A source's rows as small integer codes, before any bins are learnt."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from rulelode.engine.data.crosstab import crosstab, totals
from rulelode.engine.data.items import calendar
from rulelode.engine.data.items.columns import Column, Key
from rulelode.engine.data.items.values import ValueType, kind_of
from rulelode.engine.data.row_keys import group_totals
from rulelode.engine.data.rows import histograms
from rulelode.engine.data.rows.codes import EncodedColumn, basket_column, calendar_column
from rulelode.engine.data.rows.histograms import Histogram
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.engine.runtime.partitions import Partitions
from rulelode.messages import UsageError
from rulelode.options.learners import LEARNERS

_ENTRIES_PER_PASS = 2_000_000  # histogram cells that the parts send at once


@dataclass(frozen=True)
class EncodedRows:
    """One part. Its columns' codes are its own; its classes are the whole table's."""

    columns: Mapping[Key, EncodedColumn]
    classes: np.ndarray
    weights: np.ndarray | None = None
    numeric_target: EncodedColumn | None = None
    row_keys: pl.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def column(self, key: Key, value_type: ValueType) -> EncodedColumn:
        return self.columns[key] if key in self.columns else basket_column(key, value_type, len(self))

    def bin_codes(self, column: Column) -> np.ndarray:
        return self.column(column.key, column.value_type).bin_codes(column)

    def take(self, rows: np.ndarray | slice) -> "EncodedRows":
        return EncodedRows(
            {key: column.take(rows) for key, column in self.columns.items()},
            self.classes[rows],
            None if self.weights is None else self.weights[rows],
            self.numeric_target and self.numeric_target.take(rows),
            None if self.row_keys is None else self.row_keys[rows],
        )


@dataclass(frozen=True)
class Heading:
    key: Key
    value_type: ValueType
    n_codes: int  # summed over the parts
    has_numbers: bool


@dataclass(frozen=True)
class EncodedTable:
    """Rows that have a target. A numeric target's classes are its intervals: one, until a learner cuts it."""

    parts: Partitions[EncodedRows]
    sizes: Sequence[int]  # of the parts
    headings: Sequence[Heading]
    target: Column
    categorical: Collection[str] = ()  # columns that the user declared categories
    weight_scale: WeightScale | None = None
    choice: EngineChoice = field(default_factory=EngineChoice)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def task(self) -> str:
        return "regression" if self.target.is_binned else "classification"

    @cached_property
    def class_counts(self) -> np.ndarray:
        n_classes = self.target.n_values
        return self.parts.total(lambda part: totals(part.classes, n_classes, part.weights))

    def group_counts(self) -> np.ndarray:
        """Of a table tagged with groups."""
        found = group_totals(
            self.parts, lambda part: np.ones(len(part), np.int64) if part.weights is None else part.weights
        )
        return found["total"].to_numpy()

    @property
    def class_rows(self) -> np.ndarray:
        """Whatever their weights."""
        n_classes = self.target.n_values
        return (
            self.parts.total(lambda part: totals(part.classes, n_classes, None))
            if self.weight_scale
            else self.class_counts
        )

    @property
    def classes(self) -> np.ndarray:
        """Of every row, for splitting them on this machine."""
        return np.concatenate(list(self.parts.map(lambda part: part.classes.copy())))  # a view would keep its part

    def require_local(self, subject: str) -> None:
        if self.parts.is_remote:
            raise not_on_spark(subject)

    def histograms(self) -> Iterator[Histogram]:
        """Column by column, so that those with very many values need not fit in memory together."""
        n_classes, start = self.target.n_values, 0
        most = min(_ENTRIES_PER_PASS, histograms.most_in_memory(n_classes) * n_classes)
        ends = np.cumsum([0, *(heading.n_codes * n_classes for heading in self.headings)])
        while start < len(self.headings):
            stop = max(start + 1, int(np.searchsorted(ends, ends[start] + most)) - 1)
            headings = self.headings[start:stop]
            yield from self._merged(partial(_histograms, headings=headings, n_classes=n_classes), headings, n_classes)
            start = stop

    def target_histogram(self) -> Histogram:
        def histogram(part: EncodedRows) -> list[Histogram]:
            target = part.numeric_target
            assert target is not None
            counts, rows = (totals(target.codes, target.n_codes, weights) for weights in (part.weights, None))
            return [Histogram.of(target, counts[:, None], rows)]

        return next(self._merged(histogram, [Heading((self.target.name, None), "float", len(self), True)], 1))

    def _merged(
        self, count: Callable[[EncodedRows], list[Histogram]], headings: Sequence[Heading], n_classes: int
    ) -> Iterator[Histogram]:
        is_small = headings[0].n_codes < histograms.most_in_memory(n_classes) or headings[0].key[1] is not None
        if is_small or len(self.parts) == 1:
            yield from map(Histogram.merged, zip(*self.parts.map(count), strict=True))
        else:
            yield histograms.merged_in_duckdb(self.parts.derive(lambda part: count(part)[0]))

    def with_target_cuts(self, cuts: tuple[float, ...]) -> "EncodedTable":
        target = replace(self.target, cuts=cuts)

        def cut(part: EncodedRows) -> EncodedRows:
            assert part.numeric_target is not None
            return replace(part, classes=part.numeric_target.bin_codes(target))

        return replace(self, target=target, parts=self.parts.derive(cut))

    def with_calendar(self) -> "EncodedTable":
        """Each date column is followed by its weekday and month, and a time by its hour too."""
        added = {
            heading: [unit for unit in calendar.CYCLES if unit != "hour" or heading.value_type != "date"]
            for heading in self.headings
            if heading.has_numbers and kind_of(heading.value_type) == "date"
        }

        def extended(part: EncodedRows) -> EncodedRows:
            columns = dict(part.columns)
            for dates, units in ((part.columns[heading.key], units) for heading, units in added.items()):
                for unit in units:
                    codes = calendar.codes_of(dates.numbers_of_codes(), unit).take(dates.codes)
                    columns[dates.name, unit] = calendar_column(dates.name, unit, dates.value_type, codes)
            return replace(part, columns=columns)

        headings = []
        for own in self.headings:
            sizes = {unit: len(calendar.CYCLES[unit]) * len(self.parts) for unit in added.get(own, ())}
            headings += [own, *(Heading((own.key[0], unit), own.value_type, n, False) for unit, n in sizes.items())]
        return replace(self, parts=self.parts.derive(extended), headings=headings) if added else self

    def without(self, name: str) -> "EncodedTable":
        return replace(self, headings=[heading for heading in self.headings if heading.key[0] != name])

    def labels_of(self, name: str) -> list[str | None]:
        """Every row's value in a column of categories."""

        def labels(part: EncodedRows) -> list[str | None]:
            column = part.columns[name, None]
            return np.array([*column.labels, None], object)[column.codes].tolist()

        return self.parts.total(labels)

    def where(self, is_kept: np.ndarray) -> "EncodedTable":
        pieces = np.split(is_kept, np.cumsum(self.sizes)[:-1])
        parts, _ = self.parts.map_partitions(lambda number, part: (part.take(np.flatnonzero(pieces[number])), None))
        return replace(self, parts=parts, sizes=[int(np.count_nonzero(piece)) for piece in pieces])

    def unweighted(self) -> "EncodedTable":
        return replace(self, parts=self.parts.derive(partial(replace, weights=None)), weight_scale=None)


def not_on_spark(subject: str) -> UsageError:
    trained_there = [name for name, spec in LEARNERS.items() if spec.runs_on_spark]
    return UsageError(
        f"{subject} on one machine, not on Spark. Leave out --engine=spark, or pass a file or a local frame. "
        f"On Spark every model scores, and these train: {', '.join(trained_there)}."
    )


def _histograms(part: EncodedRows, headings: Sequence[Heading], n_classes: int) -> list[Histogram]:
    columns = [part.column(heading.key, heading.value_type) for heading in headings]
    sizes = [column.n_codes for column in columns]
    counts = crosstab([column.codes for column in columns], sizes, part.classes, n_classes, part.weights)
    return [
        Histogram.of(column, own, None if part.weights is None else totals(column.codes, column.n_codes, None))
        for column, own in zip(columns, np.split(counts, np.cumsum(sizes)), strict=False)
    ]
