"""Segments as a model: a row is in the first that it matches, or in none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.dialects.dialects import case
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.model.first_match_sql import RULE, looked_up
from rulelode.engine.model.formulas import Formulas
from rulelode.engine.model.model import Model
from rulelode.engine.model.scores import Columns, Inputs, Scores
from rulelode.engine.runtime.arrays import stacked, to_lists


@dataclass(frozen=True, kw_only=True)
class SegmentList(Model):
    combiner = "first match"
    without_condition = "ELSE"

    described: pl.DataFrame  # what a row gets from each segment

    @classmethod
    def of(cls, summary: Summary, antecedents: np.ndarray, described: pl.DataFrame) -> "SegmentList":
        """A last rule with no condition takes the other rows."""
        evidence = np.zeros((len(antecedents) + 1, len(summary.class_counts)), np.int64)
        rules = RuleSet.counted(summary, stacked([antecedents, np.full((1, 1), -1)]), evidence[:, 0], evidence)
        return cls(summary=summary, rules=rules, n_rules=len(antecedents), evidence=evidence, described=described)

    def scores(self, inputs: Inputs) -> "SegmentScores":
        return SegmentScores(self, inputs)

    def outcomes(self) -> list[str]:
        return [*(f"segment {number}" for number in range(1, self.n_rules + 1)), "no segment"]

    def write_sql(self, sql: Formulas) -> dict[str, str]:
        dialect, antecedents = sql.dialect, self.rules.antecedents[:-1].tolist()
        whens = [
            f"WHEN {' AND '.join(sql.items[item] for item in items if item >= 0)} THEN {rule_id}"
            for rule_id, items in enumerate(antecedents, 1)
        ]
        sql.add("matched", {RULE: case("", whens) if whens else "CAST(NULL AS INTEGER)"})

        def output(column: pl.Series) -> str:
            spell, kind = (
                (dialect.text, dialect.text_type) if column.dtype == pl.String else (dialect.cut, dialect.double_type)
            )
            value = looked_up(["NULL" if own is None else spell(own) for own in column] or ["NULL"])
            return f"CAST(CASE WHEN {RULE} IS NOT NULL THEN {value} END AS {kind})"

        return {"rule_id": RULE, **{column.name: output(column) for column in self.described}}


class SegmentScores(Scores):
    model: SegmentList

    @cached_property
    def rules(self) -> np.ndarray:
        first = self.matches.first()
        return np.where(first < self.model.n_rules, first, -1)

    def columns(self) -> Columns:
        return {"rule_id": self.deciding + 1, **{own.name: own.gather(self.deciding) for own in self.model.described}}

    def explanations(self) -> Columns:
        return {
            "antecedent": to_lists(self.model.rules.antecedents, self.model.vocabulary.labels).gather(self.deciding)
        }
