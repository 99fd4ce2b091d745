"""Cuts at round numbers and dates.

A range holds the values above its lower cut. People start one *at* a round number, as in `age>=45`, so such a cut is
the value just below it. `opening` finds the round number again, for labels and SQL.
"""

import math
from collections.abc import Iterator

import numpy as np

from rulelode.engine.data.items.values import Kind

_SECOND = 1e6  # microseconds
_PERIODS = [
    (100, "Y"),
    (10, "Y"),
    (1, "Y"),
    (3, "M"),
    (1, "M"),
    (1, "D"),
    (6, "h"),
    (1, "h"),
    (10, "m"),
    (1, "m"),
    (1, "s"),
]
_SHORTER = 4  # digits that a round number saves


def cut_before(value: float, kind: Kind) -> float:
    return value - 1 if kind == "date" else math.nextafter(value, -math.inf)


def opening(cut: float, kind: Kind) -> float | None:
    """The round value that a cut lies just below, if it does.

    >>> opening(cut_before(45, "number"), "number"), opening(44.5, "number")
    (45.0, None)
    """
    if kind == "date":
        return cut + 1 if (cut + 1) % _SECOND == 0 != cut % _SECOND else None
    above = math.nextafter(cut, math.inf) + 0.0
    return above if math.isfinite(above) and len(repr(above)) + _SHORTER <= len(repr(cut)) else None


def roundest(low: float, high: float, near: float, kind: Kind, is_whole: bool) -> float | None:
    """Of the roundest values with `low < value <= high`, the one closest to `near`.

    >>> roundest(41, 47, 44, "number", True), roundest(0.113, 0.139, 0.13, "number", False)
    (45.0, 0.12)
    """
    for candidates in _round_dates(near) if kind == "date" else _round_numbers(near, high - low, is_whole):
        if inside := [value for value in candidates if low < value <= high]:
            return min(inside, key=lambda value: abs(value - near))
    return None


def _round_numbers(near: float, width: float, is_whole: bool) -> Iterator[list[float]]:
    """The multiples on either side of `near`, of ever finer steps."""
    highest = math.floor(math.log10(max(abs(near), width))) + 1
    for exponent in range(highest, max(highest - 13, -1 if is_whole else -300), -1):
        for step in (5, 2, 1):
            below = math.floor(near / float(f"{step}e{exponent}"))
            yield [float(f"{multiple * step}e{exponent}") for multiple in (below, below + 1)]


def _round_dates(near: float) -> Iterator[list[float]]:
    for step, unit in _PERIODS:
        below = int(np.datetime64(int(near), "us").astype(f"M8[{unit}]").astype(np.int64)) // step * step
        yield np.array([below, below + step], f"M8[{unit}]").astype("M8[us]").astype(np.float64).tolist()
