"""One search for itemsets or association rules in a source's baskets."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from rulelode.engine.associations import filters, thresholds
from rulelode.engine.associations.constraints import Constraints, Sides
from rulelode.engine.associations.counts import Part
from rulelode.engine.associations.ranking import ranked
from rulelode.engine.associations.rules import Associations, make_rules
from rulelode.engine.baskets.finding import KINDS, Finder
from rulelode.engine.baskets.found import Found
from rulelode.engine.baskets.itemsets import Itemsets
from rulelode.engine.baskets.lattice import Lattice
from rulelode.engine.baskets.spread import AnyBaskets
from rulelode.engine.mining.search import Search, TooManyResults, least_count
from rulelode.engine.parts import LocalParts, Parts
from rulelode.messages import RulelodeError, UsageError, note, require_choice, require_fraction, require_whole

MAX_RESULTS = 10_000_000
DEFAULT_TOP_K = 1_000

_MOST_PAIRS_FOR_ADVICE = 200_000_000


@dataclass(frozen=True, kw_only=True)
class AssociationSearch(Search, Constraints):
    min_support: float | None = None  # type: ignore[assignment]
    needs_support: ClassVar[bool] = False  # without one, it finds the top N
    itemsets: bool = False
    kind: str = "frequent"
    top_k: int | None = None
    max_length: int | None = None
    max_consequents: int = 1
    min_improvement: float | None = None
    max_p_value: float | None = None
    correction: str = "holm"
    max_results: int = MAX_RESULTS

    def __post_init__(self) -> None:
        Search.__post_init__(self)
        require_choice("kind", self.kind, KINDS)
        require_choice("correction", self.correction, filters.CORRECTIONS)
        for name in ("top_k", "max_length", "max_consequents", "max_results"):
            require_whole(name, getattr(self, name))
        for name in ("min_improvement", "max_p_value"):
            if getattr(self, name) is not None:
                require_fraction(name, getattr(self, name), zero=True)
        if self.top_k is not None and self.top_k > self.max_results:
            raise UsageError(f"--top-k {self.top_k:,} is past --max-results {self.max_results:,}. Raise that too.")
        if self.top_k is not None and self.kind == "maximal" and self.min_support is None and self.min_count is None:
            raise UsageError("Which itemsets are maximal depends on the threshold. Give --min-support or --min-count.")

    def search(self, found: Found, statements: list[str]) -> Parts[Part]:
        sides, finder = self.sides(found.catalog), Finder(self.engine, statements)
        n_results, noun = 0, "itemset" if self.itemsets else "rule"

        def groups() -> Iterator[_Group]:
            return (_Group(self, name, baskets, sides, finder) for name, baskets in found.by_group())

        def results() -> Iterator[Part]:
            nonlocal n_results
            for group in groups():
                for part in self._search_group(group, self.max_results - n_results):
                    n_results += len(part.results)
                    yield part

        parts = LocalParts(results())
        if not n_results:
            note(f"No {noun} meets the thresholds. {self._looser(groups())}")
        elif self.top_k and not found.is_grouped and n_results < self.top_k:
            note(f"Only {n_results:,} of the top {self.top_k:,} {noun}s exist with these items and settings.")
        return parts

    def _search_group(self, searched: "_Group", limit: int) -> Iterator[Part]:
        baskets, attempt = searched.baskets, searched.attempt
        min_count = least_count(self.min_support, baskets.total) if self.min_support else 1
        min_count = baskets.weighing.least(self.min_count) if self.min_count else min_count
        try:
            if self.top_k is None or self.kind == "maximal":
                results = [attempt(min_count, None, limit)]
                if self.top_k is not None:
                    results = [results[0].commonest_first().take(np.arange(min(self.top_k, len(results[0]))))]
            else:
                results = thresholds.top(attempt, self.top_k, min_count, searched.highest, limit)
        except TooManyResults as error:
            raise self._too_many(error.what, searched, min_count, limit) from None
        if not self.itemsets:
            rules = results[0] if len(results) == 1 else Associations.joined(results)
            if self.max_p_value is not None:
                rules = filters.significant(rules, baskets, self.max_p_value, self.correction)
            results = [ranked(rules)]
        yield from (Part.of(searched.name, result, baskets) for result in results)

    def _too_many(self, what: str, searched: "_Group", min_count: int, limit: int) -> RulelodeError:
        remedies = (
            f"{'Lower' if self.max_length else 'Set'} --max-length{', use --kind closed' * (self.kind == 'frequent')}"
        )
        remedies += ", or raise --max-results."
        if self.top_k is not None:
            return RulelodeError(
                f"Finding the top {self.top_k:,} takes more than {self.max_results:,} {what}. {remedies}"
            )
        fitting = thresholds.fitting_count(searched.attempt, min_count, searched.highest, limit)
        advice = (
            f"--min-count {math.ceil(fitting[0] / searched.baskets.weighing.unit)} gives {fitting[1]:,}. Otherwise: "
            if fitting
            else ""
        )
        return RulelodeError(f"More than {self.max_results:,} {what} meet the support. {advice}{remedies}")

    def _looser(self, groups: Iterator["_Group"]) -> str:
        """A threshold that finds something, where looking for one is quick."""
        best, unit = 0, 1.0
        for group in groups:
            if group.baskets.n_lines * group.baskets.longest > _MOST_PAIRS_FOR_ADVICE:
                return "Lower --min-support or --min-count."
            if self.top_k is None and self.max_p_value is None and group.highest > best:
                with suppress(TooManyResults):
                    results = thresholds.top(group.attempt, 1, 1, group.highest, 100_000)
                    best = max([best, *(int(result.counts.max(initial=0)) for result in results)])
            unit = group.baskets.weighing.unit
        if best := int(best / unit):
            return f"--min-count {best} would find some."
        return "Loosen the constraints." if self.itemsets else "Lower --min-confidence, or loosen the filters."


class _Group:
    """The baskets that share a denominator."""

    def __init__(
        self, search: AssociationSearch, name: str | None, baskets: AnyBaskets, sides: Sides, finder: Finder
    ) -> None:
        self.name, self.baskets, self._search, self._sides = name, baskets, search, sides
        self._narrowed, self._is_whole = sides.narrowed(baskets)
        self._find = partial(finder.find, self._narrowed)

    @property
    def highest(self) -> int:
        return int(self._narrowed.item_counts.max(initial=0))

    def attempt(self, min_count: int, max_length: int | None, limit: int) -> Any:
        search, sides = self._search, self._sides
        by_sides = search.max_conditions and search.max_conditions + search.max_consequents
        longest = min(filter(None, (max_length, search.max_length, by_sides)), default=None)
        itemsets: Itemsets = self._find(min_count, longest, search.kind, limit)
        is_complete = self._is_whole and search.kind == "frequent"
        if sides.whole.required and (search.itemsets or not is_complete):
            itemsets = itemsets.take(np.flatnonzero(sides.whole.admits(itemsets.item_ids, itemsets.padded())))
        if search.itemsets:
            return itemsets
        depth = search.max_consequents if search.min_improvement is None else self.baskets.n_items
        lattice = Lattice.of_complete(itemsets) if is_complete else Lattice.around(itemsets, depth, self.baskets, limit)
        rules = make_rules(
            lattice, self.baskets, sides, search.min_confidence, search.max_conditions, search.max_consequents, limit
        )
        if search.min_improvement is None:
            return rules
        return filters.improving(rules, self.baskets.total, search.min_improvement)
