"""Weights in fixed point, so that their sums are exact in any order. Weighted, every count is such a sum."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from rulelode.engine.data.items import values
from rulelode.messages import RulelodeError, counted, note

_MOST_DECIMALS = 6
_BITS = 30  # of the largest weight, where no decimal scale is exact
_EXACT_SUMS = 2**52
_ROUNDING = 2e-8  # of a share, from weights of _BITS bits
_FEW_WEIGHTS = 16
_MANY_COPIES = 30


class Extent(NamedTuple):
    """What choosing a scale needs to know of some rows' weights."""

    n_rows: int
    n_zeros: int
    largest: float
    decimals: int  # that spell them all; past the most that are tried, one more

    @classmethod
    def of(cls, weights: np.ndarray) -> "Extent":
        small = np.minimum(weights, _EXACT_SUMS)
        exact = (places for places in range(_MOST_DECIMALS + 1) if np.array_equal(small.round(places), small))
        n_rows = int(np.count_nonzero(weights))
        return cls(n_rows, len(weights) - n_rows, float(weights.max(initial=0)), next(exact, _MOST_DECIMALS + 1))


@dataclass(frozen=True)
class WeightScale:
    scale: float = 1  # fixed-point units in a weight of 1
    unit: float = 1  # fixed-point units that count as one row, in MDL, minimums, penalties and tests
    as_copies: bool = True
    is_rounded: bool = False  # the weights are not exact at this scale

    @classmethod
    def fitting(cls, name: str, extents: Sequence[Extent]) -> "WeightScale":
        """Whole numbers count as copies of their rows. For other weights, `of_mean_one` must follow."""
        n_rows = sum(extent.n_rows for extent in extents)
        n_zeros = sum(extent.n_zeros for extent in extents)
        if not n_rows:
            raise RulelodeError(f"Every weight in {name!r} is zero. At least one row needs a weight above zero.")
        if n_zeros:
            note(f"Left out {counted(n_zeros, 'row')} where the weight {name!r} is 0.")
        largest = max(extent.largest for extent in extents)
        decimals = max(extent.decimals for extent in extents)
        room = _EXACT_SUMS / n_rows if decimals == 0 else min(_EXACT_SUMS / n_rows, 2**_BITS)
        scale: float = 10**decimals
        if is_rounded := decimals > _MOST_DECIMALS or largest * scale > room:
            scale = 2.0 ** math.floor(math.log2(min(room, 2**_BITS)) - math.log2(largest))
        return cls(scale, scale, decimals == 0, is_rounded)

    def of_mean_one(self, total: int, n_rows: int) -> "WeightScale":
        if self.as_copies and total > _MANY_COPIES * n_rows * self.scale:
            note(
                "The weights are whole numbers, so each row counts as that many copies: "
                f"{total / self.scale / n_rows:,.0f} on average. "
                "If they are survey weights or amounts, divide them by their mean, or a model will trust single rows."
            )
        return self if self.as_copies else replace(self, unit=total / n_rows)

    def fixed(self, weights: np.ndarray) -> np.ndarray:
        """For weights above 0, which stay above 0."""
        return np.maximum(np.rint(weights * self.scale), 1).astype(np.int64)

    def least(self, n_rows: int) -> int:
        """A minimum of rows, as a count."""
        slack = _ROUNDING if self.is_rounded else 1e-15
        return n_rows if self.unit == 1 else max(1, math.ceil(min(n_rows, _EXACT_SUMS) * self.unit * (1 - slack)))

    def eased(self, share: float) -> float:
        """A threshold that a share still meets if only the rounding of the weights put it below."""
        return share * (1 - _ROUNDING) if self.is_rounded and share < 1 else share

    def in_rows(self, counts: np.ndarray) -> np.ndarray:
        return counts if self.unit == 1 else np.rint(counts / self.unit).astype(np.int64)


UNWEIGHTED = WeightScale()


def checked_weights(series: pl.Series) -> np.ndarray:
    weights = values.as_doubles(series, "number")
    if (n_missing := int(np.isnan(weights).sum())) > 0:
        raise RulelodeError(
            f"The weight {series.name!r} is missing in {counted(n_missing, 'row')}. Fill it in; 0 leaves a row out."
        )
    if len(bad := weights[(weights < 0) | (weights > 1e100) | ((weights > 0) & (weights < 1e-100))]):
        fault = "a negative weight" if bad[0] < 0 else "a weight outside 1e-100 to 1e100"
        raise RulelodeError(f"Column {series.name!r} has {fault}, {bad[0]:g}. Correct it; 0 leaves a row out.")
    return weights


def layers(weights: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Sets of rows, each with a weight. Those of a row's sets add up to its own, so bitmaps can count it."""
    distinct = np.unique(weights)
    if len(distinct) <= _FEW_WEIGHTS:
        yield from ((weight, weights == weight) for weight in distinct.tolist())
    else:
        used = int(np.bitwise_or.reduce(distinct))
        yield from ((1 << bit, weights >> bit & 1 == 1) for bit in range(used.bit_length()) if used >> bit & 1)
