"""A batch of rows as a model reads them, and what every variant's answers for it have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.data.items import values
from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.rows.encoded import EncodedRows
from rulelode.engine.data.rows.encoding import encode_like
from rulelode.engine.model.model import Model
from rulelode.engine.runtime.threads import THREADED_ROWS, in_threads
from rulelode.messages import counted, listing, note

Columns = dict[str, pl.Series | np.ndarray]
_TELLING_ROWS = 50


@dataclass(frozen=True)
class Inputs:
    """The columns that a model needs, by id."""

    bin_codes: Mapping[int, np.ndarray]  # each row's bin or category
    numbers: Mapping[int, np.ndarray]  # of the binned columns
    n_rows: int

    @classmethod
    def of_series(cls, columns: Mapping[int, Column], series: Mapping[str, pl.Series]) -> "Inputs":
        n_rows = len(next(iter(series.values())))
        baskets = encode_like([column for column in columns.values() if column.kind == "basket"], series)
        basket_bin_codes = {encoded.key: encoded.codes for encoded in baskets}
        numbers = {}

        def sort(column_id: int) -> np.ndarray:
            column = columns[column_id]
            if column.kind == "basket":
                return basket_bin_codes[column.key]
            if not column.is_binned:
                return encode_like([column], series)[0].bin_codes(column)
            numbers[column_id] = values.as_doubles(series[column.name], column.kind)
            return column.bin_codes_of_numbers(numbers[column_id])

        bin_codes = dict(zip(columns, in_threads(sort, list(columns), n_rows > THREADED_ROWS), strict=True))
        return cls(bin_codes, numbers, n_rows)

    @classmethod
    def of_encoded(cls, columns: Mapping[int, Column], part: EncodedRows) -> "Inputs":
        """For rows of the table that the model's training rows were taken from."""
        numbers = {i: part.columns[column.key].doubles() for i, column in columns.items() if column.is_binned}
        return cls({i: part.bin_codes(column) for i, column in columns.items()}, numbers, len(part))

    def take(self, rows: np.ndarray) -> "Inputs":
        bin_codes, numbers = ({i: own.take(rows) for i, own in each.items()} for each in (self.bin_codes, self.numbers))
        return Inputs(bin_codes, numbers, len(rows))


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


class Scores(ABC):
    """A model's answers for a batch of rows, each worked out when first asked for."""

    def __init__(self, model: Model, inputs: Inputs) -> None:
        self.model, self.n_rows, self.bin_codes, self.numbers = model, inputs.n_rows, inputs.bin_codes, inputs.numbers
        self.matches = model.matcher.matches(self.bin_codes.__getitem__, self.n_rows)

    @cached_property
    def rules(self) -> np.ndarray:
        """The position of the one rule that decides each row, or -1."""
        return np.full(self.n_rows, -1)

    @abstractmethod
    def columns(self) -> Columns:
        """What `score` writes."""

    @abstractmethod
    def explanations(self) -> Columns:
        """What it adds on being asked to explain."""

    def frame(self, explain: bool = False) -> pl.DataFrame:
        return pl.DataFrame(self.columns() | (self.explanations() if explain else {}))

    @property
    def deciding(self) -> pl.Series:
        """`rules`, with nulls."""
        return pl.Series(self.rules).replace(-1, None)

    @property
    def unseen(self) -> Unseen:
        affected, names, empty = np.zeros(self.n_rows, bool), [], []
        for column_id, bin_codes in self.bin_codes.items():
            column = self.model.vocabulary.columns[column_id]
            if column.kind == "category" and (unseen := bin_codes == column.unseen_bin_code).any():
                affected |= unseen
                names.append(column.name)
            elif (
                column.kind != "basket"
                and (bin_codes[:1] == column.missing_bin_code).all()
                and (bin_codes == column.missing_bin_code).all()
            ):
                empty.append(column.name)
        return Unseen(int(affected.sum()), tuple(names), tuple(empty) if self.n_rows >= _TELLING_ROWS else None)


class ClassScores(Scores):
    @property
    @abstractmethod
    def probabilities(self) -> np.ndarray:
        """[rows, classes]"""

    @property
    @abstractmethod
    def favoured(self) -> np.ndarray:
        """Each row's class, where there is no threshold."""

    @cached_property
    def classes(self) -> np.ndarray:
        decision = self.model.decision
        if decision is None or decision.threshold is None:
            return self.favoured
        others, positive = self.probabilities.copy(), decision.positive
        others[:, positive] = -1
        return np.where(self.probabilities[:, positive] >= decision.threshold, positive, others.argmax(axis=1))

    def columns(self) -> Columns:
        target = self.model.vocabulary.target
        labels = values.restored(list(target.categories), target.value_type)
        shares = zip(target.categories, self.probabilities.T, strict=True)
        return {
            "prediction": labels.gather(self.classes),
            "rule_id": self.deciding + 1,
            **{f"probability_{label}": own for label, own in shares},
        }
