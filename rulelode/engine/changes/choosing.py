"""The segments of a change. Each departs most from the trend of the rows that the earlier ones left."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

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
        kinds: list[Kind] = ["share", "level"] if self.measure.kind == "ratio" else ["ratio"]
        measures = {kind: self.measure.as_kind(kind, left.parts) for kind in kinds} | {self.measure.kind: self.measure}
        by_chance = self.conditions.by_chance if held_out else _ANY

        def departure(kind: Kind) -> Departure:
            return Departure(self.conditions, measures[kind], left, max_conditions, by_chance)

        def largest(kind: Kind) -> Candidate | None:
            if kind not in searches:
                searches[kind] = SubgroupSearch(self.conditions, left.parts, measures[kind], 1, most_triples)
            return departure(kind).largest(searches[kind])

        for number in range(1, self.top + 1):
            progress(f"Looking for segment {number:,}")
            best = largest(kind := self.measure.kind)
            if best and self._z(best, left) < 2 * by_chance:
                # A sum is as unsure as its number of rows, which hides a move that the segment's mean shows clearly.
                others = [largest("ratio"), departure("ratio").surest()] if kind == "sum" else []
                surest = max([*others, departure(kind).surest()], key=lambda own: self._z(own, left))
                best = surest if self._z(surest, left) > max(by_chance, self._z(best, left) + _SURER) else best
            if kind == "ratio":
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
