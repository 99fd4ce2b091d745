"""Searching the rows that share a denominator: all of a dataset, or one of its groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulelode.engine.counting.bitmaps import Bitmaps
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.mining import improvement, significance
from rulelode.engine.mining.associations import make_rules
from rulelode.engine.mining.class_rules import class_rules, frequent_items
from rulelode.engine.mining.constraints import Constraint, Sides
from rulelode.engine.mining.itemsets.finding import Finder
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.itemsets.lattice import Lattice
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.mining.significance import Family, SearchSpace
from rulelode.engine.mining.thresholds import LevelSearch, TooManyResults
from rulelode.options.mining import MAX_RESULTS, MiningOptions


@dataclass(frozen=True)
class GroupSearch:
    """A table's class rules are searched by class where they can be. Everything else is made from itemsets."""

    options: MiningOptions
    dataset: Dataset
    sides: Sides
    finder: Finder

    @property
    def highest(self) -> int:
        """No result has a greater count."""
        return int(self.dataset.item_counts[self.sides.whole.allowed].max(initial=0))

    def attempt(self, min_count: int, max_length: int | None, limit: int) -> Any:
        """All the itemsets, or all the rules, that have this count and pass the filters, but for significance."""
        found = self.by_class(np.array(min_count), max_length, limit)
        return self._from_itemsets(min_count, max_length, limit) if found is None else found

    def by_class(self, min_counts: np.ndarray, max_length: int | None, limit: int) -> RuleSet | None:
        """With a least count for each class, or one for all. None where that search does not apply."""
        options, rows, longest = self.options, self.dataset, self._longest(max_length)
        is_plain = options.kind == "frequent" and not options.itemsets and longest != 1
        if not (is_plain and isinstance(rows, Rows) and rows.items.class_names):
            return None
        if (is_wanted := self.sides.classes(rows.items.n_inputs)) is None:
            return None
        least = np.where(is_wanted, min_counts, rows.total + 1)
        item_ids = frequent_items(rows, least, self.sides.antecedent.allowed[: rows.items.n_inputs])
        if not Bitmaps.fit(rows, item_ids):
            return None
        search = LevelSearch(
            Side.of_classes(rows.summary),
            least,
            self._min_confidence,
            min(filter(None, (options.max_conditions, longest and longest - 1)), default=None),
            max_results=limit,
            max_antecedents=options.top_k and limit,
            min_improvement=options.min_improvement,
        )
        return class_rules(rows, item_ids, search, options.engine, self.finder.choice)

    def with_class_counts(self, min_counts: np.ndarray, limit: int) -> RuleSet:
        """A table's class rules, in item order, with a least count for each class."""
        if (rules := self.by_class(min_counts, None, limit)) is not None:
            return rules
        found = [own.attempt(int(min_counts[class_id]), None, limit) for class_id, own in self.of_each_class()]
        if sum(map(len, found)) > limit:
            raise TooManyResults("rules")
        return RuleSet.joined(found or [self.attempt(self.dataset.total + 1, None, limit)]).in_item_order()

    def of_each_class(self) -> list[tuple[int, "GroupSearch"]]:
        """For each class that may be a consequent, its number and a search for its rules alone."""
        sides, counts, searches = self.sides, self.dataset.item_counts, []
        for class_item in np.flatnonzero(sides.consequent.allowed & (counts > 0)):
            only = np.arange(len(counts)) == class_item
            whole = Constraint(sides.antecedent.allowed | only, [*sides.whole.required, only])
            own = replace(sides, consequent=replace(sides.consequent, allowed=only), whole=whole)
            searches.append((int(class_item) - self.dataset.items.n_inputs, replace(self, sides=own)))
        return searches

    @property
    def _min_confidence(self) -> float:
        return self.dataset.weight_scale.eased(self.options.least_confidence)

    @cached_property
    def _narrowed(self) -> Transactions:
        return self.sides.whole.narrowed(self.dataset.as_baskets())

    def _longest(self, max_length: int | None) -> int | None:
        options = self.options
        by_sides = options.max_conditions and options.max_conditions + options.max_consequents
        return min(filter(None, (max_length, options.max_length, by_sides)), default=None)

    def _from_itemsets(self, min_count: int, max_length: int | None, limit: int) -> Itemsets | RuleSet:
        options, sides, baskets = self.options, self.sides, self.dataset.as_baskets()
        itemsets = self.finder.find(self._narrowed, min_count, self._longest(max_length), options.kind, limit)
        is_complete = len(self._narrowed) == len(baskets) and options.kind == "frequent"
        if sides.whole.required and (options.itemsets or not is_complete):
            itemsets = itemsets.take(np.flatnonzero(sides.whole.admits(itemsets.item_ids, itemsets.padded())))
        if options.itemsets:
            return itemsets
        depth = options.max_consequents if options.min_improvement is None else baskets.items.n_ids
        lattice = Lattice.of_complete(itemsets) if is_complete else Lattice.around(itemsets, depth, baskets, limit)
        rules, wholes = make_rules(
            lattice, baskets, sides, self._min_confidence, options.max_conditions, options.max_consequents, limit
        )
        if options.min_improvement is None:
            return rules
        return improvement.improving(rules, lattice, wholes, options.min_improvement)

    def family(self, min_count: int) -> Family | SearchSpace:
        """What could have been found, judged by each side's own count and never by how often two sides meet."""
        options, sides, baskets, min_confidence = (
            self.options,
            self.sides,
            self.dataset.as_baskets(),
            self._min_confidence,
        )
        if not significance.counts_as_rows(baskets):  # the test is of rows, of which the heaviest need the fewest
            heaviest = max(baskets.parts.map(lambda part: 1 if part.weights is None else part.weights.max(initial=1)))
            baskets, min_count, min_confidence = baskets.unweighted(), -(-min_count // int(heaviest)), 0
        limits = options.max_conditions, options.max_length and options.max_length - 1
        longest = min(filter(None, limits), default=None)
        # Sets with the same baskets are one test, and closed sets can be listed where frequent ones cannot.
        kind = "frequent" if options.kind == "frequent" or longest else "closed"

        def frequent(side: Constraint, longest: int | None, kind: str) -> Itemsets:
            found = self.finder.find(side.narrowed(baskets), min_count, longest, kind, MAX_RESULTS)
            return found.take(np.flatnonzero(side.admits(found.item_ids, found.padded()))) if side.required else found

        try:
            antecedents = frequent(sides.antecedent, longest, kind)
            consequents = frequent(sides.consequent, options.max_consequents, "frequent")
        except TooManyResults:
            is_frequent = baskets.item_counts >= min_count
            n_items = (int(np.sum(is_frequent & side.allowed)) for side in (sides.antecedent, sides.consequent))
            return SearchSpace(next(n_items), next(n_items), options.max_consequents > 1)
        n_baskets = int(baskets.weight_scale.in_rows(np.array(baskets.total)))
        return Family(
            antecedents, consequents, kind == "frequent", n_baskets, min_count, min_confidence, baskets.weight_scale
        )
