"""The long layout: one row for each basket and item."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from rulelode.engine import memory
from rulelode.engine.arrays import offsets_of
from rulelode.engine.baskets import layouts
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.found import Found
from rulelode.engine.baskets.in_parts import read_in_parts
from rulelode.engine.items import values
from rulelode.engine.parts import LocalParts
from rulelode.engine.rows.weights import checked_weights
from rulelode.engine.sources.spark import SparkTable
from rulelode.engine.sources.table import LIST_WIDTH, Batch, Table
from rulelode.engine.threads import in_threads
from rulelode.messages import RulelodeError, counted, progress

_BYTES_PER_LINE = 80  # while they are read
_BYTES_PER_WEIGHT = 30


class _TooMany(Exception):
    """The lines do not fit in memory together."""


@dataclass(frozen=True)
class OrderLines:
    basket: str
    item: str
    group_by: str | None
    weight: str | None

    def read(self, table: Table, may_spill: bool) -> Found | None:
        """None if the item column holds lists, so that each row is a basket already."""
        listed = [self.item, *filter(None, [self.weight])]
        if isinstance(table, SparkTable):
            is_lists = table.head([self.item], 0)[self.item].dtype == pl.List
            return None if is_lists else self._in_parts(table.as_lists(self.basket, listed))
        with suppress(_TooMany):
            return self._in_memory(table, may_spill)
        return self._in_parts(_as_lists(table, self.basket, listed))

    def _in_memory(self, table: Table, may_spill: bool) -> Found | None:
        names = [self.item, self.basket, *filter(None, [self.group_by])]
        dictionaries = [pl.Categorical(pl.Categories.random()) for _ in names]
        held: list[list[pl.Series]] = []
        weights: list[np.ndarray] = []
        n_lines = 0
        for series in table.batches([*names, *filter(None, [self.weight])], as_written=names):
            batch = [series[name].alias("") for name in names]
            if batch[0].dtype in (pl.List, pl.Array):
                return None
            n_lines += len(batch[0])
            size = n_lines * (_BYTES_PER_LINE + _BYTES_PER_WEIGHT * bool(self.weight))
            if may_spill and not memory.holds(size):
                raise _TooMany
            memory.require(size, f"Holding {n_lines:,} lines or more", "take fewer at a time")
            weights += [checked_weights(series[self.weight])] if self.weight else []
            held.append(list(in_threads(_compact, list(zip(batch, dictionaries, strict=True)))))
        if not n_lines:
            raise RulelodeError(f"{table.name} has no rows.")
        columns = [pl.concat(same) for same in zip(*held, strict=True)]
        del held
        return self._whole(table.name, columns, np.concatenate(weights) if weights else None)

    def _in_parts(self, lists: Table) -> Found:
        return read_in_parts(lists, [self.item], "baskets", self.weight, self.basket)

    def _whole(self, name: str, columns: list[pl.Series], weights: np.ndarray | None) -> Found:
        items, item_values = layouts.coded(columns.pop(0), blank_is_missing=True)
        owners, ids = layouts.coded(columns.pop(0), blank_is_missing=True)
        if (owners < 0).any():
            raise RulelodeError(
                f"{self.basket!r} is missing in {counted(int((owners < 0).sum()), 'row')} of {name}. "
                "Give every line its basket, or drop those rows."
            )
        groups = None
        if self.group_by:  # the same id in two groups is two baskets
            group_codes, group_values = layouts.coded(columns.pop())
            pairs, owners = np.unique((group_codes.astype(np.int64) + 1) << 32 | owners, return_inverse=True)
            ids = ids.gather(pairs & 0xFFFFFFFF)
            groups = values.as_labels(group_values).gather(pl.Series((pairs >> 32) - 1).replace(-1, None))
        of_baskets = np.empty(len(ids))
        if weights is not None:
            of_baskets[owners] = weights
            if len(differing := owners[of_baskets[owners] != weights]):
                raise RulelodeError(
                    f"The weight {self.weight!r} differs within the basket {ids[int(differing[0])]!r}. "
                    "Give every line of a basket the same weight."
                )
        if (items < 0).any():
            owners, items = owners[items >= 0], items[items >= 0]
        baskets = Baskets.of_lines(owners, items, len(ids), len(item_values))
        found = Found(name, baskets, Catalog("long", [self.item], item_values), ids, groups)
        return found.weighted(self.weight, of_baskets) if self.weight else found


def _compact(task: tuple[pl.Series, pl.Categorical]) -> pl.Series:
    column, dictionary = task
    return column.cast(dictionary) if column.dtype == pl.String else column


def _as_lists(table: Table, basket: str, listed: Sequence[str]) -> Table:
    """One row for each basket, in no set order. Lines are dealt out by their basket's hash, and then grouped."""
    names = [basket, *listed]

    # Items travel as codes. The dictionary lasts as long as some series has it.
    coded = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
    is_text = False

    def frame(batch: Batch) -> pl.DataFrame:
        nonlocal is_text
        columns = (batch[name].alias(str(place)) for place, name in enumerate(names))
        lines = pl.DataFrame(columns).cast({pl.Categorical: pl.String, pl.Enum: pl.String})
        is_text = lines["1"].dtype == pl.String
        return lines.with_columns(pl.col("1").cast(coded.dtype).to_physical()) if is_text else lines

    def split(lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
        groups = (lines["0"].hash() % n_groups).to_numpy().astype(values.code_type(n_groups))
        lines = lines.rechunk()[np.argsort(groups, kind="stable")]
        return (lines[start:stop] for start, stop in pairwise(offsets_of(np.bincount(groups, minlength=n_groups))))

    def grouped(group: int, pieces: list[pl.DataFrame]) -> list[pl.Series]:
        progress(f"Gathering each basket's lines: {group / n_groups:.0%}")
        weights = [pl.col("2").unique()] if len(names) > 2 else []
        return pl.concat(pieces, rechunk=True).group_by("0").agg("1", *weights).get_columns()

    def stream(wanted: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
        for columns in lists.ask(list):
            if is_text:
                columns[1] = columns[1].list.eval(pl.element().cat.to(coded.dtype))
            yield [columns[names.index(name)] for name in wanted]

    parts = LocalParts(table.ask(names, frame, as_written=names[:2]))
    n_groups = len(parts)
    lists = LocalParts(parts.regrouped(split, grouped, n_groups))
    return Table(table.name, names, stream, least_width=LIST_WIDTH)
