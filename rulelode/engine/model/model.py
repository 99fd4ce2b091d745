"""What every model is: rules in order, and a way to combine what they say. Its variants are in this package."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import polars as pl

from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.items.terms import Term
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.model.matcher import Matcher
from rulelode.engine.model.prefix_tree import PrefixTree

if TYPE_CHECKING:
    from rulelode.engine.model.formulas import Formulas
    from rulelode.engine.model.scores import Inputs, Scores

DetailName = Literal["coverage", "causal_nodes", "degrees", "alpha_search", "size_search", "rule_errors", "baseline"]


@dataclass(frozen=True)
class Decision:
    """The class of interest. With a threshold, a row gets it if its probability is at least that, and only then."""

    positive: int
    threshold: float | None


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """Plain, immutable data. The rules are its only truth: the header table and the prefix tree are built from them."""

    combiner: ClassVar[str]
    without_condition: ClassVar[str]  # the word for IF, in the sentence of a rule that has none

    summary: Summary
    rules: RuleSet  # in order, with counts over all training rows
    n_rules: int  # without the default, or the rules that only catch a tree's unseen values
    evidence: np.ndarray  # [rules, classes]: the rows that each rule's probabilities rest on
    decision: Decision | None = None
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # the learner's own tables, such as coverage
    findings: Mapping[str, Any] = field(default_factory=dict)  # what the learner adds to the training summary
    sample: "list[Inputs] | None" = None  # of the training rows, until `all_details` sums them up

    @abstractmethod
    def scores(self, inputs: "Inputs") -> "Scores":
        """Its predictions for a batch of rows, and their explanations."""

    @abstractmethod
    def write_sql(self, sql: "Formulas") -> dict[str, str]:
        """Adds the steps that work out its scores, and returns the formula of each column of them."""

    @abstractmethod
    def outcomes(self) -> list[str]:
        """What each rule says, in words: its class, its points or its line."""

    def outputs(self) -> dict[str, np.ndarray]:
        """What it stores beside each rule, by the name of the column. Each is [rules, classes]."""
        return {}

    @property
    def vocabulary(self) -> Vocabulary:
        return self.summary.vocabulary

    @cached_property
    def all_details(self) -> Mapping[str, pl.DataFrame]:
        """With the baseline, which takes scoring, and so waits until the model is stored or saved."""
        from rulelode.engine.model.baseline import baseline_of

        return self.details if self.sample is None else {**self.details, "baseline": baseline_of(self, self.sample)}

    def __getstate__(self) -> dict[str, Any]:
        """No training row goes into a pickle."""
        details = self.all_details
        return {**vars(self), "details": details, "sample": None}

    @cached_property
    def tree(self) -> PrefixTree:
        return PrefixTree.of(self.rules, len(self.vocabulary.items))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.vocabulary, self.tree, self.rules.antecedents)

    @property
    def used_terms(self) -> list[tuple[int, Term]]:
        """The terms that some rule's line has, each with its place in a line."""
        return []

    def needed_columns(self, with_baseline: bool = False) -> dict[int, Column]:
        """The columns that rules test or lines use, by id. The baseline that it is measured against may use more."""
        column_ids = {*self.matcher.column_ids, *(term.column_id for term in self._terms(with_baseline))}
        return {column_id: self.vocabulary.columns[column_id] for column_id in sorted(column_ids)}

    def condition_texts(self) -> list[str]:
        antecedents = self.rules.antecedents
        phrases = {item: self.vocabulary.phrase(item) for item in np.unique(antecedents).tolist() if item >= 0}
        return [" AND ".join(phrases[item] for item in items if item >= 0) for items in antecedents.tolist()]

    def rule_texts(self) -> list[str]:
        """Such as `IF age > 30.5 AND sex=Male THEN income=high`."""
        return [
            f"IF {conditions} THEN {outcome}" if conditions else f"{self.without_condition} {outcome}"
            for conditions, outcome in zip(self.condition_texts(), self.outcomes(), strict=True)
        ]

    def _terms(self, with_baseline: bool) -> list[Term]:
        return []


def with_default(rules: RuleSet, default_class: int, reaching: np.ndarray) -> RuleSet:
    """The rules, followed by one with no condition. Its counts are of the rows `reaching` it [classes]."""
    left, right = Side.of(np.full((1, 1), -1), reaching.sum(keepdims=True)), rules.right.at(np.array([default_class]))
    return RuleSet.joined([rules, RuleSet(left, right, reaching[[default_class]], rules.total)])
