"""What a run's item ids stand for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import polars as pl

from rulelode.messages import RulelodeError, suggestion


class Items(ABC):
    """Conditions on a row or basket: a table's `Vocabulary`, or `BasketItems`.

    The inputs have the ids from 0 up, in item order. A target's classes are the items after them.
    """

    @property
    @abstractmethod
    def n_inputs(self) -> int: ...

    @property
    @abstractmethod
    def labels(self) -> pl.Series: ...

    @abstractmethod
    def enum_of(self, item_ids: np.ndarray) -> pl.Series:
        """The labels of these items, as an enum, so that no string is made for each rule."""

    @abstractmethod
    def predicates(self, item_ids: np.ndarray) -> pl.Series:
        """Each of these items as a SQL condition on the source."""

    @property
    def class_names(self) -> Sequence[str]:
        return ()

    @property
    def n_ids(self) -> int:
        return self.n_inputs + len(self.class_names)

    def columns_of_ids(self) -> Sequence[str]:
        """The column that each item tests, if the source is a table."""
        return ()

    def column_names(self) -> Sequence[str]:
        return ()

    def named(self, name: str, option: str) -> np.ndarray:
        """For each item: it has that label or, in a table, is on that column."""
        labels, columns = self.labels.cast(pl.String), self.column_names()
        if (found := (labels == name).to_numpy()).any():
            return found
        if name in columns:
            return np.array([own == name for own in self.columns_of_ids()], bool)
        hint = suggestion(name, [*columns, *labels.head(20_000)], "Items are spelt as in the rules.")
        raise RulelodeError(f"{option} names {name!r}, which is no item{' or column' if columns else ''}. {hint}")
