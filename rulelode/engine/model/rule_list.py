"""A list of rules, of which the first that matches gives the class and its probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.model.first_match import FirstMatch, FirstMatchScores, unless_unmatched
from rulelode.engine.model.first_match_sql import LISTED_RULES, RULE, looked_up, number_of_rule
from rulelode.engine.model.formulas import Formulas
from rulelode.engine.model.scores import ClassScores, Columns, Inputs

_LEAD = 1e-9  # how far a predicted class is put ahead of one that it would tie with


@dataclass(frozen=True, kw_only=True)
class RuleList(FirstMatch):
    probabilities: np.ndarray  # [rules, classes]

    @classmethod
    def of(
        cls, summary: Summary, rules: RuleSet, evidence: np.ndarray, details: Mapping[str, pl.DataFrame] | None = None
    ) -> "RuleList":
        """`evidence` has the counts [rules, classes] from which each rule's probabilities are to come."""
        return cls(
            summary=summary,
            rules=rules,
            n_rules=int(np.count_nonzero(rules.lengths)),
            evidence=summary.weight_scale.in_rows(evidence),
            probabilities=_probabilities(evidence / summary.weight_scale.unit, rules.classes, summary.class_shares),
            details=details or {},
        )

    def scores(self, inputs: Inputs) -> "RuleListScores":
        return RuleListScores(self, inputs)

    def outputs(self) -> dict[str, np.ndarray]:
        return {"probabilities": self.probabilities}

    def outcomes(self) -> list[str]:
        vocabulary = self.vocabulary
        labels = [vocabulary.label(len(vocabulary.items) + class_id) for class_id in range(len(vocabulary.classes))]
        return [labels[class_id] for class_id in self.rules.classes.tolist()]

    def write_sql(self, sql: Formulas) -> dict[str, str]:
        (odds, weights), labels = self._match_in_sql(sql), sql.labels
        fuzzy_classes = self.rules.classes[self.fallback.rules].tolist() if self.fallback else []

        def probability(class_id: int) -> str:
            of_rule = number_of_rule(sql, self.probabilities[:, class_id].tolist())
            weight = weights[fuzzy_classes.index(class_id)] if class_id in fuzzy_classes else "0"
            return sql.as_double(unless_unmatched(of_rule, weight) if self.fallback else of_rule)

        def favoured(likeliest: str) -> str:
            is_short = len(self.rules) <= LISTED_RULES  # in a long list, the probabilities say it more briefly
            of_rule = looked_up([labels[own] for own in self.rules.classes.tolist()]) if is_short else likeliest
            heaviest = {name: labels[own] for name, own in zip(odds, fuzzy_classes, strict=True)}
            return unless_unmatched(of_rule, sql.highest(heaviest)) if heaviest else of_rule

        return sql.class_columns(list(map(probability, range(len(labels)))), RULE, favoured)


class RuleListScores(FirstMatchScores, ClassScores):
    model: RuleList

    @cached_property
    def probabilities(self) -> np.ndarray:
        probabilities = self.model.probabilities.take(self.rules, axis=0)
        if fallback := self.model.fallback:
            probabilities[self.unmatched] = 0
            probabilities[self.unmatched[:, None], self.model.rules.classes[fallback.rules]] = self.fuzzy_weights
        return probabilities

    def columns(self) -> Columns:
        return super().columns() | ({"fuzzy": self.rules < 0} if self.model.fallback else {})


def _probabilities(evidence: np.ndarray, predicted: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """(class count + prior) / (rows + 1), with the predicted class always on top.

    A rule can predict a class that its rows do not favour: at a tie, or where the favoured class lacked support.
    It then shares equally with the classes above it, and leads them by a hair.
    """
    probabilities = (evidence + prior) / (evidence.sum(axis=1, keepdims=True) + 1)
    own = probabilities[np.arange(len(predicted)), predicted]
    rivals = probabilities >= own[:, None]
    for rule in np.flatnonzero(rivals.sum(axis=1) > 1):
        pooled = rivals[rule]
        probabilities[rule, pooled] = probabilities[rule, pooled].mean() * (1 - _LEAD)
        probabilities[rule, predicted[rule]] += 1 - probabilities[rule].sum()
    return probabilities
