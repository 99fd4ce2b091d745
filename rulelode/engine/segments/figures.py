"""A list of segments, measured in some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
        """Sums of 0 and 1 are exact as they are."""
        (found,) = self.sums([[]], 0)
        return found if self.class_id is not None or not found.weight else self.sums([[]], found.mean)[0]

    def sums(self, segments: Sequence[Segment], centre: float) -> list[Sums]:
        return self._all_and_new(segments, centre)[0]

    def _all_and_new(self, segments: Sequence[Segment], centre: float) -> tuple[list[Sums], list[Sums]]:
        """Of each one's rows, and of those that no earlier one matches."""
        found = self.parts.total(lambda own: own.sums(self.columns, segments, self.class_id, float(centre)))
        every, new = ([Sums(centre, *row) for row in own.tolist()] for own in (found.sum(axis=1), found[:, 1]))
        return every, new

    def figures(self, segments: Sequence[Segment]) -> list[dict[str, Any]]:
        """What each holds, and what the list holds down to it."""
        whole, scale = self.whole, self.weight_scale.scale
        found, so_far = [], Sums(whole.centre)
        for own, new in zip(*self._all_and_new(segments, whole.centre), strict=True):
            so_far += new
            found.append(
                {
                    **{"rows": int(own.rows), "mean": own.mean, "overall": whole.mean},
                    **{"new_rows": int(new.rows), "new_mean": new.mean},
                    "covered": so_far.positives / whole.positives if whole.positives else np.nan,
                    "covered_rows": so_far.weight / whole.weight if whole.weight else np.nan,
                    **{"n_rows": int(whole.rows), "weight": own.weight / scale},
                    "support": own.weight / whole.weight if whole.weight else np.nan,
                }
            )
        return found

    def tests(self, segments: Sequence[Segment], sign: int, in_turn: bool) -> list[dict[str, Any]]:
        """`in_turn`, a segment must also stand out without the rows of earlier ones, on whose merit it cannot pass."""
        whole, kind = self.whole, (self.class_id is not None, self.weight_scale.as_copies)
        of_all, of_new = self._all_and_new(segments, whole.centre)
        return [
            {
                "holdout_mean": own.mean,
                **dict(zip(("lower", "upper"), testing.interval(own, *kind), strict=True)),
                "p_value": float(
                    max(testing.p_value(each, whole, sign, *kind) for each in {own, new if in_turn else own})
                ),
            }
            for own, new in zip(of_all, of_new, strict=True)
        ]
