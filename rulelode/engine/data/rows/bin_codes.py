"""One partition of the binned rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class BinnedRows:
    columns: Mapping[int, np.ndarray]  # bin codes by column id, for the columns that have items
    classes: np.ndarray
    weights: np.ndarray | None
    row_keys: pl.DataFrame | None = None
    numbers: np.ndarray | None = None  # what is summed: a numeric target, or several figures for each row

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def lengths(self) -> np.ndarray:
        """The items that each row has as a basket, at most."""
        return np.full(len(self), len(self.columns))

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights.take(rows)

    def take(self, rows: np.ndarray) -> "BinnedRows":
        columns = {column_id: own.take(rows) for column_id, own in self.columns.items()}
        row_keys = None if self.row_keys is None else self.row_keys[rows]
        numbers = None if self.numbers is None else self.numbers.take(rows, axis=0)
        return BinnedRows(columns, self.classes.take(rows), self.weights_of(rows), row_keys, numbers)

    @classmethod
    def joined(cls, parts: list["BinnedRows"]) -> "BinnedRows":
        first = parts[0]
        return cls(
            {column_id: np.concatenate([part.columns[column_id] for part in parts]) for column_id in first.columns},
            np.concatenate([part.classes for part in parts]),
            None if first.weights is None else np.concatenate([part.weights for part in parts]),
            None if first.row_keys is None else pl.concat(part.row_keys for part in parts if part.row_keys is not None),
            None if first.numbers is None else np.concatenate([part.numbers for part in parts]),
        )
