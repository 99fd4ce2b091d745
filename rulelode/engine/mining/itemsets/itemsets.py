"""Itemsets as flat arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rulelode.engine.data.items.values import code_type
from rulelode.engine.mining.thresholds import TooManyResults
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import lengths_of, offsets_of, row_order, unpadded, with_highest
from rulelode.engine.runtime.threads import in_pieces, in_threads


@dataclass(frozen=True)
class Itemsets:
    """Itemset i is `item_ids[codes[offsets[i]:offsets[i + 1]]]`. Both `item_ids` and each one's codes ascend."""

    item_ids: np.ndarray
    codes: np.ndarray  # as narrow as they can be
    offsets: np.ndarray
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    @classmethod
    def of_padded(cls, item_ids: np.ndarray, padded: np.ndarray, counts: np.ndarray) -> "Itemsets":
        return cls(item_ids, unpadded(padded).astype(code_type(len(item_ids))), offsets_of(lengths_of(padded)), counts)

    @classmethod
    def joined(cls, item_ids: np.ndarray, parts: Iterable["Itemsets"], limit: int) -> "Itemsets":
        """One after another. Their codes are all positions in `item_ids`."""
        codes = [np.zeros(0, code_type(len(item_ids)))]
        lengths = [np.zeros(0, np.int64)]
        counts = [np.zeros(0, np.int64)]
        n_sets = n_codes = 0
        for part in parts:
            n_sets, n_codes = n_sets + len(part), n_codes + len(part.codes)
            if n_sets > limit:
                raise TooManyResults("itemsets")
            require_room(n_sets, n_codes, len(item_ids))
            codes.append(part.codes)
            lengths.append(np.diff(part.offsets))
            counts.append(part.counts)
        return cls(item_ids, np.concatenate(codes), offsets_of(np.concatenate(lengths)), np.concatenate(counts))

    def padded(self) -> np.ndarray:
        """The codes [itemsets, longest], padded with -1."""
        lengths = np.diff(self.offsets)
        padded = np.full((len(self), max(1, lengths.max(initial=0))), -1, np.min_scalar_type(-len(self.item_ids) - 1))
        is_present = np.tri(padded.shape[1] + 1, padded.shape[1], -1, bool)  # by length

        def fill(rows: slice) -> None:
            codes = self.codes[self.offsets[rows.start] : self.offsets[rows.stop]]
            padded[rows][is_present.take(lengths[rows], axis=0)] = codes

        list(in_threads(fill, in_pieces(len(self))))
        return padded

    def span(self, rows: slice) -> "Itemsets":
        offsets = self.offsets[rows.start : rows.stop + 1]
        return Itemsets(self.item_ids, self.codes[offsets[0] : offsets[-1]], offsets - offsets[0], self.counts[rows])

    def take(self, rows: np.ndarray) -> "Itemsets":
        return Itemsets.of_padded(self.item_ids, self.padded().take(rows, axis=0), self.counts[rows])

    def commonest(self, n_sets: int) -> "Itemsets":
        rows = with_highest(self.counts, n_sets)
        found = Itemsets.by_count(self.item_ids, self.padded().take(rows, axis=0), self.counts[rows])
        return found.span(slice(0, min(n_sets, len(found))))

    @classmethod
    def by_count(cls, item_ids: np.ndarray, padded: np.ndarray, counts: np.ndarray) -> "Itemsets":
        """The commonest first. Ties go to the shorter, then to item order."""
        most = counts.max(initial=0)
        order = row_order(padded, (most - counts).astype(code_type(most)), lengths_of(padded))
        return cls.of_padded(item_ids, padded.take(order, axis=0), counts[order])


def require_room(n_sets: int, n_codes: int, n_items: int) -> None:
    memory.require_for_result(n_codes * (code_type(n_items).itemsize + 4) + 40 * n_sets, f"{n_sets:,} itemsets")
