"""Models in which the first rule that matches decides.

A last rule with no condition is the default. Without one, a row that matches no rule goes to fuzzy inference.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.dialects.dialects import case
from rulelode.engine.model import fuzzy
from rulelode.engine.model.first_match_sql import RULE, first_match
from rulelode.engine.model.formulas import Formulas
from rulelode.engine.model.model import Model
from rulelode.engine.model.scores import Columns, Scores
from rulelode.engine.runtime.arrays import lists_of, to_lists

_FUZZY = "No rule matched, so the fuzzy rules were weighed"


@dataclass(frozen=True, kw_only=True)
class FirstMatch(Model):
    combiner = "first match"
    without_condition = "OTHERWISE"

    @cached_property
    def fallback(self) -> fuzzy.Fuzzy | None:
        """None where a default rule leaves no row unmatched."""
        return None if self.rules.antecedents[-1, 0] < 0 else fuzzy.Fuzzy.of(self.summary, self.rules)

    def _match_in_sql(self, sql: Formulas) -> tuple[list[str], list[str]]:
        """Adds the steps that find `RULE` and weigh any fuzzy rules. Returns their odds and weights."""
        sql.add("matched", {RULE: first_match(sql)})
        if self.fallback is None:
            return [], []
        logs, cut = [], sql.dialect.cut
        for curves in self.fallback.curves:
            log = sql.as_double("0")
            for column_id, mean, spread in curves:
                held = sql.clipped(sql.numeric(column_id, mean), *fuzzy.reach(mean, spread))
                distance = f"(({held} - ({cut(mean)})) / {cut(spread)})"
                log += f" - {distance} * {distance} / 2"
            logs.append(log)
        return sql.softmax(logs, fuzzy.TIE_BREAK * self.fallback.preference)


def unless_unmatched(of_rule: str, unmatched: str) -> str:
    return case("", [f"WHEN {RULE} IS NULL THEN {unmatched}"], of_rule)


class FirstMatchScores(Scores):
    model: FirstMatch

    @cached_property
    def rules(self) -> np.ndarray:
        return self.matches.first()

    @cached_property
    def unmatched(self) -> np.ndarray:
        return np.flatnonzero(self.rules < 0) if self.model.fallback else np.zeros(0, np.intp)

    @cached_property
    def fuzzy_weights(self) -> np.ndarray:
        """[unmatched rows, fuzzy rules]"""
        assert self.model.fallback is not None
        numbers = {column_id: column.take(self.unmatched) for column_id, column in self.numbers.items()}
        return self.model.fallback.weights(numbers, len(self.unmatched))

    @cached_property
    def favoured(self) -> np.ndarray:
        """The class of the deciding rule, or of the heaviest fuzzy rule."""
        of_rules = self.model.rules.classes
        classes = of_rules.take(self.rules)
        if fallback := self.model.fallback:
            classes[self.unmatched] = of_rules[fallback.rules][self.fuzzy_weights.argmax(axis=1)]
        return classes

    def explanations(self) -> Columns:
        model = self.model
        columns: Columns = {
            "antecedent": to_lists(model.rules.antecedents, model.vocabulary.labels).gather(self.deciding),
            "explanation": pl.Series(model.rule_texts()).gather(self.deciding).fill_null(_FUZZY),
            **self._workings(),
        }
        if model.fallback:
            rule_ids = np.tile(model.fallback.rules + 1, len(self.unmatched))
            flat = pl.DataFrame({"rule_id": rule_ids, "weight": self.fuzzy_weights.ravel()})
            columns["fuzzy_weights"] = lists_of(flat.to_struct(), (self.rules < 0) * len(model.fallback.rules))
        return columns

    def _workings(self) -> Columns:
        """How the rule's outcome was worked out, if it needs working out."""
        return {}
