"""The plain, immutable data that every learner returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from rulelode.engine.items.terms import Term
from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.mining.rules import Rules
from rulelode.engine.model.fuzzy import Fuzzy
from rulelode.engine.model.matcher import Matcher
from rulelode.engine.model.prefix_tree import PrefixTree
from rulelode.engine.rows.rows import Summary

DetailName = Literal["coverage", "causal_nodes", "degrees", "alpha_search", "size_search", "rule_errors"]

_LEAD = 1e-9  # how far a predicted class is put ahead of one that it would tie with


@dataclass(frozen=True)
class Lines:
    """A regressor's linear consequents, in the columns' own units. Each starts with its intercept."""

    terms: tuple[Term, ...]
    of_rules: np.ndarray  # [rules, 1 + terms]
    plain: np.ndarray  # [1 + terms]: the line through all training rows

    @cached_property
    def centred(self) -> np.ndarray:
        """`of_rules`, for inputs that are measured from their terms' origins."""
        lines = self.of_rules.copy()
        if shifted := [(place, Fraction(term.origin)) for place, term in enumerate(self.terms, 1) if term.origin]:
            for line in lines:  # exactly, since the large parts cancel
                line[0] = Fraction(line[0]) + sum(Fraction(line[place]) * origin for place, origin in shifted)
        return lines


@dataclass(frozen=True)
class Decision:
    """The class of interest. With a threshold, a row gets it if its probability is at least that, and only then."""

    positive: int
    threshold: float | None


@dataclass(frozen=True)
class Model:
    """The first rule that matches decides. A last rule with no condition is the default; else fuzzy inference is.

    In an additive model, the points or lines of all matching rules are summed, and the last rule is the base.
    """

    summary: Summary
    rules: Rules  # in order, with counts over all training rows
    n_rules: int  # without the default, or the rules that only catch a tree's unseen values
    evidence: np.ndarray  # [rules, classes]: the rows that each rule's probabilities rest on
    outputs: np.ndarray  # [rules, classes]: probabilities, or in an additive model points
    tree: PrefixTree
    lines: Lines | None = None
    is_additive: bool = False
    decision: Decision | None = None
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # the learner's own tables, such as coverage
    findings: Mapping[str, Any] = field(default_factory=dict)  # what the learner adds to the training summary

    @classmethod
    def of_rule_list(
        cls,
        summary: Summary,
        rules: Rules,
        evidence: np.ndarray,
        details: Mapping[str, pl.DataFrame],
        lines: Lines | None = None,
    ) -> "Model":
        weighing = summary.weighing
        tree = PrefixTree.of(rules, len(summary.vocabulary.items))
        outputs = _probabilities(evidence / weighing.unit, rules.classes, summary.class_shares)
        n_rules = int(np.count_nonzero(rules.lengths))
        return cls(summary, rules, n_rules, weighing.in_rows(evidence), outputs, tree, lines, details=details)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.summary.vocabulary

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.vocabulary, self.tree, self.rules.antecedents)

    @cached_property
    def fuzzy(self) -> Fuzzy | None:
        return None if self.rules.antecedents[-1, 0] < 0 else Fuzzy.of(self.summary, self.rules)

    @cached_property
    def used_terms(self) -> list[tuple[int, Term]]:
        """The terms that some rule's line has, each with its place in a line."""
        if self.lines is None:
            return []
        return [(place, term) for place, term in enumerate(self.lines.terms, 1) if self.lines.of_rules[:, place].any()]

    @property
    def scored_class(self) -> int:
        """Of an additive model's two classes, the one that gets points, which are its log odds."""
        return int(not self.outputs[:, 0].any())

    @property
    def output_intervals(self) -> np.ndarray:
        assert self.summary.intervals is not None
        return self.summary.intervals[len(self.vocabulary.items) :]

    @property
    def target_range(self) -> tuple[float, float]:
        return float(np.nanmin(self.output_intervals["minimum"])), float(np.nanmax(self.output_intervals["maximum"]))

    @property
    def training_mean(self) -> float:
        return float(np.nansum(self.output_intervals["mean"] * self.summary.class_shares))


def with_default(rules: Rules, default_class: int, reaching: np.ndarray) -> Rules:
    """The rules, followed by one with no condition. Its counts are of the rows `reaching` it [classes]."""
    default = Rules.counted(np.full((1, 1), -1, np.int32), np.array([default_class]), reaching[None])
    return Rules.joined([rules, default])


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
