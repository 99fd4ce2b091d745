"""How well predictions agree with the truth. Each batch of rows gives metric sums, which add."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.evaluation.curves import Curve
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import NumberScores
from rulelode.engine.model.scores import ClassScores, Inputs, Scores

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # as in scikit-learn's log loss


@dataclass(frozen=True)
class MetricSums:
    """`sums` has what adds as numbers. Classes that the model lacks are known by their labels."""

    sums: dict[str, Any]
    curves: dict[int, Curve]  # by class
    unseen_classes: dict[str, np.ndarray]  # their rows' weight by predicted class

    def __add__(self, other: "MetricSums") -> "MetricSums":
        return MetricSums(
            _added(self.sums, other.sums),
            _added(self.curves, other.curves),
            _added(self.unseen_classes, other.unseen_classes),
        )

    @classmethod
    def of_encoded(cls, model: Model, table: EncodedTable, positive: int | None = None) -> "MetricSums":
        """For held-out rows of the table that the model's training rows were taken from."""
        unit = table.weight_scale.unit if table.weight_scale else 1

        def metric_sums(part: EncodedRows) -> MetricSums:
            truth = part.numeric_target.doubles() if part.numeric_target else part.classes
            weights = None if part.weights is None else part.weights / unit
            return cls.of(model.scores(Inputs.of_encoded(model.needed_columns(), part)), truth, weights, positive)

        return table.parts.total(metric_sums)

    @classmethod
    def of(
        cls,
        scores: Scores,
        truth: np.ndarray,
        weights: np.ndarray | None,
        positive: int | None,
        unseen_labels: Any = (),
    ) -> "MetricSums":
        """`truth` is numbers, or classes: the model's, followed by those in `unseen_labels`."""
        model = scores.model
        row_weights = np.ones(scores.n_rows) if weights is None else weights
        sums: dict[str, Any] = {"rows": scores.n_rows, "weight": row_weights.sum()}
        if isinstance(scores, NumberScores):
            errors, deviations = truth - scores.values, truth - scores.model.training_mean
            sums |= {"model": error_sums(errors, row_weights), "mean": error_sums(deviations, row_weights)}
            return cls(sums, {}, {})
        assert isinstance(scores, ClassScores)
        n_classes, probabilities = model.vocabulary.target.n_values, scores.probabilities
        cells = truth.astype(np.int64) * n_classes + scores.classes
        confusion = np.bincount(cells, weights, (n_classes + len(unseen_labels)) * n_classes).reshape(-1, n_classes)
        own = np.where(truth < n_classes, probabilities[np.arange(len(truth)), np.minimum(truth, n_classes - 1)], 0)
        sums |= {
            "confusion": confusion[:n_classes],
            "log_loss": -np.log(np.maximum(own, _LEAST_PROBABILITY)) @ row_weights,
        }
        ranked = range(n_classes) if positive is None else [positive]
        curves = {i: Curve.of(probabilities[:, i], truth == i, weights, len(ranked)) for i in ranked}
        return cls(sums, curves, dict(zip(unseen_labels, confusion[n_classes:], strict=True)))

    def confusion(self) -> np.ndarray:
        """Weight per (actual, predicted) class: the model's classes, then the unseen classes in order."""
        rows = np.vstack(
            [self.sums["confusion"], *(self.unseen_classes[label] for label in sorted(self.unseen_classes))]
        )
        return np.pad(rows, ((0, 0), (0, len(self.unseen_classes))))

    def measures(self) -> dict[str, float | None]:
        """Means are over the classes that occur, as in scikit-learn."""
        if "confusion" not in self.sums:
            return self.regression_measures("model")
        confusion = self.confusion()
        precision, recall, f1 = class_scores(confusion)
        actual, predicted = confusion.sum(axis=1) > 0, confusion.sum(axis=0) > 0
        rankings = list(filter(None, (curve.ranking_scores() for curve in self.curves.values())))
        roc_auc, average_precision = np.mean(rankings, axis=0).tolist() if rankings else (None, None)
        return {
            "accuracy": float(confusion.trace() / confusion.sum()),
            "balanced_accuracy": float(recall[actual].mean()),
            "precision": float(precision[actual | predicted].mean()),
            "recall": float(recall[actual | predicted].mean()),
            "f1": float(f1[actual | predicted].mean()),
            "roc_auc": roc_auc,
            "average_precision": average_precision,
            "log_loss": float(self.sums["log_loss"] / self.sums["weight"]),
        }

    def regression_measures(self, predictor: str) -> dict[str, float | None]:
        """R2 is None where the actual values are all the same."""
        (_, absolute, squared), (shift, _, spread) = (
            self.sums[key] / self.sums["weight"] for key in (predictor, "mean")
        )
        variance = spread - shift**2
        r2 = float(1 - squared / variance) if variance > 1e-12 * spread else None
        return {"rmse": float(squared**0.5), "mae": float(absolute), "r2": r2}


def class_scores(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and F1, each 0 where it has no rows."""
    right = confusion.diagonal()
    actual = confusion.sum(axis=1)
    predicted = confusion.sum(axis=0)
    precision, recall, half_f1 = (
        right / np.where(whole > 0, whole, 1) for whole in (predicted, actual, actual + predicted)
    )
    return precision, recall, 2 * half_f1


def error_sums(errors: np.ndarray, row_weights: np.ndarray | float) -> np.ndarray:
    return np.array([np.sum(terms * row_weights) for terms in (errors, np.abs(errors), errors**2)])


def _added(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {**second, **{key: value + second[key] if key in second else value for key, value in first.items()}}
