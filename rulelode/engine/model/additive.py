"""Models that sum the points, or the lines, of all the rules that match. The last rule is every row's base."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
import polars as pl

from rulelode.engine.model.formulas import Formulas, summed
from rulelode.engine.model.fuzzy import odds_of
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import CLIPPED, NumberScores, Regressor
from rulelode.engine.model.scores import ClassScores, Columns, Inputs
from rulelode.engine.runtime.arrays import lists_of

_POINT_STEPS = 1e9  # sums of points are rounded to these, so that a tie is a tie in whatever order they are added
_NO_RULE = "CAST(NULL AS INTEGER)"


@dataclass(frozen=True, kw_only=True)
class Additive(Model):
    combiner = "sum"
    without_condition = "ALWAYS"

    def _added_in_sql(self, sql: Formulas, amounts: Sequence[str | None]) -> str:
        """The sum of what the matching rules add, with the base first."""
        tests = (" AND ".join(sql.items[i] for i in items if i >= 0) for items in self.rules.antecedents.tolist())
        parts = [
            f"CASE WHEN {test} THEN {amount} ELSE 0 END" if test else amount
            for test, amount in zip(tests, amounts, strict=True)
            if amount
        ]
        return sql.as_double(summed([*parts[-1:], *parts[:-1]]))


@dataclass(frozen=True, kw_only=True)
class Scorecard(Additive):
    points: np.ndarray  # [rules, classes]

    @property
    def scored_class(self) -> int:
        """Of two classes, the one that gets points, which are its log odds."""
        return int(not self.points[:, 0].any())

    def scores(self, inputs: Inputs) -> "ScorecardScores":
        return ScorecardScores(self, inputs)

    def outputs(self) -> dict[str, np.ndarray]:
        return {"points": self.points}

    def outcomes(self) -> list[str]:
        return [_points_text(points, self.vocabulary.classes) for points in self.points.tolist()]

    def write_sql(self, sql: Formulas) -> dict[str, str]:
        def total(amounts: list[float]) -> str:
            added = self._added_in_sql(sql, [sql.dialect.double(amount) if amount else None for amount in amounts])
            steps = sql.dialect.double(_POINT_STEPS)
            return f"ROUND({added} * {steps}) / {steps}" if any(amounts) else added

        _, shares = sql.softmax(list(map(total, self.points.T.tolist())), np.zeros(self.points.shape[1]))
        return sql.class_columns(shares, _NO_RULE, lambda likeliest: likeliest)


class ScorecardScores(ClassScores):
    model: Scorecard

    @cached_property
    def points(self) -> np.ndarray:
        points = np.zeros((self.n_rows, self.model.points.shape[1]), order="F")
        scored = self.model.points.any(axis=0)
        points[:, scored] = np.rint(self.matches.sums(self.model.points[:, scored]) * _POINT_STEPS) / _POINT_STEPS
        return points

    @property
    def favoured(self) -> np.ndarray:
        return self.points.argmax(axis=1)

    @cached_property
    def probabilities(self) -> np.ndarray:
        odds = odds_of(self.points - self.points.max(axis=1, keepdims=True))
        return np.ascontiguousarray(odds / reduce(add, odds.T)[:, None])

    def explanations(self) -> Columns:
        """Of more than two classes, the predicted one is explained."""
        model, (rows, rules) = self.model, self.matches.pairs()
        classes = np.full(self.n_rows, model.scored_class) if model.points.shape[1] == 2 else self.classes
        return {
            "points_for": pl.Series(model.vocabulary.classes, dtype=pl.String).gather(classes),
            "points": pl.Series(self.points[np.arange(self.n_rows), classes]),
            **_parts(model, self.n_rows, rows, rules, model.points[rules, classes[rows]]),
        }


@dataclass(frozen=True, kw_only=True)
class LinearSum(Additive, Regressor):
    def scores(self, inputs: Inputs) -> "LinearSumScores":
        return LinearSumScores(self, inputs)

    def outcomes(self) -> list[str]:
        return [f"add {line}" for line in self._line_texts(self.lines.of_rules)]

    def write_sql(self, sql: Formulas) -> dict[str, str]:
        total = self._added_in_sql(sql, self._lines_in_sql(sql))
        return {"prediction": self._value_in_sql(sql, total), "rule_id": _NO_RULE}


class LinearSumScores(NumberScores):
    def coefficients(self, place: int) -> np.ndarray:
        of_rules = self.model.lines.centred[:, place]  # most categories are only in the base
        return self._summed_lines[place].copy() if of_rules[:-1].any() else np.full(self.n_rows, of_rules[-1])

    def explanations(self) -> Columns:
        model, (rows, rules) = self.model, self.matches.pairs()
        amounts = model.lines.centred[rules, 0]
        for place, term in model.used_terms:
            amounts += model.lines.of_rules[:, place].take(rules) * self.centred_inputs(term).take(rows)
        clipped = np.flatnonzero(self.values != self.sums)
        places = np.searchsorted(rows, clipped, side="right")
        rows, rules = np.insert(rows, places, clipped), np.insert(rules, places, len(model.rules))
        amounts = np.insert(amounts, places, (self.values - self.sums)[clipped])
        return _parts(model, self.n_rows, rows, rules, amounts, self._stand_ins())

    @cached_property
    def _summed_lines(self) -> dict[int, np.ndarray]:
        places = np.flatnonzero(self.model.lines.centred[:-1].any(axis=0))
        return dict(zip(places.tolist(), self.matches.sums(self.model.lines.centred[:, places]).T, strict=True))

    def _stand_ins(self) -> Iterator[pl.Series]:
        """For each input that a line did not take as it came, what it took."""
        for _, term in self.model.used_terms:
            inputs = self.inputs(term)
            if term.item_id is None and not (is_kept := inputs == self.numbers[term.column_id]).all():
                taken = pl.Series(inputs).scatter(np.flatnonzero(is_kept), None).cast(pl.String)
                yield f"{term.name(self.model.vocabulary)} taken as " + taken


def _parts(
    model: Model,
    n_rows: int,
    rows: np.ndarray,
    rules: np.ndarray,
    amounts: np.ndarray,
    remarks: Iterable[pl.Series] = (),
) -> Columns:
    """Each row's matching rules, with amounts that add up to its score. The place after the last rule is clipping."""
    conditions = [*model.condition_texts()[:-1], "base", CLIPPED]
    rule_ids = pl.Series(rules + 1).replace(len(model.rules) + 1, None)
    flat = pl.DataFrame({"rule_id": rule_ids, "conditions": pl.Series(conditions).gather(rules), "value": amounts})
    lengths = np.bincount(rows, minlength=n_rows)
    amount = pl.col("value").round_sig_figs(4)
    sign = pl.when(amount >= 0).then(pl.lit("+")).otherwise(pl.lit(""))
    phrases = lists_of(flat.select(pl.format("{}: {}{}", "conditions", sign, amount)).to_series(), lengths)
    explanation = pl.select(pl.concat_str(phrases.list.join("; "), *remarks, separator="; ", ignore_nulls=True))
    return {"parts": lists_of(flat.to_struct(), lengths), "explanation": explanation.to_series()}


def _points_text(points: list[float], classes: Sequence[str]) -> str:
    """
    >>> _points_text([0.0, -0.5, 1.25], ["a", "b", "c"])
    '+1.25 for c, -0.5 for b'
    """
    scored = sorted(((amount, name) for amount, name in zip(points, classes, strict=True) if amount), reverse=True)
    return ", ".join(f"{amount:+g} for {name}" for amount, name in scored) or "0"
