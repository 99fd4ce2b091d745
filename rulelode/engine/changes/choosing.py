"""The segments of a change. Each departs most from the trend of the rows that the earlier ones left."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

from rulelode.engine.changes.candidates import Candidate, Departure, largest_mix
from rulelode.engine.changes.measure import Kind, Measure
from rulelode.engine.data.items.columns import Item
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.figures import Population
from rulelode.engine.segments.search import SubgroupSearch
from rulelode.messages import progress

_CLEARLY = 1.5  # times the best departure, for a shift in the mix to go before it
_SURER = 0.5  # standard errors, for a smaller departure to go before the largest
_ANY = 1e-6  # standard errors, where the rows are all there is and nothing is tested
_ALSO_MEASURED: dict[Kind, list[Kind]] = {"ratio": ["share", "level"], "sum": ["ratio"], "share": []}


@dataclass(frozen=True)
class ChangeChooser:
    conditions: Conditions
    measure: Measure
    searched: Population
    held_out: Population | None
    top: int

    def segments(self, max_conditions: int, most_triples: int) -> Iterator[tuple[list[Item], float]]:
        """Each with its two-sided p-value in the held-out rows, or 1 if they moved the other way."""
        left, held_out, searches = self.searched, self.held_out, dict[Kind, SubgroupSearch]()
        measures = {kind: self.measure.as_kind(kind, left.parts) for kind in _ALSO_MEASURED[self.measure.kind]}
        by_chance = self.conditions.by_chance if held_out else _ANY

        def largest(own: Departure) -> Candidate | None:
            if (kind := own.measure.kind) not in searches:
                searches[kind] = SubgroupSearch(self.conditions, left.parts, own.measure, 1, most_triples)
            return own.largest(searches[kind])

        for number in range(1, self.top + 1):
            progress(f"Looking for segment {number:,}")
            departure = Departure(self.conditions, self.measure, left, max_conditions, by_chance)
            if (best := largest(departure)) and (z := self._z(best, left)) < 2 * by_chance:
                others = [departure.surest()]
                if self.measure.kind == "sum":
                    # A sum is as unsure as its number of rows, which hides a move that the mean shows clearly.
                    of_mean = Departure(self.conditions, measures["ratio"], left, max_conditions, by_chance)
                    others += [largest(of_mean), of_mean.surest()]
                other_z, other = max(((self._z(own, left), own) for own in others), key=itemgetter(0))
                best = other if other_z > max(by_chance, z + _SURER) else best
            if self.measure.kind == "ratio":
                mix = largest_mix(self.conditions, measures["share"], measures["level"], left)
                if mix and mix.effect > _CLEARLY * (best.effect if best else 0) and self._z(mix, left) > by_chance:
                    best = mix
            if best is None:
                return
            segment = self.conditions.items(best.chosen)
            yield segment, min(1, math.erfc(self._z(best, held_out) / math.sqrt(2))) if held_out else 0
            taken, left, held_out = left.within(segment), left.outside(segment), held_out and held_out.outside(segment)
            for search in searches.values() if number < self.top else ():
                search.remove(taken.parts, left.parts)

    def _z(self, candidate: Candidate | None, rows: Population) -> float:
        """The standard errors by which it stands apart among these rows."""
        if candidate is None:
            return -math.inf
        segment = self.conditions.items(candidate.chosen)
        inside, outside = rows.within(segment).parts, rows.outside(segment).parts
        return min(sign * own.moved(inside).deviations_from(own.moved(outside)) for own, sign in candidate.signs)
