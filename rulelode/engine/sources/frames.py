"""Polars, pandas, Arrow and NumPy data as a `Table`."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError

NAME = "the data"


def frame_table(data: Any, mark_for: Callable[[str], str | None] = lambda _: None) -> Table:
    """Columns without names are called x0, x1 and so on. `mark_for` gives a column's decimal mark, if it is settled."""
    names, columns = _named_columns(data)
    by_name = dict(zip(names, columns, strict=True))
    if len({len(column) for column in columns}) > 1:
        raise RulelodeError(f"The columns of {NAME} differ in length.")
    return Table(
        NAME,
        list(names),
        lambda wanted, _: iter([[to_series(name, by_name[name], mark_for(name)) for name in wanted]]),
        categories=[name for name, column in by_name.items() if _is_categorical(column)],
    )


def _named_columns(data: Any) -> tuple[Sequence[str], Sequence[Any]]:
    if hasattr(data, "toarray"):
        raise RulelodeError("A sparse matrix is not a table of columns. Pass a frame or a dense array.")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return data.columns, data.get_columns()
    if _is_pandas(data, "DataFrame"):
        return [str(name) for name in data.columns], [column for _, column in data.items()]
    if isinstance(data, Mapping):
        return [str(name) for name in data], _as_columns(data)
    if hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", (0, 0))) == 2:
        if hasattr(data, "column_names"):  # Polars would not keep a dictionary of numbers as categories
            return data.column_names, data.columns
        return _named_columns(pl.DataFrame(data))
    # Lists become objects, so that numbers stay numbers beside text.
    array = np.asarray(data) if hasattr(data, "__array__") else np.asarray(data, dtype=object)
    if array.dtype.names:
        return array.dtype.names, [array[name] for name in array.dtype.names]
    if array.ndim != 2:
        raise RulelodeError(
            f"Expected a table of rows and columns, not {type(data).__name__} of shape {array.shape}. "
            "Reshape your data to two dimensions, or pass a Polars, pandas or Arrow frame."
        )
    if not array.shape[1]:
        raise RulelodeError(f"Found 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return [f"x{position}" for position in range(array.shape[1])], list(array.T)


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
        if any(is_item) and all(map(_leaves_out_absence, data.dtypes[is_item])):
            items = data.loc[:, is_item]
            kept = {name: to_series(name, column) for name, column in others.items()}
            return Sparse(_sparse_matrix(items), [str(name) for name in items.columns], kept)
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


def _leaves_out_absence(dtype: Any) -> bool:
    """Whether it is sparse, and what it leaves out is 0 or missing."""
    if not (hasattr(dtype, "fill_value") and dtype.subtype.kind in "biuf"):
        return False
    return bool(sys.modules["pandas"].isna(dtype.fill_value) or dtype.fill_value == 0)


def _sparse_matrix(frame: Any) -> Any:
    from scipy.sparse import csc_array

    arrays = [column.array for _, column in frame.items()]
    quantities = np.nan_to_num(np.concatenate([array.sp_values for array in arrays]))
    rows = [array.sp_index.to_int_index().indices for array in arrays]
    return csc_array((quantities, np.concatenate(rows), np.cumsum([0, *map(len, rows)])), frame.shape).tocsr()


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


def to_series(name: str, values: Any, mark: str | None = None) -> pl.Series:
    """One column from any of the libraries, or from a list."""
    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values if values.name == name else values.alias(name)
    import pyarrow as pa

    if hasattr(values, "to_pylist"):
        try:
            return _from_arrow(values).alias(name)
        except pa.ArrowNotImplementedError:
            raise RulelodeError(f"Column {name!r} has the type {values.type}. Convert it to text or numbers.") from None
    if _is_pandas(values, "Series"):
        values = _in_plain_types(values)
    elif hasattr(values, "__array__"):
        values = np.asarray(values)
    if getattr(getattr(values, "dtype", None), "kind", None) == "c":
        raise RulelodeError(f"Complex data not supported: column {name!r}. Pass its real and imaginary parts.")
    try:
        return _from_arrow(pa.array(values, from_pandas=True)).alias(name)
    except (pa.ArrowException, OverflowError):
        # Python objects of several types, such as 1 beside "none": each is taken as its text.
        missing = (None, getattr(sys.modules.get("pandas"), "NA", None))
        cells = [
            None if any(cell is blank for blank in missing) or cell != cell else _text(cell, mark) for cell in values
        ]
        return pl.Series(name, cells, dtype=pl.String)


def _text(cell: Any, mark: str | None) -> str:
    return str(cell).replace(".", ",") if mark == "comma" and isinstance(cell, Number) else str(cell)


def _in_plain_types(column: Any) -> Any:
    """A pandas column that Arrow can take. Bands and periods become their labels, such as (0, 10] and 2024-01."""
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, pandas.SparseDtype):
        return column.sparse.to_dense()
    inner = column.dtype.categories.dtype if isinstance(column.dtype, pandas.CategoricalDtype) else column.dtype
    if isinstance(inner, pandas.IntervalDtype | pandas.PeriodDtype):
        return column.astype("category").cat.rename_categories(str)
    return column


def _from_arrow(array: Any) -> pl.Series:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type) and not str(array.type.value_type).endswith("string"):
        array = array.cast(array.type.value_type)
    if pa.types.is_timestamp(array.type) and array.type.tz:  # Polars has no zone for an offset such as +05:30
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    return pl.Series(array)


def _as_columns(data: Mapping[Any, Any]) -> list[Any]:
    """A dict of plain values is one row."""
    plain = [name for name, values in data.items() if isinstance(values, str | bytes) or not hasattr(values, "__len__")]
    if len(plain) == len(data):
        return [[value] for value in data.values()]
    if plain:
        raise RulelodeError(f"{plain[0]!r} has one plain value, and other keys have lists. Give every column a list.")
    return list(data.values())


def _is_categorical(column: Any) -> bool:
    """In pandas or Arrow, where the categories may be numbers."""
    if isinstance(column, pl.Series):  # which is slow to say that it lacks an attribute
        return False
    return hasattr(getattr(column, "dtype", None), "categories") or hasattr(getattr(column, "type", None), "index_type")


def _is_pandas(data: object, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))
