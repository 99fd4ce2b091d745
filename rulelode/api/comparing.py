"""Comparing models, with or without a database."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelode.api.options import LEARNERS, learner_for, parsed_model, tasks_of
from rulelode.engine.comparison.trials import Plan, Trial
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.learners import Learner
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.rows.encoding import TASKS, encode_table, names_of
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.table import Table
from rulelode.engine.store.file import Store
from rulelode.engine.threads import thread_limit
from rulelode.messages import RulelodeError, UsageError, noting_once

_BASELINES = ("majority", "mean", "line")


def compare(
    source: Any,
    *,
    target: str | None = None,
    model: Any = None,
    models: Any = None,
    ignore: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    task: str | None = None,
    folds: int = 10,
    repeats: int = 1,
    group: str | None = None,
    test: Any = None,
    sample: float | Sequence[float] | None = None,
    seed: int = 0,
    threads: int | None = None,
    _store: Store | None = None,
) -> Comparison:
    """Cross-validate models beside a baseline, or measure them on the source `test`.

    `source` is one source, or a list of them. `models` (or `model`) is a list, or a dict by label, of names such as
    "cba", names with settings such as "cba:max_conditions=2", or rulelode estimators; by default, all that suit the
    target. Several `sample` sizes give a learning curve. The result has the frames `summary`, `ranking`, `duels`,
    `curve` and `folds`.
    """
    plan = Plan(
        folds=folds, repeats=repeats, seed=seed, samples=() if sample is None else np.atleast_1d(sample).tolist()
    )
    models = model if models is None else models
    task = task or _task_of_estimators(models)
    contenders, sources = _contenders(models), list(source) if isinstance(source, list | tuple) else [source]
    tasks = set(TASKS).intersection(*(tasks_of(model, task) for model, _ in contenders.values()), tasks_of(None, task))
    if not sources:
        raise UsageError("Name at least one SOURCE.")
    if test is not None and (len(sources) > 1 or group is not None or repeats > 1):
        raise UsageError("--test replaces cross-validation, so it takes one SOURCE, and no --group or --repeats.")
    trials: dict[str, list[Trial]] = {}
    with thread_limit(threads), noting_once():
        tables = [open_source(each, _store) for each in sources]
        ignore, categorical = names_of(ignore), names_of(categorical)
        _require_somewhere(tables, [*ignore, *categorical])
        for number, (each, table) in enumerate(zip(sources, tables, strict=True), start=1):
            here = [[name for name in names if name in table.column_names] for names in (ignore, categorical)]
            encoded, groups = _encoded(table, target, here[0], here[1], group, task, tasks)
            task = encoded.task  # the first source settles it, so that one ranking covers all
            learners = _learners(contenders, task, seed)
            name = table.name if isinstance(each, str | os.PathLike) or len(sources) == 1 else f"source {number}"
            if test is None:
                trials[name] = list(plan.cross_validate(encoded, learners, groups))
            else:
                trials[name] = list(plan.test_on(encoded, learners, open_source(test, _store)))
    return Comparison.of(trials)


def _task_of_estimators(models: Any) -> str | None:
    listed = (
        models.values() if isinstance(models, Mapping) else models if isinstance(models, list | tuple) else [models]
    )
    return next((model.task for model in listed if hasattr(model, "task")), None)


def _contenders(models: Any) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each model's name and settings, by label."""
    if not isinstance(models, Mapping):
        listed = [] if models is None else models if isinstance(models, list | tuple) else [models]
        models = {" ".join(str(model).split()): model for model in listed}
        if len(models) < len(listed):
            raise UsageError("A model is listed twice. Give one of them settings, such as cba:max_conditions=2.")
    contenders = {}
    for label, model in models.items():
        if label in _BASELINES:
            raise UsageError(f"{label!r} is a baseline, which every comparison has already. Leave it out.")
        if not (isinstance(model, str) or (hasattr(model, "learner_settings") and not isinstance(model, type))):
            raise UsageError(
                f"A model is a name such as 'cba', or a rulelode estimator such as CBAClassifier(), not {model!r}."
            )
        contenders[str(label)] = parsed_model(model) if isinstance(model, str) else model.learner_settings()
    return contenders


def _learners(contenders: Mapping[str, tuple[str, dict[str, Any]]], task: str, seed: int) -> dict[str, Learner]:
    contenders = contenders or {model: (model, {}) for model, kinds in LEARNERS.items() if task in kinds}
    return {label: learner_for(model, task, options, seed) for label, (model, options) in contenders.items()}


def _require_somewhere(tables: Sequence[Table], names: Iterable[str]) -> None:
    """With several sources, an option may name a column that only some have."""
    tables[0].require(name for name in names if not any(name in table.column_names for table in tables))


def _encoded(
    table: Table,
    target: str | None,
    ignore: list[str],
    categorical: list[str],
    group: str | None,
    task: str | None,
    tasks: set[str],
) -> tuple[EncodedTable, np.ndarray | None]:
    """The rows, and each one's group. The group column is no input."""
    if group is None:
        return encode_table(table, target, ignore, categorical, task, tasks), None
    if group == target:
        raise UsageError("--group cannot be the target.")
    encoded = encode_table(
        table, target, [name for name in ignore if name != group], [*categorical, group], task, tasks
    )
    grouping = next(column for column in encoded.columns if column.name == group)
    if grouping.kind != "category" or (grouping.codes == grouping.n_codes - 1).any():
        raise RulelodeError(f"The group column {group!r} needs one value in every row. Fill it in, or drop those rows.")
    groups = np.argsort(np.argsort(np.array(grouping.labels)))[grouping.codes]  # numbered the same in every run
    return replace(encoded, columns=[column for column in encoded.columns if column is not grouping]), groups
