"""Columns in each layout as baskets, with their items."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.items import values
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.runtime.threads import in_pieces, in_threads
from rulelode.engine.sources import cells
from rulelode.messages import RulelodeError

_NO_QUANTITY = [word.lower() for word in (*cells.MISSING, *cells.MISSING_NUMBER)]


def of_columns(columns: Sequence[pl.Series], layout: str, every_id_used: bool) -> tuple[Baskets, BasketItems]:
    """In any layout where a row is a basket, but for a table."""
    return _of_one_hot(columns) if layout == "one-hot" else _of_lists(columns, layout, every_id_used)


def _of_lists(columns: Sequence[pl.Series], layout: str, every_id_used: bool) -> tuple[Baskets, BasketItems]:
    """From one column of lists, or in the wide layout from the cells of several columns."""
    if layout == "wide":
        items, item_values = coded(
            pl.concat(values.as_labels(column).alias("") for column in columns), blank_is_missing=True
        )
        owners = np.tile(np.arange(len(columns[0])), len(columns))[items >= 0]
        baskets = Baskets.of_lines(owners, items[items >= 0], len(columns[0]), len(item_values))
        return baskets, BasketItems(layout, item_values, [column.name for column in columns])
    name, column = columns[0].name, columns[0].alias("")
    column = column.arr.to_list() if column.dtype == pl.Array else column
    if len(columns) > 1 or column.dtype != pl.List:
        raise RulelodeError(
            f"Baskets need one column of lists, named with --item, and {name!r} "
            f"{'is one of several' if len(columns) > 1 else f'holds {column.dtype} values'}. "
            "For a table with one item a row, give --basket=COL and --item=COL. "
            "For several in one cell, add --item-separator."
        )
    flat = column.explode(empty_as_null=False, keep_nulls=False)
    lengths = column.list.len().fill_null(0).to_numpy()
    if flat.dtype.is_signed_integer() and not every_id_used and flat.len() and not flat.has_nulls():
        items = flat.to_numpy()
        highest = int(items.view(f"u{items.itemsize}").max())  # a negative number reads as a huge one
        if highest < min(len(items), 2 ** (8 * items.itemsize - 1)):
            return Baskets.of_lengths(lengths, items, highest + 1), BasketItems(
                "baskets", pl.Series(np.arange(highest + 1)), [name]
            )
    items, item_values = coded(flat, blank_is_missing=True)
    baskets = Baskets.of_lengths(lengths, items, len(item_values))
    if (items < 0).any():  # the id -1 picks the last new id, which removes it
        baskets = baskets.recoded(np.append(np.arange(len(item_values)), -1), len(item_values))
    return baskets, BasketItems("baskets", item_values, [name])


def coded(series: pl.Series, blank_is_missing: bool = False) -> tuple[np.ndarray, pl.Series]:
    """Each value's place among the distinct values in order, or -1 where it is missing; and those values.

    Text made only of whole numbers sorts as numbers, so that a CSV file and its Parquet copy agree.
    """
    values.value_type_of(series.name, series.dtype)
    if series.dtype.is_integer():
        return _coded_integers(series)
    if series.dtype.base_type() not in (pl.Categorical, pl.Enum):
        text = values.as_labels(series)
        dictionary = pl.Categorical(pl.Categories.random())
        series = pl.concat(in_threads(lambda rows: text[rows].cast(dictionary), in_pieces(len(text))))
    physical = series.to_physical().cast(pl.UInt32)
    present = series.unique().drop_nulls()
    table = pl.DataFrame({"physical": present.to_physical(), "label": present.cast(pl.String)})
    missing = int(table["physical"].to_numpy().max(initial=0)) + 1
    if blank_is_missing:
        table = table.filter(pl.col("label").str.strip_chars() != "")
    if spells_whole_numbers(table["label"]):
        table = table.cast({"label": pl.Int64})
    table = table.sort("label")
    places = np.full(missing + 1, -1, np.int32)
    places[table["physical"].to_numpy()] = np.arange(table.height)
    return places.take(physical.fill_null(missing).to_numpy()), table["label"]


def spells_whole_numbers(texts: pl.Series) -> bool:
    return texts.cast(pl.Int64, strict=False).cast(pl.String).equals(texts)


def _coded_integers(series: pl.Series) -> tuple[np.ndarray, pl.Series]:
    if series.dtype in (pl.Int32, pl.Int64) and len(series) and not series.has_nulls():
        numbers = series.to_numpy()
        lowest, highest = int(numbers.min()), int(numbers.max())
        if highest - lowest < min(2 * len(numbers), np.iinfo(numbers.dtype).max):  # a table beats hashing
            numbers = numbers - lowest
            occurs = np.zeros(highest - lowest + 1, bool)
            occurs[numbers] = True
            places = np.cumsum(occurs, dtype=np.int32) - 1
            return places.take(numbers), pl.Series(np.flatnonzero(occurs) + lowest, dtype=series.dtype)
    distinct = series.drop_nulls().unique().sort()
    ranks = series.replace_strict(distinct, pl.Series(np.arange(len(distinct))), default=-1, return_dtype=pl.Int32)
    return ranks.fill_null(-1).to_numpy(), distinct


def quantities(column: pl.Series) -> np.ndarray:
    if column.dtype != pl.List and cells.is_text(column):
        words = column.alias("").cast(pl.String).str.strip_chars().str.to_lowercase()
        numbers = words.replace(cells.PRESENCE)
        if len(strays := words.filter(numbers.cast(pl.Float64, strict=False).is_null() & ~words.is_in(_NO_QUANTITY))):
            raise RulelodeError(
                f"Column {column.name!r} has the value {strays[0]!r}, which is no quantity, yes or no. "
                f"Correct it, or add --ignore={column.name!r}."
            )
        column = numbers.cast(pl.Float64, strict=False)
    return values.as_doubles(column, "number")


def holds_presence(texts: pl.Series) -> bool:
    return bool(texts.str.to_lowercase().is_in(list(cells.PRESENCE)).all())


def holds_quantities(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return bool(column.alias("").drop_nulls().str.to_lowercase().is_in(["true", "false"]).all())
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        return False
    numbers = quantities(column)
    return not ((numbers < 0) | (numbers > np.floor(numbers))).any()


def _of_one_hot(columns: Sequence[pl.Series]) -> tuple[Baskets, BasketItems]:
    """Each column is an item, present where its number is above 0."""
    columns, holders = sorted(columns, key=lambda column: column.name), []
    for column in columns:
        numbers = column.alias("").fill_null(False).to_numpy() if column.dtype == pl.Boolean else quantities(column)
        if (numbers < 0).any():
            raise RulelodeError(f"Column {column.name!r} has a negative quantity. Correct it, or use --layout=table.")
        holders.append(np.flatnonzero(numbers > 0))
    items = np.repeat(np.arange(len(columns)), [len(rows) for rows in holders])
    baskets = Baskets.of_lines(np.concatenate(holders), items, len(columns[0]), len(columns))
    return baskets, BasketItems("one-hot", pl.Series([column.name for column in columns]))
