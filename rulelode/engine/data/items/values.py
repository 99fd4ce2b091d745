"""Reading a series as numbers or as category codes. Training and scoring both come through here."""

import math
from typing import Literal

import numpy as np
import polars as pl

from rulelode.engine.sources import cells, notations
from rulelode.messages import RulelodeError

Kind = Literal["number", "date", "category", "basket", "hour", "weekday", "month"]
ValueType = Literal["text", "integer", "float", "boolean", "date", "timestamp", "timestamptz"]

DAY = 86_400e6  # microseconds
_ROUNDING = 1e-14
_END_OF_TIME = 9e18  # DuckDB stores infinite dates as the largest integers


def value_type_of(name: str, dtype: pl.DataType) -> ValueType:
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        return "integer"
    if dtype.is_numeric():
        return "float"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype == pl.Date:
        return "date"
    if isinstance(dtype, pl.Datetime):
        return "timestamptz" if dtype.time_zone else "timestamp"
    if dtype.base_type() in (pl.String, pl.Categorical, pl.Enum, pl.Time, pl.Null):
        return "text"
    raise RulelodeError(f"Column {name!r} holds {dtype} values, which make no items. Convert it, or use --ignore.")


def kind_of(value_type: ValueType) -> Kind:
    if value_type in ("text", "boolean"):
        return "category"
    return "number" if value_type in ("integer", "float") else "date"


def as_doubles(series: pl.Series, kind: Kind) -> np.ndarray:
    """Numbers, or dates in microseconds since 1970 (UTC), with NaN for missing."""
    if kind == "number" and isinstance(series.dtype, pl.Float64 | pl.Int64):
        return series.to_numpy().astype(np.float64, copy=False)
    name, series = series.name, series.alias("")
    value_type = value_type_of(name, series.dtype)
    if value_type == "text":
        series = _parsed(name, cells.without(series.cast(pl.String).str.strip_chars(), cells.MISSING), kind)
    elif (kind_of(value_type) == "date") != (kind == "date") and as_labels(series).count():
        raise RulelodeError(f"Column {name!r} must hold {kind}s, but holds {series.dtype} values.")
    if not series.dtype.is_temporal():
        return series.cast(pl.Float64).to_numpy()
    is_date = series.dtype == pl.Date
    moments = (series.to_physical() if is_date else series.dt.epoch("us")).cast(pl.Float64).to_numpy() * (
        DAY if is_date else 1
    )
    return np.where(np.abs(moments) > _END_OF_TIME, np.copysign(np.inf, moments), moments)


def _parsed(name: str, written: pl.Series, kind: Kind) -> pl.Series:
    parsed = notations.moments(written) if kind == "date" else notations.plain_numbers(written)
    if parsed.count() < written.count():
        strays = written.filter(parsed.is_null() & ~written.is_in(cells.MISSING_NUMBER))
        if strays.len():
            raise RulelodeError(
                f"Column {name!r} must hold {kind}s, but has the value {strays[0]!r}. {cells.stray_remedy(strays[0])}."
            )
    return parsed


def differ_by_rounding(low: float, high: float) -> bool:
    """Whether a column's least and greatest values are one number, as sums of shares are.

    >>> differ_by_rounding(1 - 2e-16, 1 + 2e-16), differ_by_rounding(1.7e15, 1.7e15 + 1)
    (True, False)
    """
    is_whole = low % 1 == 0 and high % 1 == 0 if math.isfinite(high - low) else True
    return low == high or (not is_whole and high - low <= _ROUNDING * abs(high))


def require_finite(name: str, numbers: np.ndarray) -> None:
    """Means, spreads and lines need numbers whose squares are finite."""
    extreme = numbers[np.abs(numbers) > 1e100]
    if len(extreme):
        raise RulelodeError(
            f"Column {name!r} has the value {extreme[0]:g}, and means and lines need numbers within ±1e100. "
            "Correct it, or leave the cell empty."
        )


def as_labels(series: pl.Series) -> pl.Series:
    """Each value's text, with one spelling for 1 and 1.0."""
    name, series = series.name, series.alias("")
    if series.dtype == pl.Time:
        return series.dt.to_string("%H:%M:%S%.f").alias(name)
    if not series.dtype.is_float():
        return series.cast(pl.String).alias(name)
    return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0").alias(name)


def as_codes(series: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct labels in no set order, and each row's index among them; missing is one past the last."""
    series = series.alias("")
    if series.dtype == pl.String:
        dictionary = pl.Categories.random()
        coded = series.cast(pl.Categorical(dictionary))
        labels = dictionary.to_series()
    elif series.dtype.base_type() in (pl.Categorical, pl.Enum):
        # A categorical's dictionary may be shared with other columns, so keep only what occurs here.
        distinct = series.drop_nulls().unique()
        shared = distinct.to_physical().to_numpy()
        missing = int(shared.max(initial=0)) + 1
        own = np.full(missing + 1, len(shared), code_type(len(shared)))
        own[shared] = np.arange(len(shared))
        return distinct.cast(pl.String).to_list(), own.take(_filled(series.to_physical(), missing))
    else:
        series = series.fill_nan(None) if series.dtype.is_float() else series
        labels = as_labels(series.drop_nulls().unique().sort()) if series.count() else pl.Series(dtype=pl.String)
        coded = series.rank("dense") - 1 if series.count() else series.cast(pl.UInt32)
    return labels.to_list(), _filled(coded.to_physical(), len(labels)).astype(code_type(len(labels)))


def _filled(codes: pl.Series, missing: int) -> np.ndarray:
    if not codes.has_nulls():
        return codes.to_numpy()
    return (codes if codes.dtype == pl.UInt32 else codes.cast(pl.UInt32)).fill_null(missing).to_numpy()


def code_type(largest: int) -> np.dtype:
    return np.min_scalar_type(largest)


def in_value_order(labels: list[str], value_type: ValueType) -> list[str]:
    """
    >>> in_value_order(["10", "9"], "integer"), in_value_order(["10", "9"], "text")
    (['9', '10'], ['10', '9'])
    """
    if value_type == "integer":
        return sorted(labels, key=int)
    return sorted(labels, key=float) if value_type == "float" else sorted(labels)


def restored(labels: list[str], value_type: ValueType) -> pl.Series:
    """Labels as values of the type that they were read from."""
    written = pl.Series(labels, dtype=pl.String)
    if value_type == "boolean":
        return written == "true"
    if value_type == "integer":
        return pl.Series([int(label) for label in labels], dtype=None if labels else pl.Int64)
    if value_type == "float":
        return written.cast(pl.Float64)
    return written.str.to_date() if value_type == "date" else written


def basket_members(series: pl.Series) -> dict[str, np.ndarray]:
    """For each item in a list column, the rows that hold it. A blank is no item."""
    if not isinstance(series.dtype, pl.List):
        raise RulelodeError(f"Column {series.name!r} must hold lists of items, but holds {series.dtype} values.")
    pairs = series.to_frame("item").with_row_index("row").explode("item")
    pairs = pairs.with_columns(item=as_labels(pairs["item"])).filter(pl.col("item") != "")
    grouped = pairs.group_by("item").agg("row")
    return {label: rows.to_numpy() for label, rows in zip(grouped["item"], grouped["row"], strict=True)}
