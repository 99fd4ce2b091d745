"""Some of the rows, with the target's value and a weight for each; and their sums."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.runtime.arrays import offsets_of
from rulelode.engine.runtime.partitions import Partitions
from rulelode.messages import note


@dataclass(frozen=True)
class Sample:
    """One partition's part of it."""

    binned: BinnedRows
    rows: np.ndarray  # positions in it

    @classmethod
    def of(cls, binned: BinnedRows) -> "Sample":
        """Its rows that have weight."""
        return cls(binned, np.arange(len(binned)) if binned.weights is None else np.flatnonzero(binned.weights))

    def weights(self) -> np.ndarray:
        weights = self.binned.weights_of(self.rows)
        return np.ones(len(self.rows), np.int64) if weights is None else weights

    def values(self, class_id: int | None) -> np.ndarray:
        """A numeric target's, or 1 for the class and 0 for the others."""
        if self.binned.numbers is not None:
            return self.binned.numbers.take(self.rows)
        return (self.binned.classes.take(self.rows) == class_id).astype(np.float64)

    def at(self, rows: np.ndarray) -> "Sample":
        return Sample(self.binned, rows)

    def meeting(self, columns: Sequence[Column], items: Iterable[Item]) -> "Sample":
        rows = self.rows
        for item in items:
            column = columns[item.column_id]
            is_met = np.zeros(column.unseen_bin_code + 1, bool)
            is_met[column.bin_codes_meeting(item)] = True
            rows = rows.compress(is_met.take(self.binned.columns[item.column_id].take(rows)))
        return self.at(rows)

    def sums(
        self, columns: Sequence[Column], segments: Sequence[Sequence[Item]], class_id: int | None, centre: float
    ) -> np.ndarray:
        """As `sum_rows` gives them."""
        from rulelode.engine.segments.sum_kernels import sum_rows

        items = {item: place for place, item in enumerate(dict.fromkeys(chain.from_iterable(segments)))}
        codes = {own: self.binned.columns[own].take(self.rows) for own in {item.column_id for item in items}}
        is_met = np.zeros((len(items) + 1, -(-len(self.rows) // 64) * 8), np.uint8)
        masks = (columns[item.column_id].meets(item, codes[item.column_id]) for item in items)
        for row, mask in zip(is_met, chain(masks, [np.ones(len(self.rows), bool)]), strict=True):
            row[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
        padded = np.full((len(segments), max(map(len, segments), default=0)), -1, np.int32)
        for place, segment in enumerate(segments):
            padded[place, : len(segment)] = [items[item] for item in segment]
        sums = np.zeros((len(segments), 2, len(Sums._fields) - 1))
        sum_rows(is_met.view(np.uint64), padded, self.values(class_id), self.weights().astype(np.float64), centre, sums)
        return sums

    def without(self, other: "Sample") -> "Sample":
        is_gone = np.zeros(len(self.binned), bool)
        is_gone[other.rows] = True
        return self.at(self.rows.compress(~is_gone.take(self.rows)))


def split(rows: Rows, share: float, seed: int) -> tuple[Partitions[Sample], Partitions[Sample]]:
    """The rows to search, and those held out. A row's lot depends only on its place, and each copy has one."""
    firsts, has_copies = (
        offsets_of(np.array(list(rows.parts.map(len)))),
        rows.is_weighted and rows.weight_scale.as_copies,
    )

    if has_copies and share:
        note("Whole weights count as copies of a row in the tests. If they are no counts, divide them by their mean.")

    def drawn(number: int, part: BinnedRows) -> tuple[tuple[Sample, Sample], None]:
        lots = np.random.Generator(np.random.PCG64(seed).advance(int(firsts[number]))).random(len(part))
        if not has_copies:
            return (Sample(part, np.flatnonzero(lots >= share)), Sample(part, np.flatnonzero(lots < share))), None
        from scipy.stats import binom

        held = binom.ppf(lots, part.weights, share).clip(0).astype(np.int64)
        return (Sample.of(replace(part, weights=part.weights - held)), Sample.of(replace(part, weights=held))), None

    both, _ = rows.parts.map_partitions(drawn)
    return both.derive(lambda pair: pair[0]), both.derive(lambda pair: pair[1])


class Sums(NamedTuple):
    """Values are taken from a `centre` near their mean, so that their squares keep their digits."""

    centre: float
    rows: float = 0
    weight: float = 0  # in fixed point
    squared_weights: float = 0
    total: float = 0
    squares: float = 0
    positives: float = 0  # the sum of the values above 0 themselves

    def __add__(self, other: "Sums") -> "Sums":  # type: ignore[override]
        return Sums(self.centre, *(own + more for own, more in zip(self[1:], other[1:], strict=True)))

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.centre, *(own - less for own, less in zip(self[1:], other[1:], strict=True)))

    @property
    def mean(self) -> float:
        return self.centre + self.total / self.weight if self.weight > 0 else np.nan

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.weight - (self.total / self.weight) ** 2) if self.weight > 0 else np.nan

    def size(self, as_copies: bool) -> float:
        """How many independent rows it is worth. For weights that are no copies, that is Kish's effective size."""
        return self.weight if as_copies or self.weight <= 0 else self.weight**2 / self.squared_weights
