"""One partition of baskets, as a flat array of item ids."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.data.crosstab import counts_by_key
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.runtime.arrays import offsets_of, spans

BYTES_PER_LINE = 30  # with the layout that a search makes of them


@dataclass(frozen=True)
class Baskets:
    """Basket b holds `items[offsets[b]:offsets[b + 1]]`, in any order. A repeat counts once."""

    offsets: np.ndarray
    items: np.ndarray
    n_items: int
    weights: np.ndarray | None = None  # in fixed point; every count is then a sum of these
    row_keys: pl.DataFrame | None = None  # each one's id or group, where those are wanted

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def of_lengths(cls, lengths: np.ndarray, items: np.ndarray, n_items: int) -> "Baskets":
        return cls(offsets_of(lengths), items, n_items)

    @classmethod
    def of_lines(cls, owners: np.ndarray, items: np.ndarray, n_baskets: int, n_items: int) -> "Baskets":
        """From (basket, item) pairs in any order."""
        keys = _sorted_keys(owners, items)
        return cls(np.searchsorted(keys, np.arange(n_baskets + 1) << 32), keys.astype(np.int32), n_items)

    @classmethod
    def joined(cls, parts: list["Baskets"]) -> "Baskets":
        if len(parts) == 1:
            return parts[0]
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        weights = None if parts[0].weights is None else np.concatenate([part.weights for part in parts])
        row_keys = (
            None
            if parts[0].row_keys is None
            else pl.concat(part.row_keys for part in parts if part.row_keys is not None)
        )
        items = np.concatenate([part.items for part in parts])
        return replace(parts[0], offsets=offsets, items=items, weights=weights, row_keys=row_keys)

    @property
    def total(self) -> int:
        return len(self) if self.weights is None else int(self.weights.sum())

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def unweighted(self) -> "Baskets":
        return self if self.weights is None else Baskets(self.offsets, self.items, self.n_items)

    @property
    def owners(self) -> np.ndarray:
        """The basket of each entry in `items`."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def item_counts(self) -> np.ndarray:
        keys = _sorted_keys(self.owners, self.items)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        weights = None if self.weights is None else self.weights.take(keys >> 32)
        return counts_by_key(keys.astype(np.uint32), self.n_items, weights)

    def take(self, baskets: np.ndarray) -> "Baskets":
        starts, stops = self.offsets[baskets], self.offsets[baskets + 1]
        items = self.items.take(spans(starts, stops)[1])
        weights = None if self.weights is None else self.weights[baskets]
        row_keys = None if self.row_keys is None else self.row_keys[baskets]
        return replace(self, offsets=offsets_of(stops - starts), items=items, weights=weights, row_keys=row_keys)

    def weighed(self, weights: np.ndarray, weight_scale: WeightScale) -> "Baskets":
        """Without those whose weight is 0."""
        kept = np.flatnonzero(weights)
        return replace(self.take(kept), weights=weight_scale.fixed(weights[kept]))

    def recoded(self, new_ids: np.ndarray, n_items: int) -> "Baskets":
        """With `new_ids[item]` for each item; -1 removes it."""
        items = new_ids.astype(np.int32).take(self.items)
        kept = items >= 0
        if kept.all():
            return replace(self, items=items, n_items=n_items)
        removed_before = np.searchsorted(np.flatnonzero(~kept), self.offsets)
        return replace(self, offsets=self.offsets - removed_before, items=items[kept], n_items=n_items)

    def only(self, item_ids: np.ndarray) -> "Baskets":
        """With these items alone, each numbered by its position among them."""
        new_ids = np.full(self.n_items, -1, np.int32)
        new_ids[item_ids] = np.arange(len(item_ids))
        return self.recoded(new_ids, len(item_ids))

    def holding_any(self, is_wanted: np.ndarray) -> np.ndarray:
        """For each basket: it has one of the wanted items."""
        return np.diff(np.searchsorted(np.flatnonzero(is_wanted.take(self.items)), self.offsets)) > 0

    def bits(self, start: int, stop: int) -> np.ndarray:
        """One bitmap for each item, over a span of the baskets [items, words]."""
        offsets = self.offsets[start : stop + 1]
        words = -(-(stop - start) // 64)
        owners = np.repeat(np.arange(stop - start), np.diff(offsets))
        bits = np.zeros(self.n_items * words, np.uint64)
        places = self.items[offsets[0] : offsets[-1]].astype(np.int64) * words + (owners >> 6)
        np.bitwise_or.at(bits, places, np.uint64(1) << (owners & 63).view(np.uint64))
        return bits.reshape(self.n_items, words)


def _sorted_keys(owners: np.ndarray, items: np.ndarray) -> np.ndarray:
    keys = owners.astype(np.int64)
    keys <<= 32
    keys |= items
    keys.sort()
    return keys
