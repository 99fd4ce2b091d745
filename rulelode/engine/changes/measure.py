"""A sum, mean, ratio or share of rows, before and after, and each row's part in its change."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.cubes import cell_sums
from rulelode.engine.segments.samples import Sample

# A mean is the ratio to a denominator of 1. A level is no change, but how far rows lie above their own side's ratio.
Kind = Literal["sum", "ratio", "share", "level"]
_ROOM = 2.0**40  # of all rows' sizes in fixed point, which leaves their products with a trend exact enough


def totals(sample: Sample) -> np.ndarray:
    """[before and after, 3]: rows, and the weighted sums of the numerator and denominator."""
    assert sample.binned.numbers is not None
    values, per, is_after, weights = sample.binned.numbers.take(sample.rows, axis=0).T
    sides = (is_after == side for side in (0, 1))
    return np.array([[own.sum(), (weights * values)[own].sum(), (weights * per)[own].sum()] for own in sides])


class Moved(NamedTuple):
    """Some rows' sums, in terms of the change."""

    size: float
    contribution: float
    squared_sizes: float
    products: float
    squared_contributions: float

    def minus(self, other: "Moved") -> "Moved":
        return Moved(*np.subtract(self, other).tolist())

    @property
    def trend(self) -> float:
        return self.contribution / self.size if self.size > 0 else 0

    def variance(self, trend: float) -> float:
        """Of the contribution less the trend's, if each row came by chance."""
        return max(0, self.squared_contributions - 2 * trend * self.products + trend**2 * self.squared_sizes)

    def deviations_from(self, rest: "Moved") -> float:
        """The standard errors by which these rows moved further up than the rest, for their size."""
        if min(self.size, rest.size) <= 0:
            return 0
        share, trend = (
            self.size / (self.size + rest.size),
            (self.contribution + rest.contribution) / (self.size + rest.size),
        )
        variance = (1 - share) ** 2 * self.variance(trend) + share**2 * rest.variance(trend)
        return (self.contribution - trend * self.size) / math.sqrt(variance) if variance > 0 else 0


@dataclass(frozen=True)
class Measure:
    """A row's *contribution* is its part of the change. Its *size* is what it would have of a change that all shared.

    It is the search's objective too, in which a segment's merit is its contribution less the trend's.
    """

    kind: Kind
    totals: np.ndarray  # of all the rows
    as_copies: bool
    size_scale: float = 1
    excess_scale: float = 1
    exponents = 1.0, 1.0
    scale = bound_scale = 2.0**18

    @classmethod
    def of(cls, kind: Kind, parts: Partitions[Sample], as_copies: bool) -> "Measure":
        return cls(kind, parts.total(totals), as_copies).as_kind(kind, parts)

    def as_kind(self, kind: Kind, parts: Partitions[Sample]) -> "Measure":
        """With the fixed-point scales that suit those rows."""
        plain = replace(self, kind=kind)
        if kind != "sum" and (self.totals[:, 2] <= 0).any():
            return plain
        extent = parts.total(lambda own: np.abs(plain._of_rows(own) * own.weights()).sum(axis=1))
        of_sizes, of_excess = (2.0 ** math.floor(math.log2(_ROOM / own)) if own else 1 for own in extent.tolist())
        return replace(plain, size_scale=of_sizes, excess_scale=of_excess)

    def levels(self, sums: np.ndarray) -> np.ndarray:
        """The measure of some rows, before and after."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.kind == "ratio":
                return np.where(sums[:, 2] != 0, sums[:, 1] / sums[:, 2], np.nan)
            return sums[:, 1] if self.kind == "sum" else sums[:, 2] / self.totals[:, 2]

    def figures(self, sums: np.ndarray) -> dict[str, Any]:
        """The rate effect is what its own mean did. The rest is mix: more or fewer such rows."""
        with np.errstate(divide="ignore", invalid="ignore"):
            levels, rates = self.levels(sums), np.where(sums[:, 2] != 0, sums[:, 1] / sums[:, 2], np.nan)
        if self.kind == "ratio":
            parts, shares = (sums[:, 1] - self._middle * sums[:, 2]) / self.totals[:, 2], sums[:, 2] / self.totals[:, 2]
        else:
            parts, shares = levels, sums[:, 2] * (self.kind == "sum")
        contribution, rate = float(parts[1] - parts[0]), float(np.nan_to_num(shares.mean() * (rates[1] - rates[0])))
        return {
            **{"rows_before": int(sums[0, 0]), "rows_after": int(sums[1, 0]), "before": levels[0], "after": levels[1]},
            **{"contribution": contribution, "rate_effect": rate, "mix_effect": contribution - rate},
        }

    def moved(self, parts: Partitions[Sample]) -> Moved:
        def of_part(sample: Sample) -> np.ndarray:
            (sizes, contributions), weights = self._of_rows(sample), sample.weights().astype(np.float64)
            twice = weights if self.as_copies else weights * weights
            terms = weights * sizes, weights * contributions, twice * sizes**2, twice * sizes * contributions
            return np.array([*(own.sum() for own in terms), twice @ contributions**2])

        return Moved(*parts.total(of_part).tolist())

    def of_conditions(self, parts: Partitions[Sample], conditions: Conditions) -> tuple[np.ndarray, np.ndarray]:
        """The size and the contribution of each condition's rows."""
        sizes, moves, _ = conditions.totals(cell_sums(parts, conditions, range(len(conditions.columns)), self)).T
        return np.maximum(sizes, 1) / self.size_scale, moves / (self.excess_scale * self.scale)

    def amounts(self, sample: Sample) -> np.ndarray:
        sizes, contributions = self._of_rows(sample) * sample.weights()
        excess = np.rint(contributions * (self.excess_scale * self.scale))
        return np.column_stack([np.ceil(sizes * self.size_scale), excess, np.abs(excess)]).astype(np.int64)

    @property
    def _middle(self) -> float:
        return float(self.levels(self.totals).mean())

    def _of_rows(self, sample: Sample) -> np.ndarray:
        """Sizes and contributions [2, rows], for a weight of 1."""
        assert sample.binned.numbers is not None
        values, per, is_after, _ = sample.binned.numbers.take(sample.rows, axis=0).T
        if self.kind == "sum":
            return np.array([np.abs(values), np.where(is_after, values, -values)])
        scales = np.where(is_after, 1 / self.totals[1, 2], -1 / self.totals[0, 2])
        sizes = np.abs(per * scales) / 2
        if self.kind == "level":
            ratios = self.totals[:, 1] / self.totals[:, 2]
            return np.array([sizes, np.abs(scales) / 2 * (values - np.where(is_after, *ratios[::-1]) * per)])
        return np.array([sizes, scales * (per if self.kind == "share" else values - self._middle * per)])
