"""Comparing models, with or without a database."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from rulelode.api.jobs import Shared, job
from rulelode.api.options import LEARNERS, given, names_of, parsed_model, tasks_of, training_for
from rulelode.engine.comparison.trials import Plan, Trial
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.learners import Learner
from rulelode.engine.model.model import Model
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.rows.encoding import encode_table
from rulelode.engine.rows.targets import TASKS
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.table import Table
from rulelode.engine.store.file import Store
from rulelode.messages import RulelodeError, UsageError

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
    weight: str | None = None,
    class_weight: str | None = None,
    positive: Any = None,
    metric: str | None = None,
    folds: int = 10,
    repeats: int = 1,
    group: str | None = None,
    test: Any = None,
    sample: float | Sequence[float] | None = None,
    seed: int = 0,
    _store: Store | None = None,
    **shared: Unpack[Shared],
) -> Comparison:
    """Cross-validate models beside a baseline, or measure them on the source `test`.

    `source` is one source, or a list of them. `models` (or `model`) is a list, or a dict by label, of names such as
    "cba", names with settings such as "cba:max_conditions=2", or rulelode estimators; by default, all that suit the
    target. Wins are by `metric`: accuracy or rmse, or with `positive` average_precision.
    Several `sample` sizes give a learning curve. The result has the frames `summary`, `ranking`, `duels`,
    `curve` and `folds`.
    """
    samples = () if sample is None else np.atleast_1d(sample).tolist()
    plan = Plan(folds=folds, repeats=repeats, seed=seed, samples=samples, positive=positive, metric=metric)
    if model is not None and models is not None:
        raise UsageError("model= is another name for models=. Give one of them.")
    models = model if models is None else models
    task = task or _task_of_estimators(models)
    contenders = _contenders(models)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    tasks = set(TASKS).intersection(*(tasks_of(model, task) for model, _ in contenders.values()), tasks_of(None, task))
    if not sources:
        raise UsageError("Name at least one SOURCE.")
    if test is not None and (len(sources) > 1 or group is not None or repeats > 1):
        raise UsageError("--test replaces cross-validation, so it takes one SOURCE, and no --group or --repeats.")
    trials: dict[str, list[Trial]] = {}
    ignore, categorical, numeric = map(names_of, (ignore, categorical, shared.pop("numeric", None)))
    with job(shared, store=_store) as reader:
        tables = [replace(table, plan=replace(table.plan, numeric=numeric)) for table in map(reader.open, sources)]
        _require_somewhere(tables, [*ignore, *categorical, *numeric])
        for number, (each, table) in enumerate(zip(sources, tables, strict=True), start=1):
            here = [[name for name in names if table.has(name)] for names in (ignore, categorical)]
            encoded, groups = _encoded(table, target, here[0], here[1], group, task, tasks, weight)
            encoded.require_local("Comparisons run")
            task = encoded.task  # the first source settles it, so that one ranking covers all
            metric = plan.metric_for(task)
            learners = _learners(
                contenders, task, given({"seed": seed, "class_weight": class_weight, "positive": positive})
            )
            name = table.name if isinstance(each, str | os.PathLike) or len(sources) == 1 else f"source {number}"
            if test is None:
                trials[name] = list(plan.cross_validate(encoded, learners, groups))
            else:
                rows = partial(_test_rows, reader, test, table.worked_out())
                trials[name] = list(plan.test_on(encoded, learners, rows, weight))
    return Comparison.of(trials, str(metric))


def _test_rows(reader: Reader, source: Any, plan: ReadPlan, model: Model) -> Table:
    return reader.following(model.vocabulary.precedent(plan)).open(source)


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


def _learners(
    contenders: Mapping[str, tuple[str, dict[str, Any]]], task: str, shared: dict[str, Any]
) -> dict[str, Learner]:
    contenders = contenders or {model: (model, {}) for model, kinds in LEARNERS.items() if task in kinds}
    return {label: training_for(model, task, shared | given(options)) for label, (model, options) in contenders.items()}


def _require_somewhere(tables: Sequence[Table], names: Iterable[str]) -> None:
    """With several sources, an option may name a column that only some have."""
    tables[0].find_all(name for name in names if not any(table.has(name) for table in tables))


def _encoded(
    table: Table,
    target: str | None,
    ignore: list[str],
    categorical: list[str],
    group: str | None,
    task: str | None,
    tasks: set[str],
    weight: str | None,
) -> tuple[EncodedTable, np.ndarray | None]:
    """The rows, and each one's group. The group column is no input."""
    if group is None:
        return encode_table(table, target, ignore, categorical, task, tasks, weight), None
    group = table.find(group)
    if group in table.find_all(filter(None, (target, weight))):
        raise UsageError("--group cannot be the target or the weight.")
    ignore = [name for name in table.find_all(ignore) if name != group]
    encoded = encode_table(table, target, ignore, [*categorical, group], task, tasks, weight)
    groups = pl.Series(
        encoded.labels_of(group) if (group, None) in [h.key for h in encoded.headings] else [None], dtype=pl.String
    )
    if groups.has_nulls():
        raise RulelodeError(f"The group column {group!r} needs one value in every row. Fill it in, or drop those rows.")
    return encoded.without(group), groups.rank("dense").to_numpy()
