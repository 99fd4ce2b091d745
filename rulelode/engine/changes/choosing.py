"""The segments of a change. Each departs most from the trend of the rows that the earlier ones left."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulelode.engine.changes.measure import Measure, Moved
from rulelode.engine.data.items.columns import Item
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.cubes import cell_sums
from rulelode.engine.segments.figures import Population
from rulelode.engine.segments.search import SubgroupSearch
from rulelode.engine.segments.tidying import Chosen, bases_of
from rulelode.messages import progress

_NEARLY = 0.9  # of the best departure, that a tighter description must keep


@dataclass(frozen=True)
class Chooser:
    conditions: Conditions
    measure: Measure
    searched: Population
    held_out: Population
    top: int

    def segments(self, max_conditions: int, most_triples: int) -> Iterator[tuple[list[Item], float]]:
        """Each with its two-sided p-value in the held-out rows, or 1 if they moved the other way."""
        measure, left, held_out = self.measure, self.searched, self.held_out
        search = SubgroupSearch(self.conditions, left.parts, measure, 1, most_triples)
        for number in range(1, self.top + 1):
            progress(f"Looking for segment {number:,}")
            trend, least, options = measure.moved(left.parts).trend, 0.0, []
            for sign in (1, -1):
                search.turn(sign, trend * measure.excess_scale / measure.size_scale)
                for found in search.best(1, max_conditions, number == self.top and sign < 0, _NEARLY * least):
                    least = max(least, -found.negated_merit)
                    options.append((-found.negated_merit, sign, found.conditions))
            # Rows and all the others depart equally far. Of those two, the ones that moved are the explanation.
            near = [
                (abs(self._moved(left, own).trend), sign, own)
                for merit, sign, own in options
                if merit >= _NEARLY * least
            ]
            if not near:
                return
            _, sign, chosen = max(near)
            chosen = self._earned(self._tightest(chosen, left, sign, trend, max_conditions), left, sign)
            segment = self.conditions.items(chosen)
            inside, held_out = held_out.within(segment), held_out.outside(segment)
            deviations = sign * measure.moved(inside.parts).deviations_from(measure.moved(held_out.parts))
            yield segment, min(1, math.erfc(deviations / math.sqrt(2)))
            taken, left = left.within(segment), left.outside(segment)
            if number < self.top:
                search.remove(taken.parts, left.parts)

    def _moved(self, rows: Population, chosen: Chosen) -> Moved:
        return self.measure.moved(rows.within(self.conditions.items(chosen)).parts)

    def _tightest(self, chosen: Chosen, left: Population, sign: int, trend: float, max_conditions: int) -> Chosen:
        """Rows that did nothing cost a departure nothing. So conditions are added or exchanged to shed them."""
        conditions, measure, own = self.conditions, self.measure, self._moved(left, chosen)
        departure = sign * (own.contribution - trend * own.size)
        least, densest = _NEARLY * departure, departure**2 / max(own.size, 1e-300)
        for _ in range(max_conditions):
            before = chosen
            for base in bases_of(before, max_conditions):
                cells = cell_sums(
                    left.within(conditions.items(base)).parts, conditions, range(len(conditions.columns)), measure
                )
                sizes, moves, _ = conditions.totals(cells).T
                sizes = np.maximum(sizes, 1) / measure.size_scale
                departures = sign * (moves / (measure.excess_scale * measure.scale) - trend * sizes)
                densities = departures**2 / sizes * ((departures >= least) & conditions.may_join(base))
                added = int(np.lexsort((conditions.costs, -densities))[0])
                if densities[added] > densest * (1 + 1e-6):
                    chosen, densest = (*base, added), densities[added]
            if chosen == before:
                break
        return chosen

    def _earned(self, chosen: Chosen, left: Population, sign: int) -> Chosen:
        """A condition or a bound goes, unless the rows that it removes moved less by more than chance."""
        while wider := list(self.conditions.wider(chosen)):
            own = self._moved(left, chosen)
            deviations, weakest = min(
                (sign * own.deviations_from(self._moved(left, each).minus(own)), each) for each in wider
            )
            if deviations >= self.conditions.by_chance:
                break
            chosen = weakest
        return chosen
