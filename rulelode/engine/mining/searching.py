"""One search for itemsets or association rules in a source's baskets."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from rulelode.engine.data.baskets.partitioned import AnyBaskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.mining import improvement, significance, top_k
from rulelode.engine.mining.associations import Associations, make_rules
from rulelode.engine.mining.constraints import Side, Sides, sides_of
from rulelode.engine.mining.counts import Part
from rulelode.engine.mining.itemsets.finding import Finder
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.itemsets.lattice import Lattice
from rulelode.engine.mining.ranking import ranked
from rulelode.engine.mining.significance import Family, SearchSpace
from rulelode.engine.mining.thresholds import TooManyResults, least_count, note_classes_without_rules
from rulelode.engine.runtime.engine_choice import Counting
from rulelode.engine.runtime.partitions import LocalPartitions, Partitions
from rulelode.messages import RulelodeError, note
from rulelode.options.mining import MAX_RESULTS, MiningOptions

DEFAULT_TOP_K = 1_000

_MOST_PAIRS_FOR_ADVICE = 200_000_000


class AssociationSearch(MiningOptions):
    def search(self, found: Transactions, counting: Counting) -> Partitions[Part]:
        sides, finder = sides_of(self, found.catalog), Finder(self.engine, counting)
        n_results, noun = 0, "itemset" if self.itemsets else "rule"

        def groups() -> Iterator[_Group]:
            return (_Group(self, name, baskets, sides, finder) for name, baskets in found.by_group())

        def results() -> Iterator[Part]:
            nonlocal n_results
            for group in groups():
                for part in self._search_group(group, self.max_results - n_results):
                    n_results += len(part.results)
                    yield part

        parts = LocalPartitions(results())
        if not n_results:
            note(f"No {noun} meets the thresholds. {self._looser(groups())}")
        elif self.top_k and not found.is_grouped and n_results < self.top_k and self.max_p_value is None:
            note(f"Only {n_results:,} of the top {self.top_k:,} {noun}s exist with these items and settings.")
        if (summary := found.catalog.summary) and summary.vocabulary.class_items and not self.itemsets:
            self._note_classes(summary.vocabulary, parts, sides)
        return parts

    def _note_classes(self, vocabulary: Vocabulary, parts: Partitions[Part], sides: Sides) -> None:
        n_rules = np.zeros(len(sides.consequent.allowed), np.int64)
        for rules in (part.results for part in parts):
            predicted = rules.source.consequent_sets[np.unique(rules.consequents), 0]
            n_rules[rules.item_ids[predicted]] += 1
        is_wanted = np.logical_and.reduce([sides.consequent.allowed, *sides.consequent.required])
        first = len(vocabulary.items)
        note_classes_without_rules(self, list(compress(vocabulary.classes, is_wanted[first:])), n_rules[is_wanted])

    def _search_group(self, searched: "_Group", limit: int) -> Iterator[Part]:
        baskets = searched.baskets
        results: list[Any]
        if self.support_of == "class" and (by_class := searched.by_class()):
            min_counts = [self._min_count(baskets, whole) for whole, _ in by_class]
            found = [self._found(own, least, limit) for (_, own), least in zip(by_class, min_counts, strict=True)]
            joined = Associations.joined([rules for own in found for rules in own]).commonest_first()
            if len(joined) > limit and self.top_k is None:
                raise RulelodeError(f"More than {self.max_results:,} rules meet the support. Raise --max-results.")
            by_share = np.argsort(-joined.counts / joined.consequent_counts, kind="stable")
            results, min_count = [joined.take(by_share[: self.top_k])], min(min_counts)
        else:
            min_count = self._min_count(baskets, baskets.total)
            results = self._found(searched, min_count, limit)
        if not self.itemsets:
            rules = results[0] if len(results) == 1 else Associations.joined(results)
            if self.max_p_value is not None:
                least = int(rules.counts.min()) if len(rules) == self.top_k else min_count
                family = searched.family(least) if len(rules) and self.correction != "none" else None
                rules = significance.significant(rules, baskets, family, self.max_p_value, self.correction)
            results = [ranked(rules)]
        yield from (Part.of(searched.name, result, baskets) for result in results)

    def _min_count(self, baskets: AnyBaskets, whole: int) -> int:
        if self.min_count:
            return baskets.weight_scale.least(self.min_count)
        return least_count(baskets.weight_scale.eased(self.min_support), whole) if self.min_support else 1

    def _found(self, searched: "_Group", min_count: int, limit: int) -> list[Any]:
        """Itemsets or rules, in one piece or two."""
        try:
            if self.top_k is not None and self.kind != "maximal":
                return top_k.top(searched.attempt, self.top_k, min_count, searched.highest, limit)
            found = searched.attempt(min_count, None, limit)
        except TooManyResults as error:
            raise self._too_many(error.what, searched, min_count, limit) from None
        return [found if self.top_k is None else found.commonest_first().take(np.arange(min(self.top_k, len(found))))]

    def _too_many(self, what: str, searched: "_Group", min_count: int, limit: int) -> RulelodeError:
        remedies = (
            f"{'Lower' if self.max_length else 'Set'} --max-length{', use --kind=closed' * (self.kind == 'frequent')}"
        )
        remedies += ", or raise --max-results."
        if self.top_k is not None:
            return RulelodeError(
                f"Finding the top {self.top_k:,} takes more than {self.max_results:,} {what}. {remedies}"
            )
        fitting = top_k.fitting_count(searched.attempt, min_count, searched.highest, limit)
        unit = searched.baskets.weight_scale.unit
        advice = f"--min-count={math.ceil(fitting[0] / unit)} gives {fitting[1]:,}. Otherwise: " if fitting else ""
        return RulelodeError(f"More than {self.max_results:,} {what} meet the support. {advice}{remedies}")

    def _looser(self, groups: Iterator["_Group"]) -> str:
        """A threshold that finds something, where looking for one is quick."""
        best, unit, longest = 0, 1.0, 0
        for group in groups:
            longest = max(longest, group.baskets.longest)
            if group.baskets.n_lines * group.baskets.longest > _MOST_PAIRS_FOR_ADVICE:
                return "Lower --min-support or --min-count."
            if self.top_k is None and self.max_p_value is None and group.highest > best:
                with suppress(TooManyResults):
                    results = top_k.top(group.attempt, 1, 1, group.highest, 100_000)
                    best = max([best, *(int(result.counts.max(initial=0)) for result in results)])
            unit = group.baskets.weight_scale.unit
        if best := int(best / unit):
            return f"--min-count={best} would find some."
        if longest < 2 and not self.itemsets:
            return "No basket has two items, and a rule needs two. Check --basket, --item and --layout."
        if self.max_p_value is not None:
            return "Either none is frequent and confident enough, or chance could explain all that are."
        return "Loosen the constraints." if self.itemsets else "Lower --min-confidence, or loosen the filters."


class _Group:
    """The baskets that share a denominator."""

    def __init__(
        self, search: AssociationSearch, name: str | None, baskets: AnyBaskets, sides: Sides, finder: Finder
    ) -> None:
        self.name, self.baskets, self._search, self._sides = name, baskets, search, sides
        self._finder, self._narrowed = finder, sides.whole.narrowed(baskets)
        self._min_confidence = baskets.weight_scale.eased(search.min_confidence)

    @property
    def highest(self) -> int:
        return int(self._narrowed.item_counts.max(initial=0))

    def by_class(self) -> list[tuple[int, "_Group"]]:
        """For each class that may be a consequent, its count and a search for its rules alone."""
        sides, counts, groups = self._sides, self.baskets.item_counts, []
        for class_item in np.flatnonzero(sides.consequent.allowed & (counts > 0)):
            only = np.arange(len(counts)) == class_item
            whole = Side(sides.antecedent.allowed | only, [*sides.whole.required, only])
            own = replace(sides, consequent=replace(sides.consequent, allowed=only), whole=whole)
            groups.append((int(counts[class_item]), _Group(self._search, self.name, self.baskets, own, self._finder)))
        return groups

    def attempt(self, min_count: int, max_length: int | None, limit: int) -> Any:
        search, sides = self._search, self._sides
        by_sides = search.max_conditions and search.max_conditions + search.max_consequents
        longest = min(filter(None, (max_length, search.max_length, by_sides)), default=None)
        itemsets = self._finder.find(self._narrowed, min_count, longest, search.kind, limit)
        is_complete = len(self._narrowed) == len(self.baskets) and search.kind == "frequent"
        if sides.whole.required and (search.itemsets or not is_complete):
            itemsets = itemsets.take(np.flatnonzero(sides.whole.admits(itemsets.item_ids, itemsets.padded())))
        if search.itemsets:
            return itemsets
        depth = search.max_consequents if search.min_improvement is None else self.baskets.n_items
        lattice = Lattice.of_complete(itemsets) if is_complete else Lattice.around(itemsets, depth, self.baskets, limit)
        rules = make_rules(
            lattice, self.baskets, sides, self._min_confidence, search.max_conditions, search.max_consequents, limit
        )
        if search.min_improvement is None:
            return rules
        return improvement.improving(rules, self.baskets.total, search.min_improvement)

    def family(self, min_count: int) -> Family | SearchSpace:
        """What could have been found, judged by each side's own count and never by how often two sides meet."""
        search, sides, baskets, min_confidence = self._search, self._sides, self.baskets, self._min_confidence
        if not significance.counts_as_rows(baskets):  # the test is of rows, of which the heaviest need the fewest
            heaviest = max(baskets.summed(lambda part: [part.weights.max(initial=1)]))
            baskets, min_count, min_confidence = baskets.unweighted(), -(-min_count // int(heaviest)), 0
        longest = min(filter(None, (search.max_conditions, search.max_length and search.max_length - 1)), default=None)
        # Sets with the same baskets are one test, and closed sets can be listed where frequent ones cannot.
        kind = "frequent" if search.kind == "frequent" or longest else "closed"

        def frequent(side: Side, longest: int | None, kind: str) -> Itemsets:
            found = self._finder.find(side.narrowed(baskets), min_count, longest, kind, MAX_RESULTS)
            return found.take(np.flatnonzero(side.admits(found.item_ids, found.padded()))) if side.required else found

        try:
            antecedents = frequent(sides.antecedent, longest, kind)
            consequents = frequent(sides.consequent, search.max_consequents, "frequent")
        except TooManyResults:
            is_frequent = baskets.item_counts >= min_count
            n_items = (int(np.sum(is_frequent & side.allowed)) for side in (sides.antecedent, sides.consequent))
            return SearchSpace(next(n_items), next(n_items), search.max_consequents > 1)
        n_baskets = int(baskets.weight_scale.in_rows(np.array(baskets.total)))
        return Family(
            antecedents, consequents, kind == "frequent", n_baskets, min_count, min_confidence, baskets.weight_scale
        )
