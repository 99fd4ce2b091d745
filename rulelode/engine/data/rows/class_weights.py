"""Weighing whole classes, on top of any weights that the rows have."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.data.rows.targets import class_named
from rulelode.engine.data.weights import UNWEIGHTED, WeightScale
from rulelode.messages import UsageError, require_choice

_LARGEST_TOTAL = 2**48  # leaves room for sums to be multiplied
_FINE_STEPS = 2**30


def with_class_weights(table: EncodedTable, class_weight: str | Mapping[Any, float] | None) -> EncodedTable:
    """The rows are worth as much in all as before. "balanced" gives each class the same share of that."""
    if class_weight is None:
        return table
    before, counts = table.weight_scale or UNWEIGHTED, table.class_counts.tolist()
    if isinstance(class_weight, Mapping):
        factors = [Fraction(1)] * len(counts)
        for label, factor in class_weight.items():
            if not (isinstance(factor, Real) and 1e-50 < float(factor) < 1e50):
                raise UsageError(f"The weight of class {label!r} must be a number above 0, not {factor!r}.")
            factors[class_named(table.target, label, "--class-weight")] = _simplest(float(factor))
    else:
        require_choice("class_weight", class_weight, ("balanced",))
        factors = [Fraction(1, max(count, 1)) for count in counts]
    multipliers, scale, is_exact = _in_fixed_point(factors, counts, sum(counts) / before.scale)
    after = WeightScale(scale, before.unit / before.scale * scale, False, before.is_rounded or not is_exact)

    def weighed(part: EncodedRows) -> EncodedRows:
        weights = multipliers.take(part.classes) * (1 if part.weights is None else part.weights)
        return replace(part, weights=np.maximum(np.rint(weights), 1).astype(np.int64))

    return replace(table, parts=table.parts.derive(weighed), weight_scale=after)


def _simplest(factor: float) -> Fraction:
    """
    >>> _simplest(1 / 3), _simplest(0.1)
    (Fraction(1, 3), Fraction(1, 10))
    """
    simple = Fraction(factor).limit_denominator(1_000_000)
    return simple if float(simple) == factor else Fraction(factor)


def _in_fixed_point(factors: list[Fraction], counts: list[int], total_weight: float) -> tuple[np.ndarray, float, bool]:
    """What each class's counts are multiplied by, the units in a weight of 1, and whether the ratios are exact."""
    common = math.lcm(*(factor.denominator for factor in factors))
    whole = [int(factor * common) for factor in factors]
    total = sum(factor * count for factor, count in zip(whole, counts, strict=True))
    if total > _LARGEST_TOTAL:
        return np.array([factor * _LARGEST_TOTAL / total for factor in whole]), _LARGEST_TOTAL / total_weight, False
    # Dividing by a power of two rounds nothing, so a share of 0.1 is also reported as 0.1.
    scale = 2.0 ** math.floor(math.log2(_LARGEST_TOTAL / total_weight))
    steps = round(total_weight * scale / total)
    if steps < _FINE_STEPS:  # too coarse for the weights to keep their sum
        scale, steps = total / total_weight, 1
    return np.array(whole, float) * steps, scale, True
