"""A list of segments, measured in some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add
from typing import Any, Self

import numpy as np

from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.segments import testing
from rulelode.engine.segments.samples import Sample, Sums

Segment = Sequence[Item]


def sign_of(direction: str) -> int:
    return 1 if direction == "high" else -1


@dataclass(frozen=True)
class Population:
    """The rows that segments are compared with, and the target: a class as 0 and 1, or a number."""

    parts: Partitions[Sample]
    columns: Sequence[Column]
    class_id: int | None
    weight_scale: WeightScale

    def within(self, segment: Segment) -> Self:
        return replace(self, parts=self.parts.derive(lambda own: own.meeting(self.columns, segment)))

    def outside(self, segment: Segment) -> Self:
        return replace(self, parts=self.parts.derive(lambda own: own.without(own.meeting(self.columns, segment))))

    @cached_property
    def whole(self) -> Sums:
        centre = 0.0 if self.class_id is not None else self._total(0).mean  # sums of 0 and 1 are exact
        return self._total(centre if np.isfinite(centre) else 0)

    def _total(self, centre: float) -> Sums:
        return self.parts.total(lambda own: Sums.of(own, self.class_id, centre))

    def sums(self, segments: Sequence[Segment], centre: float, in_turn: bool = False) -> list[Sums]:
        """Of each one's rows. `in_turn`, of those that no earlier one matches."""

        def of_part(own: Sample) -> list[Sums]:
            found = []
            for segment in segments:
                matching = own.meeting(self.columns, segment)
                found.append(Sums.of(matching, self.class_id, centre))
                own = own.without(matching) if in_turn else own
            return found

        by_part = self.parts.map(of_part)
        totals = next(by_part)
        for more in by_part:
            totals = list(map(add, totals, more))
        return totals

    def figures(self, segments: Sequence[Segment]) -> list[dict[str, Any]]:
        """What each holds, and what the list holds down to it."""
        whole, scale = self.whole, self.weight_scale.scale
        found, so_far = [], Sums(whole.centre)
        for own, new in zip(self.sums(segments, whole.centre), self.sums(segments, whole.centre, True), strict=True):
            so_far += new
            found.append(
                {
                    **{"rows": int(own.rows), "mean": own.mean, "overall": whole.mean},
                    **{"new_rows": int(new.rows), "new_mean": new.mean},
                    "covered": so_far.positives / whole.positives if whole.positives else np.nan,
                    "covered_rows": so_far.weight / whole.weight if whole.weight else np.nan,
                    **{"n_rows": int(whole.rows), "weight": own.weight / scale},
                }
            )
        return found

    def tests(self, segments: Sequence[Segment], sign: int, in_turn: bool) -> list[dict[str, Any]]:
        """`in_turn`, a segment must also stand out without the rows of earlier ones, on whose merit it cannot pass."""
        whole, kind = self.whole, (self.class_id is not None, self.weight_scale.as_copies)
        of_all = self.sums(segments, whole.centre)
        of_new = self.sums(segments, whole.centre, True) if in_turn else of_all
        return [
            {
                "holdout_mean": own.mean,
                **dict(zip(("lower", "upper"), testing.interval(own, *kind), strict=True)),
                "p_value": float(max(testing.p_value(each, whole, sign, *kind) for each in {own, new})),
            }
            for own, new in zip(of_all, of_new, strict=True)
        ]
