"""What miners and learners count: rows or baskets, in partitions, in terms of items."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Generic, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from rulelode.engine.data.baskets.baskets import BYTES_PER_LINE, Baskets
from rulelode.engine.data.items.items import Items
from rulelode.engine.data.row_keys import GROUP, group_totals, members
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import dealt
from rulelode.engine.runtime.partitions import LocalPartitions, Partitions

if TYPE_CHECKING:
    from rulelode.engine.data.baskets.transactions import Transactions

Partition = TypeVar("Partition", Baskets, BinnedRows)

_BUNDLE_SHARE = 0.35  # of the memory limit


class Origin(NamedTuple):
    name: str = "the data"
    is_grouped: bool = False
    key: Sequence[str] = ()  # the columns behind its ids, where there are several


class Dataset(ABC, Generic[Partition]):
    """A table's `Rows`, or `Transactions`. With weights, every count is a sum of them in fixed point."""

    items: Items
    parts: Partitions[Partition]
    weight_scale: WeightScale
    is_weighted: bool
    total: int  # the count of all the rows
    origin = Origin()

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def item_counts(self) -> np.ndarray:
        """By item id, classes included."""

    @abstractmethod
    def as_baskets(self) -> "Transactions":
        """Each row as the items that it meets."""

    @abstractmethod
    def unweighted(self) -> Self:
        """The same rows, each counting once."""

    @abstractmethod
    def of_parts(self, parts: Partitions[Partition]) -> Self:
        """Other rows in the same terms."""

    @property
    def whole(self) -> Partition | None:
        """The only partition, if it is on this machine."""
        return next(iter(self.parts)) if len(self.parts) == 1 and not self.parts.is_remote else None

    def groups(self) -> Iterator[tuple[str | None, Self]]:
        """Each group in order, with its rows, which are gathered only when their turn comes."""
        if not self.origin.is_grouped:
            return iter([(None, self)])
        return self._in_bundles() if self.whole is None else self._groups_of(self.whole)

    def _groups_of(self, part: Partition) -> Iterator[tuple[str | None, Self]]:
        unkeyed = replace(part, row_keys=None)
        for group, rows in members(part.row_keys):
            yield group, self.of_parts(LocalPartitions([unkeyed.take(rows)]))

    def _in_bundles(self) -> Iterator[tuple[str | None, Self]]:
        """Groups are dealt into *bundles* that fit in memory. One too large for that stays alone, in partitions."""
        sizes = group_totals(self.parts, lambda part: part.lengths + 1)
        room = memory.share(_BUNDLE_SHARE) / BYTES_PER_LINE
        bundles, totals, firsts = [], list[int](), []
        for group, n_lines in sizes.iter_rows():
            if not totals or totals[-1] + n_lines > room:
                totals.append(0)
                firsts.append(group)
            totals[-1] += n_lines
            bundles.append(len(totals) - 1)

        def split(part: Partition) -> Iterator[Partition]:
            assert part.row_keys is not None
            owners = part.row_keys[GROUP].replace_strict(sizes[GROUP], bundles, return_dtype=pl.UInt32)
            return map(part.take, dealt(owners.to_numpy(), len(totals)))

        def groups_of(bundle: int, pieces: Iterable[Partition]) -> Iterable[tuple[str | None, Self]]:
            if totals[bundle] <= room:
                held = list(pieces)
                return self._groups_of(held[0].joined(held))
            own = LocalPartitions(replace(piece, row_keys=None) for piece in pieces if len(piece))
            return [(firsts[bundle], self.of_parts(own))]

        return chain.from_iterable(self.parts.shuffle(split, groups_of, len(totals)))
