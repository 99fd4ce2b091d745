"""Takagi-Sugeno inference, for rows that match no rule."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.mining.rule_set import RuleSet

_FARTHEST = 1e100  # spreads from a mean; its square is still finite
TIE_BREAK = 1e-12
NEGLIGIBLE_LOG = -500  # below this, odds count as 0; some SQL engines would stop at an underflow


def reach(mean: float, spread: float) -> tuple[float, float]:
    return mean - _FARTHEST * spread, mean + _FARTHEST * spread


def odds_of(logs: np.ndarray) -> np.ndarray:
    return np.exp(logs) * (logs >= NEGLIGIBLE_LOG)


@dataclass(frozen=True)
class Fuzzy:
    """One fuzzy rule for each class that has a rule: its most important one, which is its first."""

    rules: np.ndarray  # positions in the model's rules, in class order
    curves: tuple[tuple[tuple[int, float, float], ...], ...]  # for each: its (column id, mean, spread)
    preference: np.ndarray  # for each: its place when classes go from commonest to rarest

    @classmethod
    def of(cls, summary: Summary, rules: RuleSet) -> "Fuzzy":
        assert summary.intervals is not None
        classes, firsts = np.unique(rules.classes, return_index=True)
        columns = summary.vocabulary.item_columns
        means = summary.intervals["mean"]
        spreads = summary.intervals["spread"]
        curves = tuple(
            tuple(
                (int(columns[item]), float(means[item]), float(spreads[item]))
                for item in antecedent
                if item >= 0 and spreads[item] > 0
            )
            for antecedent in rules.antecedents[firsts].tolist()
        )
        return cls(firsts, curves, np.argsort(np.argsort(-summary.class_shares[classes], kind="stable")))

    def weights(self, numbers: Mapping[int, np.ndarray], n_rows: int) -> np.ndarray:
        """Normalised activations [rows, fuzzy rules]. A missing number is left out of the product.

        In logarithms: far from the training data every activation would round to 0.
        """
        logs = np.zeros((len(self.rules), n_rows))
        for log, curves in zip(logs, self.curves, strict=True):
            for column_id, mean, spread in curves:
                distance = np.nan_to_num((np.clip(numbers[column_id], *reach(mean, spread)) - mean) / spread)
                log -= distance * distance / 2
        activations = odds_of(logs - logs.max(axis=0) - TIE_BREAK * self.preference[:, None])
        return (activations / activations.sum(axis=0)).T
