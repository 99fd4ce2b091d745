"""From a source to a `Dataset`: which layout it has, and which columns hold what."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl

from rulelode.engine.data.baskets import layouts, misreadings, reshaping
from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.baskets.order_lines import OrderLines
from rulelode.engine.data.baskets.partitioned_reading import read_partitioned
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.dataset import Dataset, Origin
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.data.items.bins import refuse_mdl
from rulelode.engine.data.items.columns import category_names
from rulelode.engine.data.row_keys import KeyColumns
from rulelode.engine.data.rows.class_weights import with_class_weights
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.encoding import encode_as_run, encode_inputs, encode_table
from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.data.weights import checked_weights
from rulelode.engine.runtime import memory
from rulelode.engine.sources.frames import Sparse, basket_source, frame_table
from rulelode.engine.sources.plan import SEPARATOR_NAMES
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.spark import SparkTable
from rulelode.engine.sources.table import LIST_WIDTH, Batch, Table
from rulelode.messages import RulelodeError, UsageError, note
from rulelode.options.groups import Binning
from rulelode.options.mining import LabelledTransactionOptions

MAX_ITEMS = 50_000_000
MAX_BASKET_LENGTH = 100_000
_SAMPLED_ROWS = 10_000  # from which the layout of Spark data is guessed
_BYTES_PER_READ_BYTE = 6  # with the baskets that are made of the columns, and their search
_LEAST_ZEROS = 0.25  # of the cells, for a frame of whole numbers to be taken as quantities


class DatasetReader(LabelledTransactionOptions):
    """Finds the rows or baskets where the options say that they are."""

    def read(
        self,
        source: Any,
        reader: Reader,
        bins: Binning | Summary,
        every_id_used: bool = True,
        with_ids: bool = False,
    ) -> Dataset:
        """A table is binned afresh, or as in an earlier run's summary.

        Without `every_id_used`, small whole numbers are their own item ids, which saves a pass.
        `with_ids`, each basket stands for itself, so it keeps its id and has no weight. Order lines come in id order.
        """
        if with_ids and self.weight:
            unweighted = self._with(weight=None, ignore=[*self.ignore, self.weight])
            return unweighted.read(source, reader, bins, every_id_used, with_ids)
        if not (self.target or self.item_separator) and self.item in (None, "items"):
            source = basket_source(source, [*self._aside, *self.ignore])
        if separator := self.item_separator and SEPARATOR_NAMES.get(self.item_separator, self.item_separator):
            source, reader = reshaping.as_one_column(source, reader, separator)
        if isinstance(source, Sparse):
            return self._checked(self._sparse(source, with_ids), Origin(is_grouped=bool(self.group_by)))
        has_header = self.layout not in (None, "baskets") or any((*self._aside, self.target, self.ignore))
        ragged = False if has_header or self.item or self.item_separator else {"baskets": True}.get(self.layout or "")
        table = reader.open(source, ragged)
        reading, cell_items = self._named_as_in(table, with_ids), None
        if separator:
            item = reading.item or reshaping.column_with(table, reading._item_columns(table), separator)
            as_lines = bool(reading.basket) and reading.layout != "baskets"
            table = reshaping.with_items_split(table, item, separator, as_lines)
            reading, cell_items = reading._with(item=item), reshaping.items_in_sql(item, separator)
        if key := reading.basket if len(reading.basket) > 1 else ():
            table, column = reshaping.with_key(table, key)
            reading = reading._with(basket=[column], ignore=[*reading.ignore, *key])
        found = reading._read_table(table, bins, every_id_used, reading._key_columns(with_ids))
        self._checked(found, Origin(table.name, bool(self.group_by), key))
        if isinstance(items := found.items, BasketItems):
            misreadings.note_items(found.as_baskets(), items)
            found.items = replace(items, cell_items=cell_items) if cell_items else items
        return found

    def _with(self, **changes: Any) -> Self:
        """A copy, which keeps whatever a subclass has worked out."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def _named_as_in(self, table: Table, with_ids: bool) -> "DatasetReader":
        """With the columns as the source spells them, and with any weights that it declares."""
        named: dict[str, Any] = {
            name: table.find_all(getattr(self, name)) for name in ("basket", "ignore", "categorical")
        }
        named |= {name: table.find(given) for name in ("item", "group_by", "weight") if (given := getattr(self, name))}
        if table.default_weight and not self.weight and table.default_weight not in named["ignore"]:
            named |= (
                {"ignore": [*named["ignore"], table.default_weight]} if with_ids else {"weight": table.default_weight}
            )
        return self._with(**named)

    @property
    def _aside(self) -> list[str]:
        """The columns that say something of a basket, and hold no items."""
        return [name for name in (*self.basket, self.group_by, self.weight) if name]

    def _item_columns(self, table: Table) -> list[str]:
        aside = [*self._aside, *self.ignore]
        if not (names := [self.item] if self.item else [name for name in table.column_names if name not in aside]):
            raise UsageError(f"No column of {table.name} is left to take items from.")
        return names

    def _key_columns(self, with_ids: bool) -> KeyColumns:
        return KeyColumns(self.basket[0] if with_ids and self.basket else None, self.group_by)

    def _checked(self, found: Dataset, origin: Origin) -> Dataset:
        found.origin = origin
        _check_items(origin.name, found.items.n_ids)
        if isinstance(found, Transactions) and found.longest > MAX_BASKET_LENGTH:
            raise RulelodeError(
                f"{origin.name} has a basket of {found.longest:,} lines, and at most {MAX_BASKET_LENGTH:,} are "
                "supported. Check --basket: a stand-in id such as 0 puts many orders in one."
            )
        return found

    def _read_table(
        self, table: Table, bins: Binning | Summary, every_id_used: bool, key_columns: KeyColumns
    ) -> Dataset:
        if table.is_remote and self.group_by:
            raise UsageError("--group-by does not run on Spark. Filter the DataFrame, and mine each group.")
        if self.basket and self.item and self.layout in (None, "long"):
            lines = OrderLines(self.basket[0], self.item, self.weight, key_columns)
            if (found := lines.read(table)) is not None:
                return found
        has_target = bins.vocabulary.class_items if isinstance(bins, Summary) else self.target or table.default_target
        if has_target and not self.item and self.layout != "baskets":
            return self._rows(table, bins, key_columns)
        names = self._item_columns(table)
        if isinstance(table, SparkTable):
            return self._partitioned(table, names, self.layout or self._layout_there(table, names), bins, key_columns)
        table = replace(table, least_width=LIST_WIDTH) if len(names) == 1 else table
        as_written = [*key_columns.names, *self._as_written(table, names, bins)]
        batches = table.batches([*names, *filter(None, [self.weight]), *key_columns.names], as_written)
        held, is_whole = self._held(batches, names)
        if not is_whole:
            layout = self.layout or self._layout_of(chain(held, batches), names)
            del held, batches
            return self._partitioned(table, names, layout, bins, key_columns)
        series = _joined(held)
        if not len(series[names[0]]):
            raise RulelodeError(f"{table.name} has no rows.")
        layout = self.layout or self._layout_of([series], names)
        if layout == "table":
            in_memory = replace(frame_table(series), name=table.name, categories=table.categories)
            return self._partitioned(in_memory, names, layout, bins, key_columns)
        if self.layout == "one-hot":
            misreadings.note_ids(series, names)
        baskets, items = layouts.of_columns([series[name] for name in names], layout, every_id_used)
        return self._whole(baskets, items, series, key_columns)

    def _as_written(self, table: Table, names: Sequence[str], bins: Binning | Summary) -> list[str]:
        known = table.find_all(category_names(bins.vocabulary.columns)) if isinstance(bins, Summary) else []
        items = names if self.layout == "wide" else self.categorical
        return [*items, *known]

    def _held(self, batches: Iterator[Batch], names: Sequence[str]) -> tuple[list[Batch], bool]:
        """The first batches, and whether they are all. It stops where they are better read in parts."""
        held: list[Batch] = []
        size = 0.0
        for batch in batches:
            held.append(batch)
            size += _BYTES_PER_READ_BYTE * sum(column.estimated_size() for column in batch.values())
            # One text column makes it a table, whatever follows, and a table's own parts are the quicker way.
            if (len(held) == 2 and self._is_table(held[0], names)) or not memory.holds(size):
                return held, False
        return held, True

    def _whole(self, baskets: Baskets, items: BasketItems, series: Batch, key_columns: KeyColumns) -> Transactions:
        weights = checked_weights(series[self.weight]) if self.weight else None
        return Transactions.of_whole(replace(baskets, row_keys=key_columns.of(series)), items, self.weight, weights)

    def _sparse(self, source: Sparse, with_ids: bool) -> Transactions:
        """Items are the column numbers, or the names of a sparse pandas frame."""
        for name in (*self._aside, *self.ignore):
            if name not in source.aside:
                raise RulelodeError(
                    f"No column {name!r} in the sparse data. To name columns, use a sparse pandas frame."
                )
        if len(self.basket) > 1:
            raise UsageError("Each row of sparse data is a basket, so --basket takes one column there.")
        matrix, key_columns = source.matrix, self._key_columns(with_ids)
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
        return self._whole(baskets, BasketItems("one-hot", names), source.aside, key_columns)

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
                misreadings.note_table(series, names)
                return "table"
            if not n_cells:
                misreadings.note_ids(series, names)
            for quantities in (layouts.quantities(series[name]) for name in names):
                n_cells += len(quantities)
                n_zeros += int(np.count_nonzero(~(quantities > 0)))
                largest = max(largest, np.nanmax(quantities, initial=0))
        if largest <= 1:
            return "one-hot"
        if n_zeros < _LEAST_ZEROS * n_cells:
            note("Binned each column of whole numbers. If they are quantities of items, add --layout=one-hot.")
            return "table"
        note("Took each column as an item's quantity, with 0 as absence. --layout=table bins the numbers instead.")
        return "one-hot"

    def _partitioned(
        self, table: Table, names: Sequence[str], layout: str, bins: Binning | Summary, key_columns: KeyColumns
    ) -> Dataset:
        if layout != "table":
            return read_partitioned(table, names, layout, self.weight, key_columns)
        if isinstance(bins, Summary):
            return self._rows(table, bins, key_columns)
        refuse_mdl(bins)
        encoded = encode_inputs(
            table, names, [*self.categorical, *table.categories], self.weight, key_columns=key_columns
        )
        return self._binned(encoded, bins)

    def _binned(self, table: EncodedTable, bins: Binning) -> Rows:
        """A job that knows its support can make fewer items."""
        return Rows.binned(table, bins)

    def _encoded(self, table: Table, ignore: Sequence[str], key_columns: KeyColumns) -> EncodedTable:
        return encode_table(table, self.target, ignore, self.categorical, weight=self.weight, key_columns=key_columns)

    def _rows(self, table: Table, bins: Binning | Summary, key_columns: KeyColumns) -> Rows:
        if isinstance(bins, Summary):
            encoded = encode_as_run(table, bins.vocabulary.columns, bins.vocabulary.target, self.weight, key_columns)
        else:
            ignore = [*self.ignore, *self.basket, *filter(None, [self.group_by])]
            encoded = self._encoded(table, ignore, key_columns)
        encoded = with_class_weights(encoded, self.class_weight)
        return Rows.of_items(encoded, bins.vocabulary) if isinstance(bins, Summary) else self._binned(encoded, bins)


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
