"""Finding the baskets in a source: which layout it has, and which columns hold what."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine import memory
from rulelode.engine.baskets import layouts
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.found import Found
from rulelode.engine.baskets.in_parts import read_in_parts
from rulelode.engine.baskets.order_lines import OrderLines
from rulelode.engine.items import look_alikes, values
from rulelode.engine.items.bins import Binning
from rulelode.engine.items.columns import Column, category_names
from rulelode.engine.rows.class_weights import with_class_weights
from rulelode.engine.rows.encoding import encode_as_run, encode_inputs, encode_table
from rulelode.engine.rows.rows import Rows, Summary
from rulelode.engine.rows.weights import checked_weights
from rulelode.engine.sources.frames import Sparse, basket_source, frame_table
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.spark import SparkTable
from rulelode.engine.sources.table import LIST_WIDTH, Batch, Table
from rulelode.engine.store.file import Store
from rulelode.messages import RulelodeError, UsageError, note, require_choice

LAYOUTS = ("long", "baskets", "wide", "one-hot", "table")
MAX_ITEMS = 50_000_000
MAX_BASKET_LENGTH = 100_000
_SAMPLED_ROWS = 10_000  # from which the layout of Spark data is guessed
_BYTES_PER_READ_BYTE = 6  # with the baskets that are made of the columns, and their search
_LEAST_ZEROS = 0.25  # of the cells, for a frame of whole numbers to be taken as quantities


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

    def read(
        self,
        source: Any,
        store: Store | None,
        bins: Binning | Summary,
        every_id_used: bool = True,
        with_ids: bool = False,
    ) -> Found:
        """A table is binned afresh, or as in an earlier run's summary.

        Without `every_id_used`, small whole numbers are their own item ids, which saves a pass.
        Baskets spill where they must, unless they are grouped, or wanted in order `with_ids`.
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
        found = _check_size(reading._read_table(table, bins, every_id_used, not (with_ids or self.group_by)))
        if found.catalog.values is not None and found.catalog.values.dtype == pl.String:
            look_alikes.note_look_alikes(", ".join(found.catalog.columns) or found.name, found.catalog.values.to_list())
        return found

    @property
    def _aside(self) -> list[str]:
        """The columns that say something of a basket, and hold no items."""
        return [name for name in (self.basket, self.group_by, self.weight) if name]

    def _read_table(self, table: Table, bins: Binning | Summary, every_id_used: bool, may_spill: bool) -> Found:
        if table.is_remote and self.group_by:
            raise UsageError("--group-by does not run on Spark. Filter the DataFrame, and mine each group.")
        if self.basket and self.item and self.layout in (None, "long"):
            lines = OrderLines(self.basket, self.item, self.group_by, self.weight)
            if (found := lines.read(table, may_spill)) is not None:
                return found
        has_target = bins.vocabulary.class_items if isinstance(bins, Summary) else self.target or table.default_target
        if has_target and not self.item and self.layout != "baskets":
            return self._with_target(table, bins)
        aside = [*self._aside, *self.ignore]
        names = [self.item] if self.item else [name for name in table.column_names if name not in aside]
        if not names:
            raise UsageError(f"No column of {table.name} is left to take items from.")
        if isinstance(table, SparkTable):
            return self._in_parts(table, names, self.layout or self._layout_there(table, names), bins)
        table = replace(table, least_width=LIST_WIDTH) if len(names) == 1 else table
        batches = table.batches([*names, *self._aside], self._as_written(table, names, bins))
        held, is_whole = self._held(table.name, batches, names, may_spill)
        if not is_whole:
            layout = self.layout or self._layout_of(chain(held, batches), names)
            del held, batches
            return self._in_parts(table, names, layout, bins)
        series = _joined(held)
        if not len(series[names[0]]):
            raise RulelodeError(f"{table.name} has no rows.")
        columns = [series[name] for name in names]
        layout = self.layout or self._layout_of([series], names)
        if layout == "table":
            in_memory = replace(frame_table(series), name=table.name, categories=table.categories)
            return self._described(self._in_parts(in_memory, names, layout, bins), series)
        if layout == "one-hot":
            baskets, catalog = layouts.of_one_hot(columns)
        else:
            baskets, catalog = layouts.of_lists(columns, layout, every_id_used)
        return self._described(Found(table.name, baskets, catalog), series)

    def _as_written(self, table: Table, names: Sequence[str], bins: Binning | Summary) -> list[str]:
        known = table.find_all(category_names(bins.vocabulary.columns)) if isinstance(bins, Summary) else []
        items = names if self.layout == "wide" else self.categorical
        return [*filter(None, (self.basket, self.group_by)), *items, *known]

    def _held(
        self, name: str, batches: Iterator[Batch], names: Sequence[str], may_spill: bool
    ) -> tuple[list[Batch], bool]:
        """The first batches, and whether they are all. It stops where they are better read in parts."""
        held: list[Batch] = []
        size = 0.0
        for batch in batches:
            held.append(batch)
            size += _BYTES_PER_READ_BYTE * sum(column.estimated_size() for column in batch.values())
            # One text column makes it a table, whatever follows, and a table's own parts are the quicker way.
            is_table = len(held) == 2 and self._is_table(held[0], names) and not (self.basket or self.group_by)
            if is_table or (may_spill and not memory.holds(size)):
                return held, False
            memory.require(size, f"Holding the baskets of {name}", "take fewer at a time")
        return held, True

    def _described(self, found: Found, series: Batch) -> Found:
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
            baskets = baskets.recoded(names.rank("ordinal").to_numpy() - 1, len(names))
            names = names.sort()
        return self._described(Found("the data", baskets, Catalog("one-hot", values=names)), source.aside)

    def _is_lists(self, series: Batch, names: Sequence[str]) -> bool:
        return bool(self.item) or (len(names) == 1 and series[names[0]].dtype in (pl.List, pl.Array))

    def _is_counts(self, series: Batch, names: Sequence[str]) -> bool:
        return not self.categorical and all(layouts.holds_quantities(series[name]) for name in names)

    def _is_table(self, series: Batch, names: Sequence[str]) -> bool:
        return self.layout == "table" or not (
            self.layout or self._is_lists(series, names) or self._is_counts(series, names)
        )

    def _layout_there(self, table: SparkTable, names: Sequence[str]) -> str:
        is_lists = self._is_lists(table.head(names, 0), names)
        return "baskets" if is_lists else self._layout_of([table.head(names, _SAMPLED_ROWS)], names)

    def _layout_of(self, batches: Iterable[Batch], names: Sequence[str]) -> str:
        n_cells = n_zeros = largest = 0
        for series in batches:
            if self._is_lists(series, names):
                return "baskets"
            if not self._is_counts(series, names):
                note(
                    "Took each row as a basket of column=value items. For order lines, give --basket and --item; "
                    "for an item in each cell or column, --layout wide or one-hot."
                )
                return "table"
            for quantities in (layouts.quantities(series[name]) for name in names):
                n_cells += len(quantities)
                n_zeros += int(np.count_nonzero(~(quantities > 0)))
                largest = max(largest, np.nanmax(quantities, initial=0))
        if largest <= 1:
            return "one-hot"
        if n_zeros < _LEAST_ZEROS * n_cells:
            note("Binned each column of whole numbers. If they are quantities of items, add --layout one-hot.")
            return "table"
        note("Took each column as an item's quantity, with 0 as absence. --layout table bins the numbers instead.")
        return "one-hot"

    def _in_parts(self, table: Table, names: Sequence[str], layout: str, bins: Binning | Summary) -> Found:
        if layout != "table":
            return read_in_parts(table, names, layout, self.weight)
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


def _joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return {name: pl.concat(batch[name].alias("") for batch in batches).alias(name) for name in batches[0]}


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
