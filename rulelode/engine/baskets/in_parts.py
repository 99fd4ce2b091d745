"""Reading baskets that are never in one piece: they stay on Spark, or spill to disk."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rulelode.engine.baskets import layouts
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.found import Found
from rulelode.engine.baskets.spread import Spread
from rulelode.engine.items.values import as_labels
from rulelode.engine.rows.weights import Extent, Weighing, checked_weights
from rulelode.engine.sources.table import Batch, Table
from rulelode.messages import RulelodeError

_Read = tuple[Baskets, Catalog, np.ndarray | None]


def read_in_parts(
    table: Table, names: Sequence[str], layout: str, weight: str | None, basket: str | None = None
) -> Found:
    """Each part numbers its own items, and then all take one numbering. With `basket`, lines were grouped by it."""

    def read(series: Batch) -> _Read:
        columns = [series[name] for name in names]
        weights = series[weight] if weight else None
        if basket:
            weights = _of_grouped_lines(series[basket], weights)
        found = layouts.of_one_hot(columns) if layout == "one-hot" else layouts.of_lists(columns, layout, True)
        return *found, None if weights is None else checked_weights(weights)

    def outline(part: _Read) -> tuple[Catalog, Extent | None]:
        return part[1], None if part[2] is None else Extent.of(part[2])

    asked = [*names, *filter(None, (weight, basket))]
    parts, outlines = table.parts(asked, read, outline, as_written=names if layout == "wide" else ())
    catalog, extents = _merged(outlines)
    weighing = Weighing.fitting(weight, extents) if weight else None
    labels = catalog.labels

    def numbered(_: int, part: _Read) -> Baskets:
        baskets, own, weights = part
        if len(own):
            baskets = baskets.recoded(own.labels.cast(known).to_physical().to_numpy(), len(labels))
        baskets = replace(baskets, n_items=len(labels))
        if weighing is None or weights is None:
            return baskets
        return replace(baskets.take(np.flatnonzero(weights)), weights=weighing.fixed(weights[weights > 0]))

    known = pl.Enum(labels)
    spread = Spread.of(parts, numbered)
    if not len(spread):
        raise RulelodeError(f"{table.name} has no rows.")
    if weighing:
        spread = replace(spread, weighing=weighing.of_mean_one(spread.total, len(spread)))
    return Found(table.name, spread, replace(catalog, layout="long" if basket else layout))


def _of_grouped_lines(ids: pl.Series, weights: pl.Series | None) -> pl.Series | None:
    """Each basket's weight, from the list of its lines' distinct weights."""
    if (as_labels(ids).alias("").str.strip_chars().fill_null("") == "").any():
        raise RulelodeError(f"{ids.name!r} is missing in some rows. Give every line its basket, or drop those rows.")
    if weights is None:
        return None
    if (weights.alias("").list.len() > 1).any():
        raise RulelodeError(
            f"The weight {weights.name!r} differs within a basket. Give every line of a basket the same weight."
        )
    return weights.alias("").list.first().alias(weights.name)


def _merged(outlines: Iterable[tuple[Catalog, Extent | None]]) -> tuple[Catalog, list[Extent]]:
    """The items of all parts, gathered as they come, since most are in many parts."""
    held: list[pl.DataFrame] = []
    extents = []
    for catalog, extent in outlines:
        extents += [] if extent is None else [extent]
        held += [pl.DataFrame({"item": catalog.values})] if len(catalog) or not held else []
        if sum(map(len, held)) > 3 * len(held[0]):
            held = [pl.concat(held, how="vertical_relaxed").unique()]  # numbers become text beside text
    if catalog.layout == "one-hot":  # every part has every column
        return catalog, extents
    return replace(catalog, values=layouts.coded(pl.concat(held, how="vertical_relaxed")["item"])[1]), extents
