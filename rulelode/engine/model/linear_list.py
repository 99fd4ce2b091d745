"""A list of rules, of which the first that matches gives the line that predicts a number."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.data.items import spelling
from rulelode.engine.model.first_match import FirstMatch, FirstMatchScores, unless_unmatched
from rulelode.engine.model.first_match_sql import RULE, looked_up
from rulelode.engine.model.formulas import Formulas, summed
from rulelode.engine.model.regression import CLIPPED, LinearConsequents, NumberScores, Regressor
from rulelode.engine.model.scores import Columns, Inputs
from rulelode.engine.runtime.arrays import lists_of


@dataclass(frozen=True, kw_only=True)
class LinearList(FirstMatch, Regressor):
    @classmethod
    def of(cls, intervals: FirstMatch, lines: LinearConsequents) -> "LinearList":
        """From a model whose classes are intervals of the target."""
        kept = ("summary", "rules", "n_rules", "evidence", "details")
        return cls(lines=lines, **{name: getattr(intervals, name) for name in kept})

    def scores(self, inputs: Inputs) -> "LinearListScores":
        return LinearListScores(self, inputs)

    def outcomes(self) -> list[str]:
        """A line leaves out the categories that its rule's conditions exclude."""
        target, terms, lines = self.vocabulary.target, self.lines.terms, self.lines.of_rules.copy()
        intervals = [
            f"{spelling.bound(target, low)} <= {target.name} <= {spelling.bound(target, high)}"
            for low, high in self.output_intervals[["minimum", "maximum"]].tolist()
        ]
        term_items = np.array([-1, *(-1 if term.item_id is None else term.item_id for term in terms)])
        term_columns = np.array([-1, *(-1 if term.item_id is None else term.column_id for term in terms)])
        for line, antecedent in zip(lines, self.rules.antecedents, strict=True):
            items = antecedent[antecedent >= 0]
            line[np.isin(term_columns, self.vocabulary.item_columns[items]) & ~np.isin(term_items, items)] = 0
        texts = zip(self.rules.classes.tolist(), self._line_texts(lines), strict=True)
        return [f"{intervals[own]}, {target.name} = {text}" for own, text in texts]

    def write_sql(self, sql: Formulas) -> dict[str, str]:
        lines, (_, weights) = self._lines_in_sql(sql), self._match_in_sql(sql)
        total = looked_up(lines)
        if self.fallback:
            weighed = [f"{weight} * {lines[rule]}" for weight, rule in zip(weights, self.fallback.rules, strict=True)]
            total = unless_unmatched(total, summed(weighed))
        return {"prediction": self._value_in_sql(sql, total), "rule_id": RULE}


class LinearListScores(FirstMatchScores, NumberScores):
    model: LinearList

    def coefficients(self, place: int) -> np.ndarray:
        """A row that matches no rule gets the weighted mean of the fuzzy rules' lines."""
        of_rules = self.model.lines.centred[:, place]
        coefficients = of_rules.take(self.rules)
        if fallback := self.model.fallback:
            coefficients[self.unmatched] = self.fuzzy_weights @ of_rules[fallback.rules]
        return coefficients

    @property
    def n_fuzzy(self) -> int:
        return len(self.unmatched)

    def columns(self) -> Columns:
        columns, intervals = super().columns(), self.model.output_intervals.take(self.favoured)
        outside = {"outside_range": columns.pop("outside_range"), "fuzzy": self.rules < 0}
        return columns | {"interval_lower": intervals["minimum"], "interval_upper": intervals["maximum"]} | outside

    def _workings(self) -> Columns:
        """Each row's sum, term by term. The values add up to the prediction."""
        used, ones = self.model.used_terms, np.ones(self.n_rows)
        names = ["intercept", *(term.name(self.model.vocabulary) for _, term in used), CLIPPED]
        slopes = [self.coefficients(place) for place, _ in used]
        intercepts = self.coefficients(0) - sum(own * term.origin for own, (_, term) in zip(slopes, used, strict=True))
        coefficients = np.column_stack([intercepts, *slopes, self.values - self.sums])
        inputs = np.column_stack([ones, *(self.inputs(term) for _, term in used), ones])
        is_item = np.array([False, *(term.item_id is not None for _, term in used), False])
        shown = (coefficients != 0) & ~(is_item & (inputs == 0))
        flat = pl.DataFrame(
            {
                "term": pl.Series(names).gather(np.nonzero(shown)[1]),
                "coefficient": coefficients[shown],
                "input": inputs[shown],
                "value": coefficients[shown] * inputs[shown],
            }
        )
        return {"terms": lists_of(flat.to_struct(), shown.sum(axis=1))}
