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
from rulelode.messages import note
from rulelode.options.mining import MiningOptions

DEFAULT_TOP_K = 1_000


class Search(MiningOptions):
    is_default = False  # no support or top-k was given for rules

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
        elif (
            self.top_k
            and not (self.group_by or self.is_default)
            and n_results < self.top_k
            and self.max_p_value is None
        ):
            note(f"Only {n_results:,} of the top {self.top_k:,} {noun}s exist with these items and settings.")
        if dataset.items.class_names and not (self.itemsets or self.is_by_strength):
            self._note_classes(dataset, found, sides)
        return found

    def _of_group(self, name: str | None, group: GroupSearch, limit: int) -> list[RuleSet] | list[ItemsetResult]:
        dataset = group.dataset
        least = min_counts(
            self,
            self._class_counts(group) if self.support_of == "class" else np.array([dataset.total]),
            dataset.weight_scale,
        )
        try:
            if self.itemsets:
                return [ItemsetResult.of(name, own, dataset) for own in self._commonest(group, int(least[0]), limit)]
            rules, min_count = (self._by_strength if self.is_by_strength else self._by_support)(group, least, limit)
        except TooManyResults as error:
            raise advice.too_many(self, error, group, int(least.min()), limit) from None
        if self.max_p_value is not None:
            family = group.family(min_count) if len(rules) and self.correction != "none" else None
            rules = significance.significant(rules, dataset, family, self.max_p_value, self.correction)
        rules = replace(rules if self.is_by_strength else ranked(rules), group=name)
        return [rules.with_rows(Counter(dataset.unweighted())) if dataset.is_weighted else rules]

    def _by_support(self, group: GroupSearch, least: np.ndarray, limit: int) -> tuple[RuleSet, int]:
        """The rules, and the least count that any could have had. `least` is for each class, or one for all."""
        if self.support_of == "all":
            found = self._commonest(group, int(least[0]), limit)
            rules = found[0] if len(found) == 1 else RuleSet.joined(found).in_item_order()
            return rules, int(rules.counts.min() if len(rules) == self.top_k else least[0])
        searches = group.of_each_class()
        min_count = min((int(least[class_id]) for class_id, _ in searches), default=1)
        if self.top_k is None or not searches:
            return group.with_class_counts(least, limit), min_count
        rules = RuleSet.joined([own for c, one in searches for own in self._commonest(one, int(least[c]), limit)])
        rules = rules.commonest(len(rules))
        by_share = np.argsort(-rules.counts / rules.right.counts(), kind="stable")
        rules = rules.take(by_share[: self.top_k]).in_item_order()
        return rules, int(rules.counts.min()) if len(rules) == self.top_k else min_count

    def _commonest(self, group: GroupSearch, min_count: int, limit: int) -> list[Any]:
        """Itemsets or rules, in one piece or two."""
        if self.top_k is not None and self.kind != "maximal":
            return top_k.commonest(group.attempt, self.top_k, min_count, group.highest, limit)
        found = group.attempt(min_count, None, limit)
        return [found if self.top_k is None else found.commonest(self.top_k)]

    def _by_strength(self, group: GroupSearch, least: np.ndarray, limit: int) -> tuple[RuleSet, int]:
        """A leverage needs some support, so the search can start high. Any rule may have a high lift."""
        class_counts, total = self._class_counts(group), group.dataset.total

        def counts_for(leverage: float) -> np.ndarray:
            return np.maximum(least, top_k.counts_for_leverage(leverage, total, class_counts))

        def attempt(leverage: float) -> tuple[RuleSet, bool]:
            own = counts_for(leverage)
            rules = (
                group.with_class_counts(own, limit) if len(class_counts) else group.attempt(int(own[0]), None, limit)
            )
            return rules, bool((own == counts_for(0)).all())

        if self.rank_by == "lift" or self.top_k is None or self.kind == "maximal":
            rules = attempt(0)[0]
            return rules.strongest(str(self.rank_by), self.top_k or len(rules)), int(least.min())
        rules = top_k.by_leverage(attempt, self.top_k)
        reached = max(0, rules.strength("leverage")[-1]) if len(rules) == self.top_k else 0
        return rules, int(counts_for(reached).min())

    @staticmethod
    def _class_counts(group: GroupSearch) -> np.ndarray:
        dataset = group.dataset
        return dataset.item_counts[dataset.items.n_inputs :] if dataset.items.class_names else np.zeros(0, np.int64)

    def _note_classes(self, dataset: Dataset, found: Partitions[RuleSet], sides: Sides) -> None:
        n_rules = np.zeros(dataset.items.n_ids, np.int64)
        for right in (rules.right for rules in found):
            n_rules[right.at(np.flatnonzero(np.bincount(right.places))).ids()[:, 0]] += 1
        is_wanted = np.logical_and.reduce([sides.consequent.allowed, *sides.consequent.required])
        classes = compress(dataset.items.class_names, is_wanted[dataset.items.n_inputs :])
        note_classes_without_rules(self, list(classes), n_rules[is_wanted])
