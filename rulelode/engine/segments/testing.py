"""Whether a segment stands out in rows that had no part in choosing it."""

import math

import numpy as np

from rulelode.engine.mining.significance import chance_of
from rulelode.engine.segments.samples import Sums

LEVEL = 0.05  # of two-sided tests, and so of the intervals
_Z = 1.959963984540054


def p_value(inside: Sums, whole: Sums, sign: int, is_rate: bool, as_copies: bool) -> float:
    """Against all the other rows, by Fisher's test or Welch's. It is 1 if the segment lies the wrong way."""
    outside = whole - inside
    n_inside, n_outside = inside.size(as_copies), outside.size(as_copies)
    if min(inside.rows, n_inside, outside.rows, n_outside) <= 0 or sign * (inside.mean - outside.mean) <= 0:
        return 1
    if is_rate:
        rate, other_rate = (own.mean if sign > 0 else 1 - own.mean for own in (inside, outside))
        hits, other_hits = round(rate * n_inside), round(other_rate * n_outside)
        return min(1, 2 * _fisher(hits, other_hits, round(n_inside), round(n_outside)))
    if min(n_inside, n_outside) < 2:
        return 1
    from scipy.special import stdtr

    # A few rows of a skewed target often miss its tail, so neither side is credited with less spread than the whole.
    errors = [
        max(own.variance, whole.variance) / (size - 1) for own, size in ((inside, n_inside), (outside, n_outside))
    ]
    if not sum(errors):
        return 1
    shares = [error / sum(errors) for error in errors]
    freedom = 1 / (shares[0] ** 2 / (n_inside - 1) + shares[1] ** 2 / (n_outside - 1))
    return float(2 * stdtr(freedom, -abs(inside.mean - outside.mean) / math.sqrt(sum(errors))))


def _fisher(hits: int, other_hits: int, size: int, other_size: int) -> float:
    """The chance of so many hits or more. Terms past twelve standard deviations add nothing."""
    most = min(size, hits + other_hits, hits + 6 * math.isqrt(size) + 30)
    margins = np.array(size), np.array(hits + other_hits)
    return float(chance_of(np.arange(hits, most + 1), *margins, size + other_size).sum())


def interval(sums: Sums, is_rate: bool, as_copies: bool) -> tuple[float, float]:
    """Wilson's for a rate, and Student's for a mean."""
    size, mean = sums.size(as_copies), sums.mean
    if is_rate and size > 0:
        rate, pull = min(1, max(0, mean)), _Z**2 / size
        reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        return min(rate, max(0, rate + pull / 2 - reach) / (1 + pull)), max(
            rate, min(1, (rate + pull / 2 + reach) / (1 + pull))
        )
    if size <= 1:
        return np.nan, np.nan
    from scipy.special import stdtrit

    reach = stdtrit(size - 1, 1 - LEVEL / 2) * math.sqrt(sums.variance / (size - 1))
    return mean - reach, mean + reach


def holm(p_values: np.ndarray) -> np.ndarray:
    """
    >>> holm(np.array([0.04, 0.01, 0.03])).tolist()
    [0.06, 0.03, 0.06]
    """
    order, corrected = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected
