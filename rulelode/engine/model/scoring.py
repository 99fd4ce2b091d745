"""Applying a model to rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from rulelode.engine.items import values
from rulelode.engine.items.columns import Column, category_names
from rulelode.engine.items.terms import Term
from rulelode.engine.model.fuzzy import odds_of
from rulelode.engine.model.model import Model
from rulelode.engine.rows.encoded import EncodedRows
from rulelode.engine.rows.encoding import encode_like
from rulelode.engine.sources.table import Batch, Table, written
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import counted, listing, note, progress

Answer = TypeVar("Answer")
_TELLING_ROWS = 50
POINT_STEPS = 1e9  # sums of points are rounded to these, so that a tie is a tie in whatever order they are added


def needed_columns(model: Model, plain_line: bool = False) -> dict[int, Column]:
    """The columns that rules test or lines use, by id."""
    terms = model.lines.terms if model.lines and plain_line else [term for _, term in model.used_terms]
    column_ids = {*model.matcher.column_ids, *(term.column_id for term in terms)}
    return {column_id: model.vocabulary.columns[column_id] for column_id in sorted(column_ids)}


def with_room_for_scores(table: Table, model: Model) -> Table:
    """In shorter batches where each row gets very many probabilities."""
    return replace(table, least_width=max(table.least_width, model.vocabulary.target.n_values))


@dataclass(frozen=True)
class Unseen:
    """Rows with a category that training never saw, and the columns that have no value at all."""

    n_rows: int = 0
    columns: tuple[str, ...] = ()
    empty: tuple[str, ...] | None = None  # None where the rows are too few to tell

    def __add__(self, other: "Unseen") -> "Unseen":
        first = other.empty if self.empty is None else self.empty
        second = self.empty if other.empty is None else other.empty
        empty = first and tuple(name for name in first if name in (second or ()))
        return Unseen(self.n_rows + other.n_rows, tuple(dict.fromkeys(self.columns + other.columns)), empty)

    def note(self) -> None:
        if self.empty:
            note(f"The model uses {listing(self.empty)}, which is missing in every row.")
        if self.n_rows:
            note(
                f"Found a category that training never saw in {counted(self.n_rows, 'row')}, "
                f"in {listing(self.columns)}."
            )


class Scores:
    """A model's answers for a batch of rows, each worked out when first asked for."""

    def __init__(
        self, model: Model, slots: Mapping[int, np.ndarray], numbers: Mapping[int, np.ndarray], n_rows: int
    ) -> None:
        self.model, self.n_rows, self._slots, self.numbers = model, n_rows, slots, numbers
        self.matches = model.matcher.matches(slots.__getitem__, n_rows)
        self.rules = np.full(n_rows, -1) if model.is_additive else self.matches.first()  # the one that decides, or -1
        self.unmatched = np.flatnonzero(self.rules < 0) if model.fuzzy else np.zeros(0, np.intp)

    @classmethod
    def of_series(cls, model: Model, columns: Mapping[int, Column], series: Mapping[str, pl.Series]) -> "Scores":
        n_rows = len(next(iter(series.values())))
        baskets = encode_like([column for column in columns.values() if column.kind == "basket"], series)
        basket_slots = {encoded.key: encoded.codes for encoded in baskets}
        numbers = {}

        def sort(column_id: int) -> np.ndarray:
            column = columns[column_id]
            if column.kind == "basket":
                return basket_slots[column.key]
            if not column.is_binned:
                return encode_like([column], series)[0].slots(column)
            numbers[column_id] = values.as_doubles(series[column.name], column.kind)
            return column.slots_of_numbers(numbers[column_id])

        slots = dict(zip(columns, in_threads(sort, list(columns), n_rows > THREADED_ROWS), strict=True))
        return cls(model, slots, numbers, n_rows)

    @classmethod
    def of_encoded(cls, model: Model, part: EncodedRows) -> "Scores":
        """For rows of the table that the model's training rows were taken from."""
        columns = needed_columns(model)
        numbers = {i: part.columns[column.key].doubles() for i, column in columns.items() if column.is_binned}
        return cls(model, {i: part.slots(column) for i, column in columns.items()}, numbers, len(part))

    @property
    def unseen(self) -> Unseen:
        affected, names, empty = np.zeros(self.n_rows, bool), [], []
        for column_id, slots in self._slots.items():
            column = self.model.vocabulary.columns[column_id]
            if column.kind == "category" and (unseen := slots == column.unseen_slot).any():
                affected |= unseen
                names.append(column.name)
            elif (
                column.kind != "basket"
                and (slots[:1] == column.missing_slot).all()
                and (slots == column.missing_slot).all()
            ):
                empty.append(column.name)
        return Unseen(int(affected.sum()), tuple(names), tuple(empty) if self.n_rows >= _TELLING_ROWS else None)

    @cached_property
    def fuzzy_weights(self) -> np.ndarray:
        """[unmatched rows, fuzzy rules]"""
        assert self.model.fuzzy is not None
        numbers = {column_id: column.take(self.unmatched) for column_id, column in self.numbers.items()}
        return self.model.fuzzy.weights(numbers, len(self.unmatched))

    @cached_property
    def classes(self) -> np.ndarray:
        model = self.model
        if model.decision and model.decision.threshold is not None:
            others, positive = self.probabilities.copy(), model.decision.positive
            others[:, positive] = -1
            return np.where(
                self.probabilities[:, positive] >= model.decision.threshold, positive, others.argmax(axis=1)
            )
        if model.is_additive:
            return self.points.argmax(axis=1)
        classes = model.rules.classes.take(self.rules)
        if model.fuzzy:
            classes[self.unmatched] = model.rules.classes[model.fuzzy.rules][self.fuzzy_weights.argmax(axis=1)]
        return classes

    @cached_property
    def points(self) -> np.ndarray:
        points = np.zeros((self.n_rows, self.model.outputs.shape[1]), order="F")
        scored = self.model.outputs.any(axis=0)
        points[:, scored] = np.rint(self.matches.sums(self.model.outputs[:, scored]) * POINT_STEPS) / POINT_STEPS
        return points

    @cached_property
    def probabilities(self) -> np.ndarray:
        model = self.model
        if model.is_additive:
            odds = odds_of(self.points - self.points.max(axis=1, keepdims=True))
            return np.ascontiguousarray(odds / reduce(add, odds.T)[:, None])
        probabilities = model.outputs.take(self.rules, axis=0)
        if model.fuzzy:
            probabilities[self.unmatched] = 0
            probabilities[self.unmatched[:, None], model.rules.classes[model.fuzzy.rules]] = self.fuzzy_weights
        return probabilities

    def coefficients(self, place: int) -> np.ndarray:
        """Each row's coefficient at one place in its centred line. A fuzzy row's is the weighted mean of the lines."""
        assert self.model.lines is not None
        of_rules = self.model.lines.centred[:, place]
        if self.model.is_additive:  # most categories are only in the base, which is the last rule
            return self._summed_lines[place].copy() if of_rules[:-1].any() else np.full(self.n_rows, of_rules[-1])
        coefficients = of_rules.take(self.rules)
        if self.model.fuzzy:
            coefficients[self.unmatched] = self.fuzzy_weights @ of_rules[self.model.fuzzy.rules]
        return coefficients

    @cached_property
    def _summed_lines(self) -> dict[int, np.ndarray]:
        assert self.model.lines is not None
        places = np.flatnonzero(self.model.lines.centred[:-1].any(axis=0))
        return dict(zip(places.tolist(), self.matches.sums(self.model.lines.centred[:, places]).T, strict=True))

    def inputs(self, term: Term) -> np.ndarray:
        if term.item_id is None:
            return term.of_numbers(self.numbers[term.column_id])
        return term.of_slots(self.model.vocabulary, self._slots[term.column_id])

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


@dataclass(frozen=True)
class Scoring(Generic[Answer]):
    """What `answer` makes of each batch's scores, and of its columns `also`, which stay as written."""

    model: Model
    table: Table
    answer: Callable[[Scores, Batch], Answer]
    also: Sequence[str] = ()

    @property
    def is_remote(self) -> bool:
        return self.table.is_remote

    def in_order(self) -> Iterator[Answer]:
        unseen, n_rows = Unseen(), 0
        for found, own_unseen, size in with_room_for_scores(self.table, self.model).ask(*self._work()):
            unseen, n_rows = unseen + own_unseen, n_rows + size
            progress(f"Scored {counted(n_rows, 'row')}")
            yield found
        unseen.note()

    def on_cluster(self) -> Any:
        """For answers that are frames: a Spark DataFrame of them."""
        (names, of_batch, _), table = self._work(), with_room_for_scores(self.table, self.model)
        return table.mapped(names, lambda series: of_batch(series)[0])  # type: ignore[attr-defined]

    def _work(self) -> tuple[list[str], Callable[[Batch], tuple[Answer, Unseen, int]], set[str]]:
        model = self.model
        answer = self.answer
        columns = needed_columns(self.model)

        def of_batch(series: Batch) -> tuple[Answer, Unseen, int]:
            scores = Scores.of_series(model, columns, series)
            return answer(scores, series), scores.unseen, scores.n_rows

        # A kept column is asked for by a name of its own, since the model may need it as a number.
        names = [*(column.name for column in columns.values()), *map(written, self.also)]
        names = names or [written(self.table.column_names[0])]  # any column gives the row count
        return names, of_batch, category_names(columns.values())
