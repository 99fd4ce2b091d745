"""Each layout of source as `Baskets`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.items import values
from rulelode.engine.items.bins import Binning
from rulelode.engine.rows.encoding import encode_as_run, encode_series, encode_table
from rulelode.engine.rows.rows import Rows, Summary
from rulelode.engine.sources import cells
from rulelode.engine.sources.frames import Sparse, basket_source
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.table import Table
from rulelode.engine.store.file import Store
from rulelode.engine.threads import in_pieces, in_threads
from rulelode.messages import RulelodeError, UsageError, counted, note, require_choice

LAYOUTS = ("long", "baskets", "wide", "one-hot", "table")
_LEAST_ZEROS = 0.25  # of the cells, for a frame of whole numbers to be taken as quantities


@dataclass(frozen=True)
class Found:
    """A source's baskets."""

    name: str
    baskets: Baskets
    catalog: Catalog
    ids: pl.Series | None = None  # of each basket, where the source has them
    groups: pl.Series | None = None  # each basket's group, as text

    def by_group(self) -> list[tuple[str | None, np.ndarray | None, Baskets]]:
        """Each group in order, with the positions of its baskets, and those baskets."""
        if self.groups is None:
            return [(None, None, self.baskets)]
        members = (
            self.groups.to_frame("group").with_row_index().group_by("group").agg("index").sort("group", nulls_last=True)
        )
        positions = [rows.to_numpy().astype(np.int64) for rows in members["index"]]
        return [(group, rows, self.baskets.take(rows)) for group, rows in zip(members["group"], positions, strict=True)]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to find the baskets in a source."""

    layout: str | None = None
    basket: str | None = None
    item: str | None = None
    group_by: str | None = None
    target: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.layout is not None:
            require_choice("layout", self.layout, LAYOUTS)
        if self.layout == "long" and not (self.basket and self.item):
            raise UsageError("A long table needs --basket COL and --item COL.")
        if self.target and (self.item or self.layout not in (None, "table")):
            raise UsageError("--target is for tables. To choose what baskets' rules predict, use --allow-consequent.")
        named = [name for name in (self.basket, self.item, self.group_by, self.target) if name]
        if len(set(named)) < len(named):
            raise UsageError("--basket, --item, --group-by and --target must name different columns.")

    def read(self, source: Any, store: Store | None, bins: Binning | Summary, every_id_used: bool = True) -> Found:
        """A table is binned afresh, or as in an earlier run's summary.

        Without `every_id_used`, small whole numbers are their own item ids, which saves a pass.
        """
        aside = [name for name in (self.basket, self.group_by) if name]
        source = (
            source
            if self.target or (self.item and self.item != "items")
            else basket_source(source, [*aside, *self.ignore])
        )
        if isinstance(source, Sparse):
            return self._sparse(source)
        has_header = self.layout not in (None, "baskets") or any((self.basket, self.group_by, self.target, self.ignore))
        table = open_source(source, store, False if has_header or self.item else True if self.layout else None)
        table.require([*filter(None, (self.basket, self.item, self.group_by)), *self.ignore, *self.categorical])
        if self.basket and self.item and self.layout in (None, "long"):
            found = self._long(table)
            if found is not None:
                return found
        has_target = bins.vocabulary.class_items if isinstance(bins, Summary) else self.target or table.default_target
        if has_target and not self.item and self.layout != "baskets":
            return self._with_target(table, bins)
        names = [self.item] if self.item else [n for n in table.column_names if n not in (*aside, *self.ignore)]
        if not names:
            raise UsageError(f"No column of {table.name} is left to take items from.")
        as_written = (
            table.column_names if isinstance(bins, Summary) or self.layout == "wide" else [*aside, *self.categorical]
        )
        series = table.read([*names, *aside], as_written)
        series |= {name: series[name].alias("") for name in aside}
        columns = [series[name] for name in names]
        if not len(columns[0]):
            raise RulelodeError(f"{table.name} has no rows.")
        layout = self.layout or self._layout_of(columns)
        if layout == "table":
            baskets, catalog = self._table(table, columns, bins)
        else:
            baskets, catalog = _one_hot(columns) if layout == "one-hot" else _lists(columns, layout, every_id_used)
        groups = values.as_labels(series[self.group_by]) if self.group_by else None
        return Found(table.name, baskets, catalog, series.get(self.basket or ""), groups)

    def _sparse(self, source: Sparse) -> Found:
        """Items are the column numbers, or the names of a sparse pandas frame."""
        for name in filter(None, (self.basket, self.group_by, *self.ignore)):
            if name not in source.aside:
                raise RulelodeError(
                    f"No column {name!r} in the sparse data. To name columns, use a sparse pandas frame."
                )
        matrix = source.matrix
        if not matrix.shape[0]:
            raise RulelodeError("The sparse matrix has no rows.")
        if (matrix.data < 0).any():
            raise RulelodeError("The sparse matrix has a negative quantity. Keep only the entries above 0.")
        if not (matrix.data > 0).all():
            matrix = matrix > 0
        baskets, names = (
            Baskets(matrix.indptr.astype(np.int64), matrix.indices, matrix.shape[1]),
            pl.Series(np.arange(matrix.shape[1])),
        )
        if source.names is not None:
            names = pl.Series(source.names, dtype=pl.String)
            baskets, names = baskets.recoded(names.rank("ordinal").to_numpy() - 1, len(names)), names.sort()
        groups = values.as_labels(source.aside[self.group_by]) if self.group_by else None
        return Found("the data", baskets, Catalog("one-hot", values=names), source.aside.get(self.basket or ""), groups)

    def _layout_of(self, columns: Sequence[pl.Series]) -> str:
        if self.item or (len(columns) == 1 and columns[0].dtype in (pl.List, pl.Array)):
            return "baskets"
        if self.categorical or not all(map(_holds_quantities, columns)):
            note(
                "Took each row as a basket of column=value items. For order lines, give --basket and --item; "
                "for an item in each cell or column, --layout wide or one-hot."
            )
            return "table"
        zeros = sum(len(column) - np.count_nonzero(_quantities(column) > 0) for column in columns)
        if max(np.nanmax(_quantities(column), initial=0) for column in columns) <= 1:
            return "one-hot"
        if zeros < _LEAST_ZEROS * len(columns) * len(columns[0]):
            note("Binned each column of whole numbers. If they are quantities of items, add --layout one-hot.")
            return "table"
        note("Took each column as an item's quantity, with 0 as absence. --layout table bins the numbers instead.")
        return "one-hot"

    def _long(self, table: Table) -> Found | None:
        """None if the item column holds lists, so that each row is a basket already."""
        assert self.basket and self.item
        names = [self.item, self.basket, *filter(None, [self.group_by])]
        dictionaries = [pl.Categorical(pl.Categories.random()) for _ in names]
        batches = []
        for batch in table.batches(names):
            if batch[0].dtype in (pl.List, pl.Array):
                return None
            batches.append([c.cast(d) if c.dtype == pl.String else c for c, d in zip(batch, dictionaries, strict=True)])
        if not sum(len(batch[0]) for batch in batches):
            raise RulelodeError(f"{table.name} has no rows.")
        item, basket, *group = (pl.concat(same) for same in zip(*batches, strict=True))
        del batches
        items, item_values = _coded(item, blank_is_missing=True)
        owners, ids = _coded(basket, blank_is_missing=True)
        if (owners < 0).any():
            raise RulelodeError(
                f"{self.basket!r} is missing in {counted(int((owners < 0).sum()), 'row')} of {table.name}. "
                "Give every line its basket, or drop those rows."
            )
        groups = None
        if group:  # the same id in two groups is two baskets
            group_codes, group_values = _coded(group[0])
            pairs, owners = np.unique((group_codes.astype(np.int64) + 1) << 32 | owners, return_inverse=True)
            ids = ids.gather(pairs & 0xFFFFFFFF)
            groups = values.as_labels(group_values).gather(pl.Series((pairs >> 32) - 1).replace(-1, None))
        if (items < 0).any():
            owners, items = owners[items >= 0], items[items >= 0]
        baskets = Baskets.of_lines(owners, items, len(ids), len(item_values))
        return Found(table.name, baskets, Catalog("long", [self.item], item_values), ids, groups)

    def _table(self, table: Table, columns: Sequence[pl.Series], bins: Binning | Summary) -> tuple[Baskets, Catalog]:
        if isinstance(bins, Summary):
            return _as_run(table, bins)
        if table.is_text:
            for column in (column for column in columns if column.name not in self.categorical):
                cells.refuse_stray_words(column)
        if bins.bins == "mdl":
            raise UsageError("--bins mdl needs a --target. Without one, use quantile, width or cluster.")
        return _of_rows(Rows.binned(encode_series(columns, None, self.categorical, "classification"), bins))

    def _with_target(self, table: Table, bins: Binning | Summary) -> Found:
        """Rows without a target are left out, so the group column is encoded with the inputs."""
        groups, group = None, [self.group_by] if self.group_by else []
        if isinstance(bins, Summary):
            baskets, catalog = _as_run(table, bins)
            if self.group_by:
                series = table.read([*group, bins.vocabulary.target.name], as_written=table.column_names)
                groups = values.as_labels(series[self.group_by]).filter(
                    values.as_labels(series[bins.vocabulary.target.name]).is_not_null()
                )
            return Found(table.name, baskets, catalog, None, groups)
        ignore = [name for name in (*self.ignore, self.basket) if name and name not in group]
        encoded = encode_table(table, self.target, ignore, [*self.categorical, *group])
        for column in (column for column in encoded.columns if column.name in group):
            groups = pl.Series([*column.labels, None], dtype=pl.String).gather(column.codes)
        encoded = replace(encoded, columns=[column for column in encoded.columns if column.name not in group])
        return Found(table.name, *_of_rows(Rows.binned(encoded, bins)), None, groups)


def _as_run(table: Table, summary: Summary) -> tuple[Baskets, Catalog]:
    encoded = encode_as_run(table, summary.vocabulary.columns, summary.vocabulary.target)
    return _of_rows(Rows(encoded, summary.vocabulary.columns, encoded.histograms()))


def _of_rows(rows: Rows) -> tuple[Baskets, Catalog]:
    matrix, catalog = rows.item_matrix(), Catalog("table", summary=rows.summary)
    return Baskets.of_lengths((matrix >= 0).sum(axis=1), matrix[matrix >= 0], len(catalog)), catalog


def _lists(columns: Sequence[pl.Series], layout: str, every_id_used: bool) -> tuple[Baskets, Catalog]:
    """From one column of lists, or in the wide layout from the cells of several columns."""
    if layout == "wide":
        items, item_values = _coded(
            pl.concat(values.as_labels(column).alias("") for column in columns), blank_is_missing=True
        )
        owners = np.tile(np.arange(len(columns[0])), len(columns))[items >= 0]
        baskets = Baskets.of_lines(owners, items[items >= 0], len(columns[0]), len(item_values))
        return baskets, Catalog(layout, [column.name for column in columns], item_values)
    name, column = columns[0].name, columns[0].alias("")
    column = column.arr.to_list() if column.dtype == pl.Array else column
    if len(columns) > 1 or column.dtype != pl.List:
        raise RulelodeError(
            f"Baskets need one column of lists, named with --item, and {name!r} "
            f"{'is one of several' if len(columns) > 1 else f'holds {column.dtype} values'}. "
            "For a table with one item a row, give --basket COL and --item COL."
        )
    flat = column.explode(empty_as_null=False, keep_nulls=False)
    lengths = column.list.len().fill_null(0).to_numpy()
    if flat.dtype.is_signed_integer() and not every_id_used and flat.len() and not flat.has_nulls():
        items = flat.to_numpy()
        highest = int(items.view(f"u{items.itemsize}").max())  # a negative number reads as a huge one
        if highest < min(len(items), 2 ** (8 * items.itemsize - 1)):
            return Baskets.of_lengths(lengths, items, highest + 1), Catalog(
                "baskets", [name], pl.Series(np.arange(highest + 1))
            )
    items, item_values = _coded(flat, blank_is_missing=True)
    baskets = Baskets.of_lengths(lengths, items, len(item_values))
    if (items < 0).any():  # the id -1 picks the last new id, which removes it
        baskets = baskets.recoded(np.append(np.arange(len(item_values)), -1), len(item_values))
    return baskets, Catalog("baskets", [name], item_values)


def _coded(series: pl.Series, blank_is_missing: bool = False) -> tuple[np.ndarray, pl.Series]:
    """Each value's place among the distinct values in order, or -1 where it is missing; and those values.

    Text made only of whole numbers sorts as numbers, so that a CSV file and its Parquet copy agree.
    """
    values.value_type_of(series.name, series.dtype)
    if series.dtype.is_integer():
        distinct = series.drop_nulls().unique().sort()
        return series.replace_strict(
            distinct, pl.int_range(len(distinct), dtype=pl.Int32, eager=True), default=-1
        ).fill_null(-1).cast(pl.Int32).to_numpy(), distinct
    if series.dtype.base_type() not in (pl.Categorical, pl.Enum):
        text, dictionary = values.as_labels(series), pl.Categorical(pl.Categories.random())
        series = pl.concat(in_threads(lambda rows: text[rows].cast(dictionary), in_pieces(len(text))))
    physical = series.to_physical().cast(pl.UInt32)
    present = series.unique().drop_nulls()
    table = pl.DataFrame({"physical": present.to_physical(), "label": present.cast(pl.String)})
    missing = int(table["physical"].to_numpy().max(initial=0)) + 1
    if blank_is_missing:
        table = table.filter(pl.col("label").str.strip_chars() != "")
    numbers = table["label"].cast(pl.Int64, strict=False)
    if numbers.cast(pl.String).equals(table["label"]):
        table = table.with_columns(label=numbers)
    table = table.sort("label")
    places = np.full(missing + 1, -1, np.int32)
    places[table["physical"].to_numpy()] = np.arange(table.height)
    return places.take(physical.fill_null(missing).to_numpy()), table["label"]


def _quantities(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        column = column.alias("").str.to_lowercase().replace({"true": "1", "false": "0"}).alias(column.name)
    return values.as_doubles(column, "number")


def _holds_quantities(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return bool(column.alias("").drop_nulls().str.to_lowercase().is_in(["true", "false"]).all())
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        return False
    numbers = _quantities(column)
    return not ((numbers < 0) | (numbers > np.floor(numbers))).any()


def _one_hot(columns: Sequence[pl.Series]) -> tuple[Baskets, Catalog]:
    """Each column is an item, present where its number is above 0."""
    columns, holders = sorted(columns, key=lambda column: column.name), []
    for column in columns:
        numbers = column.alias("").fill_null(False).to_numpy() if column.dtype == pl.Boolean else _quantities(column)
        if (numbers < 0).any():
            raise RulelodeError(f"Column {column.name!r} has a negative quantity. Correct it, or use --layout table.")
        holders.append(np.flatnonzero(numbers > 0))
    items = np.repeat(np.arange(len(columns)), [len(rows) for rows in holders])
    baskets = Baskets.of_lines(np.concatenate(holders), items, len(columns[0]), len(columns))
    return baskets, Catalog("one-hot", values=pl.Series([column.name for column in columns]))
