"""Level-by-level search over packed row bitmaps.

Each level's candidates are built and counted in batches, so the rows are only ever asked for counts. Knowing every
shorter antecedent lets most candidates be dropped, or have their counts copied, without touching the rows.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from rulelode.engine.counting.bitmaps import Bitmaps
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.mining.thresholds import LevelSearch, TooManyResults, check_candidates, check_results
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import spans
from rulelode.engine.runtime.threads import in_threads
from rulelode.messages import progress

_BATCH_CELLS = 65_536  # candidates times classes
_MOST_TABLED = 4_000_000


@dataclass(frozen=True)
class Level:
    """The antecedents of one length that are worth extending, in item order. Arrays end in that axis."""

    items: np.ndarray  # [length, n]
    subsets: np.ndarray  # [length, n]: where the antecedent without item j is in the level before
    counts: np.ndarray  # [classes, n]
    bar: np.ndarray  # [classes, n]: the confidence that a longer rule must exceed; infinite if none can be a rule
    has_idle_item: np.ndarray  # [n]: some item removes no row from the others

    @cached_property
    def keys(self) -> np.ndarray:
        return _key(self.subsets[-1], self.items[-1])

    @cached_property
    def totals(self) -> np.ndarray:
        return self.counts.sum(axis=0)

    def find(self, prefixes: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Where each of these antecedents is, or -1. Their last items must be last in some antecedent here."""
        if (table := self._table) is not None:
            return table.ravel().take(prefixes * table.shape[1] + items)
        wanted = _key(prefixes, items)
        found = np.searchsorted(self.keys, wanted)
        return np.where(self.keys.take(found, mode="clip") == wanted, found, -1)

    @cached_property
    def _table(self) -> np.ndarray | None:
        """By prefix and last item, where that is small. It is much quicker than a binary search."""
        shape = int(self.subsets.max()) + 1, int(self.items[-1].max()) + 1
        if shape[0] * shape[1] > _MOST_TABLED:
            return None
        table = np.full(shape, -1, np.int32)
        table[self.subsets[-1], self.items[-1]] = np.arange(self.items.shape[1])
        return table

    @classmethod
    def joined(cls, parts: list["Level"]) -> "Level":
        arrays = zip(*((p.items, p.subsets, p.counts, p.bar, p.has_idle_item) for p in parts), strict=True)
        return cls(*(np.concatenate(same, axis=-1) for same in arrays))


def _key(prefix: np.ndarray, item: np.ndarray) -> np.ndarray:
    return prefix.astype(np.int64) << 32 | item


class BitmapSearch:
    def __init__(self, bitmaps: Bitmaps, item_columns: np.ndarray, search: LevelSearch) -> None:
        self._bitmaps, self._search, self._min_counts = bitmaps, search, search.min_counts[:, None]
        self._undominated = search.undominated or search.min_improvement is not None
        # Items of one column exclude each other, so an antecedent grows from the next column on.
        self._next_column = np.searchsorted(item_columns, item_columns, side="right")

    def rules(self, item_counts: np.ndarray) -> RuleSet:
        """The rules in item order, from the items' own counts [classes, items]."""
        items, max_results = np.arange(item_counts.shape[1], dtype=np.int32)[None], self._search.max_results
        bar = np.zeros(item_counts.shape, np.float64 if self._undominated else np.float32)  # or only 0 and inf
        if self._search.min_improvement is not None:  # the rule with no antecedent is a shorter one too
            class_counts = self._search.classes.set_counts
            bar += class_counts[:, None] / class_counts.sum()
        first, level = self._judge(
            items,
            np.zeros_like(items),
            item_counts.astype(self._bitmaps.count_type),
            bar,
            np.zeros(items.size, bool),
        )
        found, n_rules, n_antecedents, length = [first], len(first), 0, 1
        check_results(n_rules, max_results, length)
        while level.items.size and length != self._search.max_conditions:
            length += 1
            partners = self._partners(level)
            ends = np.cumsum(partners[1] - partners[0])
            check_candidates(int(ends[-1]), length)
            self._bitmaps.expect(int(ends[-1]), length)
            batch = max(8192, _BATCH_CELLS // len(item_counts)) * self._bitmaps.batch_factor
            edges = np.unique([0, *np.searchsorted(ends, np.arange(batch, ends[-1], batch)), len(ends)]).tolist()
            batches, parts, n_bytes = list(pairwise(edges)), [], 0
            for rules, part in in_threads(partial(self._extend, level, partners), batches):
                found.append(rules)
                parts.append(part)
                n_rules += len(rules)
                check_results(n_rules, max_results, length)
                n_antecedents += part.items.shape[1]
                if n_antecedents > (self._search.max_antecedents or n_antecedents):
                    raise TooManyResults("itemsets")
                n_bytes += sum(array.nbytes for array in (part.items, part.subsets, part.counts, part.bar))
                memory.require(3 * n_bytes, f"Searching past {length} conditions", "lower --max-conditions")
                progress(f"Counting rules with {length} conditions: {len(parts) / len(batches):.0%}")
            level = Level.joined(parts)
        return RuleSet.joined(found)

    def _partners(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """For each antecedent, the span of later ones that differ from it only in the last item."""
        prefixes = level.subsets[-1]
        first = np.searchsorted(level.keys, _key(prefixes, self._next_column[level.items[-1]]))
        return first, np.searchsorted(prefixes, prefixes, side="right")

    def _extend(
        self, level: Level, partners: tuple[np.ndarray, np.ndarray], batch: tuple[int, int]
    ) -> tuple[RuleSet, Level]:
        subsets = _candidates(level, partners, *batch)
        bar = level.bar.take(subsets[0], axis=1)
        for subset in subsets[1:]:
            np.maximum(bar, level.bar.take(subset, axis=1), out=bar)
        hopeful = np.flatnonzero(bar.min(axis=0) < 1)
        if len(hopeful) < bar.shape[1]:
            subsets, bar = subsets.take(hopeful, axis=1), bar.take(hopeful, axis=1)
        items = np.vstack([level.items.take(subsets[-1], axis=1), level.items[-1].take(subsets[-2])])
        if self._undominated:
            counts = self._bitmaps.count(items.T)
            # An item that removes no row of another class can only lower the confidence of any rule that has it.
            wrong = counts.sum(axis=0) - counts
            for subset in subsets:
                bar[wrong == level.totals.take(subset) - level.counts.take(subset, axis=1)] = np.inf
            return self._judge(items, subsets, counts, bar, np.zeros(len(hopeful), bool))
        return self._judge(items, subsets, *self._count_or_copy(level, items, subsets, bar))

    def _count_or_copy(
        self, level: Level, items: np.ndarray, subsets: np.ndarray, bar: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An idle item stays idle in a longer antecedent, which then has the rows of its smallest subset."""
        totals = level.totals.take(subsets)
        smallest = np.take_along_axis(subsets, totals.argmin(axis=0)[None], axis=0)[0]
        counts = level.counts.take(smallest, axis=1)
        unknown = np.flatnonzero(~level.has_idle_item.take(subsets).any(axis=0))
        counts[:, unknown] = self._bitmaps.count(items.take(unknown, axis=1).T)
        return counts, bar, counts.sum(axis=0) == totals.min(axis=0)

    def _judge(
        self, items: np.ndarray, subsets: np.ndarray, counts: np.ndarray, bar: np.ndarray, has_idle_item: np.ndarray
    ) -> tuple[RuleSet, Level]:
        """Split counted candidates into the rules that they make and the level that they leave."""
        totals = counts.sum(axis=0)
        confidence = counts / np.maximum(totals, 1)
        bar[counts < self._min_counts] = np.inf
        is_rule = (confidence >= self._search.min_confidence) & (confidence > bar)
        found, classes = np.divmod(np.flatnonzero(is_rule.T), len(counts))
        left = Side(self._bitmaps.item_ids, items.take(found, axis=1).T, totals[found], np.arange(len(found)))
        best_shorter = None if self._search.min_improvement is None else bar[classes, found]
        rules = self._search.rules(left, classes, counts[classes, found], best_shorter)
        if self._undominated:
            bar = np.maximum(bar, confidence)
        is_last = len(items) == self._search.max_conditions
        kept = found[:0] if is_last else np.flatnonzero(bar.min(axis=0) < 1)
        return rules, Level(*(array.take(kept, axis=-1) for array in (items, subsets, counts, bar, has_idle_item)))


def _candidates(level: Level, partners: tuple[np.ndarray, np.ndarray], start: int, stop: int) -> np.ndarray:
    """Join antecedents to their partners, and keep the joins whose every subset is in the level.

    Returns those subsets [length + 1, candidates], which identify the candidates.
    """
    left, right = spans(partners[0][start:stop], partners[1][start:stop])
    subsets = [right, left + start]
    for shorter in level.subsets[-2::-1]:
        found = level.find(shorter.take(subsets[-1]), level.items[-1].take(subsets[-2]))
        present = np.flatnonzero(found >= 0)
        subsets = [subset.take(present) for subset in (found, *subsets)]
    return np.array(subsets, np.int32)
