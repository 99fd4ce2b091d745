"""How well predictions agree with the truth. Each batch of rows gives tallies, which add."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.items.columns import category_names
from rulelode.engine.items.values import require_finite
from rulelode.engine.model import decisions, drift
from rulelode.engine.model.decisions import Curve
from rulelode.engine.model.model import Model
from rulelode.engine.model.scoring import Scores, Unseen, needed_columns
from rulelode.engine.rows.codes import encode_column
from rulelode.engine.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.rows.targets import check_labelled
from rulelode.engine.rows.weights import checked_weights
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, UsageError, listing, note

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # as in scikit-learn's log loss


@dataclass(frozen=True)
class Tallies:
    """`sums` has what adds as numbers. Classes that the model lacks are known by their labels."""

    sums: dict[str, Any]
    curves: dict[int, Curve]  # by class
    strangers: dict[str, np.ndarray]  # their rows' weight by predicted class

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies(
            _added(self.sums, other.sums), _added(self.curves, other.curves), _added(self.strangers, other.strangers)
        )

    @classmethod
    def of_encoded(cls, model: Model, table: EncodedTable, positive: int | None = None) -> "Tallies":
        """For held-out rows of the table that the model's training rows were taken from."""
        unit = table.weighing.unit if table.weighing else 1

        def tallies(part: EncodedRows) -> Tallies:
            truth = part.numeric_target.doubles() if part.numeric_target else part.classes
            weights = None if part.weights is None else part.weights / unit
            return cls.of(Scores.of_encoded(model, part), truth, weights, positive)

        return table.parts.total(tallies)

    @classmethod
    def of(
        cls, scores: Scores, truth: np.ndarray, weights: np.ndarray | None, positive: int | None, strange: Any = ()
    ) -> "Tallies":
        """`truth` is numbers, or classes: the model's, followed by those in `strange`."""
        model, worth = scores.model, np.ones(scores.n_rows) if weights is None else weights
        sums: dict[str, Any] = {"rows": scores.n_rows, "weight": worth.sum()}
        if model.lines is not None:
            errors, deviations = truth - scores.values, truth - model.training_mean
            sums |= {"model": _error_sums(errors, worth), "mean": _error_sums(deviations, worth)}
            return cls(sums, {}, {})
        n_classes, probabilities = model.vocabulary.target.n_values, scores.probabilities
        cells = truth.astype(np.int64) * n_classes + scores.classes
        confusion = np.bincount(cells, weights, (n_classes + len(strange)) * n_classes).reshape(-1, n_classes)
        own = np.where(truth < n_classes, probabilities[np.arange(len(truth)), np.minimum(truth, n_classes - 1)], 0)
        sums |= {"confusion": confusion[:n_classes], "log_loss": -np.log(np.maximum(own, _LEAST_PROBABILITY)) @ worth}
        ranked = range(n_classes) if positive is None else [positive]
        curves = {i: Curve.of(probabilities[:, i], truth == i, weights) for i in ranked}
        return cls(sums, curves, dict(zip(strange, confusion[n_classes:], strict=True)))

    def confusion(self) -> np.ndarray:
        """Weight per (actual, predicted) class: the model's classes, then the strangers in order."""
        rows = np.vstack([self.sums["confusion"], *(self.strangers[label] for label in sorted(self.strangers))])
        return np.pad(rows, ((0, 0), (0, len(self.strangers))))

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


@dataclass(frozen=True)
class Labelled:
    """A batch of a source's rows that have a target."""

    scores: Scores
    truth: np.ndarray
    weights: np.ndarray | None
    strange: list[str]
    n_unlabelled: int

    @classmethod
    def of(cls, series: Mapping[str, pl.Series], model: Model, weight: str | None) -> "Labelled":
        target = model.vocabulary.target
        actual = encode_column(series[target.name], target.kind)
        kept = np.flatnonzero(actual.codes < actual.n_codes - 1)
        n_unlabelled = len(actual.codes) - len(kept)
        weights = None if weight is None else checked_weights(series[weight][kept])
        if weights is not None:
            kept, weights = kept[weights > 0], weights[weights > 0]
        if len(kept) < len(actual.codes):
            actual, series = actual.take(kept), {name: column[kept] for name, column in series.items()}
        scores = Scores.of_series(model, needed_columns(model, plain_line=True), series)
        if target.is_binned:
            require_finite(target.name, actual.numbers_of_codes())
            return cls(scores, actual.doubles(), weights, [], n_unlabelled)
        slots = actual.slots_of_codes(target).astype(np.int64)
        unknown = np.flatnonzero(slots[:-1] >= target.n_values)
        slots[unknown] = target.n_values + np.arange(len(unknown))
        return cls(
            scores, slots[actual.codes], weights, [actual.labels[code] for code in unknown.tolist()], n_unlabelled
        )

    def tallies(self, positive: int | None) -> Tallies:
        scores, lines = self.scores, self.scores.model.lines
        tallies = Tallies.of(scores, self.truth, self.weights, positive, self.strange)
        tallies.sums.update(
            unlabelled=self.n_unlabelled, unseen=scores.unseen, rules=drift.rule_sums(scores, self.truth)
        )
        if lines is not None:
            line = lines.plain[0] + sum(a * scores.inputs(t) for a, t in zip(lines.plain[1:], lines.terms, strict=True))
            tallies.sums["line"] = _error_sums(self.truth - line, 1.0 if self.weights is None else self.weights)
            tallies.sums.update(fuzzy_rows=len(scores.unmatched), outside_range_rows=int(scores.outside_range.sum()))
        return tallies


def labelled_answers(model: Model, table: Table, weight: str | None, question: Any) -> list[Any]:
    """What `question` says of each `Labelled` batch."""
    columns = [*needed_columns(model, plain_line=True).values(), model.vocabulary.target]
    names = [*(column.name for column in columns), *filter(None, [weight])]
    return list(table.ask(names, lambda series: question(Labelled.of(series, model, weight)), category_names(columns)))


def tallies_of(model: Model, table: Table, weight: str | None, positive: int | None) -> Tallies:
    first, *others = labelled_answers(model, table, weight, partial(Labelled.tallies, positive=positive))
    tallies, target = sum(others, first), model.vocabulary.target
    if weight and not tallies.sums["rows"] and not tallies.sums["unlabelled"]:
        raise RulelodeError(f"Every weight in {weight!r} is zero. At least one row needs a weight above zero.")
    check_labelled(target.name, tallies.sums["rows"], tallies.sums["unlabelled"])
    unseen: Unseen = tallies.sums["unseen"]
    unseen.note()
    if unknown := sorted(tallies.strangers):
        respelt = any(
            label.strip(" .").lower() == known.strip(" .").lower() for label in unknown for known in target.categories
        )
        if respelt or not tallies.sums["confusion"].any():
            raise RulelodeError(
                f"The labels in {target.name!r} ({listing(unknown)}) are not the model's "
                f"({listing(target.categories)}). Spell them as in training."
            )
        note(f"The model has no class {listing(unknown)}, so those rows count as errors.")
    return tallies


def positive_of(model: Model, label: Any) -> int | None:
    if model.lines is not None:
        if label is not None:
            raise UsageError(f"--positive is for classes, and {model.vocabulary.target.name!r} is a number.")
        return None
    if label is None and model.decision is not None:
        return model.decision.positive
    return decisions.positive_class(model.vocabulary.target, model.summary.class_counts, label)


def evaluate(model: Model, table: Table, weight: str | None = None, positive: Any = None) -> dict[str, Any]:
    positive = positive_of(model, positive)
    tallies = tallies_of(model, table, weight, positive)
    sums = tallies.sums
    summary = {"rows": sums["rows"], **tallies.measures()}
    if model.lines is None:
        summary |= _of_classifier(model, tallies, positive)
    else:
        summary |= {name: sums[name] for name in ("fuzzy_rows", "outside_range_rows")}
        summary["baselines"] = {name: tallies.regression_measures(name) for name in ("mean", "line")}
    results = drift.rule_results(model, sums["rules"], sums["rows"])
    return {**summary, "drifted_rules": int(results["drifted"].sum()), "results": results}


def _of_classifier(model: Model, tallies: Tallies, positive: int | None) -> dict[str, Any]:
    classes, confusion = [*model.vocabulary.classes, *sorted(tallies.strangers)], tallies.confusion()
    majority, scores = int(model.summary.class_shares.argmax()), [part.tolist() for part in class_scores(confusion)]
    per_class = zip(classes, confusion.sum(axis=1).tolist(), *scores, strict=True)
    summary: dict[str, Any] = {"positive": None if positive is None else classes[positive]}
    if model.decision and model.decision.threshold is not None and model.decision.positive == positive:
        alert_rate = float(confusion[:, model.decision.positive].sum() / confusion.sum())
        summary |= {"threshold": model.decision.threshold, "alert_rate": alert_rate}
    return {
        **summary,
        "majority_class": classes[majority],
        "majority_accuracy": float(confusion[majority].sum() / confusion.sum()),
        "classes": [dict(zip(("class", "rows", "precision", "recall", "f1"), row, strict=True)) for row in per_class],
        "confusion_matrix": confusion.tolist(),
    }


def class_scores(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and F1, each 0 where it has no rows."""
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    precision, recall, half_f1 = (
        right / np.where(whole > 0, whole, 1) for whole in (predicted, actual, actual + predicted)
    )
    return precision, recall, 2 * half_f1


def _error_sums(errors: np.ndarray, worth: np.ndarray | float) -> np.ndarray:
    return np.array([np.sum(terms * worth) for terms in (errors, np.abs(errors), errors**2)])


def _added(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {**second, **{key: value + second[key] if key in second else value for key, value in first.items()}}
