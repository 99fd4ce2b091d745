"""One list of segments. Each is the best among the rows that the earlier ones left, against the mean of all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulelode.engine.data.items.columns import Item
from rulelode.engine.mining.thresholds import least_count
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.figures import Population, sign_of
from rulelode.engine.segments.quality import Quality
from rulelode.engine.segments.samples import Sums
from rulelode.engine.segments.search import SubgroupSearch
from rulelode.messages import progress
from rulelode.options.segments import SegmentOptions

_LEAST_SHARE = 0.01  # of the rows beyond the overall mean. Fewer would be a few outliers, which no test confirms
_LEAST_GAIN = 0.01  # of a segment's quality, that a condition must bring


@dataclass(frozen=True)
class Chooser:
    options: SegmentOptions
    conditions: Conditions
    population: Population

    def segments(self, max_conditions: int, most_triples: int) -> Iterator[tuple[list[Item], float]]:
        """Each with its quality."""
        options, left, whole = self.options, self.population, self.population.whole
        if not (whole.weight and whole.variance):
            return
        quality = Quality.of(left.parts, left.class_id, whole.mean, options.size_weight, sign_of(options.direction))
        search = SubgroupSearch(self.conditions, left.parts, quality, self._least_weight(quality), most_triples)
        if options.overlap:
            segments = [self._items(found.conditions) for found in search.best(options.top, max_conditions)]
            yield from zip(segments, map(self._quality, left.sums(segments, whole.centre)), strict=True)
            return
        for number in range(1, options.top + 1):
            progress(f"Looking for segment {number:,}")
            if not (found := search.best(1, max_conditions, is_last=number == options.top)):
                return
            chosen = self._earned(found[0].conditions, left) if options.holdout else found[0].conditions
            segment = self._items(chosen)
            taken, left = left.within(segment), left.outside(segment)
            yield segment, self._quality(taken.sums([[]], whole.centre)[0])
            if number < options.top:
                search.remove(taken.parts, left.parts)

    def _items(self, conditions: tuple[int, ...]) -> list[Item]:
        return sorted(map(self.conditions.item, conditions), key=lambda item: item.column_id)

    def _least_weight(self, quality: Quality) -> int:
        options, scale = self.options, self.population.weight_scale
        if options.min_count:
            return math.ceil(scale.least(options.min_count) * (1 - options.holdout))
        if options.min_support:
            return least_count(scale.eased(options.min_support), int(self.population.whole.weight))
        return max(1, int(_LEAST_SHARE * quality.weight_beyond)) if options.holdout else 1

    def _quality(self, sums: Sums) -> float:
        excess = sign_of(self.options.direction) * (sums.mean - self.population.whole.mean)
        return float((sums.weight / self.population.weight_scale.scale) ** self.options.size_weight * excess)

    def _earned(self, chosen: tuple[int, ...], left: Population) -> tuple[int, ...]:
        """The best of many conjunctions trims noise too. So a condition or a bound goes, unless the rows that it
        removes differ from the rest by more than the best of all conditions would by chance, and that matters.
        """
        by_chance = math.sqrt(2 * math.log(len(self.conditions) + 1))
        while wider := list(self._wider(chosen)):
            own, *others = left.sums([self._items(each) for each in (chosen, *wider)], self.population.whole.centre)
            idle = [
                (self._quality(sums), conditions)
                for sums, conditions in zip(others, wider, strict=True)
                if self._quality(sums) > (1 - _LEAST_GAIN) * self._quality(own)
                or (self._quality(sums) > 0 and self._deviations(own, sums) < by_chance)
            ]
            if not idle:
                break
            chosen = max(idle)[1]
        return chosen

    def _wider(self, chosen: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """With one condition fewer, or one bound."""
        conditions = self.conditions
        for place, condition in enumerate(chosen):
            for instead in [(), *((own,) for own in conditions.one_sided(condition))]:
                wider = (*chosen[:place], *instead, *chosen[place + 1 :])
                if wider and np.bitwise_or.reduce(conditions.meets[list(wider)]) == conditions.required:
                    yield wider

    def _deviations(self, own: Sums, wider: Sums) -> float:
        """How many standard errors part a segment's mean from that of the further rows in a wider one."""
        further, as_copies = wider - own, self.population.weight_scale.as_copies
        error = math.sqrt(wider.variance * (1 / own.size(as_copies) + 1 / further.size(as_copies)))
        return abs(own.mean - further.mean) / error if error else 0
