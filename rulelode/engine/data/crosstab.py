"""The aggregation behind histograms, item counts and contingency tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rulelode.engine.runtime.threads import in_threads

_CELLS_PER_QUERY = 200_000  # short columns share a query; long ones get their own, which stays in cache


def crosstab(
    columns: Sequence[np.ndarray],
    sizes: Sequence[int],
    groups: np.ndarray,
    n_groups: int,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Rows or weight per (column, code, group), as [sum(sizes), n_groups]. Column c's codes are below sizes[c]."""
    per_query = max(1, _CELLS_PER_QUERY // max(1, len(groups)))
    count_type = np.int64 if weights is None else weights.dtype

    def count(first: int) -> np.ndarray:
        starts = np.cumsum([0, *sizes[first : first + per_query]])
        n_keys = int(starts[-1]) * n_groups
        key_type: type = np.uint32 if n_keys < 2**32 else np.uint64
        keys: np.ndarray = np.array(columns[first : first + per_query], dtype=key_type)
        keys += starts[:-1, None].astype(key_type)
        keys *= key_type(n_groups)
        keys += groups.astype(key_type, copy=False)
        own = None if weights is None else np.tile(weights, len(keys))
        return counts_by_key(keys.ravel(), n_keys, own).reshape(-1, n_groups)

    parts = list(in_threads(count, range(0, len(columns), per_query)))
    return np.concatenate(parts) if parts else np.zeros((0, n_groups), count_type)


def counts_by_key(keys: np.ndarray, n_keys: int, weights: np.ndarray | None) -> np.ndarray:
    """Rows or weight for each key below `n_keys`."""
    found, rows = summed_by_key(keys, weights)
    counts = np.zeros(n_keys, np.int64 if weights is None else weights.dtype)
    counts[found.to_numpy()] = rows.to_numpy()
    return counts


def summed_by_key(keys: np.ndarray, weights: np.ndarray | None) -> pl.DataFrame:
    """`key` and `count`, in no set order."""
    if weights is None:
        return pl.Series("key", keys).value_counts()
    return pl.DataFrame({"key": keys, "count": weights}).group_by("key").sum()


def totals(codes: np.ndarray, size: int, weights: np.ndarray | None) -> np.ndarray:
    """Rows or fixed-point weight for each code. Doubles hold these sums exactly."""
    return np.bincount(codes, weights, size).astype(np.int64)
