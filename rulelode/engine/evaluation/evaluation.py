"""Measuring a model on a source that has the target."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.data.items.columns import Column, category_names
from rulelode.engine.data.items.values import require_finite
from rulelode.engine.data.rows.codes import EncodedColumn, encode_column
from rulelode.engine.data.rows.targets import check_labelled
from rulelode.engine.data.weights import checked_weights
from rulelode.engine.evaluation import decisions, drift
from rulelode.engine.evaluation.metric_sums import MetricSums, class_scores, error_sums
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import NumberScores, Regressor
from rulelode.engine.model.scores import Inputs, Scores, Unseen
from rulelode.engine.model.scoring import with_room_for_scores
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, UsageError, listing, note


@dataclass(frozen=True)
class Labelled:
    """A batch of a source's rows that have a target."""

    scores: Scores
    truth: np.ndarray
    weights: np.ndarray | None
    unseen_labels: list[str]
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
            actual = actual.take(kept)
            series = {name: column[kept] for name, column in series.items()}
        scores = model.scores(Inputs.of_series(model.needed_columns(with_baseline=True), series))
        truth, unseen_labels = truth_of(actual, target)
        return cls(scores, truth, weights, unseen_labels, n_unlabelled)

    def metric_sums(self, positive: int | None) -> MetricSums:
        scores = self.scores
        metric_sums = MetricSums.of(scores, self.truth, self.weights, positive, self.unseen_labels)
        metric_sums.sums.update(
            unlabelled=self.n_unlabelled, unseen=scores.unseen, rules=drift.rule_sums(scores, self.truth)
        )
        if isinstance(scores, NumberScores):
            lines = scores.model.lines
            line = lines.plain[0] + sum(a * scores.inputs(t) for a, t in zip(lines.plain[1:], lines.terms, strict=True))
            metric_sums.sums["line"] = error_sums(self.truth - line, 1.0 if self.weights is None else self.weights)
            metric_sums.sums.update(fuzzy_rows=scores.n_fuzzy, outside_range_rows=int(scores.outside_range.sum()))
        return metric_sums


def truth_of(actual: EncodedColumn, target: Column) -> tuple[np.ndarray, list[str]]:
    """Numbers, or the model's classes followed by those that it lacks; and the labels of these."""
    if target.is_binned:
        require_finite(target.name, actual.numbers_of_codes())
        return actual.doubles(), []
    bin_codes = actual.bin_codes_of_codes(target).astype(np.int64)
    unknown = np.flatnonzero(bin_codes[:-1] >= target.n_values)
    bin_codes[unknown] = target.n_values + np.arange(len(unknown))
    return bin_codes[actual.codes], [actual.labels[code] for code in unknown.tolist()]


def labelled_answers(model: Model, table: Table, weight: str | None, question: Any) -> Iterator[Any]:
    """What `question` says of each `Labelled` batch."""
    columns = [*model.needed_columns(with_baseline=True).values(), model.vocabulary.target]
    names = [*(column.name for column in columns), *filter(None, [weight])]
    table = with_room_for_scores(table, model)
    return table.map(names, lambda series: question(Labelled.of(series, model, weight)), category_names(columns))


def metric_sums_of(model: Model, table: Table, weight: str | None, positive: int | None) -> MetricSums:
    weight = weight or table.default_weight
    metric_sums = reduce(add, labelled_answers(model, table, weight, partial(Labelled.metric_sums, positive=positive)))
    target = model.vocabulary.target
    if weight and not metric_sums.sums["rows"] and not metric_sums.sums["unlabelled"]:
        raise RulelodeError(f"Every weight in {weight!r} is zero. At least one row needs a weight above zero.")
    check_labelled(target.name, metric_sums.sums["rows"], metric_sums.sums["unlabelled"])
    unseen: Unseen = metric_sums.sums["unseen"]
    unseen.note()
    check_classes(target, metric_sums)
    return metric_sums


def check_classes(target: Column, metric_sums: MetricSums) -> None:
    if unknown := sorted(metric_sums.unseen_classes):
        respelt = any(
            label.strip(" .").lower() == known.strip(" .").lower() for label in unknown for known in target.categories
        )
        if respelt or not metric_sums.sums["confusion"].any():
            raise RulelodeError(
                f"The labels in {target.name!r} ({listing(unknown)}) are not the model's "
                f"({listing(target.categories)}). Spell them as in training."
            )
        note(f"The model has no class {listing(unknown)}, so those rows count as errors.")


def positive_of(model: Model, label: Any) -> int | None:
    if isinstance(model, Regressor):
        if label is not None:
            raise UsageError(f"--positive is for classes, and {model.vocabulary.target.name!r} is a number.")
        return None
    if label is None and model.decision is not None:
        return model.decision.positive
    return decisions.positive_class(model.vocabulary.target, model.summary.class_counts, label)


def evaluate(model: Model, table: Table, weight: str | None = None, positive: Any = None) -> dict[str, Any]:
    positive = positive_of(model, positive)
    metric_sums = metric_sums_of(model, table, weight, positive)
    sums = metric_sums.sums
    summary = {"rows": sums["rows"], **metric_sums.measures()}
    if not isinstance(model, Regressor):
        summary |= _of_classifier(model, metric_sums, positive)
    else:
        summary |= {name: sums[name] for name in ("fuzzy_rows", "outside_range_rows")}
        summary["baselines"] = {name: metric_sums.regression_measures(name) for name in ("mean", "line")}
    results = drift.rule_results(model, sums["rules"], sums["rows"])
    return {**summary, "drifted_rules": int(results["drifted"].sum()), "results": results}


def _of_classifier(model: Model, metric_sums: MetricSums, positive: int | None) -> dict[str, Any]:
    classes = [*model.vocabulary.classes, *sorted(metric_sums.unseen_classes)]
    confusion = metric_sums.confusion()
    majority = int(model.summary.class_shares.argmax())
    scores = [part.tolist() for part in class_scores(confusion)]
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
