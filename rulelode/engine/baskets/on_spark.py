"""Baskets that stay on a Spark cluster: reading them, and sharing the depth-first search among the executors."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.arrays import offsets_of
from rulelode.engine.baskets import layouts
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.itemsets import Itemsets
from rulelode.engine.baskets.spread import Spread
from rulelode.engine.mining.search import TooManyResults
from rulelode.engine.rows.weights import Extent, Weighing, checked_weights
from rulelode.engine.sources.table import Batch, Table
from rulelode.engine.spark_parts import SparkParts
from rulelode.messages import RulelodeError

_GROUP_LINES = 20_000_000
_Read = tuple[Baskets, Catalog, np.ndarray | None]


def read_baskets(
    table: Table, names: Sequence[str], layout: str, weight: str | None, basket: str | None = None
) -> tuple[Spread, Catalog]:
    """Each part numbers its own items, and then all take one numbering. With `basket`, lines were grouped by it."""

    def read(series: Batch) -> _Read:
        columns, weights = [series[name] for name in names], series[weight] if weight else None
        if basket and series[basket].has_nulls():
            raise RulelodeError(f"{basket!r} is missing in some rows. Give every line its basket, or drop those rows.")
        if basket and weights is not None:
            if (weights.alias("").list.len() > 1).any():
                raise RulelodeError(
                    f"The weight {weight!r} differs within a basket. Give every line of one the same weight."
                )
            weights = weights.alias("").list.first().alias(str(weight))
        found = layouts.of_one_hot(columns) if layout == "one-hot" else layouts.of_lists(columns, layout, True)
        return *found, None if weights is None else checked_weights(weights)

    def outline(part: _Read) -> tuple[Catalog, Any]:
        return part[1], None if part[2] is None else Extent.of(part[2])

    parts, outlines = table.parts([*names, *filter(None, (weight, basket))], read, outline)
    catalogs, extents = zip(*outlines, strict=True)
    weighing = Weighing.fitting(weight, extents) if weight else None
    ids, values = np.tile(np.arange(len(catalogs[0])), len(catalogs)), catalogs[0].values
    if layout != "one-hot":
        ids, values = layouts.coded(pl.concat(catalog.labels.alias("") for catalog in catalogs))
    own_ids = np.split(ids, np.cumsum([len(catalog) for catalog in catalogs]))

    def numbered(number: int, part: _Read) -> Baskets:
        baskets, _, weights = part
        baskets = baskets.recoded(own_ids[number], len(values))
        if weighing is None or weights is None:
            return baskets
        return replace(baskets.take(np.flatnonzero(weights)), weights=weighing.fixed(weights[weights > 0]))

    spread = Spread.of(parts, numbered)
    if not len(spread):
        raise RulelodeError(f"{table.name} has no rows.")
    spread = replace(spread, weighing=weighing.of_mean_one(spread.total, len(spread))) if weighing else spread
    return spread, replace(catalogs[0], values=values, layout="long" if basket else layout)


def shared_search(spread: Spread, min_count: int, max_length: int | None, kind: str, limit: int) -> Itemsets:
    """Each group of executors takes a span of the items by rarity, and gets the baskets that hold one of them.

    Those are all the baskets behind the itemsets whose rarest item is in the span, so its counts are final.
    """
    parts, item_ids = spread.parts, np.flatnonzero(spread.item_counts >= min_count)
    assert isinstance(parts, SparkParts)
    counts = spread.item_counts[item_ids]
    ranks, n_groups = np.argsort(np.argsort(counts, kind="stable")), max(parts.n_slots, spread.n_lines // _GROUP_LINES)
    spans = list(pairwise(np.unique(np.arange(n_groups + 1) * len(item_ids) // n_groups).tolist()))
    if not spans:
        return Itemsets.of_padded(item_ids, np.zeros((0, 1), np.int8), counts)

    def split(part: Baskets) -> list[Baskets]:
        frequent, pieces = part.only(item_ids), []
        for start, stop in spans:
            piece = frequent.take(np.flatnonzero(frequent.holding_any((ranks >= start) & (ranks < stop))))
            needed = (ranks >= start) | (kind != "frequent")  # a rarer item can only show that a set is not closed
            pieces.append(piece.recoded(np.where(needed, np.arange(len(ranks)), -1), len(ranks)))
        return pieces

    def search(group: int, pieces: list[Baskets]) -> Itemsets:
        from rulelode.engine.baskets.depth_first import depth_first

        return depth_first(Baskets.joined(pieces), min_count, max_length, kind, limit, (counts, spans[group]))

    found = parts.regrouped(split, search, len(spans))
    if sum(map(len, found)) > limit:
        raise TooManyResults("itemsets")
    codes, sizes, totals = (
        np.concatenate(same) for same in zip(*((f.codes, np.diff(f.offsets), f.counts) for f in found), strict=True)
    )
    itemsets = Itemsets(item_ids, codes, offsets_of(sizes), totals)
    return itemsets if kind == "frequent" else itemsets.commonest_first()
