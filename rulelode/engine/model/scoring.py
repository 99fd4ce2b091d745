"""Applying a model to rows."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.items import values
from rulelode.engine.items.columns import Column
from rulelode.engine.items.terms import Term
from rulelode.engine.model.model import Model
from rulelode.engine.rows.encoded import EncodedColumn
from rulelode.engine.rows.encoding import encode_like
from rulelode.engine.sources.table import Table
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import counted, listing, note, progress


def needed_columns(model: Model, plain_line: bool = False) -> dict[int, Column]:
    """The columns that rules test or lines use, by id."""
    terms = model.lines.terms if model.lines and plain_line else [term for _, term in model.used_terms]
    column_ids = {*model.matcher.column_ids, *(term.column_id for term in terms)}
    return {column_id: model.vocabulary.columns[column_id] for column_id in sorted(column_ids)}


def read_columns(table: Table, columns: Iterable[Column]) -> dict[str, pl.Series]:
    """Text stays as written, to be read as each column's stored kind."""
    names = [column.name for column in columns] or [table.column_names[0]]  # any column gives the row count
    return table.read(names, as_written=set(names))


class Scores:
    """A model's answers for a batch of rows, each worked out when first asked for."""

    def __init__(
        self, model: Model, slots: Mapping[int, np.ndarray], numbers: Mapping[int, np.ndarray], n_rows: int
    ) -> None:
        self.model, self.n_rows, self._slots, self._numbers = model, n_rows, slots, numbers
        self.rules = model.matcher.first_match(slots.__getitem__, n_rows)  # each row's position in the rules, or -1
        self.unmatched = np.flatnonzero(self.rules < 0)

    @classmethod
    def of_table(cls, model: Model, table: Table) -> "Scores":
        columns = needed_columns(model)
        return cls.of_series(model, columns, read_columns(table, columns.values()))

    @classmethod
    def of_series(cls, model: Model, columns: Mapping[int, Column], series: Mapping[str, pl.Series]) -> "Scores":
        n_rows = len(next(iter(series.values())))
        progress(f"Scoring {counted(n_rows, 'row')}")
        baskets = encode_like([column for column in columns.values() if column.kind == "basket"], series)
        basket_slots = {(encoded.name, *encoded.labels): encoded.codes for encoded in baskets}
        numbers = {}

        def sort(column_id: int) -> np.ndarray:
            column = columns[column_id]
            if column.kind == "basket":
                return basket_slots[column.name, *column.categories]
            if not column.is_binned:
                return encode_like([column], series)[0].slots(column)
            numbers[column_id] = values.as_doubles(series[column.name], column.kind)
            return column.slots_of_numbers(numbers[column_id])

        slots = dict(zip(columns, in_threads(sort, list(columns), n_rows > THREADED_ROWS), strict=True))
        _note_unseen(columns, slots, n_rows)
        return cls(model, slots, numbers, n_rows)

    @classmethod
    def of_encoded(cls, model: Model, encoded: Sequence[EncodedColumn], n_rows: int) -> "Scores":
        """For held-out rows of the table that the model's training rows were taken from."""
        found = {(column.name, *column.labels[: column.kind == "basket"]): column for column in encoded}
        slots, numbers = {}, {}
        for column_id, column in needed_columns(model).items():
            source = found[column.name, *column.categories[: column.kind == "basket"]]
            slots[column_id] = source.slots(column)
            if column.is_binned:
                numbers[column_id] = source.doubles()
        return cls(model, slots, numbers, n_rows)

    @cached_property
    def fuzzy_weights(self) -> np.ndarray:
        """[unmatched rows, fuzzy rules]"""
        assert self.model.fuzzy is not None
        numbers = {column_id: column.take(self.unmatched) for column_id, column in self._numbers.items()}
        return self.model.fuzzy.weights(numbers, len(self.unmatched))

    @cached_property
    def classes(self) -> np.ndarray:
        classes = self.model.rules.classes.take(self.rules)
        if self.model.fuzzy:
            classes[self.unmatched] = self.model.rules.classes[self.model.fuzzy.rules][
                self.fuzzy_weights.argmax(axis=1)
            ]
        return classes

    @cached_property
    def probabilities(self) -> np.ndarray:
        probabilities = self.model.probabilities.take(self.rules, axis=0)
        if self.model.fuzzy:
            probabilities[self.unmatched] = 0
            probabilities[self.unmatched[:, None], self.model.rules.classes[self.model.fuzzy.rules]] = (
                self.fuzzy_weights
            )
        return probabilities

    def coefficients(self, place: int) -> np.ndarray:
        """Each row's coefficient at one place in its line. A fuzzy row's line is the weighted mean of the lines."""
        assert self.model.lines is not None
        of_rules = self.model.lines.of_rules[:, place]
        coefficients = of_rules.take(self.rules)
        if self.model.fuzzy:
            coefficients[self.unmatched] = self.fuzzy_weights @ of_rules[self.model.fuzzy.rules]
        return coefficients

    def inputs(self, term: Term) -> np.ndarray:
        if term.item_id is None:
            return term.of_numbers(self._numbers[term.column_id])
        return term.of_slots(self.model.vocabulary, self._slots[term.column_id])

    @cached_property
    def sums(self) -> np.ndarray:
        sums = self.coefficients(0)
        for place, term in self.model.used_terms:
            sums += self.coefficients(place) * self.inputs(term)
        return sums

    @cached_property
    def values(self) -> np.ndarray:
        """The lines' values, held within the target's training range."""
        intervals = self.model.output_intervals
        return np.clip(self.sums, np.nanmin(intervals["minimum"]), np.nanmax(intervals["maximum"]))

    @cached_property
    def outside_range(self) -> np.ndarray:
        outside = np.zeros(self.n_rows, bool)
        for _, term in self.model.used_terms:
            if term.minimum is not None and term.maximum is not None:
                outside |= (self._numbers[term.column_id] < term.minimum) | (
                    self._numbers[term.column_id] > term.maximum
                )
        return outside


def _note_unseen(columns: Mapping[int, Column], slots: Mapping[int, np.ndarray], n_rows: int) -> None:
    affected, names = np.zeros(n_rows, bool), []
    for column_id, column in columns.items():
        if column.kind == "category" and (unseen := slots[column_id] == column.unseen_slot).any():
            affected |= unseen
            names.append(column.name)
    if names:
        note(f"Found a category that training never saw in {counted(int(affected.sum()), 'row')}, in {listing(names)}.")
