"""Baskets as one flat array of item ids."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelode.engine.arrays import offsets_of, spans


@dataclass(frozen=True)
class Baskets:
    """Basket b holds `items[offsets[b]:offsets[b + 1]]`, in any order. A repeat counts once."""

    offsets: np.ndarray
    items: np.ndarray
    n_items: int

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

    @property
    def owners(self) -> np.ndarray:
        """The basket of each entry in `items`."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def item_counts(self) -> np.ndarray:
        keys = _sorted_keys(self.owners, self.items)
        repeats = keys[1:][keys[1:] == keys[:-1]].astype(np.int32)
        return np.bincount(self.items, minlength=self.n_items) - np.bincount(repeats, minlength=self.n_items)

    def take(self, baskets: np.ndarray) -> "Baskets":
        starts, stops = self.offsets[baskets], self.offsets[baskets + 1]
        return Baskets.of_lengths(stops - starts, self.items.take(spans(starts, stops)[1]), self.n_items)

    def recoded(self, new_ids: np.ndarray, n_items: int) -> "Baskets":
        """With `new_ids[item]` for each item; -1 removes it."""
        items = new_ids.astype(np.int32).take(self.items)
        kept = items >= 0
        if kept.all():
            return Baskets(self.offsets, items, n_items)
        removed_before = np.searchsorted(np.flatnonzero(~kept), self.offsets)
        return Baskets(self.offsets - removed_before, items[kept], n_items)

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
        offsets, words = self.offsets[start : stop + 1], -(-(stop - start) // 64)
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
