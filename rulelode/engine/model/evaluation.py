"""How well predicted classes agree with the true ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelode.engine.model.model import Model
from rulelode.engine.model.scoring import deciding_rules, read_needed
from rulelode.engine.rows.encoding import EncodedColumn, encode_column, labelled_rows
from rulelode.engine.rows.tally import tally
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, listing, note


def evaluate(model: Model, table: Table) -> dict[str, Any]:
    target = model.vocabulary.target
    series = read_needed(model, table, also=[target.name])
    actual = encode_column(series[target.name], "category")
    labelled = labelled_rows(actual)
    if labelled is not None:
        actual, series = actual.take(labelled), {name: column.gather(labelled) for name, column in series.items()}
    classes, true_classes = _true_classes(model, actual)
    predicted = model.rules.classes[deciding_rules(model, series)]
    confusion = confusion_matrix(true_classes, predicted, len(classes))
    majority = int(model.summary.class_counts.argmax())
    return {
        "rows": len(predicted),
        **overall_scores(confusion),
        "majority_class": classes[majority],
        "majority_accuracy": float(confusion[majority].sum() / len(predicted)),
        "classes": _per_class(confusion, classes),
        "confusion_matrix": confusion.tolist(),
    }


def _true_classes(model: Model, actual: EncodedColumn) -> tuple[list[str], np.ndarray]:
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
