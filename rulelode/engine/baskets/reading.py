"""Finding the baskets in a source: which layout it has, and which columns hold what."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine import memory
from rulelode.engine.baskets import layouts, on_spark
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.spread import AnyBaskets
from rulelode.engine.items import values
from rulelode.engine.items.bins import Binning
from rulelode.engine.items.columns import Column, category_names
from rulelode.engine.rows.class_weights import with_class_weights
from rulelode.engine.rows.encoding import encode_as_run, encode_inputs, encode_table
from rulelode.engine.rows.rows import Rows, Summary
from rulelode.engine.rows.weights import Extent, Weighing, checked_weights
from rulelode.engine.sources import cells
from rulelode.engine.sources.frames import Sparse, basket_source, frame_table
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.spark import SparkTable
from rulelode.engine.sources.table import Table
from rulelode.engine.store.file import Store
from rulelode.engine.threads import in_threads
from rulelode.messages import RulelodeError, UsageError, counted, note, require_choice

LAYOUTS = ("long", "baskets", "wide", "one-hot", "table")
MAX_ITEMS = 50_000_000
MAX_BASKET_LENGTH = 100_000
_SAMPLED_ROWS = 10_000  # from which the layout of Spark data is guessed
_BYTES_PER_READ_LINE = 50
_LEAST_ZEROS = 0.25  # of the cells, for a frame of whole numbers to be taken as quantities


@dataclass(frozen=True)
class Found:
    """A source's baskets."""

    name: str
    baskets: AnyBaskets
    catalog: Catalog
    ids: pl.Series | None = None  # of each basket, where the source has them
    groups: pl.Series | None = None  # each basket's group, as text

    def by_group(self) -> list[tuple[str | None, np.ndarray | None, AnyBaskets]]:
        """Each group in order, with the positions of its baskets, and those baskets."""
        if self.groups is None:
            return [(None, None, self.baskets)]
        members = (
            self.groups.to_frame("group").with_row_index().group_by("group").agg("index").sort("group", nulls_last=True)
        )
        positions = [rows.to_numpy().astype(np.int64) for rows in members["index"]]
        whole = self.baskets.gathered()
        return [(group, rows, whole.take(rows)) for group, rows in zip(members["group"], positions, strict=True)]

    def weighted(self, name: str, weights: np.ndarray) -> "Found":
        """Without the baskets whose weight is 0."""
        weighing, kept = Weighing.fitting(name, [Extent.of(weights)]), np.flatnonzero(weights)
        fixed = weighing.fixed(weights[kept])
        baskets = replace(
            self.baskets.gathered().take(kept), weights=fixed, weighing=weighing.of_mean_one(fixed.sum(), len(kept))
        )
        ids = pl.Series(kept + 1) if self.ids is None else self.ids.gather(kept)
        return replace(self, baskets=baskets, ids=ids, groups=None if self.groups is None else self.groups.gather(kept))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to find the baskets in a source."""

    layout: str | None = None
    basket: str | None = None
    item: str | None = None
    group_by: str | None = None
    target: str | None = None
    weight: str | None = None
    class_weight: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.layout is not None:
            require_choice("layout", self.layout, LAYOUTS)
        if self.layout == "long" and not (self.basket and self.item):
            raise UsageError("A long table needs --basket COL and --item COL.")
        if self.target and (self.item or self.layout not in (None, "table")):
            raise UsageError("--target is for tables. To choose what baskets' rules predict, use --allow-consequent.")
        named = [name for name in (self.basket, self.item, self.group_by, self.target, self.weight) if name]
        if len(set(named)) < len(named):
            raise UsageError("--basket, --item, --group-by, --target and --weight must name different columns.")
        if self.class_weight is not None and not self.target:
            raise UsageError("--class-weight needs a --target.")

    def read(self, source: Any, store: Store | None, bins: Binning | Summary, every_id_used: bool = True) -> Found:
        """A table is binned afresh, or as in an earlier run's summary.

        Without `every_id_used`, small whole numbers are their own item ids, which saves a pass.
        """
        if not self.target and self.item in (None, "items"):
            source = basket_source(source, [*self._aside, *self.ignore])
        if isinstance(source, Sparse):
            return _check_size(self._sparse(source))
        has_header = self.layout not in (None, "baskets") or any((*self._aside, self.target, self.ignore))
        ragged = False if has_header or self.item else {"baskets": True}.get(self.layout or "")
        table = open_source(source, store, ragged)
        named: dict[str, Any] = {name: table.find_all(getattr(self, name)) for name in ("ignore", "categorical")}
        named |= {
            name: table.find(given)
            for name in ("basket", "item", "group_by", "weight")
            if (given := getattr(self, name))
        }
        reading = Reading(**{field.name: getattr(self, field.name) for field in fields(Reading)} | named)
        found = _check_size(reading._read_table(table, bins, every_id_used))
        if found.catalog.values is not None and found.catalog.values.dtype == pl.String:
            cells.note_look_alikes(", ".join(found.catalog.columns) or found.name, found.catalog.values.to_list())
        return found

    @property
    def _aside(self) -> list[str]:
        """The columns that say something of a basket, and hold no items."""
        return [name for name in (self.basket, self.group_by, self.weight) if name]

    def _read_table(self, table: Table, bins: Binning | Summary, every_id_used: bool) -> Found:
        aside, labels = self._aside, [name for name in (self.basket, self.group_by) if name]
        if table.is_remote and self.group_by:
            raise UsageError("--group-by does not run on Spark. Filter the DataFrame, and mine each group.")
        if self.basket and self.item and self.layout in (None, "long"):
            found = self._long_on_spark(table) if isinstance(table, SparkTable) else self._long(table)
            if found is not None:
                return found
        has_target = bins.vocabulary.class_items if isinstance(bins, Summary) else self.target or table.default_target
        if has_target and not self.item and self.layout != "baskets":
            return self._with_target(table, bins)
        names = [self.item] if self.item else [n for n in table.column_names if n not in (*aside, *self.ignore)]
        if not names:
            raise UsageError(f"No column of {table.name} is left to take items from.")
        if isinstance(bins, Summary):
            labels += table.find_all(category_names(bins.vocabulary.columns))
        as_written = [*labels, *(names if self.layout == "wide" else self.categorical)]
        batches = (
            iter([table.head([*names, *aside], _SAMPLED_ROWS)])
            if isinstance(table, SparkTable)
            else table.batches([*names, *aside], as_written)
        )
        series, following = next(batches), next(batches, None)
        if not len(series[names[0]]):
            raise RulelodeError(f"{table.name} has no rows.")
        if table.is_remote or following:
            # One text column makes it a table, whatever follows, and a table need not be held whole.
            is_table = self.layout == "table" or not (
                self.layout or self._is_lists(series, names) or self._is_counts(series, names)
            )
            if table.is_remote or (is_table and not (self.basket or self.group_by)):
                del batches, following
                return self._in_parts(table, names, self.layout or self._layout_of(series, names), bins)
            series = _whole(table.name, chain([series, following], batches))  # type: ignore[list-item]
        columns, layout = [series[name] for name in names], self.layout or self._layout_of(series, names)
        if layout == "table":
            in_memory = replace(frame_table(series), name=table.name, categories=table.categories)
            return self._described(self._in_parts(in_memory, names, layout, bins), series)
        if layout == "one-hot":
            baskets, catalog = layouts.of_one_hot(columns)
        else:
            baskets, catalog = layouts.of_lists(columns, layout, every_id_used)
        return self._described(Found(table.name, baskets, catalog), series)

    def _described(self, found: Found, series: Mapping[str, pl.Series]) -> Found:
        """With each basket's id, group and weight."""
        ids, groups = (series[name].alias("") if name else None for name in (self.basket, self.group_by))
        weights = checked_weights(series[self.weight]) if self.weight else None
        if weights is not None and found.baskets.is_weighted:  # a table's rows come weighted, without the zeros
            ids, groups = (None if column is None else column.filter(weights > 0) for column in (ids, groups))
            weights = None
        found = replace(found, ids=ids, groups=None if groups is None else values.as_labels(groups))
        return found if weights is None else found.weighted(str(self.weight), weights)

    def _sparse(self, source: Sparse) -> Found:
        """Items are the column numbers, or the names of a sparse pandas frame."""
        for name in (*self._aside, *self.ignore):
            if name not in source.aside:
                raise RulelodeError(
                    f"No column {name!r} in the sparse data. To name columns, use a sparse pandas frame."
                )
        matrix = source.matrix
        if not matrix.shape[0]:
            raise RulelodeError("The sparse matrix has no rows.")
        _check_items("The sparse matrix", matrix.shape[1])
        if (matrix.data < 0).any():
            raise RulelodeError("The sparse matrix has a negative quantity. Keep only the entries above 0.")
        if not (matrix.data > 0).all():
            matrix = matrix > 0
        baskets = Baskets(matrix.indptr.astype(np.int64), matrix.indices, matrix.shape[1])
        names = pl.Series(np.arange(matrix.shape[1]))
        if source.names is not None:
            names = pl.Series(source.names, dtype=pl.String)
            baskets, names = baskets.recoded(names.rank("ordinal").to_numpy() - 1, len(names)), names.sort()
        return self._described(Found("the data", baskets, Catalog("one-hot", values=names)), source.aside)

    def _is_lists(self, series: Mapping[str, pl.Series], names: Sequence[str]) -> bool:
        return bool(self.item) or (len(names) == 1 and series[names[0]].dtype in (pl.List, pl.Array))

    def _is_counts(self, series: Mapping[str, pl.Series], names: Sequence[str]) -> bool:
        return not self.categorical and all(layouts.holds_quantities(series[name]) for name in names)

    def _layout_of(self, series: Mapping[str, pl.Series], names: Sequence[str]) -> str:
        columns = [series[name] for name in names]
        if self._is_lists(series, names):
            return "baskets"
        if not self._is_counts(series, names):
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
        batches: list[list[pl.Series]] = []
        weights = []

        def compact(task: tuple[pl.Series, pl.Categorical]) -> pl.Series:
            return task[0].cast(task[1]) if task[0].dtype == pl.String else task[0]

        for series in table.batches([*names, *filter(None, [self.weight])], as_written=names):
            batch = [series[name].alias("") for name in names]
            weights += [checked_weights(series[self.weight])] if self.weight else []
            if batch[0].dtype in (pl.List, pl.Array):
                return None
            n_lines = sum(len(own[0]) for own in batches) + len(batch[0])
            memory.require(_BYTES_PER_READ_LINE * n_lines, f"Holding {n_lines:,} lines or more", "use --engine spark")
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
        of_baskets = np.empty(len(ids))
        if weights:
            of_baskets[owners] = of_lines = np.concatenate(weights)
            if len(differing := owners[of_baskets[owners] != of_lines]):
                raise RulelodeError(
                    f"The weight {self.weight!r} differs within the basket {ids[int(differing[0])]!r}. "
                    "Give every line of a basket the same weight."
                )
        if (items < 0).any():
            owners, items = owners[items >= 0], items[items >= 0]
        baskets = Baskets.of_lines(owners, items, len(ids), len(item_values))
        found = Found(table.name, baskets, Catalog("long", [self.item], item_values), ids, groups)
        return found.weighted(self.weight, of_baskets) if self.weight else found

    def _long_on_spark(self, table: SparkTable) -> Found | None:
        assert self.basket and self.item
        if table.head([self.item], 0)[self.item].dtype == pl.List:
            return None
        grouped = table.as_lists(self.basket, [self.item, *filter(None, [self.weight])])
        return Found(table.name, *on_spark.read_baskets(grouped, [self.item], "baskets", self.weight, self.basket))

    def _in_parts(self, table: Table, names: Sequence[str], layout: str, bins: Binning | Summary) -> Found:
        """A table anywhere, or any layout on Spark."""
        if layout != "table":
            return Found(table.name, *on_spark.read_baskets(table, names, layout, self.weight))
        if isinstance(bins, Summary):
            return Found(table.name, *layouts.of_earlier_run(table, bins, self.weight))
        bins.refuse_mdl()
        encoded = encode_inputs(table, names, [*self.categorical, *table.categories], self.weight)
        return Found(table.name, *layouts.of_rows(Rows.binned(encoded, bins)))

    def _with_target(self, table: Table, bins: Binning | Summary) -> Found:
        """Rows without a target are left out, so the group column is encoded with the inputs."""
        group = [self.group_by] if self.group_by else []
        if isinstance(bins, Summary):
            columns = [*bins.vocabulary.columns, *(Column(name, "category", "text") for name in group)]
            encoded = encode_as_run(table, columns, bins.vocabulary.target, self.weight)
        else:
            ignore = [name for name in (*self.ignore, self.basket) if name and name not in group]
            encoded = encode_table(table, self.target, ignore, [*self.categorical, *group], weight=self.weight)
        groups = pl.Series(encoded.labels_of(group[0]), dtype=pl.String) if group else None
        encoded = with_class_weights(encoded.without(group[0]) if group else encoded, self.class_weight)
        rows = Rows.of_items(encoded, bins.vocabulary) if isinstance(bins, Summary) else Rows.binned(encoded, bins)
        return Found(table.name, *layouts.of_rows(rows), None, groups)


def _whole(name: str, batches: Iterable[Mapping[str, pl.Series]]) -> dict[str, pl.Series]:
    held, size = [], 0.0
    for batch in batches:
        held.append(batch)
        size += sum(column.estimated_size() for column in batch.values())
        memory.require(4 * size, f"Holding the baskets of {name}", "use --engine spark")
    return {name: pl.concat(batch[name].alias("") for batch in held).alias(name) for name in held[0]}


def _check_items(name: str, n_items: int) -> None:
    if n_items > MAX_ITEMS:
        raise RulelodeError(
            f"{name} has {n_items:,} distinct items, and at most {MAX_ITEMS:,} are supported. "
            "Check --item, or remove the rarest."
        )


def _check_size(found: Found) -> Found:
    _check_items(found.name, found.baskets.n_items)
    if (longest := found.baskets.longest) > MAX_BASKET_LENGTH:
        raise RulelodeError(
            f"{found.name} has a basket of {longest:,} lines, and at most {MAX_BASKET_LENGTH:,} are supported. "
            "Check --basket: a stand-in id such as 0 puts many orders in one."
        )
    return found
