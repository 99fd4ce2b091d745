"""A source's baskets, with what is known of each."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.spread import AnyBaskets
from rulelode.engine.rows.weights import Extent, Weighing


@dataclass(frozen=True)
class Found:
    name: str
    baskets: AnyBaskets
    catalog: Catalog
    ids: pl.Series | None = None  # of each basket, where the source has them
    groups: pl.Series | None = None  # each basket's group, as text

    def by_group(self) -> list[tuple[str | None, np.ndarray | None, AnyBaskets]]:
        """Each group in order, with the positions of its baskets, and those baskets."""
        if self.groups is None:
            return [(None, None, self.baskets)]
        members = (
            self.groups.to_frame("group").with_row_index().group_by("group").agg("index").sort("group", nulls_last=True)
        )
        positions = [rows.to_numpy().astype(np.int64) for rows in members["index"]]
        whole = self.baskets.gathered()
        return [(group, rows, whole.take(rows)) for group, rows in zip(members["group"], positions, strict=True)]

    def weighted(self, name: str, weights: np.ndarray) -> "Found":
        """Without the baskets whose weight is 0."""
        weighing = Weighing.fitting(name, [Extent.of(weights)])
        kept = np.flatnonzero(weights)
        fixed = weighing.fixed(weights[kept])
        baskets = replace(
            self.baskets.gathered().take(kept), weights=fixed, weighing=weighing.of_mean_one(fixed.sum(), len(kept))
        )
        ids = pl.Series(kept + 1) if self.ids is None else self.ids.gather(kept)
        return replace(self, baskets=baskets, ids=ids, groups=None if self.groups is None else self.groups.gather(kept))
