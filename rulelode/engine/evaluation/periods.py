"""Rows by the value of a column, or by a date's day, week, month, quarter or year."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rulelode.engine.data.items import values
from rulelode.engine.sources.table import Table
from rulelode.messages import UsageError, suggestion

MAX_PERIODS = 1_000
_UNITS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}


@dataclass(frozen=True)
class Periods:
    column: str
    unit: str | None

    @classmethod
    def of(cls, by: str, table: Table) -> Self:
        name, _, unit = by.rpartition(":")
        if table.has(by) or not table.has(name):
            return cls(table.find(by), None)
        if unit not in _UNITS:
            hint = suggestion(unit, _UNITS, f"Choose from {', '.join(_UNITS)}.")
            raise UsageError(f"--by has no unit {unit!r}. {hint}")
        return cls(table.find(name), unit)

    def labels(self, column: pl.Series) -> pl.Series:
        """A time with a zone is taken in UTC."""
        if self.unit is None:
            values.value_type_of(self.column, column.dtype)
            return values.as_labels(column)
        moments = values.as_doubles(column, "date")
        days = pl.Series(np.floor(moments / values.DAY)).cast(pl.Int32, strict=False)
        distinct = days.drop_nulls().unique()
        return days.replace_strict(
            distinct, distinct.cast(pl.Date).dt.to_string(_UNITS[self.unit]), default=None, return_dtype=pl.String
        )

    def check(self, n_periods: int) -> None:
        if n_periods > MAX_PERIODS:
            remedy = "a longer unit" if self.unit else f"a date with a unit, as in --by={self.column + ':month'!r}"
            raise UsageError(f"--by makes over {MAX_PERIODS:,} periods. Give {remedy}, or another column.")


def in_order(labels: list[str | None]) -> list[str | None]:
    """As numbers if all are, and with missing last."""
    texts = pl.Series([label for label in labels if label is not None], dtype=pl.String)
    numbers = texts.cast(pl.Float64, strict=False)
    return [*texts.gather((texts if numbers.has_nulls() else numbers).arg_sort()), *[None] * (None in labels)]
