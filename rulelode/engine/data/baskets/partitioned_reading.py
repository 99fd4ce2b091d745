"""Reading baskets that are never in one piece: they stay on Spark, or spill to disk."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rulelode.engine.data.baskets import layouts
from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.data.row_keys import KeyColumns
from rulelode.engine.data.weights import Extent, WeightScale, checked_weights
from rulelode.engine.sources.table import Batch, Table
from rulelode.messages import RulelodeError

_Read = tuple[Baskets, BasketItems, np.ndarray | None]


def read_partitioned(
    table: Table,
    names: Sequence[str],
    layout: str,
    weight: str | None,
    key_columns: KeyColumns,
    prepare: Callable[[Batch], Batch] | None = None,
) -> Transactions:
    """Each part numbers its own items, and then all take one numbering. `prepare` gets each batch first, whole."""

    def read(series: Batch) -> _Read:
        series = prepare(series) if prepare else series
        baskets, items = layouts.of_columns([series[name] for name in names], layout, every_id_used=True)
        return (
            replace(baskets, row_keys=key_columns.of(series)),
            items,
            checked_weights(series[weight]) if weight else None,
        )

    def outline(part: _Read) -> tuple[BasketItems, Extent | None]:
        return part[1], None if part[2] is None else Extent.of(part[2])

    as_written = [*(names if layout == "wide" else ()), *key_columns.names]
    asked = table.column_names if prepare else [*names, *filter(None, [weight]), *key_columns.names]
    parts, outlines = table.parts(asked, read, outline, as_written)
    items, extents = _merged(outlines)
    weight_scale = WeightScale.fitting(weight, extents) if weight else None
    labels = items.labels

    def numbered(part: _Read) -> Baskets:
        baskets, own, weights = part
        if own.n_inputs:
            baskets = baskets.recoded(own.labels.cast(known).to_physical().to_numpy(), len(labels))
        baskets = replace(baskets, n_items=len(labels))
        return baskets if weight_scale is None or weights is None else baskets.weighed(weights, weight_scale)

    known = pl.Enum(labels)
    found = Transactions(items, parts, numbered)
    if not len(found):
        raise RulelodeError(f"{table.name} has no rows.")
    if weight_scale:
        found.weight_scale = weight_scale.of_mean_one(found.total, len(found))
    return found


def _merged(outlines: Iterable[tuple[BasketItems, Extent | None]]) -> tuple[BasketItems, list[Extent]]:
    """The items of all parts, gathered as they come, since most are in many parts."""
    held: list[pl.DataFrame] = []
    extents = []
    for items, extent in outlines:
        extents += [] if extent is None else [extent]
        held += [pl.DataFrame({"item": items.values})] if items.n_inputs or not held else []
        if sum(map(len, held)) > 3 * len(held[0]):
            held = [pl.concat(held, how="vertical_relaxed").unique()]  # numbers become text beside text
    if items.layout == "one-hot":  # every part has every column
        return items, extents
    return replace(items, values=layouts.coded(pl.concat(held, how="vertical_relaxed")["item"])[1]), extents
