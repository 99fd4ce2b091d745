"""Rules as arrays of codes, whether mined from a table or from baskets, or kept by a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.data.weights import UNWEIGHTED, WeightScale
from rulelode.engine.runtime.arrays import (
    ascending,
    decoded,
    distinct_rows,
    lengths_of,
    row_order,
    stacked,
    used_items,
    with_highest,
)
from rulelode.engine.runtime.threads import in_pieces

_FEW_SETS = 1_000  # that are not worth dropping when no rule has them


class Side(NamedTuple):
    """The antecedents or the consequents of rules. Millions of rules share far fewer sets, so each has a place."""

    item_ids: np.ndarray
    sets: np.ndarray  # [sets, longest]: ascending positions in `item_ids`, padded with -1
    set_counts: np.ndarray  # [sets]
    places: np.ndarray  # [rules]

    @classmethod
    def of(cls, padded: np.ndarray, counts: np.ndarray) -> "Side":
        """From each rule's own item ids."""
        return cls(*used_items(padded), counts, np.arange(len(padded)))

    @classmethod
    def of_classes(cls, summary: Summary, classes: np.ndarray | None = None) -> "Side":
        """A rule's place is its class."""
        codes = np.arange(len(summary.class_counts))
        places = codes[:0] if classes is None else classes
        return cls(summary.vocabulary.n_inputs + codes, codes[:, None], summary.class_counts, places)

    def codes(self, rows: slice = slice(None)) -> np.ndarray:
        return self.sets.take(self.places[rows].astype(np.intp, copy=False), axis=0)

    def ids(self, rows: slice = slice(None)) -> np.ndarray:
        return decoded(self.codes(rows), self.item_ids).astype(np.int32)

    def counts(self, rows: slice = slice(None)) -> np.ndarray:
        return self.set_counts.take(self.places[rows].astype(np.intp, copy=False))

    def at(self, places: np.ndarray) -> "Side":
        return self._replace(places=places)

    def compact(self) -> "Side":
        """Without the sets that no rule has."""
        used, places = np.unique(self.places, return_inverse=True)
        return Side(self.item_ids, self.sets.take(used, axis=0), self.set_counts.take(used), places)


@dataclass(frozen=True)
class RuleSet:
    """While a weighted job runs, counts are weights in fixed point. In its result they are rows, beside `weighted`."""

    left: Side
    right: Side
    counts: np.ndarray  # [rules]: the rows that meet both sides
    total: float  # the count of all the rows
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)  # what filters worked out, such as p_value
    weighted: "RuleSet | None" = None
    weight_scale: WeightScale = UNWEIGHTED
    group: str | None = None

    @classmethod
    def of_classes(
        cls,
        summary: Summary,
        antecedents: np.ndarray,
        classes: np.ndarray,
        counts: np.ndarray,
        antecedent_counts: np.ndarray,
    ) -> "RuleSet":
        left, right = Side.of(antecedents, antecedent_counts), Side.of_classes(summary, classes)
        return cls(left, right, counts, summary.class_counts.sum(), weight_scale=summary.weight_scale)

    @classmethod
    def counted(
        cls, summary: Summary, antecedents: np.ndarray, classes: np.ndarray, class_counts: np.ndarray
    ) -> "RuleSet":
        """From each antecedent's rows by class [rules, classes]."""
        own = class_counts[np.arange(len(classes)), classes]
        return cls.of_classes(summary, antecedents, classes, own, class_counts.sum(axis=1))

    @classmethod
    def empty(cls, summary: Summary) -> "RuleSet":
        none = np.zeros(0, np.int64)
        return cls.of_classes(summary, none[:, None], none, none, none)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def antecedents(self) -> np.ndarray:
        """Item ids [rules, longest], ascending and padded with -1."""
        return self.left.ids()

    @cached_property
    def antecedent_counts(self) -> np.ndarray:
        return self.left.counts()

    @property
    def classes(self) -> np.ndarray:
        """Of a model's rules, or those of a search by class."""
        return self.right.places

    @property
    def lengths(self) -> np.ndarray:
        return lengths_of(self.antecedents)

    @property
    def ends_in_default(self) -> bool:
        """Whether the last rule has no condition, and counts only the rows that the others leave."""
        last = slice(-1, None)
        return bool(len(self) and self.left.codes(last)[0, 0] < 0 and self.left.counts(last)[0] < self.total)

    def take(self, rows: np.ndarray, **more: np.ndarray) -> "RuleSet":
        """These rules, with further extras that are given for all."""
        left = self.left.at(self.left.places.take(rows))
        return replace(
            self,
            left=left.compact() if 2 * len(rows) + _FEW_SETS < len(left.sets) else left,
            right=self.right.at(self.right.places.take(rows)),
            counts=self.counts.take(rows),
            extras={name: column.take(rows) for name, column in {**self.extras, **more}.items()},
            weighted=None if self.weighted is None else self.weighted.take(rows),
        )

    @classmethod
    def joined(cls, parts: Sequence["RuleSet"]) -> "RuleSet":
        """One after another. They are of the same rows."""
        first = parts[0]
        if all(part.right.set_counts is first.right.set_counts for part in parts):
            right = first.right.at(np.concatenate([part.right.places for part in parts]))
        else:
            sets, places = distinct_rows(stacked([part.right.ids() for part in parts]))
            counts = np.zeros(len(sets), np.int64)
            counts[places] = np.concatenate([part.right.counts() for part in parts])
            right = Side.of(sets, counts).at(places)
        left_counts = np.concatenate([part.left.counts() for part in parts])
        if all(part.left.item_ids is first.left.item_ids for part in parts):
            sets = stacked([part.left.codes() for part in parts])
            left = Side(first.left.item_ids, sets, left_counts, np.arange(len(sets)))
        else:
            left = Side.of(stacked([part.antecedents for part in parts]), left_counts)
        extras = {name: np.concatenate([part.extras[name] for part in parts]) for name in first.extras}
        return replace(first, left=left, right=right, counts=np.concatenate([p.counts for p in parts]), extras=extras)

    def in_item_order(self) -> "RuleSet":
        """By length, items and consequent, as a search finds them. Ranking leaves ties in that order."""
        sets = self.left.codes()
        order = np.lexsort((self.right.places, *sets.T[::-1], lengths_of(sets)))
        return RuleSet.joined([self.take(order)])

    def commonest(self, n_rules: int) -> "RuleSet":
        """Ties go to the shorter, then to the item order of both sides together, then to that of the antecedent."""
        rules = self.take(with_highest(self.counts, n_rules))
        both = ascending(np.hstack([rules.antecedents, rules.right.ids()]))
        ties = np.hstack([both, rules.lengths[:, None], rules.antecedents])
        return rules.take(row_order(ties, -rules.counts, lengths_of(both))[:n_rules])

    def strength(self, measure: str) -> np.ndarray:
        """Leverage or lift. Each is one division of whole numbers, so that equal ones tie exactly."""
        both, expected = self.counts * float(self.total), self.left.counts() * self.right.counts().astype(np.float64)
        return (both - expected) / float(self.total) ** 2 if measure == "leverage" else both / np.maximum(expected, 1)

    def strongest(self, measure: str, n_rules: int) -> "RuleSet":
        """In that order. Ties go to the commonest."""
        rules = self.take(with_highest(self.strength(measure), n_rules))
        rules = rules.commonest(len(rules))
        return rules.take(np.argsort(-rules.strength(measure), kind="stable")[:n_rules])

    def recounted(self, counter: Counter) -> "RuleSet":
        """The same rules in other rows."""
        dataset, pieces = counter.dataset, in_pieces(len(self), 1_000_000)
        counts, *of_sides = np.hstack([counter.rules(self.left.ids(own), self.right.ids(own)) for own in pieces])
        left, right = (side._replace(set_counts=np.zeros(len(side.sets), np.int64)) for side in (self.left, self.right))
        left.set_counts[left.places], right.set_counts[right.places] = of_sides
        return RuleSet(left, right, counts, dataset.total, self.extras, None, dataset.weight_scale, self.group)

    def with_rows(self, unweighted: Counter) -> "RuleSet":
        """The end of a weighted job: its rules get their rows counted, and keep their weights beside them."""
        return replace(self.recounted(unweighted), weighted=replace(self, extras={}))
