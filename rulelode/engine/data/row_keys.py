"""A row's or basket's id and group. They make no items, and travel with it from part to part."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.data.items.values import as_doubles, as_labels
from rulelode.engine.runtime.partitions import Partitions
from rulelode.messages import RulelodeError

ID, GROUP, NUMBER, EXACT_WEIGHT = "basket", "group_value", "number", "exact_weight"


@dataclass(frozen=True)
class KeyColumns:
    """The source's columns that hold them."""

    basket: str | None = None
    group: str | None = None
    number: str | None = None  # such as a ratio's denominator
    exact_weight: str | None = None  # as it was given, where fixed point would not do

    @property
    def labels(self) -> list[str]:
        """Those that are read as written."""
        return [name for name in (self.basket, self.group) if name]

    @property
    def names(self) -> list[str]:
        return [*self.labels, *filter(None, [self.number, self.exact_weight])]

    def of(self, series: Mapping[str, pl.Series]) -> pl.DataFrame | None:
        if self.group and (dtype := series[self.group].dtype).is_nested():
            raise RulelodeError(f"--group-by needs one value in each row, and {self.group!r} holds {dtype} values.")
        columns = [series[self.basket].alias(ID)] if self.basket else []
        columns += [as_labels(series[self.group]).alias(GROUP)] if self.group else []
        numbers = {NUMBER: self.number, EXACT_WEIGHT: self.exact_weight}
        columns += [pl.Series(key, as_doubles(series[name], "number")) for key, name in numbers.items() if name]
        return pl.DataFrame(columns) if columns else None


UNTAGGED = KeyColumns()


def members(row_keys: pl.DataFrame | None) -> Iterator[tuple[str | None, np.ndarray]]:
    """Each group in order, with the positions of its rows."""
    assert row_keys is not None
    found = row_keys.select(GROUP).with_row_index().group_by(GROUP).agg("index").sort(GROUP, nulls_last=True)
    return ((group, rows.to_numpy().astype(np.int64)) for group, rows in zip(*found, strict=True))


def group_totals(parts: Partitions[Any], amounts: Callable[[Any], np.ndarray]) -> pl.DataFrame:
    """Each group in order, with the `total` of its rows' amounts, over parts that have `row_keys`."""
    sums = parts.map(lambda part: part.row_keys.select(GROUP, total=amounts(part)).group_by(GROUP).sum())
    return pl.concat(sums).group_by(GROUP).sum().sort(GROUP, nulls_last=True)
