"""Finding the baskets in a source: which layout it has, and which columns hold what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.baskets import layouts
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.items import values
from rulelode.engine.items.bins import Binning
from rulelode.engine.rows.encoding import encode_series, encode_table
from rulelode.engine.rows.rows import Rows, Summary
from rulelode.engine.sources import cells
from rulelode.engine.sources.frames import Sparse, basket_source
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.table import Table
from rulelode.engine.store.file import Store
from rulelode.engine.threads import in_threads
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
        if not self.target and self.item in (None, "items"):
            source = basket_source(source, [*aside, *self.ignore])
        if isinstance(source, Sparse):
            return self._sparse(source)
        has_header = self.layout not in (None, "baskets") or any((self.basket, self.group_by, self.target, self.ignore))
        ragged = False if has_header or self.item else {"baskets": True}.get(self.layout or "")
        table = open_source(source, store, ragged)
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
            baskets, catalog = (
                layouts.of_one_hot(columns) if layout == "one-hot" else layouts.of_lists(columns, layout, every_id_used)
            )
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
        baskets = Baskets(matrix.indptr.astype(np.int64), matrix.indices, matrix.shape[1])
        names = pl.Series(np.arange(matrix.shape[1]))
        if source.names is not None:
            names = pl.Series(source.names, dtype=pl.String)
            baskets, names = baskets.recoded(names.rank("ordinal").to_numpy() - 1, len(names)), names.sort()
        groups = values.as_labels(source.aside[self.group_by]) if self.group_by else None
        return Found("the data", baskets, Catalog("one-hot", values=names), source.aside.get(self.basket or ""), groups)

    def _layout_of(self, columns: Sequence[pl.Series]) -> str:
        if self.item or (len(columns) == 1 and columns[0].dtype in (pl.List, pl.Array)):
            return "baskets"
        if self.categorical or not all(map(layouts.holds_quantities, columns)):
            note(
                "Took each row as a basket of column=value items. For order lines, give --basket and --item; "
                "for an item in each cell or column, --layout wide or one-hot."
            )
            return "table"
        zeros = sum(len(column) - np.count_nonzero(layouts.quantities(column) > 0) for column in columns)
        if max(np.nanmax(layouts.quantities(column), initial=0) for column in columns) <= 1:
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

        def compact(task: tuple[pl.Series, pl.Categorical]) -> pl.Series:
            return task[0].cast(task[1]) if task[0].dtype == pl.String else task[0]

        for batch in table.batches(names):
            if batch[0].dtype in (pl.List, pl.Array):
                return None
            batches.append(list(in_threads(compact, list(zip(batch, dictionaries, strict=True)))))
        if not sum(len(batch[0]) for batch in batches):
            raise RulelodeError(f"{table.name} has no rows.")
        item, basket, *group = (pl.concat(same) for same in zip(*batches, strict=True))
        del batches
        items, item_values = layouts.coded(item, blank_is_missing=True)
        owners, ids = layouts.coded(basket, blank_is_missing=True)
        if (owners < 0).any():
            raise RulelodeError(
                f"{self.basket!r} is missing in {counted(int((owners < 0).sum()), 'row')} of {table.name}. "
                "Give every line its basket, or drop those rows."
            )
        groups = None
        if group:  # the same id in two groups is two baskets
            group_codes, group_values = layouts.coded(group[0])
            pairs, owners = np.unique((group_codes.astype(np.int64) + 1) << 32 | owners, return_inverse=True)
            ids = ids.gather(pairs & 0xFFFFFFFF)
            groups = values.as_labels(group_values).gather(pl.Series((pairs >> 32) - 1).replace(-1, None))
        if (items < 0).any():
            owners, items = owners[items >= 0], items[items >= 0]
        baskets = Baskets.of_lines(owners, items, len(ids), len(item_values))
        return Found(table.name, baskets, Catalog("long", [self.item], item_values), ids, groups)

    def _table(self, table: Table, columns: Sequence[pl.Series], bins: Binning | Summary) -> tuple[Baskets, Catalog]:
        if isinstance(bins, Summary):
            return layouts.of_earlier_run(table, bins)
        if table.is_text:
            for column in (column for column in columns if column.name not in self.categorical):
                cells.refuse_unread_numbers(column)
        if bins.bins == "mdl":
            raise UsageError("--bins mdl needs a --target. Without one, use quantile, width or cluster.")
        return layouts.of_rows(Rows.binned(encode_series(columns, None, self.categorical, "classification"), bins))

    def _with_target(self, table: Table, bins: Binning | Summary) -> Found:
        """Rows without a target are left out, so the group column is encoded with the inputs."""
        groups, group = None, [self.group_by] if self.group_by else []
        if isinstance(bins, Summary):
            baskets, catalog = layouts.of_earlier_run(table, bins)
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
        return Found(table.name, *layouts.of_rows(Rows.binned(encoded, bins)), None, groups)
