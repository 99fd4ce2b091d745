"""Cuts for a numeric column, learnt from its histogram.

Each method takes the sorted distinct `values` [values] and their row `counts` [values, classes]. These may be
on disk, so a method only ever reads a stretch of them.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from rulelode.engine.data.items import round_cuts
from rulelode.engine.data.items.calendar import FIRST_MOMENT, LAST_MOMENT
from rulelode.engine.data.items.clusters import cluster_gaps
from rulelode.engine.data.items.values import DAY, ValueType, as_doubles, differ_by_rounding, kind_of, require_finite
from rulelode.engine.runtime.arrays import stretches
from rulelode.messages import RulelodeError, UsageError, folded
from rulelode.options.groups import Binning

_TINY = 1e-300  # keeps 0 log 0 at 0


def refuse_mdl(binning: Binning) -> None:
    if binning.bins == "mdl":
        raise UsageError("--bins=mdl needs a --target of classes. Without one, use quantile, width or cluster.")


def given_cuts(binning: Binning, name: str) -> Sequence[object] | None:
    return next((cuts for given, cuts in (binning.cuts or {}).items() if is_named(binning, given, name)), None)


def is_named(binning: Binning, given: str, name: str) -> bool:
    return given == name or (name not in (binning.cuts or ()) and folded(str(given)) == folded(name))


def cuts_for(
    binning: Binning, name: str, value_type: ValueType, values: np.ndarray, counts: np.ndarray, unit: float = 1
) -> tuple[float, ...]:
    """`unit` is the count of one row."""
    if (given := given_cuts(binning, name)) is not None:
        cuts = _given(name, value_type, given)
    elif len(values) < 2 or differ_by_rounding(*values[[0, -1]].tolist()):
        cuts = []
    elif binning.bins == "round":
        return _round_cuts(values, counts, binning.n_bins, value_type)
    elif binning.bins == "width":
        cuts = _equal_width(values, binning.n_bins)
    else:
        if binning.bins == "cluster":
            require_finite(name, values[[0, -1]])
            gaps = cluster_gaps(values, counts, binning.n_bins)
        elif binning.bins == "mdl":
            gaps = _mdl_gaps(counts, unit)
        else:
            gaps = (_fine_gaps if binning.bins == "fine" else _quantile_gaps)(counts, binning.n_bins)
        cuts = list(map(midpoint, values[gaps].tolist(), values[[gap + 1 for gap in gaps]].tolist()))
    if kind_of(value_type) == "date":
        unit = DAY if value_type == "date" else 1.0
        cuts = [math.floor(cut / unit) * unit for cut in cuts]
    return tuple(sorted(set(cuts)))


def midpoint(low: float, high: float) -> float:
    """A finite cut with `low <= cut < high`, without the noise in a sum's last digit.

    >>> midpoint(0.1, 0.2), midpoint(3.0, math.inf)
    (0.15, 3.0)
    """
    middle = low / 2 + high / 2
    for cut in (float(f"{middle:.15g}"), middle, low, high - 1, math.nextafter(high, -math.inf)):
        if low <= cut < high and math.isfinite(cut):
            return cut
    return high  # -inf beside the lowest double: no finite number parts them


class _Split(NamedTuple):
    gap: int
    left: np.ndarray  # counts by class
    left_bits: float
    right_bits: float


def _mdl_gaps(counts: np.ndarray, unit: float) -> list[int]:
    """Fayyad and Irani's entropy method. Gap i lies between value i and value i + 1."""
    gaps = []
    spans = [(0, len(counts), reduce(add, (counts[rows].sum(axis=0) for rows in stretches(0, len(counts)))))]
    while spans:
        start, stop, total = spans.pop()
        whole = total / unit
        if stop - start < 2 or np.count_nonzero(whole) < 2 or whole.sum() <= 1:
            continue
        whole_bits = _bits(whole[:, None])[0]
        gap, left, left_bits, right_bits = _best_split(counts, start, stop, whole, whole_bits, unit)
        if _pays_for_itself(whole, whole_bits, [(left / unit, left_bits), (whole - left / unit, right_bits)]):
            gaps.append(gap)
            spans += [(start, gap + 1, left), (gap + 1, stop, total - left)]
    return gaps


def _best_split(counts: np.ndarray, start: int, stop: int, whole: np.ndarray, whole_bits: float, unit: float) -> _Split:
    """Equal entropies differ in their last digits, and a tie goes to the lowest cut."""
    slack = 1e-11 * whole_bits
    near_best = []
    before = np.zeros((len(whole), 1))
    for rows in stretches(start, stop - 1):
        left = before + np.ascontiguousarray(counts[rows].T).cumsum(axis=1)
        left_bits = _bits(left / unit)
        right_bits = _bits(whole[:, None] - left / unit)
        bits = left_bits + right_bits
        for i in np.flatnonzero(bits <= bits.min() + slack).tolist():
            near_best.append((bits[i], _Split(rows.start + i, left[:, i].copy(), left_bits[i], right_bits[i])))
        before = left[:, -1:]
    least = min(bits for bits, _ in near_best)
    return next(split for bits, split in near_best if bits <= least + slack)


def _bits(class_counts: np.ndarray) -> np.ndarray:
    """Rows times class entropy, for each column of `class_counts` [classes, splits]."""
    rows = class_counts.sum(axis=0)
    by_class = class_counts * np.log2(np.maximum(class_counts, _TINY))
    return rows * np.log2(np.maximum(rows, _TINY)) - by_class.sum(axis=0)


def _pays_for_itself(whole: np.ndarray, whole_bits: float, sides: list[tuple[np.ndarray, float]]) -> bool:
    """The MDL test: a cut must save more bits than it takes to describe."""
    rows, classes = whole.sum(), int(np.count_nonzero(whole))
    saved = whole_bits - sum(bits for _, bits in sides)
    side_codes = sum(np.count_nonzero(side) * bits / side.sum() for side, bits in sides)
    cost = math.log2(rows - 1) + math.log2(3**classes - 2) - (classes * whole_bits / rows - side_codes)
    return bool(saved > cost)


def _quantile_gaps(counts: np.ndarray, n_bins: int, cap: float = math.inf) -> list[int]:
    """The gap after each quantile, or before it where the quantile is the largest value."""
    total = sum(np.cumsum(rows)[-1] for rows in _capped(counts, cap))  # rounded as below
    marks = np.arange(1, n_bins) * total
    quantiles, before = np.zeros(n_bins - 1, np.int64), 0
    for rows in _capped(counts, cap):
        at_or_below = before + np.cumsum(rows)
        quantiles += np.searchsorted(at_or_below * n_bins, marks)
        before = at_or_below[-1]
    return np.minimum(quantiles, len(counts) - 2).tolist()


def _fine_gaps(counts: np.ndarray, n_bins: int) -> list[int]:
    """Every gap if there are few. Else quantiles in which no value counts for more than a bin, so few cuts merge."""
    if len(counts) <= n_bins:
        return list(range(len(counts) - 1))
    return _quantile_gaps(counts, n_bins, _cap(counts, n_bins))


def _cap(counts: np.ndarray, n_bins: int) -> float:
    """The most that a value may count for, if none is to count for more than a bin."""
    cap = math.inf
    for _ in range(8):
        cap, before = float(sum(rows.sum() for rows in _capped(counts, cap)) / n_bins), cap
        if cap == before:
            break
    return cap


def _round_cuts(values: np.ndarray, counts: np.ndarray, n_bins: int, value_type: ValueType) -> tuple[float, ...]:
    """Near each of the fine quantiles, the roundest value. Where values are few, each starts a bin."""
    kind, last = kind_of(value_type), len(values) - 2
    if len(values) <= n_bins:
        windows = [(gap, gap, gap) for gap in range(last + 1)]
    else:
        marks = _quantile_gaps(counts, 2 * n_bins, _cap(counts, n_bins))
        windows = [(marks[place - 1], marks[place], marks[place + 1]) for place in range(1, len(marks) - 1, 2)]
    cuts = {}  # by the gap that they are in
    for first, middle, stop in windows:
        low, before, near, high = values[[first, middle, middle + 1, max(middle, stop - 1) + 1]].tolist()
        if not (math.isfinite(high - low) and (kind != "date" or FIRST_MOMENT < low < high < LAST_MOMENT)):
            continue
        is_short = first == stop and kind != "date" and float(f"{near:.3g}") == near
        start = near if is_short else round_cuts.roundest(low, high, near, kind, value_type == "integer")
        cut = midpoint(before, near) if start is None else round_cuts.cut_before(start, kind)
        cuts[bisect_right(values, cut, first, stop + 2)] = cut
    # Where many rows have 0, such as amounts that few people have, "more than 0" is a condition in itself.
    zero = bisect_left(values, 0)
    is_common = zero <= last and values[zero] == 0 and (zero + 1 in cuts or counts[zero].sum() >= _cap(counts, n_bins))
    if kind == "number" and is_common:
        cuts[zero + 1] = 0.0
    return tuple(sorted(set(cuts.values())))


def _capped(counts: np.ndarray, cap: float) -> Iterator[np.ndarray]:
    for stretch in stretches(0, len(counts)):
        rows = counts[stretch].sum(axis=1)
        yield rows if cap == math.inf else np.minimum(rows, cap)


def _equal_width(values: np.ndarray, n_bins: int) -> list[float]:
    ends = values[sorted({0, 1, len(values) - 2, len(values) - 1})]
    finite = ends[np.isfinite(ends)]
    if len(finite) < 2:
        return []
    low, high = float(finite[0]), float(finite[-1])
    return [float(f"{low / n_bins * (n_bins - step) + high / n_bins * step:.15g}") for step in range(1, n_bins)]


def _given(name: str, value_type: ValueType, cuts: Sequence[object]) -> list[float]:
    kind = kind_of(value_type)
    try:
        written = [str(cut) for cut in np.atleast_1d(np.asarray(cuts, dtype=object))]
        numbers = as_doubles(pl.Series(name, written, dtype=pl.String), kind)
    except RulelodeError:
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise UsageError(f"The cuts for {name!r} must be finite {kind}s, not {cuts!r}.")
    return numbers.tolist()
