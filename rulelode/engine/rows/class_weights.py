"""Weighing whole classes, on top of any weights that the rows have."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from rulelode.engine.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.rows.targets import class_named
from rulelode.engine.rows.weights import UNWEIGHTED, Extent, Weighing
from rulelode.messages import UsageError, require_choice


def with_class_weights(table: EncodedTable, class_weight: str | Mapping[Any, float] | None) -> EncodedTable:
    """The rows are worth as much in all as before. "balanced" gives each class the same share of that."""
    if class_weight is None:
        return table
    before, counts = table.weighing or UNWEIGHTED, table.class_counts
    if isinstance(class_weight, Mapping):
        factors = np.ones(len(counts))
        for label, factor in class_weight.items():
            if not (isinstance(factor, Real) and 1e-50 < float(factor) < 1e50):
                raise UsageError(f"The weight of class {label!r} must be a number above 0, not {factor!r}.")
            factors[class_named(table.target, label, "--class-weight")] = factor
    else:
        require_choice("class_weight", class_weight, ("balanced",))
        factors = 1 / np.maximum(counts, 1)
    factors *= counts.sum() / (factors @ counts) / before.scale

    def weights(part: EncodedRows) -> np.ndarray:
        return factors.take(part.classes) * (1 if part.weights is None else part.weights)

    scale = Weighing.fitting("class", list(table.parts.ask(lambda part: Extent.of(weights(part))))).scale
    after = Weighing(scale, before.unit / before.scale * scale, as_copies=False)
    parts = table.parts.derive(lambda part: replace(part, weights=after.fixed(weights(part))))
    return replace(table, parts=parts, weighing=after)
