"""What the models of a number share: each rule has a line, and predictions stay within the target's training range."""

from abc import abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from rulelode.engine.data.items.terms import Term
from rulelode.engine.model.formulas import Formulas, nested
from rulelode.engine.model.model import Model
from rulelode.engine.model.scores import Columns, Scores

CLIPPED = "clipped to the training range"


@dataclass(frozen=True)
class LinearConsequents:
    """A line for each rule, in the columns' own units. Each starts with its intercept."""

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


@dataclass(frozen=True, kw_only=True)
class Regressor(Model):
    lines: LinearConsequents

    @cached_property
    def used_terms(self) -> list[tuple[int, Term]]:
        return [(place, term) for place, term in enumerate(self.lines.terms, 1) if self.lines.of_rules[:, place].any()]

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

    def _terms(self, with_baseline: bool) -> list[Term]:
        return list(self.lines.terms) if with_baseline else [term for _, term in self.used_terms]

    def _line_texts(self, lines: np.ndarray) -> list[str]:
        """With enough digits that a calculator agrees to a millionth of the target's range, even where terms cancel."""
        terms, vocabulary = self.lines.terms, self.vocabulary
        names = [term.name(vocabulary) if term.item_id is None else f"[{term.name(vocabulary)}]" for term in terms]
        sizes = np.array([1, *(max(abs(term.minimum or 1), abs(term.maximum or 1)) for term in terms)])
        largest = (np.abs(self.lines.of_rules) * sizes).max(axis=1) / (np.ptp(self.target_range) or np.inf)
        digits = np.minimum(6 + np.log10(np.maximum(largest, 1)).astype(int), 17).tolist()
        return [line_text(line, names, own) for line, own in zip(lines.tolist(), digits, strict=True)]

    def _lines_in_sql(self, sql: Formulas) -> list[str]:
        """Adds a step that works out the terms, and returns each rule's line over them."""
        values, dialect = {}, sql.dialect
        for place, term in self.used_terms:
            if term.item_id is None:
                own = sql.numeric(term.column_id, term.median or 0.0)
                held = sql.clipped(own, term.minimum or 0.0, term.maximum or 0.0)
                values[f"rulelode_x{place}"] = f"{held} - ({dialect.cut(term.origin)})" if term.origin else held
            else:
                values[f"rulelode_x{place}"] = sql.as_double(f"CASE WHEN {sql.items[term.item_id]} THEN 1 ELSE 0 END")
        if values:
            sql.add("terms", values)

        def spelt(line: list[float]) -> str:
            slopes = [f"{dialect.double(a)} * rulelode_x{place}" for place, a in enumerate(line) if place and a]
            return nested([dialect.double(line[0]), *slopes], lambda some: f"({' + '.join(some)})")

        return list(map(spelt, self.lines.centred.tolist()))

    def _value_in_sql(self, sql: Formulas, total: str) -> str:
        sql.add("summed", {"rulelode_sum": total})
        return sql.clipped("rulelode_sum", *self.target_range)


class NumberScores(Scores):
    model: Regressor

    @abstractmethod
    def coefficients(self, place: int) -> np.ndarray:
        """Each row's coefficient at one place in its centred line."""

    def inputs(self, term: Term) -> np.ndarray:
        if term.item_id is None:
            return term.of_numbers(self.numbers[term.column_id])
        return term.of_bin_codes(self.model.vocabulary, self.bin_codes[term.column_id])

    def centred_inputs(self, term: Term) -> np.ndarray:
        return self.inputs(term) - term.origin if term.origin else self.inputs(term)

    @cached_property
    def sums(self) -> np.ndarray:
        sums = self.coefficients(0)
        for place, term in self.model.used_terms:
            sums += self.coefficients(place) * self.centred_inputs(term)
        return sums

    @cached_property
    def values(self) -> np.ndarray:
        """The lines' values, held within the target's training range."""
        return np.clip(self.sums, *self.model.target_range)

    @cached_property
    def outside_range(self) -> np.ndarray:
        outside = np.zeros(self.n_rows, bool)
        for _, term in self.model.used_terms:
            if term.minimum is not None and term.maximum is not None:
                outside |= (self.numbers[term.column_id] < term.minimum) | (self.numbers[term.column_id] > term.maximum)
        return outside

    @property
    def n_fuzzy(self) -> int:
        """The rows that were left to fuzzy inference."""
        return 0

    def columns(self) -> Columns:
        return {"prediction": self.values, "rule_id": self.deciding + 1, "outside_range": self.outside_range}


def line_text(line: list[float], names: list[str], digits: int) -> str:
    """
    >>> line_text([312.0, 44.2, 0.0, -1 / 3], ["cr", "mn", "t"], 6)
    '312 + 44.2*cr - 0.333333*t'
    """
    terms = [
        f" {'-' if a < 0 else '+'} {abs(a):.{digits}g}*{name}" for a, name in zip(line[1:], names, strict=True) if a
    ]
    return f"{line[0]:.{digits}g}{''.join(terms)}"
