"""Training and measuring each contender on each fold."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from rulelode.engine.learners import Learner
from rulelode.engine.learners.crqar import PlainLine
from rulelode.engine.model import evaluation
from rulelode.engine.model.model import Model
from rulelode.engine.model.scoring import Scores
from rulelode.engine.rows import splitting
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.sources.table import Table
from rulelode.messages import progress, quietly, require_whole


@dataclass(frozen=True)
class Trial:
    facts: dict[str, Any]  # its row of `lode.folds`
    losses: np.ndarray | None = None  # on a test source: each row's error, squared or as 0 and 1


@dataclass(frozen=True, kw_only=True)
class Plan:
    folds: int = 10
    repeats: int = 1
    seed: int = 0
    samples: Sequence[float] = ()  # sizes of the training rows, for a learning curve

    def __post_init__(self) -> None:
        require_whole("folds", self.folds, least=2)
        require_whole("repeats", self.repeats)
        splitting.check_seed(self.seed)
        for size in self.samples:
            splitting.check_sample(size)

    def cross_validate(
        self, table: EncodedTable, learners: Mapping[str, Learner], groups: np.ndarray | None
    ) -> Iterator[Trial]:
        splitting.note_small_classes(table, self.folds, "the comparison")
        for repeat in range(self.repeats):
            folds = splitting.fold_numbers(table, self.folds, self.seed + repeat, groups)
            for fold in np.unique(folds).tolist():
                training, held_out = (
                    table.take(np.flatnonzero(folds != fold)),
                    table.take(np.flatnonzero(folds == fold)),
                )
                truth = held_out.numeric_target.doubles() if held_out.numeric_target else held_out.classes
                for facts, model, guess in self._fitted(training, learners, repeat, fold):
                    predicted = (
                        guess if model is None else _predicted(Scores.of_encoded(model, held_out.columns, len(truth)))
                    )
                    yield replace(_measured(table.task, facts, truth, predicted), losses=None)

    def test_on(self, table: EncodedTable, learners: Mapping[str, Learner], test: Table) -> Iterator[Trial]:
        for facts, model, guess in self._fitted(table, learners, 0, 0):
            if model is not None:  # baselines come after the models, and share their truth
                scores, actual = evaluation.scores_and_truth(model, test)
                truth = actual.doubles() if model.lines else evaluation.true_classes(model, actual)[1]
            yield _measured(table.task, facts, truth, guess if model is None else _predicted(scores))

    def _fitted(
        self, table: EncodedTable, learners: Mapping[str, Learner], repeat: int, fold: int
    ) -> Iterator[tuple[dict[str, Any], Model | None, Any]]:
        """Each contender's facts, with its model, or for the simplest baseline its constant guess."""
        baselines: dict[str, Learner | None] = (
            {"line": PlainLine(), "mean": None} if table.numeric_target else {"majority": None}
        )
        samples = {size: splitting.sample(table, size, self.seed + repeat) for size in self.samples} or {None: table}  # type: ignore[dict-item]
        for (size, rows), (name, learner) in product(samples.items(), {**learners, **baselines}.items()):
            progress(f"Fold {repeat * self.folds + fold + 1}: {name}")
            start = time.perf_counter()
            with quietly():
                model = learner.fit(rows) if learner else None
            guess = rows.numeric_target.doubles().mean() if rows.numeric_target else rows.class_counts().argmax()
            place = {"model": name, "sample": size, "repeat": repeat + 1, "fold": fold + 1, "train_rows": len(rows)}
            yield (
                {**place, "n_rules": model.n_rules if model else 0, "fit_seconds": time.perf_counter() - start},
                model,
                guess,
            )


def _predicted(scores: Scores) -> np.ndarray:
    return scores.values if scores.model.lines else scores.classes


def _measured(task: str, facts: dict[str, Any], truth: np.ndarray, guesses: np.ndarray | float) -> Trial:
    predicted, facts = np.broadcast_to(guesses, truth.shape), {**facts, "test_rows": len(truth)}
    if task == "regression":
        return Trial({**facts, **evaluation.regression_scores(truth, predicted)}, (truth - predicted) ** 2)
    confusion = evaluation.confusion_matrix(truth, predicted, int(max(truth.max(), predicted.max())) + 1)
    return Trial({**facts, **evaluation.overall_scores(confusion)}, (truth != predicted).astype(float))
