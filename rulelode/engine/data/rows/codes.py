"""A column as small integer codes for its distinct values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from rulelode.engine.data.items import calendar, values
from rulelode.engine.data.items.columns import Column, Key, key_of
from rulelode.engine.data.items.values import Kind, ValueType


@dataclass(frozen=True, kw_only=True)
class Dictionary:
    """A column's distinct values: sorted `numbers`, or else `labels`. The code one past the last is missing."""

    name: str
    kind: Kind
    value_type: ValueType
    labels: Sequence[str] = ()
    numbers: np.ndarray | None = None
    originals: pl.Series | None = None  # `numbers` in the source's own type

    @property
    def key(self) -> Key:
        return key_of(self.name, self.kind, self.labels)

    @property
    def n_codes(self) -> int:
        return (len(self.labels) if self.numbers is None else len(self.numbers)) + 1

    def as_categories(self) -> Self:
        if self.originals is None:
            return self
        labels = values.as_labels(self.originals).to_list()
        return replace(self, kind="category", labels=labels, numbers=None, originals=None)

    def numbers_of_codes(self) -> np.ndarray:
        assert self.numbers is not None
        return np.append(self.numbers, np.nan)

    def bin_codes_of_codes(self, column: Column) -> np.ndarray:
        if column.is_binned:
            return column.bin_codes_of_numbers(self.numbers_of_codes())
        return column.bin_codes_of_labels(self.as_categories().labels, self.value_type)


@dataclass(frozen=True, kw_only=True)
class EncodedColumn(Dictionary):
    codes: np.ndarray

    def doubles(self) -> np.ndarray:
        return self.numbers_of_codes().take(self.codes)

    def bin_codes(self, column: Column) -> np.ndarray:
        return self.bin_codes_of_codes(column).take(self.codes)

    def take(self, rows: np.ndarray | slice) -> "EncodedColumn":
        return replace(self, codes=self.codes[rows])


def encode_column(series: pl.Series, kind: Kind) -> EncodedColumn:
    name = series.name
    value_type = values.value_type_of(series.name, series.dtype)
    if kind == "category":
        labels, codes = values.as_codes(series)
        return EncodedColumn(name=name, kind=kind, value_type=value_type, codes=codes, labels=labels)
    if kind in calendar.CYCLES:
        return calendar_column(name, kind, value_type, calendar.codes_of(values.as_doubles(series, "date"), kind))
    # NaN sorts last, so its code is the one for missing. Adding 0 turns -0.0 into 0.0.
    numbers, codes = np.unique(values.as_doubles(series, kind) + 0.0, return_inverse=True)
    example_rows = np.empty(len(numbers), np.uint32)
    example_rows[codes] = np.arange(len(codes))
    present = ~np.isnan(numbers)
    return EncodedColumn(
        name=name,
        kind=kind,
        value_type=value_type,
        codes=codes.astype(values.code_type(len(numbers))),
        numbers=numbers[present],
        originals=series.alias("")[example_rows[present]],
    )


def calendar_column(name: str, unit: Kind, value_type: ValueType, codes: np.ndarray) -> EncodedColumn:
    return EncodedColumn(name=name, kind=unit, value_type=value_type, codes=codes, labels=calendar.CYCLES[unit])


def basket_column(key: Key, value_type: ValueType, n_rows: int, holders: np.ndarray | None = None) -> EncodedColumn:
    """One item of a list column. A row that lacks it has the code for missing."""
    codes = np.ones(n_rows, np.uint8)
    codes[[] if holders is None else holders] = 0
    return EncodedColumn(name=key[0], kind="basket", value_type=value_type, codes=codes, labels=[str(key[1])])
