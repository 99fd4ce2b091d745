"""Itemset mining: choose an engine, and give its result in the one order that all engines share."""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.arrays import ascending, row_order
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.itemsets import Itemsets
from rulelode.engine.baskets.lattice import Lattice
from rulelode.engine.mining.bitmap_engine import BitmapSearch
from rulelode.engine.mining.search import Search, TooManyResults
from rulelode.engine.rows.bitmaps import Bitmaps
from rulelode.messages import RulelodeError, progress

KINDS = ("frequent", "closed", "maximal")
_DEPTH_FIRST = "rulelode.engine.baskets.depth_first"
_SMALL_LINES = 1_000_000
_SMALL_CANDIDATES = 300_000
_SMALL_WORDS = 50_000_000
_SQL_BITMAP_BYTES = 2_000_000_000
_SQL_LISTED = 1_000_000  # frequent itemsets that the sql engine will list on the way to closed or maximal ones


class _Outgrown(Exception):
    """The job is large enough to pay for loading the kernels."""


class _SmallJobBitmaps(Bitmaps):
    def expect(self, n_antecedents: int, length: int) -> None:
        if n_antecedents > _SMALL_CANDIDATES or n_antecedents * length * self.bits.shape[1] > _SMALL_WORDS:
            raise _Outgrown


@dataclass(frozen=True)
class Finder:
    """Frequent itemsets come in search order: as words in a dictionary whose alphabet runs from the rarest item to
    the commonest. Closed and maximal ones come commonest first.
    """

    engine: str
    statements: list[str]  # what the sql engine ran

    def find(self, baskets: Baskets, min_count: int, max_length: int | None, kind: str, limit: int) -> Itemsets:
        is_small = self.engine == "auto" and len(baskets.items) < _SMALL_LINES and _DEPTH_FIRST not in sys.modules
        if self.engine == "sql" or is_small:
            try:
                return self._level_by_level(baskets, min_count, max_length, kind, limit)
            except _Outgrown:
                pass
        progress("Searching. The first search after an install also compiles the kernels.")
        from rulelode.engine.baskets.depth_first import depth_first

        return depth_first(baskets, min_count, max_length, kind, limit)

    def _level_by_level(
        self, baskets: Baskets, min_count: int, max_length: int | None, kind: str, limit: int
    ) -> Itemsets:
        item_ids = np.flatnonzero(baskets.item_counts >= min_count)
        counts = baskets.item_counts[item_ids]
        if not len(item_ids):
            return Itemsets.of_padded(item_ids, np.zeros((0, 1), np.int8), counts)
        if kind == "frequent":
            padded, found = self._frequent(baskets.only(item_ids), counts, min_count, max_length, limit)
            ranks = np.append(np.argsort(np.argsort(counts, kind="stable")), -1)
            order = row_order(ascending(ranks[padded]))
            return Itemsets.of_padded(item_ids, padded[order], found[order])
        try:
            longest = max_length and max_length + 1  # it takes a longer set to show that one is not closed
            padded, found = self._frequent(baskets.only(item_ids), counts, min_count, longest, _SQL_LISTED)
        except TooManyResults:
            if self.engine != "sql":
                raise _Outgrown from None
            raise RulelodeError(
                f"The sql engine would list over {_SQL_LISTED:,} frequent itemsets to find the {kind} ones. "
                "Use --engine bitmap, which does not list them."
            ) from None
        lattice = Lattice.of_complete(Itemsets.of_padded(item_ids, padded, found))
        kept = lattice.unextended(kind)
        kept = kept[lattice.lengths[kept].astype(np.int64) <= (max_length or len(item_ids))]
        if len(kept) > limit:
            raise TooManyResults("itemsets")
        return Itemsets.by_count(item_ids, lattice.sets[kept], lattice.counts[kept])

    def _frequent(
        self, baskets: Baskets, item_counts: np.ndarray, min_count: int, max_length: int | None, limit: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Itemsets are the class rules of a table with one class, and one column for each item."""
        codes, is_sql = np.arange(baskets.n_items, dtype=np.int32), self.engine == "sql"
        size = baskets.n_items * len(baskets) // 8
        if size > (_SQL_BITMAP_BYTES if is_sql else _SMALL_WORDS):
            if not is_sql:
                raise _Outgrown
            raise RulelodeError(f"The sql engine would need {size / 1e9:.0f} GB of bitmaps here. Use --engine bitmap.")
        bits = np.vstack([baskets.bits(0, len(baskets)), np.zeros(-(-len(baskets) // 64), np.uint64)])
        bitmaps = _SmallJobBitmaps(lambda _rows: bits, np.zeros(len(baskets), np.uint8), 1, codes, compiled=False)
        search = Search(min_count=min_count, min_confidence=0, max_conditions=max_length)
        try:
            if is_sql:
                from rulelode.engine.mining.sql_engine import sql_rules

                lines = pl.DataFrame({"basket": baskets.owners, "item": baskets.items})
                rules = sql_rules(bitmaps, codes, search, limit, self.statements, lines)
            else:
                rules = BitmapSearch(bitmaps, codes, search, undominated=False).rules(item_counts[None], limit)
        except TooManyResults:
            raise TooManyResults("itemsets") from None
        return rules.antecedents, rules.counts
