"""Ragged data as flat arrays, so that no step needs a Python object per row."""

import numpy as np
import polars as pl


def spans(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position in each span, with the span that it is in.

    >>> [part.tolist() for part in spans(np.array([5, 0]), np.array([7, 1]))]
    [[0, 0, 1], [5, 6, 0]]
    """
    sizes = stops - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(sizes)).take(owners)


def lists_of(flat: pl.Series, lengths: np.ndarray) -> pl.Series:
    """`flat`, cut into lists of the given lengths."""
    import pyarrow as pa

    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    # Going through Polars keeps pyarrow from importing pandas.
    return pl.Series(pa.LargeListArray.from_arrays(pl.Series(offsets).to_arrow(), flat.rechunk().to_arrow()))


def to_lists(padded: np.ndarray, labels: pl.Series | None = None) -> pl.Series:
    """Rows padded with -1 as lists: of their codes, or of the enum `labels` that the codes index."""
    present = padded >= 0
    codes = padded[present] if labels is None else labels.to_physical().to_numpy().take(padded[present])
    lists = lists_of(pl.Series(codes), sum(present.T, np.zeros(len(padded), np.int32)))
    return lists if labels is None else lists.list.eval(pl.element().cat.to(labels.dtype))


def from_lists(lists: pl.Series) -> np.ndarray:
    lengths = lists.list.len().to_numpy()
    padded = np.full((len(lists), max(1, lengths.max(initial=0))), -1, np.int32)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = lists.explode().drop_nulls().to_numpy()
    return padded


def row_lists(matrix: np.ndarray) -> pl.Series:
    return lists_of(pl.Series(matrix.ravel()), np.full(len(matrix), matrix.shape[1]))
