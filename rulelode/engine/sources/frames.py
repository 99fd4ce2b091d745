"""Polars, pandas, Arrow and NumPy data as a `Table`."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError

NAME = "the data"


def frame_table(data: Any) -> Table:
    """Columns without names are called x0, x1 and so on."""
    if hasattr(data, "toarray"):
        raise RulelodeError("A sparse matrix is not a table of columns. Pass a frame or a dense array.")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return _table(data.columns, data.get_columns())
    if _is_pandas(data, "DataFrame"):
        return _table([str(name) for name in data.columns], [column for _, column in data.items()])
    if isinstance(data, Mapping):
        return _table([str(name) for name in data], list(data.values()))
    if hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", (0, 0))) == 2:
        return frame_table(pl.DataFrame(data))
    # Lists become objects, so that numbers stay numbers beside text.
    array = np.asarray(data) if hasattr(data, "__array__") else np.asarray(data, dtype=object)
    if array.dtype.names:
        return _table(array.dtype.names, [array[name] for name in array.dtype.names])
    if array.ndim != 2:
        raise RulelodeError(
            f"Expected a table of rows and columns, not {type(data).__name__} of shape {array.shape}. "
            "Reshape your data to two dimensions, or pass a Polars, pandas or Arrow frame."
        )
    if not array.shape[1]:
        raise RulelodeError(f"Found 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return _table([f"x{position}" for position in range(array.shape[1])], list(array.T))


@dataclass(frozen=True)
class Sparse:
    matrix: Any  # SciPy CSR
    names: list[str] | None = None
    aside: Mapping[str, pl.Series] = field(default_factory=dict)  # columns that are not items


def basket_source(data: Any, aside: Collection[str] = ()) -> Any:
    """Lists of lists as a list column, sparse data as `Sparse`, and anything else as it is."""
    if is_spark(data):
        return data
    if hasattr(data, "tocsr"):
        return Sparse(data.tocsr())
    if _is_pandas(data, "DataFrame"):
        others = {str(name): column for name, column in data.items() if str(name) in aside}
        is_item = [str(name) not in others for name in data.columns]
        if any(is_item) and all(hasattr(dtype, "fill_value") for dtype in data.dtypes[is_item]):
            items = data.loc[:, is_item]
            kept = {name: to_series(name, np.asarray(column)) for name, column in others.items()}
            return Sparse(items.sparse.to_coo().tocsr(), [str(name) for name in items.columns], kept)
    if isinstance(data, pl.Series) or _is_pandas(data, "Series"):
        return {"items": data}
    if isinstance(data, list | tuple | Iterator):
        import pyarrow as pa

        lists = [basket if isinstance(basket, list) else _as_basket(basket) for basket in data]
        try:
            return {
                "items": pl.Series(pa.array(lists, from_pandas=True)) if lists else pl.Series(dtype=pl.List(pl.String))
            }
        except (pa.ArrowException, OverflowError):  # items of several types
            texts = [[None if item is None or item != item else str(item) for item in basket] for basket in lists]
            return {"items": pl.Series(texts, dtype=pl.List(pl.String))}
    return data


def _as_basket(basket: Any) -> list[Any]:
    if isinstance(basket, str | bytes) or not isinstance(basket, Iterable | None):
        raise RulelodeError(f"Each basket must be a list of items, not {basket!r}.")
    return [] if basket is None else list(basket)


def is_spark(data: Any) -> bool:
    return type(data).__module__.startswith("pyspark.sql")


def has_names(data: Any) -> bool:
    if _is_pandas(data, "DataFrame"):
        return any(isinstance(name, str) for name in data.columns)
    is_frame = is_spark(data) or isinstance(data, Mapping | pl.LazyFrame) or hasattr(data, "__arrow_c_stream__")
    return is_frame or bool(getattr(getattr(data, "dtype", None), "names", None))


def to_series(name: str, values: Any) -> pl.Series:
    """One column from any of the libraries, or from a list."""
    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values if values.name == name else values.alias(name)
    if hasattr(values, "to_pylist"):
        return pl.Series(values).alias(name)
    import pyarrow as pa

    if not _is_pandas(values, "Series") and hasattr(values, "__array__"):
        values = np.asarray(values)
    if getattr(getattr(values, "dtype", None), "kind", None) == "c":
        raise RulelodeError(f"Complex data not supported: column {name!r}. Pass its real and imaginary parts.")
    try:
        return pl.Series(pa.array(values, from_pandas=True)).alias(name)
    except (pa.ArrowException, OverflowError):
        # Python objects of several types, such as 1 beside "none": each is taken as its text.
        missing = (None, getattr(sys.modules.get("pandas"), "NA", None))
        cells = [None if any(cell is blank for blank in missing) or cell != cell else str(cell) for cell in values]
        return pl.Series(name, cells, dtype=pl.String)


def _table(names: Sequence[str], columns: Sequence[Any]) -> Table:
    by_name = dict(zip(names, columns, strict=True))
    if len({len(column) for column in columns}) > 1:
        raise RulelodeError(f"The columns of {NAME} differ in length.")
    return Table(NAME, list(names), lambda wanted, _: iter([[to_series(name, by_name[name]) for name in wanted]]))


def _is_pandas(data: object, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))
