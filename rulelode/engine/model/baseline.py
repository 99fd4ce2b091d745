"""How a model's score and inputs were spread in training, so that later rows can be held against that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import NumberScores
from rulelode.engine.model.scores import ClassScores, Inputs, Scores
from rulelode.engine.runtime.arrays import offsets_of

_SAMPLED_ROWS = 50_000
_BINS, _LEAST_PER_BIN = 10, 20
_LEAST_SHARE = 0.01  # for a category to have a bin of its own


def sample_of(table: EncodedTable, model: Model) -> list[Inputs]:
    """Of the training rows, whatever their partitions."""
    columns, firsts = dict(enumerate(model.vocabulary.columns)), offsets_of(np.array(table.sizes))
    drawn = None
    if len(table) > _SAMPLED_ROWS:
        drawn = np.unique(np.random.default_rng(0).integers(0, len(table), _SAMPLED_ROWS))

    def of_part(number: int, part: EncodedRows) -> tuple[None, Inputs]:
        if drawn is not None:
            part = part.take(drawn[slice(*np.searchsorted(drawn, firsts[number : number + 2]))] - firsts[number])
        return None, Inputs.of_encoded(columns, part)

    return table.parts.map_partitions(of_part)[1]


@dataclass(frozen=True)
class Spread:
    """Of one input, or with no column of the score. `counts` has each bin, then all other categories, then missing."""

    column_id: int | None
    cuts: list[float]  # of numbers. An input's first and last enclose its range
    codes: list[int]  # the categories that have bins
    counts: list[int]
    singles: int = 0  # rows at an end of the range, or alone in their category. As many new ones will be unseen

    @classmethod
    def of(cls, column_id: int | None, values: np.ndarray, missing_code: int) -> Self:
        if values.dtype.kind == "f":
            cuts, is_input = _tenths(ordered := np.sort(values[~np.isnan(values)])), column_id is not None
            if is_input and len(finite := ordered[np.isfinite(ordered)]):
                slack = 1e-6 * (finite[-1] - finite[0]) + 1e-12 * max(1, *np.abs(finite[[0, -1]]))
                cuts = np.array([finite[0] - slack, *cuts, finite[-1] + slack])
            empty = cls(column_id, cuts[np.isfinite(cuts)].tolist(), [], [], min(2, len(ordered)))
        else:
            counts = np.bincount(values, minlength=missing_code)[:missing_code]
            codes = np.flatnonzero(counts >= max(_LEAST_PER_BIN / 2, _LEAST_SHARE * len(values)))
            empty = cls(column_id, [], codes.tolist(), [], int(np.sum(counts == 1)))
        return replace(empty, counts=empty.count(values, missing_code).tolist())

    def count(self, values: np.ndarray, missing_code: int) -> np.ndarray:
        """Numbers, or bin codes."""
        if values.dtype.kind == "f":
            binned = Column("", "number", "float", cuts=tuple(self.cuts))
            counts = np.bincount(binned.bin_codes_of_numbers(values), minlength=len(self.cuts) + 2)
            return np.insert(counts, -1, 0)
        counts = np.bincount(values, minlength=missing_code + 1)
        own, missing = counts[self.codes], counts[missing_code]
        return np.append(own, [len(values) - own.sum() - missing, missing])


def _tenths(ordered: np.ndarray) -> np.ndarray:
    """The cuts between them, or fewer where there are few rows."""
    n_bins = min(_BINS, len(ordered) // _LEAST_PER_BIN)
    cuts = np.unique(ordered[np.arange(1, n_bins) * len(ordered) // max(n_bins, 1)])
    if len(cuts) and cuts[-1] == ordered[-1]:  # the last value is common, so it is a bin of its own
        return np.unique(np.append(cuts[:-1], ordered[ordered < cuts[-1]][-1:]))
    return cuts


def values_of(scores: Scores, column_id: int | None) -> tuple[np.ndarray, int]:
    """An input's or the score's numbers or bin codes, and the code for missing.

    The score is the prediction, or of two classes the probability of the second.
    """
    if column_id is not None:
        column = scores.model.vocabulary.columns[column_id]
        return (scores.numbers if column.is_binned else scores.bin_codes)[column_id], column.missing_bin_code
    if isinstance(scores, NumberScores):
        return scores.values.astype(np.float32).astype(np.float64), 0  # without the digits that rounding moves
    assert isinstance(scores, ClassScores)
    n_classes = scores.probabilities.shape[1]
    return scores.probabilities[:, 1].round(9) if n_classes == 2 else scores.classes, n_classes


def baseline_of(model: Model, sample: list[Inputs]) -> pl.DataFrame:
    """Its rows of `lode.baseline`."""

    def joined(name: str) -> dict[int, np.ndarray]:
        return {key: np.concatenate([getattr(own, name)[key] for own in sample]) for key in getattr(sample[0], name)}

    scores = model.scores(Inputs(joined("bin_codes"), joined("numbers"), sum(own.n_rows for own in sample)))
    spreads = [vars(Spread.of(own, *values_of(scores, own))) for own in (None, *range(len(model.vocabulary.columns)))]
    lists = {"cuts": pl.List(pl.Float64), "codes": pl.List(pl.Int64), "counts": pl.List(pl.Int64)}
    return pl.DataFrame(spreads, schema={"column_id": pl.Int64, **lists, "singles": pl.Int64})
