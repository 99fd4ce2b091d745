"""What the search maximises: rows^a x (mean - overall mean), worked out on whole numbers so that ties are exact."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.segments.samples import Sample

_ROOM = 2.0**60  # for a sum over all the rows
_LEAST_ROOT = 0.05


class Objective(Protocol):
    """What a search needs of the rows."""

    @property
    def scale(self) -> float: ...

    @property
    def bound_scale(self) -> float: ...

    @property
    def exponents(self) -> tuple[float, float]: ...

    def amounts(self, sample: Sample) -> np.ndarray: ...


@dataclass(frozen=True)
class Quality:
    """A row's *excess* is its distance from the overall mean in the wanted direction, scaled to be at most 1.

    Segments are compared by their *merit*, weight x (mean excess)^(1/a), which is the quality to the power 1/a. By
    Hölder's inequality no set of rows has more merit than its parts have together, which is every bound of the search.
    Where a is near 0, that power would underflow, so a milder one is used, with weaker bounds.
    """

    class_id: int | None
    overall: float
    size_weight: float
    slope: float  # from a value's distance to its excess
    scale: float  # of excesses in fixed point
    bound_scale: float
    weight_beyond: int  # of the rows that have an excess

    @classmethod
    def of(
        cls, parts: Partitions[Sample], class_id: int | None, overall: float, size_weight: float, sign: int
    ) -> "Quality":
        def extent(sample: Sample) -> list[float]:
            distances, weights = sign * (sample.values(class_id) - overall), sample.weights()
            return [
                distances.max(initial=0),
                (weights * np.abs(distances)).sum(),
                weights.sum(),
                weights[distances > 0].sum(),
            ]

        extents = np.array(list(parts.map(extent)))
        furthest, (_, spread, weight, beyond) = extents[:, 0].max() or 1, extents.sum(axis=0)
        scale, bound_scale = (2.0 ** math.floor(math.log2(_ROOM / max(own, 1))) for own in (spread / furthest, weight))
        return cls(class_id, overall, size_weight, sign / furthest, scale, bound_scale, int(beyond))

    @property
    def exponents(self) -> tuple[float, float]:
        """Of the weight and of the mean excess, in a merit."""
        root = max(self.size_weight, _LEAST_ROOT)
        return self.size_weight / root, 1 / root

    def amounts(self, sample: Sample) -> np.ndarray:
        """[rows, 3]: each row's weight, its weighted excess, and its own merit rounded up."""
        excess, weights = (sample.values(self.class_id) - self.overall) * self.slope, sample.weights()
        amounts = np.empty((len(weights), 3), np.int64)
        amounts[:, 0], amounts[:, 1] = weights, np.rint(weights * excess * self.scale)
        amounts[:, 2] = np.ceil(weights * excess.clip(0) ** self.exponents[1] * self.bound_scale)
        return amounts
