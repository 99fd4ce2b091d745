"""One mining job's chain, for each group of a dataset: search, keep the top, test, rank, and count the rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.mining import advice, significance, top_k
from rulelode.engine.mining.constraints import Sides, sides_of
from rulelode.engine.mining.group_search import GroupSearch
from rulelode.engine.mining.itemsets.finding import Finder
from rulelode.engine.mining.ranking import ranked
from rulelode.engine.mining.results import ItemsetResult, size_of
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.mining.thresholds import TooManyResults, min_counts, note_classes_without_rules
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.engine.runtime.partitions import LocalPartitions, Partitions
from rulelode.messages import RulelodeError, note
from rulelode.options.mining import MiningOptions

DEFAULT_TOP_K = 1_000


class Search(MiningOptions):
    def search(self, dataset: Dataset, choice: EngineChoice) -> Partitions[Any]:
        """Each group's `RuleSet`, or its `ItemsetResult` in one piece or two."""
        sides, finder = sides_of(self, dataset.items), Finder(self.engine, choice)
        searched = dataset if dataset.items.class_names else dataset.as_baskets()
        n_results, noun = 0, "itemset" if self.itemsets else "rule"

        def groups() -> Iterator[tuple[str | None, GroupSearch]]:
            return ((name, GroupSearch(self, own, sides, finder)) for name, own in searched.groups())

        def results() -> Iterator[RuleSet | ItemsetResult]:
            nonlocal n_results
            for name, group in groups():
                for result in self._of_group(name, group, self.max_results - n_results):
                    n_results += size_of(result)
                    yield result

        found: Partitions[Any] = LocalPartitions(results())
        if not n_results:
            note(f"No {noun} meets the thresholds. {advice.looser(self, (group for _, group in groups()))}")
        elif self.top_k and not self.group_by and n_results < self.top_k and self.max_p_value is None:
            note(f"Only {n_results:,} of the top {self.top_k:,} {noun}s exist with these items and settings.")
        if dataset.items.class_names and not self.itemsets:
            self._note_classes(dataset, found, sides)
        return found

    def _of_group(self, name: str | None, group: GroupSearch, limit: int) -> list[RuleSet] | list[ItemsetResult]:
        dataset = group.dataset
        if self.support_of == "class":
            rules, min_count = self._by_share_of_class(group, limit)
        else:
            (min_count,) = min_counts(self, np.array([dataset.total]), dataset.weight_scale).tolist()
            found = self._found(group, min_count, limit)
            if self.itemsets:
                return [ItemsetResult.of(name, itemsets, dataset) for itemsets in found]
            rules = found[0] if len(found) == 1 else RuleSet.joined(found).in_item_order()
        if self.max_p_value is not None:
            least = int(rules.counts.min()) if len(rules) == self.top_k else min_count
            family = group.family(least) if len(rules) and self.correction != "none" else None
            rules = significance.significant(rules, dataset, family, self.max_p_value, self.correction)
        rules = replace(ranked(rules), group=name)
        return [rules.with_rows(Counter(dataset.unweighted())) if dataset.is_weighted else rules]

    def _found(self, group: GroupSearch, min_count: int, limit: int) -> list[Any]:
        """Itemsets or rules, in one piece or two."""
        try:
            if self.top_k is not None and self.kind != "maximal":
                return top_k.commonest(group.attempt, self.top_k, min_count, group.highest, limit)
            found = group.attempt(min_count, None, limit)
        except TooManyResults as error:
            raise advice.too_many(self, error, group, min_count, limit) from None
        return [found if self.top_k is None else found.commonest(self.top_k)]

    def _by_share_of_class(self, group: GroupSearch, limit: int) -> tuple[RuleSet, int]:
        """The rules that have the support within their own class, and the least count that this came to."""
        dataset, searches = group.dataset, group.of_each_class()
        least = min_counts(self, dataset.item_counts[dataset.items.n_inputs :], dataset.weight_scale)
        own_least = min_counts(
            self, np.array([whole for whole, _ in searches], np.int64), dataset.weight_scale
        ).tolist()
        if self.top_k is None and (rules := group.by_class(least, None, limit)) is not None:
            return rules, min(own_least, default=1)
        found = [own for (_, one), n in zip(searches, own_least, strict=True) for own in self._found(one, n, limit)]
        rules = RuleSet.joined(found or [group.attempt(dataset.total + 1, None, limit)])
        if len(rules) > limit and self.top_k is None:
            raise RulelodeError(f"More than {self.max_results:,} rules meet the support. Raise --max-results.")
        rules = rules.commonest(len(rules))
        by_share = np.argsort(-rules.counts / rules.right.counts(), kind="stable")
        return rules.take(by_share[: self.top_k]).in_item_order(), min(own_least, default=1)

    def _note_classes(self, dataset: Dataset, found: Partitions[RuleSet], sides: Sides) -> None:
        n_rules = np.zeros(dataset.items.n_ids, np.int64)
        for right in (rules.right for rules in found):
            n_rules[right.at(np.flatnonzero(np.bincount(right.places))).ids()[:, 0]] += 1
        is_wanted = np.logical_and.reduce([sides.consequent.allowed, *sides.consequent.required])
        classes = compress(dataset.items.class_names, is_wanted[dataset.items.n_inputs :])
        note_classes_without_rules(self, list(classes), n_rules[is_wanted])
