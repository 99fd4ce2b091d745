"""The exact search for the conjunctions of highest quality.

The last three conditions come from `Cubes`, which are kept as rows are removed. A longer conjunction tries each first
condition in turn. A condition is left out of both if its rows' own merits add up to less than is wanted.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulelode.engine.runtime import memory
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.threads import in_threads
from rulelode.engine.segments import cube_kernels, scan_kernels
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.cubes import BYTES_PER_CELL, Cubes, Slots, cell_sums
from rulelode.engine.segments.quality import Objective
from rulelode.engine.segments.samples import Sample
from rulelode.engine.segments.scan_kernels import ID_BITS, SLACK, Aim, Best, Candidates
from rulelode.messages import RulelodeError, progress

_HEADROOM = 4  # tables that will serve later searches hold conditions with this much less merit
_MEMORY_SHARE = 0.25
_KEPT_CELLS, _KEPT_CELLS_PER_ROW = 8_000_000, 200  # beyond which summing the rows again costs less than the memory
_THREADED_CELLS = 20_000


class TooWide(Exception):
    """There are more combinations of three conditions than were allowed."""


class Found(NamedTuple):
    """They sort best first."""

    negated_merit: float
    cost: int
    conditions: tuple[int, ...]


_NOTHING = Found(0, 0, ())


class SubgroupSearch:
    def __init__(
        self,
        conditions: Conditions,
        parts: Partitions[Sample],
        quality: Objective,
        least_weight: int,
        most_triples: int,
        prefix: Found = _NOTHING,
    ) -> None:
        """With a `prefix`, the rows are those that meet it, and conditions are on the columns after its own."""
        self.parts, self._conditions, self._quality, self._prefix = parts, conditions, quality, prefix
        self._most_triples = most_triples
        self._cubes: Cubes | None = None
        met = int(np.bitwise_or.reduce(conditions.meets[list(prefix.conditions)]))
        self._meets = conditions.meets | met
        self._aim = Aim(*quality.exponents, 1 / quality.scale, 0.0, least_weight, conditions.required)
        first = conditions.places[prefix.conditions[-1]] + 1 if prefix.conditions else 0
        self._places, self._n_rows = range(first, len(conditions.columns)), parts.total(lambda own: len(own.rows))
        self._by_cell = np.zeros((conditions.cell_starts[-1], 3), np.int64)
        self._add(parts, 1)

    def best(self, n_best: int, max_conditions: int, is_last: bool = True, least: float = 0) -> list[Found]:
        """Tables that were kept go first, since what they find may show that they hold every condition that matters."""
        found = [Found(-least, cost, ()) for cost in range(n_best) if least]  # only more merit displaces these
        lengths = range(1, min(3, max_conditions) + 1)
        for length in lengths if self._cubes else ():
            self._scan(length, found, n_best)
        if not (self._cubes and self._cubes.slots.holds[self._reaching(_floor(found, n_best))].all()):
            for length in lengths[-1:] if self._cubes else lengths:
                self._prepare(length, _floor(found, n_best) / (1 if is_last or length < lengths[-1] else _HEADROOM))
                for own in range(1, length + 1) if length == lengths[-1] else [length]:
                    self._scan(own, found, n_best)
        self._longer(found, n_best, max_conditions)
        return [own for own in found if own.conditions]

    def turn(self, sign: int, trend: float) -> None:
        """For a size weight of 1, and bounds that hold both ways: look above or below a trend per weight."""
        self._aim = self._aim._replace(unit=sign / self._quality.scale, trend=sign * trend)
        self._bound()

    def remove(self, removed: Partitions[Sample], remaining: Partitions[Sample]) -> None:
        self.parts = remaining
        self._add(removed, -1)
        if self._cubes:
            self._cubes.remove(removed)

    def _add(self, parts: Partitions[Sample], sign: int) -> None:
        self._by_cell += sign * cell_sums(parts, self._conditions, self._places, self._quality)
        self._bound()

    def _bound(self) -> None:
        weights, _, merits = self._conditions.totals(self._by_cell).T
        bounds = merits / self._quality.bound_scale + abs(self._aim.trend) * weights
        self._bounds = np.where(weights >= self._aim.least_weight, bounds * SLACK, 0)

    def _reaching(self, floor: float) -> np.ndarray:
        return (self._bounds >= floor) & (self._bounds > 0)

    def _longer(self, found: list[Found], n_best: int, max_conditions: int) -> None:
        if max_conditions <= 3:
            return
        conditions, columns = self._conditions, self._conditions.vocabulary.columns
        for condition in np.flatnonzero(conditions.places < len(conditions.columns) - 3).tolist():
            if self._bounds[condition] > 0 and self._bounds[condition] >= _floor(found, n_best):
                prefix = Found(
                    0, self._prefix.cost + int(conditions.costs[condition]), (*self._prefix.conditions, condition)
                )
                progress(f"Trying longer segments: {prefix.conditions[0] / len(conditions):.0%}")
                items = [conditions.item(condition)]
                parts = self.parts.derive(lambda own, items=items: own.meeting(columns, items))  # type: ignore[misc]
                within = SubgroupSearch(
                    conditions, parts, self._quality, self._aim.least_weight, self._most_triples, prefix
                )
                within._aim = self._aim
                within._bound()
                within._prepare(3, _floor(found, n_best))
                within._scan(3, found, n_best)
                within._longer(found, n_best, max_conditions - 1)

    def _prepare(self, length: int, floor: float) -> None:
        """New tables, as yet empty, for the conditions that could be in a segment of that merit."""
        self._cubes = Cubes(Slots(self._conditions, self._reaching(floor), self._by_cell), self._by_cell, self._quality)
        if length == 3 and self._cubes.n_triples.sum() > self._most_triples:
            raise TooWide

    def _scan(self, length: int, found: list[Found], n_best: int) -> None:
        """Adds to `found` what the tables have of that length."""
        cubes = self._cubes
        assert cubes is not None
        n_columns, table = len(cubes.slots.places), cubes.slots.singles(self._by_cell)
        if n_columns < length:
            return
        if length > 1:
            if not len(cubes.pairs):
                cubes.count_pairs(self.parts)
            cube_kernels.fill_pair_modes(cubes.layout, table, cubes.pairs)
        if length < 3:
            self._scan_table(cubes, length, range(n_columns), cubes.pairs if length > 1 else table, found, n_best)
            return
        for first_columns in self._spans(cubes.n_triples[:-2]):
            if first_columns != cubes.first_columns:
                progress(f"Counting combinations of three columns: {first_columns.start / n_columns:.0%}")
                cubes.count_triples(self.parts, first_columns)
            self._scan_table(cubes, length, first_columns, cubes.triples, found, n_best)

    def _spans(self, sizes: np.ndarray) -> Iterator[range]:
        """Of first columns whose triples fit in memory together."""
        room = min(memory.share(_MEMORY_SHARE) / BYTES_PER_CELL, max(_KEPT_CELLS, _KEPT_CELLS_PER_ROW * self._n_rows))
        start = 0
        while start < len(sizes):
            stop = start + max(1, int(np.searchsorted(np.cumsum(sizes[start:]), room)))
            yield range(start, stop)
            start = stop

    def _scan_table(
        self, cubes: Cubes, length: int, first_columns: range, table: np.ndarray, found: list[Found], n_best: int
    ) -> None:
        conditions, slots, floor = self._conditions, cubes.slots, np.array([_floor(found, n_best)])
        tried = np.flatnonzero(self._reaching(floor[0]) & slots.holds)
        if len(tried) >= 2**ID_BITS:
            raise RulelodeError(f"There are {len(tried):,} conditions. Raise --min-support, or --ignore a column.")
        starts = np.searchsorted(conditions.places[tried], [*slots.places, len(conditions.columns)])
        figures = slots.spans[tried], conditions.costs[tried], self._meets[tried]
        candidates = Candidates(starts, conditions.periods[slots.places], *figures)

        def scan(column: int) -> Best:
            best = Best(np.zeros(n_best), np.zeros(n_best, np.int64), floor)
            if starts[column] < starts[column + 1]:
                if length == 3:
                    cube_kernels.fill_triple_modes(column, cubes.layout, cubes.pairs, table)
                scan_kernels.scan(length, column, cubes.layout, table, candidates, self._aim, best)
            return best

        for best in in_threads(scan, first_columns, len(table) > _THREADED_CELLS):
            if not best.keys[0]:
                continue
            for merit, key in zip(best.merits.tolist(), best.keys[best.keys > 0].tolist(), strict=False):
                own = (int(tried[(key >> ID_BITS * place & 2**ID_BITS - 1) - 1]) for place in reversed(range(length)))
                found.append(Found(-merit, self._prefix.cost + (key >> 3 * ID_BITS), (*self._prefix.conditions, *own)))
            found[:] = sorted(set(found))[:n_best]
            floor[0] = max(floor[0], _floor(found, n_best))


def _floor(found: list[Found], n_best: int) -> float:
    """The merit that a segment needs to be among the best."""
    return -found[-1].negated_merit if len(found) >= n_best else 0.0
