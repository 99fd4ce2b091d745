"""The conditions that a segment may have. Each is a span of one column's bin codes, so they overlap."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulelode.engine.data.items import overlapping
from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.items.vocabulary import NO_TARGET, Vocabulary
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.mining.constraints import constraint_of
from rulelode.engine.runtime.arrays import offsets_of
from rulelode.messages import UsageError
from rulelode.options.mining import ItemConstraints

_MOST_REQUIRED = 62  # each is a bit


@dataclass(frozen=True)
class Conditions:
    """In search order: by column, then first bin code, then length. Columns with most spans for a bin come last."""

    vocabulary: Vocabulary  # of the bins
    column_ids: np.ndarray  # the searched columns, in search order
    places: np.ndarray  # [conditions]: its column's place among those
    spans: np.ndarray  # [conditions, 2]: the first bin code, and how many. A calendar's may wrap
    meets: np.ndarray  # [conditions]: a bit for each required group of items that it is in
    required: int = 0  # all those bits

    @classmethod
    def of(cls, summary: Summary, constraints: ItemConstraints, left_out: Collection[int]) -> "Conditions":
        vocabulary, starts = summary.vocabulary, summary.vocabulary.column_starts
        counts = summary.item_counts.sum(axis=1)
        spans = {
            column_id: overlapping.spans(column, counts[starts[column_id] : starts[column_id + 1]], summary.n_rows)
            for column_id, column in enumerate(vocabulary.columns)
            if column_id not in left_out and column.n_items
        }
        column_ids = sorted(spans, key=lambda own: len(spans[own]) // (vocabulary.columns[own].n_values + 2))
        places = np.repeat(np.arange(len(column_ids)), [len(spans[own]) for own in column_ids])
        joined = np.vstack([np.zeros((0, 2), np.int64), *map(spans.get, column_ids)])  # type: ignore[list-item]
        found = cls(vocabulary, np.array(column_ids, np.int64), places, joined, np.zeros(len(places), np.int64))
        return found._constrained(constraints) if constraints.require or constraints.allow or constraints.bar else found

    def _constrained(self, options: ItemConstraints) -> "Conditions":
        items = Vocabulary(self.vocabulary.columns, NO_TARGET, tuple(map(self.item, range(len(self)))))
        constraint = constraint_of(options, items)
        if len(constraint.required) > _MOST_REQUIRED or not all(
            (own & constraint.allowed).any() for own in constraint.required
        ):
            raise UsageError("A required item is also barred, or makes no condition. Check --require.")
        meets = sum((group.astype(np.int64) << bit for bit, group in enumerate(constraint.required)), self.meets)
        return replace(self, meets=meets, required=2 ** len(constraint.required) - 1)._only(constraint.allowed)

    def within_opening_hours(self) -> "Conditions":
        """Without the runs of hours that pass through a night with no rows, and so join two unrelated ends of a day."""
        kept = np.ones(len(self), bool)
        for place, column in enumerate(self.columns):
            own = self.places == place
            if column.kind == "hour" and np.sum(own & (self.spans[:, 1] == 1)) < column.n_values:
                open_hours, (firsts, lengths) = self.spans[own & (self.spans[:, 1] == 1), 0], self.spans[own].T
                n_open = np.sum((open_hours[:, None] - firsts) % column.n_values < lengths, axis=0)
                kept[own] = (firsts + lengths <= column.n_values) | (n_open >= lengths)
        return self._only(kept)

    def _only(self, kept: np.ndarray) -> "Conditions":
        return replace(self, places=self.places[kept], spans=self.spans[kept], meets=self.meets[kept])

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def columns(self) -> list[Column]:
        return [self.vocabulary.columns[column_id] for column_id in self.column_ids.tolist()]

    @cached_property
    def cell_starts(self) -> np.ndarray:
        """The searched columns' bin codes, missing included, are numbered through as *cells*."""
        return offsets_of(np.array([column.n_values + 1 for column in self.columns], np.int64))

    @cached_property
    def periods(self) -> np.ndarray:
        """For each column, the bin code at which its spans wrap. Only a calendar's reach it."""
        return np.array([column.n_values + (not column.is_calendar) for column in self.columns], np.int64)

    @cached_property
    def costs(self) -> np.ndarray:
        """Of equally good descriptions the cheapest wins: the shortest, and then that with fewest two-sided ranges."""
        n_bins = np.array([column.n_values if column.is_binned else 0 for column in self.columns], np.int64)
        return 10 + ((self.spans[:, 0] > 0) & (self.spans.sum(axis=1) < n_bins[self.places]))

    def totals(self, by_cell: np.ndarray) -> np.ndarray:
        """Each condition's sums, from those of the cells [cells, figures]. Overflow on the way cancels out."""
        before = np.vstack([by_cell[:1] * 0, by_cell.cumsum(axis=0)])
        first, stop, base, wrapped = (before.take(cells, axis=0) for cells in self._ends)
        return stop - first + wrapped - base

    @cached_property
    def _ends(self) -> tuple[np.ndarray, ...]:
        """The cells at which each span starts and stops, and those of the piece that wraps."""
        base, period = self.cell_starts[self.places], self.periods[self.places]
        first, stop = self.spans[:, 0], self.spans.sum(axis=1)
        wrapped = np.where(first < period, np.maximum(stop - period, 0), 0)
        return base + first, base + stop - wrapped, base, base + wrapped

    def item(self, condition: int) -> Item:
        column_id = int(self.column_ids[self.places[condition]])
        return overlapping.item_of(self.vocabulary.columns[column_id], column_id, *self.spans[condition].tolist())

    def items(self, conditions: Iterable[int]) -> list[Item]:
        """In column order."""
        return sorted(map(self.item, conditions), key=lambda item: item.column_id)

    def wider(self, chosen: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The conjunctions with one condition fewer, or one bound."""
        for place, condition in enumerate(chosen):
            for instead in [(), *((own,) for own in self._one_sided(condition))]:
                wider = (*chosen[:place], *instead, *chosen[place + 1 :])
                if wider and np.bitwise_or.reduce(self.meets[list(wider)]) == self.required:
                    yield wider

    def may_join(self, base: tuple[int, ...]) -> np.ndarray:
        """For each condition: it makes an allowed conjunction with these."""
        is_complete = self.meets | np.bitwise_or.reduce(self.meets[list(base)]) == self.required
        return is_complete & ~np.isin(self.places, self.places[list(base)])

    @property
    def by_chance(self) -> float:
        """The standard errors by which the best of all the conditions would stand out, if none mattered."""
        return math.sqrt(2 * math.log(len(self) + 1))

    def _one_sided(self, condition: int) -> list[int]:
        """A two-sided range without its one bound, and without its other."""
        place, (first, length) = self.places[condition], self.spans[condition].tolist()
        if self.costs[condition] == 10:
            return []
        wider = [[0, first + length], [first, self.columns[place].n_values - first]]
        return np.flatnonzero((self.places == place) & (self.spans[:, None] == wider).all(axis=2).any(axis=1)).tolist()
