"""Ragged data as flat arrays, so that no step needs a Python object per row."""

import numpy as np
import polars as pl

_STRETCH = 100_000


def spans(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position in each span, with the span that it is in.

    >>> [part.tolist() for part in spans(np.array([5, 0]), np.array([7, 1]))]
    [[0, 0, 1], [5, 6, 0]]
    """
    sizes = stops - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(sizes)).take(owners)


def even_edges(size: int, n_spans: int) -> np.ndarray:
    """From 0 to `size`, around at most so many spans, none of them empty.

    >>> even_edges(7, 3).tolist(), even_edges(2, 3).tolist()
    ([0, 2, 4, 7], [0, 1, 2])
    """
    return np.unique(np.arange(n_spans + 1) * size // n_spans)


def stretches(start: int, stop: int) -> list[slice]:
    """For going through an array that may be on disk."""
    return [slice(first, min(first + _STRETCH, stop)) for first in range(start, stop, _STRETCH)]


def dealt(owners: np.ndarray, n_owners: int) -> list[np.ndarray]:
    """Each owner's positions, ascending.

    >>> [own.tolist() for own in dealt(np.array([2, 0, 2]), 3)]
    [[1], [], [0, 2]]
    """
    owners = owners.astype(np.min_scalar_type(n_owners))  # NumPy sorts narrow numbers by radix
    return np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners, minlength=n_owners))[:-1])


def lists_of(flat: pl.Series, lengths: np.ndarray) -> pl.Series:
    """`flat`, cut into lists of the given lengths."""
    return _cut(flat, offsets_of(lengths))


def lists_at(codes: np.ndarray, offsets: np.ndarray, values: pl.Series | None) -> pl.Series:
    """`codes`, or the numbers or enum `values` that they index, cut into lists at the offsets."""
    if values is None:
        return _cut(pl.Series(codes), offsets)
    physical = values.to_physical().to_numpy()
    is_same = physical.itemsize == codes.itemsize and np.array_equal(physical, np.arange(len(physical)))
    lists = _cut(pl.Series(codes.view(physical.dtype) if is_same else physical.take(codes)), offsets)
    return lists.list.eval(pl.element().cat.to(values.dtype)) if values.dtype == pl.Enum else lists


def to_lists(padded: np.ndarray, values: pl.Series | None = None, lengths: np.ndarray | None = None) -> pl.Series:
    """Rows padded with -1 as lists."""
    if padded.shape[1] == 1 and padded.min(initial=0) >= 0:
        return lists_at(padded.ravel(), np.arange(len(padded) + 1), values)
    return lists_at(unpadded(padded), offsets_of(lengths_of(padded) if lengths is None else lengths), values)


def decoded(padded: np.ndarray, values: np.ndarray) -> np.ndarray:
    """With each code's value in its place, and still padded with -1."""
    return np.append(values, -1)[padded]


def unpadded(padded: np.ndarray) -> np.ndarray:
    flat = pl.Series(padded.ravel())
    return flat.filter(flat >= 0).to_numpy()  # three times as fast as a NumPy mask


def widened(padded: np.ndarray, width: int) -> np.ndarray:
    return (
        padded
        if padded.shape[1] == width
        else np.pad(padded, ((0, 0), (0, width - padded.shape[1])), constant_values=-1)
    )


def stacked(parts: list[np.ndarray]) -> np.ndarray:
    """Padded rows, one part after another."""
    rows = np.full((sum(map(len, parts)), max(part.shape[1] for part in parts)), -1, np.result_type(*parts))
    start = 0
    for part in parts:
        rows[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return rows


def with_highest(values: np.ndarray, n_values: int) -> np.ndarray:
    """The positions of the n highest, and of all that tie with them.

    >>> with_highest(np.array([3, 1, 3, 4]), 2).tolist()
    [0, 2, 3]
    """
    if len(values) <= n_values:
        return np.arange(len(values))
    return np.flatnonzero(values >= np.partition(values, -n_values)[-n_values])


def lengths_of(padded: np.ndarray) -> np.ndarray:
    return sum((padded >= 0).T, np.zeros(len(padded), np.min_scalar_type(padded.shape[1])))


def ascending(padded: np.ndarray) -> np.ndarray:
    """Each row sorted, with its padding still last."""
    return np.sort(padded.astype(np.int32).view(np.uint32), axis=1).view(np.int32)


def row_order(padded: np.ndarray, *first: np.ndarray) -> np.ndarray:
    """Rows by the keys in `first`, then as words in a dictionary: a prefix comes before its extensions."""
    return np.lexsort((*np.ascontiguousarray(padded.T[::-1]), *first[::-1]))


def stable_order(keys: np.ndarray) -> np.ndarray:
    """For int64 keys from 0 up. Where each leaves room for its place, sorting them is several times faster.

    >>> stable_order(np.array([5, 0, 5, 2])).tolist(), stable_order(np.array([2**62, 0, 2**62])).tolist()
    ([1, 3, 0, 2], [1, 0, 2])
    """
    shift = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + shift > 63:
        return np.argsort(keys, kind="stable")
    words = keys << shift | np.arange(len(keys))
    words.sort()
    return words & (1 << shift) - 1


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _cut(flat: pl.Series, offsets: np.ndarray) -> pl.Series:
    import pyarrow as pa

    # Going through Polars keeps pyarrow from importing pandas.
    return pl.Series(pa.LargeListArray.from_arrays(pl.Series(offsets).to_arrow(), flat.rechunk().to_arrow()))


def from_lists(lists: pl.Series) -> np.ndarray:
    lengths = lists.list.len().to_numpy()
    padded = np.full((len(lists), max(1, lengths.max(initial=0))), -1, np.int32)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = lists.explode().drop_nulls().to_numpy()
    return padded


def row_lists(matrix: np.ndarray) -> pl.Series:
    return lists_of(pl.Series(matrix.ravel()), np.full(len(matrix), matrix.shape[1]))


def used_items(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the items that occur, and the rows as positions among them, still padded with -1."""
    used = np.zeros(padded.max(initial=-1) + 2, bool)
    used[padded] = True
    used[-1] = False
    positions = np.cumsum(used, dtype=np.int32) - 1
    positions[-1] = -1
    return np.flatnonzero(used), positions.take(padded)


def distinct_rows(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows by length and item order, and each row's place among them."""
    order = row_order(padded, lengths_of(padded))
    ordered, is_new = padded.take(order, axis=0), np.ones(len(padded), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    places = np.empty(len(padded), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return ordered[is_new], places
