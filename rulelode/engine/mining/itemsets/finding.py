"""Itemset mining: choose an engine, and give its result in the one order that all engines share."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from rulelode.engine.counting.bitmaps import Bitmaps, Block
from rulelode.engine.counting.counter import Counter
from rulelode.engine.counting.walk import count_itemsets
from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.values import code_type
from rulelode.engine.mining.bitmap_engine import BitmapSearch
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.itemsets.lattice import Lattice
from rulelode.engine.mining.itemsets.projected_databases import ProjectedDatabases
from rulelode.engine.mining.rule_set import Side
from rulelode.engine.mining.thresholds import LevelSearch, TooManyResults
from rulelode.engine.runtime.arrays import ascending, decoded, lengths_of, row_order, unpadded
from rulelode.engine.runtime.engine_choice import EngineChoice, Outgrown
from rulelode.engine.runtime.partitions import LocalPartitions
from rulelode.messages import RulelodeError

_DEPTH_FIRST = "rulelode.engine.mining.itemsets.depth_first"
_SMALL_LINES = 1_000_000
_SMALL_CANDIDATES = 300_000
_SMALL_WORDS = 50_000_000
_MOST_COPIES = 16
_MOST_COPIED_LINES = 20_000_000
_SQL_BITMAP_BYTES = 2_000_000_000
_MOST_LISTED = 1_000_000  # frequent itemsets that are listed on the way to closed or maximal ones


class _SmallJobBitmaps(Bitmaps):
    def expect(self, n_antecedents: int, length: int) -> None:
        if n_antecedents > _SMALL_CANDIDATES or n_antecedents * length * self.n_words > _SMALL_WORDS:
            raise Outgrown


@dataclass(frozen=True)
class Finder:
    """Frequent itemsets come in search order: as words in a dictionary whose alphabet runs from the rarest item to
    the commonest. Closed and maximal ones come commonest first.
    """

    engine: str
    choice: EngineChoice

    def find(self, baskets: Transactions, min_count: int, max_length: int | None, kind: str, limit: int) -> Itemsets:
        if baskets.is_weighted:
            return self._weighted(baskets, min_count, max_length, kind, limit)
        if (whole := baskets.whole) is None:
            return self._partitioned(baskets, min_count, max_length, kind, limit)
        if self.engine == "auto" and self.choice.may_try_sql(baskets.n_lines):
            with suppress(Outgrown):
                return replace(self, engine="sql")._level_by_level(baskets, min_count, max_length, kind, limit)
        is_small = self.engine == "auto" and baskets.n_lines < _SMALL_LINES and _DEPTH_FIRST not in sys.modules
        if self.engine == "sql" or is_small:
            try:
                return self._level_by_level(baskets, min_count, max_length, kind, limit)
            except Outgrown:
                if self.engine == "sql":
                    raise RulelodeError(
                        f"The sql engine would list over {_MOST_LISTED:,} frequent itemsets to find the {kind} ones. "
                        "Use --engine=bitmap, which does not list them."
                    ) from None
        from rulelode.engine.mining.itemsets.depth_first import depth_first

        return depth_first(whole, min_count, max_length, kind, limit)

    def _weighted(
        self, baskets: Transactions, min_count: int, max_length: int | None, kind: str, limit: int
    ) -> Itemsets:
        """Search copies of the baskets that round their weights up, which misses nothing, and recount what is found.

        Which sets are closed does not depend on the weights.
        """
        copies = int(np.clip(_MOST_COPIED_LINES // max(1, baskets.n_lines), 1, _MOST_COPIES))
        step = max(1, -(-baskets.total // max(1, copies * len(baskets))))
        copied = baskets.mapped(partial(_copied, step=step))
        found = self.find(
            copied,
            -(-min_count // step),
            None if kind == "maximal" else max_length,
            "closed" if kind == "maximal" else kind,
            4 * limit,
        )
        return recounted(found.item_ids, found.padded(), Counter(baskets).sets, min_count, max_length, kind, limit)

    def _partitioned(
        self, partitioned: Transactions, min_count: int, max_length: int | None, kind: str, limit: int
    ) -> Itemsets:
        """Depth first, a share at a time. Sets of only the items that are too common for that go level by level."""
        shares = ProjectedDatabases.of(partitioned, min_count)
        item_ids, common = shares.item_ids, shares.left_over
        if not len(common):
            found = Itemsets.joined(item_ids, shares.search(min_count, max_length, kind, limit), limit)
            return found if kind == "frequent" else found.commonest(len(found))

        def frequent(longest: int | None, most: int) -> Itemsets:
            rarer = Itemsets.joined(item_ids, shares.search(min_count, longest, "frequent", most), most)
            rest = self._frequent(partitioned, item_ids[common], min_count, longest, most - len(rarer))
            rest = replace(rest, codes=common.astype(code_type(len(item_ids))).take(rest.codes))
            return Itemsets.joined(item_ids, [rarer, rest], most)

        most_listed = max(limit, _MOST_LISTED)
        try:
            return _of_kind(frequent, max_length, kind, limit, most_listed)
        except Outgrown:
            raise RulelodeError(
                f"On this many rows, finding the {kind} itemsets lists the frequent ones first, and there are over "
                f"{most_listed:,}. Raise --min-support, --max-results or --memory-limit."
            ) from None

    def _level_by_level(
        self, baskets: Transactions, min_count: int, max_length: int | None, kind: str, limit: int
    ) -> Itemsets:
        item_ids = np.flatnonzero(baskets.item_counts >= min_count)
        if not len(item_ids):
            return Itemsets.joined(item_ids, [], limit)
        return _of_kind(partial(self._frequent, baskets, item_ids, min_count), max_length, kind, limit, _MOST_LISTED)

    def _frequent(
        self, baskets: Transactions, item_ids: np.ndarray, min_count: int, max_length: int | None, limit: int
    ) -> Itemsets:
        """Itemsets are the class rules of a table with one class, and one column for each item."""
        codes = np.arange(len(item_ids), dtype=np.int32)
        is_sql = self.engine == "sql"
        lines = None
        item_counts = baskets.item_counts[item_ids]
        size = len(item_ids) * len(baskets) // 8
        if (whole := baskets.whole) is None:
            kind = Bitmaps
            blocks = baskets.parts.derive(lambda part: _block(part.only(item_ids)))
        elif size <= (_SQL_BITMAP_BYTES if is_sql else _SMALL_WORDS):
            whole = whole.only(item_ids)
            kind, blocks = _SmallJobBitmaps, LocalPartitions([_block(whole)])
            lines = pl.DataFrame({"basket": whole.owners, "item": whole.items}) if is_sql else None
        elif is_sql:
            raise RulelodeError(f"The sql engine would need {size / 1e9:.0f} GB of bitmaps here. Use --engine=bitmap.")
        else:
            raise Outgrown
        bitmaps = kind(blocks, codes, np.array([len(baskets)]), 1 + len(baskets) // 64, compiled=False)
        one_class = Side.of(np.zeros((1, 1), np.int32), bitmaps.class_counts)
        search = LevelSearch(one_class, np.array([min_count]), max_conditions=max_length, max_results=limit)
        try:
            if is_sql:
                from rulelode.engine.mining.sql_engine import sql_rules

                rules = sql_rules(bitmaps, codes, search, self.choice, lines)
            else:
                rules = BitmapSearch(bitmaps, codes, search).rules(item_counts[None])
        except TooManyResults:
            raise TooManyResults("itemsets") from None
        ranks = np.argsort(np.argsort(item_counts, kind="stable"))
        order = row_order(ascending(decoded(rules.antecedents, ranks)))
        return Itemsets.of_padded(item_ids, rules.antecedents[order], rules.counts[order])


def _of_kind(
    frequent: Callable[[int | None, int], Itemsets], max_length: int | None, kind: str, limit: int, most_listed: int
) -> Itemsets:
    """From a search that only lists the frequent itemsets, given their greatest length and number."""
    if kind == "frequent":
        return frequent(max_length, limit)
    try:
        # It takes a longer set to show that one is not closed.
        lattice = Lattice.of_complete(frequent(max_length and max_length + 1, most_listed))
    except TooManyResults:
        raise Outgrown from None
    kept = lattice.unextended(kind)
    kept = kept[lattice.lengths[kept].astype(np.int64) <= (max_length or len(lattice.item_ids))]
    if len(kept) > limit:
        raise TooManyResults("itemsets")
    return Itemsets.by_count(lattice.item_ids, lattice.sets[kept], lattice.counts[kept])


def _block(baskets: Baskets) -> Block:
    everyone = np.packbits(np.arange(64 * (1 + len(baskets) // 64)) < len(baskets), bitorder="little").view(np.uint64)
    bits = np.zeros((baskets.n_items + 1, len(everyone)), np.uint64)
    bits[:-1, : -(-len(baskets) // 64)] = baskets.bits(0, len(baskets))
    bits[-1] = everyone
    return Block(bits, everyone, np.array([0, len(everyone)]), np.array([0]), np.array([1]))


def _copied(baskets: Baskets, step: int) -> Baskets:
    assert baskets.weights is not None
    return baskets.unweighted().take(np.arange(len(baskets)).repeat(-(-baskets.weights // step)))


def recounted(
    item_ids: np.ndarray,
    candidates: np.ndarray,
    count: Callable[[np.ndarray], np.ndarray],
    min_count: int,
    max_length: int | None,
    kind: str,
    limit: int,
) -> Itemsets:
    """Those of the candidates that are frequent. For maximal sets, the candidates include every closed one."""
    counts = count(decoded(candidates, item_ids)) if len(candidates) else np.zeros(0, np.int64)
    sets = candidates[counts >= min_count]
    counts = counts[counts >= min_count]
    if kind == "maximal" and len(sets):
        lengths = lengths_of(sets)
        supersets = count_itemsets(Baskets.of_lengths(lengths, unpadded(sets).astype(np.int32), len(item_ids)), sets)
        kept = (supersets == 1) & (lengths.astype(np.int64) <= (max_length or len(item_ids)))
        sets, counts = sets[kept], counts[kept]
    if len(sets) > limit:
        raise TooManyResults("itemsets")
    # Only frequent items keep a code, as the lattice expects.
    is_frequent = count(item_ids[:, None]) >= min_count if len(item_ids) else np.zeros(0, bool)
    sets = decoded(sets, np.cumsum(is_frequent) - 1).astype(sets.dtype)
    return (Itemsets.of_padded if kind == "frequent" else Itemsets.by_count)(item_ids[is_frequent], sets, counts)
