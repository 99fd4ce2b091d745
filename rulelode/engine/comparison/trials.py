"""Training and measuring each contender on each fold."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from operator import add
from typing import Any

import numpy as np

from rulelode.engine.data.rows import splitting
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.evaluation import decisions, evaluation
from rulelode.engine.evaluation.evaluation import Labelled
from rulelode.engine.evaluation.metric_sums import MetricSums
from rulelode.engine.learners.baselines import Baseline
from rulelode.engine.learners.training import Learner, Training
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import NumberScores
from rulelode.engine.model.scores import ClassScores
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, UsageError, counted, note, progress, quietly, require_choice
from rulelode.options.groups import check_sample

METRICS = {
    "classification": ("accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision", "log_loss"),
    "regression": ("rmse", "mae", "r2"),
}
_TEST_SLICES = 10


@dataclass(frozen=True)
class Trial:
    facts: dict[str, Any]  # its row of `lode.folds`
    pairs: np.ndarray | None = None  # on a test source: each row's error, or else the metric on slices of the rows


@dataclass(frozen=True, kw_only=True)
class Plan:
    folds: int = 10
    repeats: int = 1
    seed: int = 0
    samples: Sequence[float] = ()  # sizes of the training rows, for a learning curve
    positive: Any = None
    metric: str | None = None

    def __post_init__(self) -> None:
        for size in self.samples:
            check_sample("sample", size)

    def metric_for(self, task: str) -> str:
        if self.positive is not None and task == "regression":
            raise UsageError("--positive is for classes, and the target is a number.")
        metric = self.metric or (METRICS[task][0] if self.positive is None else "average_precision")
        require_choice("metric", metric, METRICS[task])
        return metric

    def cross_validate(
        self, table: EncodedTable, learners: Mapping[str, Learner], groups: np.ndarray | None
    ) -> Iterator[Trial]:
        splitting.note_small_classes(table, self.folds, "the comparison")
        positive = self._positive(table)
        for repeat in range(self.repeats):
            folds = splitting.fold_numbers(table.classes, self.folds, self.seed + repeat, groups)
            for fold in np.unique(folds).tolist():
                training, held_out = table.where(folds != fold), table.where(folds == fold)
                for facts, model in self._fitted(training, learners, repeat, fold):
                    measures = MetricSums.of_encoded(model, held_out, positive).measures()
                    yield Trial({**facts, "test_rows": len(held_out), **measures})

    def test_on(
        self,
        table: EncodedTable,
        learners: Mapping[str, Learner],
        test_for: Callable[[Model], Table],
        weighed_by: str | None,
    ) -> Iterator[Trial]:
        """`test_for` gives the test rows as a model reads them. They may lack the weights."""
        positive, metric = self._positive(table), self.metric_for(table.task)
        for facts, model in self._fitted(table, learners, 0, 0):
            yield measured(model, test_for(model), weighed_by, positive, metric, facts)

    def through_time(self, table: EncodedTable, learners: Mapping[str, Learner], times: np.ndarray) -> Iterator[Trial]:
        """The rows are cut into about equal spans of time. Each is tested after training on all before it."""
        edges = np.unique(np.sort(times)[np.arange(1, self.folds + 1) * len(times) // (self.folds + 1)])
        spans = np.searchsorted(edges[edges > times.min()], times, side="right")
        if not spans.any():
            raise RulelodeError("Nearly all the rows have one time, so none can be tested after others. Check --time.")
        if spans.max() < self.folds:
            note(f"So many rows share a time that there are only {counted(int(spans.max()), 'fold')}.")
        positive = self._positive(table)
        for span in range(1, spans.max() + 1):
            later = table.where(spans == span)
            for facts, model in self._fitted(table.where(spans < span), learners, 0, span - 1):
                yield Trial(
                    {**facts, "test_rows": len(later), **MetricSums.of_encoded(model, later, positive).measures()}
                )

    def _positive(self, table: EncodedTable) -> int | None:
        return (
            None
            if table.target.is_binned
            else decisions.positive_class(table.target, table.class_counts, self.positive)
        )

    def _fitted(
        self, table: EncodedTable, learners: Mapping[str, Learner], repeat: int, fold: int
    ) -> Iterator[tuple[dict[str, Any], Model]]:
        baselines = {"line": True, "mean": False} if table.target.is_binned else {"majority": False}
        contenders = {**learners, **{name: Training(Baseline(uses)) for name, uses in baselines.items()}}
        samples = {size: splitting.sample(table, size, self.seed + repeat) for size in self.samples} or {None: table}  # type: ignore[dict-item]
        for (size, rows), (name, learner) in product(samples.items(), contenders.items()):
            progress(f"Fold {repeat * self.folds + fold + 1}: {name}")
            start = time.perf_counter()
            with quietly():
                model = learner.fit(rows)
            place = {"model": name, "sample": size, "repeat": repeat + 1, "fold": fold + 1, "train_rows": len(rows)}
            yield {**place, "n_rules": model.n_rules, "fit_seconds": time.perf_counter() - start}, model


def measured(
    model: Model, test: Table, weighed_by: str | None, positive: int | None, metric: str, facts: dict[str, Any]
) -> Trial:
    weight = weighed_by if weighed_by and test.has(weighed_by) else test.default_weight
    if weighed_by and not weight:
        note(f"{test.name} has no column {weighed_by!r}, so its rows all weigh the same.")
    metric_sums = evaluation.metric_sums_of(model, test, weight, positive)
    if metric in ("accuracy", "rmse"):
        pairs = np.concatenate(list(evaluation.labelled_answers(model, test, weight, _row_errors)))
    else:
        answers = evaluation.labelled_answers(model, test, weight, partial(_slices, positive=positive))
        slices = reduce(lambda one, other: list(map(add, one, other)), answers)
        pairs = np.array([each.measures()[metric] if each.sums["weight"] else None for each in slices], float)
    return Trial({**facts, "test_rows": metric_sums.sums["rows"], **metric_sums.measures()}, pairs)


def _row_errors(batch: Labelled) -> np.ndarray:
    scores = batch.scores
    if isinstance(scores, NumberScores):
        errors = (batch.truth - scores.values) ** 2
    else:
        assert isinstance(scores, ClassScores)
        errors = batch.truth != scores.classes
    return errors * (1.0 if batch.weights is None else batch.weights)


def _slices(batch: Labelled, positive: int | None) -> list[MetricSums]:
    places = np.arange(len(batch.truth)) % _TEST_SLICES
    weights = 1.0 if batch.weights is None else batch.weights
    return [
        MetricSums.of(batch.scores, batch.truth, weights * (places == place), positive, batch.unseen_labels)
        for place in range(_TEST_SLICES)
    ]
