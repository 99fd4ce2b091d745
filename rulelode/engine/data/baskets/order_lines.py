"""The long layout: one row for each basket and item."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rulelode.engine.data.baskets import layouts
from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.baskets.gathering import as_lists
from rulelode.engine.data.baskets.partitioned_reading import read_partitioned
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items import values
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.data.row_keys import KeyColumns
from rulelode.engine.data.weights import checked_weights
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.threads import in_threads
from rulelode.engine.sources.spark import SparkTable
from rulelode.engine.sources.table import Batch, Table
from rulelode.messages import RulelodeError, counted

_BYTES_PER_READ_LINE = 80
_BYTES_PER_WEIGHT = 30


class _TooMany(Exception):
    """The lines do not fit in memory together."""


@dataclass(frozen=True)
class OrderLines:
    """The same id in two groups is two baskets."""

    basket: str
    item: str
    weight: str | None
    key_columns: KeyColumns

    @property
    def _keys(self) -> list[str]:
        return [self.basket, *filter(None, [self.key_columns.group])]

    def read(self, table: Table) -> Transactions | None:
        """None if the item column holds lists, so that each row is a basket already."""
        listed = [self.item, *filter(None, [self.weight])]
        if isinstance(table, SparkTable):
            is_lists = table.head([self.item], 0)[self.item].dtype == pl.List
            return None if is_lists else self._in_parts(table.as_lists(self.basket, listed))
        with suppress(_TooMany):
            return self._in_memory(table)
        return self._in_parts(as_lists(table, self._keys, listed, in_order=bool(self.key_columns.basket)))

    def _in_memory(self, table: Table) -> Transactions | None:
        names = [self.item, *self._keys]
        dictionaries = [pl.Categorical(pl.Categories.random()) for _ in names]
        held: list[list[pl.Series]] = []
        weights: list[np.ndarray] = []
        n_lines = 0
        for series in table.batches([*names, *filter(None, [self.weight])], as_written=names):
            batch = [series[name].alias("") for name in names]
            if batch[0].dtype in (pl.List, pl.Array):
                return None
            n_lines += len(batch[0])
            if not memory.holds(n_lines * (_BYTES_PER_READ_LINE + _BYTES_PER_WEIGHT * bool(self.weight))):
                raise _TooMany
            weights += [checked_weights(series[self.weight])] if self.weight else []
            held.append(list(in_threads(_compact, list(zip(batch, dictionaries, strict=True)))))
        if not n_lines:
            raise RulelodeError(f"{table.name} has no rows.")
        columns = [pl.concat(same) for same in zip(*held, strict=True)]
        del held
        return self._whole(table.name, columns, np.concatenate(weights) if weights else None)

    def _in_parts(self, lists: Table) -> Transactions:
        """From a row for each basket, with its lines' items and distinct weights as lists."""
        name = lists.name  # a table on Spark cannot travel with the work

        def checked(series: Batch) -> Batch:
            ids = values.as_labels(series[self.basket]).alias("")
            self._require_ids(name, (ids.str.strip_chars().fill_null("") == "").to_numpy(), " or more")
            if not self.weight:
                return series
            weights = series[self.weight].alias("")
            self._require_one_weight(ids.filter(weights.list.len() > 1))
            return {**series, self.weight: weights.list.first().alias(self.weight)}

        found = read_partitioned(lists, [self.item], "baskets", self.weight, self.key_columns, checked)
        assert isinstance(found.items, BasketItems)
        found.items = replace(found.items, layout="long")
        return found

    def _whole(self, name: str, columns: list[pl.Series], weights: np.ndarray | None) -> Transactions:
        items, item_values = layouts.coded(columns.pop(0), blank_is_missing=True)
        owners, ids = layouts.coded(columns.pop(0), blank_is_missing=True)
        self._require_ids(name, owners < 0)
        keys = {}
        if self.key_columns.group:
            group_codes, group_values = layouts.coded(columns.pop())
            pairs, owners = np.unique((group_codes.astype(np.int64) + 1) << 32 | owners, return_inverse=True)
            ids = ids.gather(pairs & 0xFFFFFFFF)
            keys[self.key_columns.group] = group_values.gather(pl.Series((pairs >> 32) - 1).replace(-1, None))
        of_baskets = np.empty(len(ids))
        if weights is not None:
            of_baskets[owners] = weights
            self._require_one_weight(ids.gather(owners[of_baskets[owners] != weights][:1]))
        if (items < 0).any():
            owners, items = owners[items >= 0], items[items >= 0]
        baskets = Baskets.of_lines(owners, items, len(ids), len(item_values))
        baskets = replace(baskets, row_keys=self.key_columns.of({self.basket: ids, **keys}))
        return Transactions.of_whole(baskets, BasketItems("long", item_values, [self.item]), self.weight, of_baskets)

    def _require_ids(self, name: str, is_missing: np.ndarray, more: str = "") -> None:
        if is_missing.any():
            raise RulelodeError(
                f"{self.basket!r} is missing in {counted(int(is_missing.sum()), 'row')}{more} of {name}. "
                "Give every line its basket, or drop those rows."
            )

    def _require_one_weight(self, differing: pl.Series) -> None:
        if len(differing):
            raise RulelodeError(
                f"The weight {self.weight!r} differs within the basket {differing[0]!r}. "
                "Give every line of a basket the same weight."
            )


def _compact(task: tuple[pl.Series, pl.Categorical]) -> pl.Series:
    column, dictionary = task
    return column.cast(dictionary) if column.dtype == pl.String else column
