"""How well predictions agree with the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelode.engine.model.model import Model
from rulelode.engine.model.scoring import Scores, needed_columns, read_columns
from rulelode.engine.rows.encoded import EncodedColumn
from rulelode.engine.rows.encoding import encode_column, labelled_rows
from rulelode.engine.rows.tally import tally
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, listing, note


def evaluate(model: Model, table: Table) -> dict[str, Any]:
    scores, actual = scores_and_truth(model, table)
    return {"rows": scores.n_rows, **(_of_classifier if model.lines is None else _of_regressor)(scores, actual)}


def scores_and_truth(model: Model, table: Table) -> tuple[Scores, EncodedColumn]:
    """For the rows that have a target."""
    target, columns = model.vocabulary.target, needed_columns(model, plain_line=True)
    series = read_columns(table, [*columns.values(), target])
    actual = encode_column(series[target.name], target.kind)
    labelled = labelled_rows(actual)
    if labelled is not None:
        actual, series = actual.take(labelled), {name: column[labelled] for name, column in series.items()}
    return Scores.of_series(model, columns, series), actual


def _of_classifier(scores: Scores, actual: EncodedColumn) -> dict[str, Any]:
    classes, truth = true_classes(scores.model, actual)
    confusion = confusion_matrix(truth, scores.classes, len(classes))
    majority = int(scores.model.summary.class_counts.argmax())
    return {
        **overall_scores(confusion),
        "majority_class": classes[majority],
        "majority_accuracy": float(confusion[majority].sum() / scores.n_rows),
        "classes": _per_class(confusion, classes),
        "confusion_matrix": confusion.tolist(),
    }


def _of_regressor(scores: Scores, actual: EncodedColumn) -> dict[str, Any]:
    model, truth = scores.model, actual.doubles()
    assert model.lines is not None
    mean = np.nansum(model.output_intervals["mean"] * model.summary.class_counts) / model.summary.n_rows
    slopes = zip(model.lines.plain[1:], model.lines.terms, strict=True)
    line = model.lines.plain[0] + sum(slope * scores.inputs(term) for slope, term in slopes)
    return {
        **regression_scores(truth, scores.values),
        "fuzzy_rows": len(scores.unmatched),
        "outside_range_rows": int(scores.outside_range.sum()),
        "baselines": {"mean": regression_scores(truth, mean), "line": regression_scores(truth, line)},
    }


def regression_scores(actual: np.ndarray, predicted: np.ndarray | float) -> dict[str, float | None]:
    """R2 is None where the actual values are all the same."""
    errors = actual - predicted
    squared, varies = float(np.mean(errors**2)), actual.var() > 0 and actual.min() < actual.max()
    r2 = 1 - squared / float(actual.var()) if varies else None
    return {"rmse": squared**0.5, "mae": float(np.abs(errors).mean()), "r2": r2}


def true_classes(model: Model, actual: EncodedColumn) -> tuple[list[str], np.ndarray]:
    """The model's classes followed by any that it lacks, and each row's place among them."""
    target = model.vocabulary.target
    slots = actual.slots_of_codes(target).astype(np.int64)
    codes = {actual.labels[code]: code for code in np.flatnonzero(slots == target.unseen_slot).tolist()}
    unknown = sorted(codes)
    if len(unknown) == len(actual.labels):
        raise RulelodeError(
            f"The labels in {target.name!r} ({listing(unknown)}) are not the model's "
            f"({listing(target.categories)}). Spell them as in training."
        )
    if unknown:
        note(f"The model has no class {listing(unknown)}, so those rows count as errors.")
    slots[[codes[label] for label in unknown]] = len(target.categories) + np.arange(len(unknown))
    return [*target.categories, *unknown], slots[actual.codes]


def confusion_matrix(actual: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Rows per (actual, predicted) class."""
    return tally([actual], [n_classes], predicted, n_classes)


def overall_scores(confusion: np.ndarray) -> dict[str, float]:
    """Means are over the classes that occur, as in scikit-learn."""
    precision, recall, f1 = _class_scores(confusion)
    actual, predicted = confusion.sum(axis=1) > 0, confusion.sum(axis=0) > 0
    return {
        "accuracy": float(confusion.trace() / confusion.sum()),
        "balanced_accuracy": float(recall[actual].mean()),
        "precision": float(precision[actual | predicted].mean()),
        "recall": float(recall[actual | predicted].mean()),
        "f1": float(f1[actual | predicted].mean()),
    }


def _class_scores(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    return (
        right / np.maximum(predicted, 1),
        right / np.maximum(actual, 1),
        2 * right / np.maximum(actual + predicted, 1),
    )


def _per_class(confusion: np.ndarray, classes: Sequence[str]) -> list[dict[str, Any]]:
    scores = zip(classes, confusion.sum(axis=1).tolist(), *(s.tolist() for s in _class_scores(confusion)), strict=True)
    return [dict(zip(("class", "rows", "precision", "recall", "f1"), row, strict=True)) for row in scores]
