"""The exact best of many conjunctions is a little too clever. Where a holdout will test it, it is tidied first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.cubes import cell_sums
from rulelode.engine.segments.figures import Population, Segment
from rulelode.engine.segments.quality import Quality
from rulelode.engine.segments.samples import Sums

Chosen = tuple[int, ...]  # conditions

_LEAST_GAIN = 0.01  # of a segment's quality, that a condition must bring
_MOST_OVERLAP = 0.15  # Jaccard's, with an earlier segment
_LEAST_KEPT = 0.8  # of its quality, by a description that overlaps less


def bases_of(chosen: Chosen, max_conditions: int) -> list[Chosen]:
    """What a condition could be added to, so as to exchange one or lengthen the conjunction."""
    shorter = [(*chosen[:place], *chosen[place + 1 :]) for place in range(len(chosen))]
    return [*shorter, *[chosen] * (len(chosen) < max_conditions)]


@dataclass(frozen=True)
class Tidier:
    conditions: Conditions
    population: Population  # all the searched rows
    quality: Quality
    least_weight: int
    max_conditions: int

    def tidied(self, chosen: Chosen, left: Population, earlier: Sequence[Segment]) -> Chosen:
        """`left` are the rows that the `earlier` segments leave."""
        chosen = self._earned(chosen, left)
        return self._distinct(chosen, left, earlier) if earlier else chosen

    def quality_of(self, sums: Sums) -> float:
        excess = math.copysign(1, self.quality.slope) * (sums.mean - self.quality.overall)
        return float((sums.weight / self.population.weight_scale.scale) ** self.quality.size_weight * excess)

    def _earned(self, chosen: Chosen, left: Population) -> Chosen:
        """The search trims noise too. So a condition or a bound goes, unless the rows that it removes
        differ from the rest by more than the best of all conditions would by chance, and that matters.
        """
        while wider := list(self.conditions.wider(chosen)):
            own, *others = left.sums(
                [self.conditions.items(each) for each in (chosen, *wider)], self.population.whole.centre
            )
            idle = [
                (self.quality_of(sums), conditions)
                for sums, conditions in zip(others, wider, strict=True)
                if self.quality_of(sums) > (1 - _LEAST_GAIN) * self.quality_of(own)
                or (self.quality_of(sums) > 0 and self._deviations(own, sums) < self.conditions.by_chance)
            ]
            if not idle:
                break
            chosen = max(idle)[1]
        return chosen

    def _deviations(self, own: Sums, wider: Sums) -> float:
        """How many standard errors part a segment's mean from that of the further rows in a wider one."""
        further, as_copies = wider - own, self.population.weight_scale.as_copies
        error = math.sqrt(wider.variance * (1 / own.size(as_copies) + 1 / further.size(as_copies)))
        return abs(own.mean - further.mean) / error if error else 0

    def _distinct(self, chosen: Chosen, left: Population, earlier: Sequence[Segment]) -> Chosen:
        """A description that also fits an earlier segment's rows would borrow their rate, and read like a repeat.

        So one condition is added or exchanged to leave those rows out, if that keeps most of the quality.
        """
        conditions, centre, items = self.conditions, self.population.whole.centre, self.conditions.items(chosen)
        rows = self.population.within(items)
        own, *shared = (each.weight for each in rows.sums([[], *earlier], centre))
        sizes = [each.weight for each in self.population.sums(earlier, centre)]
        overlaps = [both / (own + size - both) for both, size in zip(shared, sizes, strict=True)]
        if max(overlaps) <= _MOST_OVERLAP:
            return chosen
        repeated, size = earlier[int(np.argmax(overlaps))], sizes[int(np.argmax(overlaps))]
        best, least = chosen, _LEAST_KEPT * self.quality_of(left.sums([items], centre)[0])
        for base in bases_of(chosen, self.max_conditions):
            items = conditions.items(base)
            rows = self.population.within(items)
            new, every, both = map(self._by_condition, (left.within(items), rows, rows.within(repeated)))
            is_fit = (both[:, 0] <= _MOST_OVERLAP * (every[:, 0] + size - both[:, 0])) & (
                new[:, 0] >= self.least_weight
            )
            if len(fit := np.flatnonzero(is_fit & conditions.may_join(base))):
                qualities = new[fit, 1] * new[fit, 0] ** (self.quality.size_weight - 1.0)
                added = int(fit[np.lexsort((conditions.costs[fit], -qualities))[0]])
                if (quality := self.quality_of(left.sums([conditions.items((*base, added))], centre)[0])) > least:
                    best, least = (*base, added), quality
        return best

    def _by_condition(self, rows: Population) -> np.ndarray:
        places = range(len(self.conditions.columns))
        return self.conditions.totals(cell_sums(rows.parts, self.conditions, places, self.quality))
