"""A source's rows as small integer codes, before any bins are learnt."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rulelode.engine.items import values
from rulelode.engine.items.columns import Column
from rulelode.engine.items.values import Kind, ValueType
from rulelode.engine.rows.tally import tally


@dataclass(frozen=True)
class EncodedColumn:
    """`codes` index the distinct values: sorted `numbers`, or else `labels`. One past the last is missing."""

    name: str
    kind: Kind
    value_type: ValueType
    codes: np.ndarray
    labels: Sequence[str] = ()
    numbers: np.ndarray | None = None
    originals: pl.Series | None = None  # `numbers` in the source's own type

    @property
    def n_codes(self) -> int:
        return (len(self.labels) if self.numbers is None else len(self.numbers)) + 1

    def as_categories(self) -> "EncodedColumn":
        if self.originals is None:
            return self
        labels = values.as_labels(self.originals).to_list()
        return EncodedColumn(self.name, "category", self.value_type, self.codes, labels)

    def numbers_of_codes(self) -> np.ndarray:
        assert self.numbers is not None
        return np.append(self.numbers, np.nan)

    def doubles(self) -> np.ndarray:
        return self.numbers_of_codes().take(self.codes)

    def slots_of_codes(self, column: Column) -> np.ndarray:
        if column.is_binned:
            return column.slots_of_numbers(self.numbers_of_codes())
        return column.slots_of_labels(self.as_categories().labels, self.value_type)

    def slots(self, column: Column) -> np.ndarray:
        return self.slots_of_codes(column).take(self.codes)

    def take(self, rows: np.ndarray) -> "EncodedColumn":
        return replace(self, codes=self.codes.take(rows))


@dataclass(frozen=True)
class EncodedTable:
    """Rows that have a target. A numeric target's classes are its intervals: one, until a learner cuts it."""

    columns: Sequence[EncodedColumn]
    target: Column
    classes: np.ndarray
    categorical: Collection[str] = ()  # columns that the user declared categories
    numeric_target: EncodedColumn | None = None

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def task(self) -> str:
        return "classification" if self.numeric_target is None else "regression"

    def histograms(self) -> list[np.ndarray]:
        """For each column, rows per (code, class)."""
        sizes = [column.n_codes for column in self.columns]
        counts = tally([column.codes for column in self.columns], sizes, self.classes, self.target.n_values)
        return np.split(counts, np.cumsum(sizes))[:-1]

    def target_histogram(self) -> tuple[np.ndarray, np.ndarray]:
        """A numeric target's values in these rows, and the rows that have each."""
        assert self.numeric_target is not None
        counts = np.bincount(self.numeric_target.codes)
        return self.numeric_target.numbers_of_codes()[np.flatnonzero(counts)], counts[counts > 0]

    def class_counts(self, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(self.classes[among], minlength=self.target.n_values)

    def with_target_cuts(self, cuts: tuple[float, ...]) -> "EncodedTable":
        assert self.numeric_target is not None
        target = replace(self.target, cuts=cuts)
        return replace(self, target=target, classes=self.numeric_target.slots(target))

    def take(self, rows: np.ndarray) -> "EncodedTable":
        return replace(
            self,
            columns=[column.take(rows) for column in self.columns],
            classes=self.classes.take(rows),
            numeric_target=self.numeric_target and self.numeric_target.take(rows),
        )
