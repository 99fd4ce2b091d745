"""One list of segments. Each is the best among the rows that the earlier ones left, against the mean of all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from rulelode.engine.data.items.columns import Item
from rulelode.engine.mining.thresholds import least_count
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.figures import Population, sign_of
from rulelode.engine.segments.quality import Quality
from rulelode.engine.segments.search import SubgroupSearch
from rulelode.engine.segments.tidying import Tidier
from rulelode.messages import progress
from rulelode.options.segments import SegmentOptions

_LEAST_SHARE = 0.01  # of the rows beyond the overall mean. Fewer would be a few outliers, which no test confirms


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
        least_weight, earlier = self._least_weight(quality), list[list[Item]]()
        search = SubgroupSearch(self.conditions, left.parts, quality, least_weight, most_triples)
        tidier = Tidier(self.conditions, left, quality, least_weight, max_conditions)
        if options.overlap:
            segments = [self.conditions.items(found.conditions) for found in search.best(options.top, max_conditions)]
            yield from zip(segments, map(tidier.quality_of, left.sums(segments, whole.centre)), strict=True)
            return
        for number in range(1, options.top + 1):
            progress(f"Looking for segment {number:,}")
            if not (found := search.best(1, max_conditions, is_last=number == options.top)):
                return
            chosen = tidier.tidied(found[0].conditions, left, earlier) if options.holdout else found[0].conditions
            earlier.append(segment := self.conditions.items(chosen))
            taken, left = left.within(segment), left.outside(segment)
            yield segment, tidier.quality_of(taken.sums([[]], whole.centre)[0])
            if number < options.top:
                search.remove(taken.parts, left.parts)

    def _least_weight(self, quality: Quality) -> int:
        options, scale = self.options, self.population.weight_scale
        if options.min_count:
            return math.ceil(scale.least(options.min_count) * (1 - options.holdout))
        if options.min_support:
            return least_count(scale.eased(options.min_support), int(self.population.whole.weight))
        return max(1, int(_LEAST_SHARE * quality.weight_beyond)) if options.holdout else 1
