"""The plain, immutable data that every learner returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.mining.rules import Rules
from rulelode.engine.model.matcher import Matcher
from rulelode.engine.model.prefix_tree import PrefixTree
from rulelode.engine.rows.rows import Summary

_LEAD = 1e-9  # how far a predicted class is put ahead of one that it would tie with


@dataclass(frozen=True)
class Model:
    summary: Summary
    rules: Rules  # in order, with counts over all training rows; the last is the default
    evidence: np.ndarray  # [rules, classes]: the rows that each rule's probabilities rest on
    probabilities: np.ndarray  # [rules, classes]
    tree: PrefixTree
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # the learner's own tables, such as coverage

    @classmethod
    def of_rule_list(
        cls, summary: Summary, rules: Rules, evidence: np.ndarray, details: Mapping[str, pl.DataFrame]
    ) -> "Model":
        probabilities = _probabilities(evidence, rules.classes, summary.class_counts / summary.n_rows)
        tree = PrefixTree.of(rules, len(summary.vocabulary.items))
        return cls(summary, rules, evidence, probabilities, tree, details)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.summary.vocabulary

    @property
    def n_rules(self) -> int:
        """Not counting the default."""
        return int(np.count_nonzero(self.rules.antecedents[:, 0] >= 0))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.vocabulary, self.tree)


def with_default(rules: Rules, default_class: int, summary: Summary) -> Rules:
    """The rules, followed by one with no condition."""
    counts = summary.class_counts[[default_class]], np.array([summary.n_rows])
    return Rules.joined([rules, Rules(np.full((1, 1), -1, np.int32), np.array([default_class]), *counts)])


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
