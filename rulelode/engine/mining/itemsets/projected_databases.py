"""The depth-first search over partitioned baskets, as projected databases that each fit in memory.

Each is a *share* of the frequent items, a span of them by rarity, with the baskets that hold one of them. Those are all
the baskets behind the itemsets whose rarest item is in the span, so its counts are final.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rulelode.engine.data.baskets.baskets import BYTES_PER_LINE, Baskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.values import code_type
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import even_edges, offsets_of, spans
from rulelode.messages import progress, quietly

_EXECUTOR_LINES = 30_000_000
_MEMORY_SHARE = 0.35
_WORDS_PER_LINE = 100  # that bitmaps intersect in the time that a line takes to reach its share and be searched


@dataclass(frozen=True)
class ProjectedDatabases:
    """Share i has the ranks from `edges[i]` to `edges[i + 1]`. Commoner items are in too many baskets for one."""

    partitioned: Transactions
    item_ids: np.ndarray  # the frequent items
    by_rank: np.ndarray  # their positions in `item_ids`, rarest first
    edges: list[int]

    @classmethod
    def of(cls, partitioned: Transactions, min_count: int) -> "ProjectedDatabases":
        item_ids = np.flatnonzero(partitioned.item_counts >= min_count)
        by_rank = np.argsort(partitioned.item_counts[item_ids], kind="stable")
        n_items = len(item_ids)
        n_lines = int(partitioned.item_counts[item_ids].sum())
        room = _EXECUTOR_LINES if partitioned.parts.is_remote else memory.share(_MEMORY_SHARE) / BYTES_PER_LINE
        if n_lines <= room or (not partitioned.parts.is_remote and memory.holds(BYTES_PER_LINE * n_lines)):
            return cls(partitioned, item_ids, by_rank, even_edges(n_items, partitioned.parts.n_slots).tolist())
        if (
            n_items**2 / 64 < _WORDS_PER_LINE * (n_lines / len(partitioned)) ** 2
        ):  # dense: every basket is in most shares
            return cls(partitioned, item_ids, by_rank, [0])
        sizes = partitioned.parts.total(lambda part: _lines_beside(part.only(item_ids)))[by_rank]
        ends = np.cumsum(sizes)
        edges = [0]
        while edges[-1] < n_items and sizes[edges[-1]] <= room:
            edges.append(int(np.searchsorted(ends, ends[edges[-1]] - sizes[edges[-1]] + room, side="right")))
        return cls(partitioned, item_ids, by_rank, edges)

    @property
    def left_over(self) -> np.ndarray:
        """The positions of the items that no share has."""
        return np.sort(self.by_rank[self.edges[-1] :])

    def search(self, min_count: int, max_length: int | None, kind: str, limit: int) -> Iterator[Itemsets]:
        """Each share's itemsets."""
        item_ids, by_rank, edges = self.item_ids, self.by_rank, self.edges  # without the parts, which cannot travel
        counts = self.partitioned.item_counts[item_ids]

        def split(part: Baskets) -> Iterator[Baskets]:
            # A rarer item can only show that a set is not closed.
            return _pieces(part.only(item_ids[by_rank]), by_rank, edges, with_rarer=kind != "frequent")

        def search(share: int, pieces: Iterable[Baskets]) -> Itemsets:
            from rulelode.engine.mining.itemsets.depth_first import depth_first

            progress(f"Searching share {share + 1:,} of {len(edges) - 1:,}")
            baskets = Baskets.joined(list(pieces))
            with quietly():
                return depth_first(
                    baskets, min_count, max_length, kind, limit, (counts, (edges[share], edges[share + 1]))
                )

        return self.partitioned.parts.shuffle(split, search, len(edges) - 1) if len(edges) > 1 else iter(())


def _lines_beside(baskets: Baskets) -> np.ndarray:
    """For each item, the lines of all the baskets that hold it."""
    lengths = np.diff(baskets.offsets)
    return np.bincount(baskets.items, lengths.repeat(lengths), baskets.n_items)


def _pieces(ranked: Baskets, by_rank: np.ndarray, edges: list[int], with_rarer: bool) -> Iterator[Baskets]:
    """From baskets of ranks, each share's baskets, in time that follows the size of the pieces."""
    owners = ranked.owners
    ranks = Baskets.of_lines(owners, ranked.items, len(ranked), ranked.n_items).items  # ascending in each basket
    shares = np.repeat(np.arange(len(edges), dtype=np.int32), np.diff([*edges, ranked.n_items])).take(ranks)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(shares, prepend=-1))
    firsts = firsts[np.argsort(shares[firsts].astype(code_type(len(edges))), kind="stable")]
    items = by_rank.astype(np.int32).take(ranks)
    for first, stop in pairwise(np.searchsorted(shares[firsts], np.arange(len(edges)))):
        baskets = owners[firsts[first:stop]]
        starts = ranked.offsets[baskets] if with_rarer else firsts[first:stop]
        stops = ranked.offsets[baskets + 1]
        yield Baskets(offsets_of(stops - starts), items.take(spans(starts, stops)[1]), ranked.n_items)
