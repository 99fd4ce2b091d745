"""A source's baskets, and their groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from rulelode.engine.data.baskets.baskets import BYTES_PER_LINE, Baskets
from rulelode.engine.data.baskets.partitioned import AnyBaskets, PartitionedBaskets
from rulelode.engine.data.items.basket_items import Catalog
from rulelode.engine.data.row_keys import GROUP, group_totals, members
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import dealt
from rulelode.engine.runtime.partitions import LocalPartitions

_BUNDLE_SHARE = 0.35  # of the memory limit

Group = tuple[str | None, AnyBaskets]


@dataclass(frozen=True)
class Transactions:
    name: str
    baskets: AnyBaskets
    catalog: Catalog
    is_grouped: bool = False
    key: Sequence[str] = ()  # the columns behind its ids, where there are several

    def by_group(self) -> Iterator[Group]:
        """Each group in order, with its baskets, which are made only when their turn comes."""
        if not self.is_grouped:
            return iter([(None, self.baskets)])
        return (
            _of_partitioned(self.baskets) if isinstance(self.baskets, PartitionedBaskets) else _of_whole(self.baskets)
        )


def _of_whole(baskets: Baskets) -> Iterator[Group]:
    unkeyed = replace(baskets, row_keys=None)
    return ((group, unkeyed.take(rows)) for group, rows in members(baskets.row_keys))


def _of_partitioned(partitioned: PartitionedBaskets) -> Iterator[Group]:
    """Groups are dealt into *bundles* that fit in memory. One too large for that is alone, and stays in parts."""
    sizes = group_totals(partitioned.parts, lambda part: np.diff(part.offsets) + 1)
    room = memory.share(_BUNDLE_SHARE) / BYTES_PER_LINE
    bundles, totals, firsts = [], list[int](), []
    for group, n_lines in sizes.iter_rows():
        if not totals or totals[-1] + n_lines > room:
            totals.append(0)
            firsts.append(group)
        totals[-1] += n_lines
        bundles.append(len(totals) - 1)

    def split(part: Baskets) -> Iterator[Baskets]:
        assert part.row_keys is not None
        owners = part.row_keys[GROUP].replace_strict(sizes[GROUP], bundles, return_dtype=pl.UInt32)
        return map(part.take, dealt(owners.to_numpy(), len(totals)))

    def groups_of(bundle: int, pieces: Iterable[Baskets]) -> Iterable[Group]:
        if totals[bundle] <= room:
            return _of_whole(replace(Baskets.joined(list(pieces)), weight_scale=partitioned.weight_scale))
        own = LocalPartitions(replace(piece, row_keys=None) for piece in pieces if len(piece))
        return [
            (
                firsts[bundle],
                replace(PartitionedBaskets.of(own, lambda _, part: part), weight_scale=partitioned.weight_scale),
            )
        ]

    return chain.from_iterable(partitioned.parts.shuffle(split, groups_of, len(totals)))
