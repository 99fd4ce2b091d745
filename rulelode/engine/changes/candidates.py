"""What might explain a change: the rows that depart most from its trend, or a shift between a high and a low group."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelode.engine.changes.measure import Measure, Moved
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.figures import Population
from rulelode.engine.segments.search import SubgroupSearch
from rulelode.engine.segments.tidying import Chosen, bases_of

_NEARLY = 0.9  # of the best departure, that a tighter description must keep
_OPENINGS = 4
_ROUNDING = 1e-9


class Candidate(NamedTuple):
    chosen: Chosen
    signs: list[tuple[Measure, int]]  # the ways in which it must stand apart from the other rows
    effect: float  # in the units of the change


@dataclass(frozen=True)
class Departure:
    conditions: Conditions
    measure: Measure
    rows: Population
    max_conditions: int
    least_deviations: float  # that a condition must earn
    _known: dict[Chosen, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def largest(self, search: SubgroupSearch) -> Candidate | None:
        """In either direction. The search holds the same rows."""
        least, found = 0.0, []
        for sign in (1, -1):
            search.turn(sign, self._whole.trend * self.measure.excess_scale / self.measure.size_scale)
            for own in search.best(1, self.max_conditions, False, _NEARLY * least):
                least = max(least, -own.negated_merit)
                found.append((-own.negated_merit, sign, own.conditions))
        # Rows and all the others depart equally far. Of those two, the ones that moved are the explanation.
        near = [(abs(self._moved(own).trend), sign, own) for merit, sign, own in found if merit >= _NEARLY * least]
        if not near:
            return None
        _, sign, chosen = max(near)
        if (effect := self._departure(chosen, sign)) <= _ROUNDING * self._whole.squared_contributions**0.5:
            return None
        return Candidate(
            self._earned(self._tightest(chosen, sign, effect, _NEARLY), sign), [(self.measure, sign)], effect
        )

    def surest(self) -> Candidate | None:
        """Large segments depart far by chance, and hide a small one. This climbs by departure over the root of size."""
        conditions = self.conditions
        by_density = np.argsort(-self._densities(())[0], kind="stable")
        _, firsts = np.unique(conditions.places[by_density], return_index=True)  # each column's best
        openings = [(own,) for own in by_density[np.sort(firsts)[:_OPENINGS]].tolist()]
        densest, chosen, sign = 0.0, Chosen(), 1
        for base in [(), *openings] if self.max_conditions > 1 else [()]:
            densities, departures = self._densities(base)
            densities = densities * conditions.may_join(base)
            if densities.max(initial=0) > densest:
                added = int(densities.argmax())
                densest, chosen, sign = densities[added], (*base, added), int(np.sign(departures[added]))
        if not chosen:
            return None
        chosen = self._earned(self._tightest(chosen, sign, self._departure(chosen, sign), 0), sign)
        return Candidate(chosen, [(self.measure, sign)], self._departure(chosen, sign))

    def _densities(self, base: Chosen) -> tuple[np.ndarray, np.ndarray]:
        """With each condition added: the squared departure for its size, and the departure."""
        if (base := tuple(sorted(base))) not in self._known:
            inside = self.rows.within(self.conditions.items(base))
            sizes, moves = self.measure.of_conditions(inside.parts, self.conditions)
            departures = moves - self._whole.trend * sizes
            self._known[base] = departures**2 / sizes, departures
        return self._known[base]

    @cached_property
    def _whole(self) -> Moved:
        return self.measure.moved(self.rows.parts)

    def _moved(self, chosen: Chosen) -> Moved:
        return self.measure.moved(self.rows.within(self.conditions.items(chosen)).parts)

    def _departure(self, chosen: Chosen, sign: int) -> float:
        own = self._moved(chosen)
        return sign * (own.contribution - self._whole.trend * own.size)

    def _tightest(self, chosen: Chosen, sign: int, departure: float, kept: float) -> Chosen:
        """Rows that did nothing cost a departure nothing. So conditions are added or exchanged to shed them."""
        conditions, densest = self.conditions, departure**2 / max(self._moved(chosen).size, 1e-300)
        for _ in range(self.max_conditions):
            before = chosen
            for base in bases_of(before, self.max_conditions):
                densities, departures = self._densities(base)
                densities = densities * ((sign * departures >= kept * departure) & conditions.may_join(base))
                tied = np.flatnonzero(densities == densities.max())
                added = int(tied[conditions.costs[tied].argmin()])
                if densities[added] > densest * (1 + 1e-6):
                    chosen, densest = (*base, added), densities[added]
            if chosen == before:
                break
        return chosen

    def _earned(self, chosen: Chosen, sign: int) -> Chosen:
        """A condition or a bound goes, unless the rows that it removes moved less by more than chance."""
        while wider := list(self.conditions.wider(chosen)):
            own = self._moved(chosen)
            deviations, weakest = min(
                (sign * own.deviations_from(self._moved(each).minus(own)), each) for each in wider
            )
            if deviations >= self.least_deviations:
                break
            chosen = weakest
        return chosen


def largest_mix(conditions: Conditions, shares: Measure, levels: Measure, rows: Population) -> Candidate | None:
    """The condition whose change in share, times its level's distance from the other rows', is largest.

    In Simpson's paradox a mean falls because rows moved from a high group to a low one. The two groups can then
    contribute alike, so that neither departs from the trend.
    """
    (sizes, grown), (_, above) = (own.of_conditions(rows.parts, conditions) for own in (shares, levels))
    whole = shares.moved(rows.parts)
    grown, above = grown - whole.trend * sizes, above - levels.moved(rows.parts).trend * sizes
    others = 1 - sizes / max(whole.size, 1e-300)
    effects = np.abs(grown * above) / (sizes * np.maximum(others, 1e-6)) * (conditions.may_join(()) & (others > 1e-6))
    if not effects.any():
        return None
    # Of a group and its opposite, name the one that grew.
    best = int(np.lexsort((conditions.costs, grown < 0, effects < effects.max() * (1 - 1e-6)))[0])
    return Candidate((best,), [(shares, int(np.sign(grown[best]))), (levels, int(np.sign(above[best])))], effects[best])
