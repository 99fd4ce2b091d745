"""The aggregation behind every histogram and contingency table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rulelode.engine.threads import in_threads

_CELLS_PER_QUERY = 200_000  # short columns share a query; long ones get their own, which stays in cache


def tally(columns: Sequence[np.ndarray], sizes: Sequence[int], groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Rows per (column, code, group), as [sum(sizes), n_groups]. Column c holds codes below `sizes[c]`."""
    per_query = max(1, _CELLS_PER_QUERY // max(1, len(groups)))

    def count(first: int) -> np.ndarray:
        starts = np.cumsum([0, *sizes[first : first + per_query]])
        n_keys = int(starts[-1]) * n_groups
        key_type: type = np.uint32 if n_keys < 2**32 else np.uint64
        keys: np.ndarray = np.array(columns[first : first + per_query], dtype=key_type)
        keys += starts[:-1, None].astype(key_type)
        keys *= key_type(n_groups)
        keys += groups.astype(key_type, copy=False)
        found, rows = pl.Series("key", keys.ravel()).value_counts().get_columns()
        counts = np.zeros(n_keys, np.int64)
        counts[found.to_numpy()] = rows.to_numpy()
        return counts.reshape(-1, n_groups)

    parts = list(in_threads(count, range(0, len(columns), per_query)))
    return np.concatenate(parts) if parts else np.zeros((0, n_groups), np.int64)
