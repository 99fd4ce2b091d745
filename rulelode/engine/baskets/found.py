"""A source's baskets, and their groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from rulelode.engine import memory
from rulelode.engine.arrays import dealt
from rulelode.engine.baskets.baskets import BYTES_PER_LINE, Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.spread import AnyBaskets, Spread
from rulelode.engine.parts import LocalParts
from rulelode.engine.rows.tags import GROUP, group_totals, members

_BUNDLE_SHARE = 0.35  # of the memory limit

Group = tuple[str | None, AnyBaskets]


@dataclass(frozen=True)
class Found:
    name: str
    baskets: AnyBaskets
    catalog: Catalog
    is_grouped: bool = False
    key: Sequence[str] = ()  # the columns behind its ids, where there are several

    def by_group(self) -> Iterator[Group]:
        """Each group in order, with its baskets, which are made only when their turn comes."""
        if not self.is_grouped:
            return iter([(None, self.baskets)])
        return _of_spread(self.baskets) if isinstance(self.baskets, Spread) else _of_whole(self.baskets)


def _of_whole(baskets: Baskets) -> Iterator[Group]:
    untagged = replace(baskets, tags=None)
    return ((group, untagged.take(rows)) for group, rows in members(baskets.tags))


def _of_spread(spread: Spread) -> Iterator[Group]:
    """Groups are dealt into *bundles* that fit in memory. One too large for that is alone, and stays in parts."""
    sizes = group_totals(spread.parts, lambda part: np.diff(part.offsets) + 1)
    room = memory.share(_BUNDLE_SHARE) / BYTES_PER_LINE
    bundles, totals, firsts = [], list[int](), []
    for group, n_lines in sizes.iter_rows():
        if not totals or totals[-1] + n_lines > room:
            totals.append(0)
            firsts.append(group)
        totals[-1] += n_lines
        bundles.append(len(totals) - 1)

    def split(part: Baskets) -> Iterator[Baskets]:
        assert part.tags is not None
        owners = part.tags[GROUP].replace_strict(sizes[GROUP], bundles, return_dtype=pl.UInt32)
        return map(part.take, dealt(owners.to_numpy(), len(totals)))

    def groups_of(bundle: int, pieces: Iterable[Baskets]) -> Iterable[Group]:
        if totals[bundle] <= room:
            return _of_whole(replace(Baskets.joined(list(pieces)), weighing=spread.weighing))
        own = LocalParts(replace(piece, tags=None) for piece in pieces if len(piece))
        return [(firsts[bundle], replace(Spread.of(own, lambda _, part: part), weighing=spread.weighing))]

    return chain.from_iterable(spread.parts.regrouped(split, groups_of, len(totals)))
