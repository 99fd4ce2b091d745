"""The binned matrix, as the kernels take it."""

from typing import NamedTuple

import numpy as np


class SampleRows(NamedTuple):
    """Some rows, for counting, and their columns, for comparing. A column is copied out when it is first tested."""

    by_row: np.ndarray  # uint8 [rows, columns]
    by_column: np.ndarray  # uint8 [columns, rows], in whole words of 64 rows
    is_copied: np.ndarray  # [columns]

    @classmethod
    def of(cls, by_row: np.ndarray, copied: bool = False) -> "SampleRows":
        """Threads can share them only if all are `copied` at once."""
        n_rows, n_columns = by_row.shape
        by_column = np.empty((n_columns, n_rows + -n_rows % 64), np.uint8)
        if copied:
            by_column[:, :n_rows] = by_row.T
        return cls(by_row, by_column, np.full(n_columns, copied))
