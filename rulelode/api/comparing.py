"""Comparing models, with or without a database."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rulelode.api.comparing_runs import compare_runs
from rulelode.api.jobs import job
from rulelode.api.keywords import function_of
from rulelode.api.learners import parsed_model, tasks_of, training_for
from rulelode.engine.comparison.trials import Plan, Trial
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.data.items.values import as_doubles
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.encoding import encode_table
from rulelode.engine.data.rows.targets import TASKS
from rulelode.engine.learners.training import Learner
from rulelode.engine.model.model import Model
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.table import Table
from rulelode.engine.store.file import Store
from rulelode.messages import RulelodeError, UsageError
from rulelode.options.commands import Compare
from rulelode.options.declaring import names_of
from rulelode.options.learners import LEARNERS

_BASELINES = ("majority", "mean", "line")
_FOR_THE_PLAN = ("folds", "repeats", "seed", "positive", "metric")
_FOR_EVERY_MODEL = ("seed", "class_weight", "positive")


@function_of(Compare)
def compare(arguments: Compare) -> Comparison:
    """Cross-validate models beside a baseline, or measure them on the source `test`.

    `models` may also hold rulelode estimators, or be a dict by label. Wins are by `metric`: accuracy or rmse, or with
    `positive` average_precision. The result has the frames `summary`, `ranking`, `duels`, `curve` and `folds`.
    With `run`, trained models are measured as they are, and it also has `disagreements` and `rule_matches`.
    """
    return compare_in(arguments, None)


def compare_in(arguments: Compare, store: Store | None) -> Comparison:
    if arguments.run is not None or arguments.runs is not None:
        return compare_runs(arguments, store)
    source, test, weight = arguments.source, arguments.test, arguments.weight
    samples = () if arguments.sample is None else np.atleast_1d(arguments.sample).tolist()
    plan = Plan(samples=samples, **{name: getattr(arguments, name) for name in _FOR_THE_PLAN})
    if arguments.model is not None and arguments.models is not None:
        raise UsageError("model= is another name for models=. Give one of them.")
    models = arguments.model if arguments.models is None else arguments.models
    task, contenders = arguments.task or _task_of_estimators(models), _contenders(models)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    tasks = set(TASKS).intersection(*(tasks_of(model, task) for model, _ in contenders.values()))
    if not sources:
        raise UsageError("Name at least one SOURCE.")
    if test is not None and (len(sources) > 1 or arguments.group is not None or arguments.repeats > 1):
        raise UsageError("--test replaces cross-validation, so it takes one SOURCE, and no --group or --repeats.")
    if arguments.time is not None and (test is not None or arguments.group is not None or arguments.repeats > 1):
        raise UsageError("--time makes the folds, so it takes no --test, --group or --repeats.")
    shared = {name: getattr(arguments, name) for name in _FOR_EVERY_MODEL if getattr(arguments, name) is not None}
    trials: dict[str, list[Trial]] = {}
    with job(replace(arguments, numeric=None), store) as reader:
        numeric = names_of(arguments.numeric)
        tables = [replace(table, plan=replace(table.plan, numeric=numeric)) for table in map(reader.open, sources)]
        _require_somewhere(tables, [*arguments.ignore, *arguments.categorical, *numeric])
        for number, (each, table) in enumerate(zip(sources, tables, strict=True), start=1):
            encoded, groups = _encoded(table, arguments, task, tasks)
            encoded.require_local("Comparisons run")
            task = encoded.task  # the first source settles it, so that one ranking covers all
            metric, learners = plan.metric_for(task), _learners(contenders, task, shared)
            name = table.name if isinstance(each, str | os.PathLike) or len(sources) == 1 else f"source {number}"
            if arguments.time is not None:
                time = table.find(arguments.time)
                trials[name] = list(plan.through_time(encoded.without(time), learners, _times(encoded, time)))
            elif test is None:
                trials[name] = list(plan.cross_validate(encoded, learners, groups))
            else:
                rows = partial(_test_rows, reader, test, table.worked_out())
                trials[name] = list(plan.test_on(encoded, learners, rows, weight))
    return Comparison.of(trials, metric)


def _times(table: EncodedTable, name: str) -> np.ndarray:
    heading = next((own for own in table.headings if own.key == (name, None)), None)
    if heading is None:
        raise UsageError(f"--time needs a column of dates or numbers that is no target or weight, and {name!r} is not.")
    if heading.has_numbers:
        times = np.concatenate(list(table.parts.map(lambda part: part.columns[name, None].doubles())))
    else:
        times = as_doubles(pl.Series(name, table.labels_of(name), pl.String), "date")
    if np.isnan(times).any():
        raise RulelodeError(f"The time column {name!r} needs a value in every row. Fill it in, or drop those rows.")
    return times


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
    contenders = contenders or {model: (model, {}) for model, spec in LEARNERS.items() if task in spec.options}
    return {
        label: training_for(model, task, shared | {k: v for k, v in own.items() if v is not None or k not in shared})
        for label, (model, own) in contenders.items()
    }


def _require_somewhere(tables: Sequence[Table], names: Iterable[str]) -> None:
    """With several sources, an option may name a column that only some have."""
    tables[0].find_all(name for name in names if not any(table.has(name) for table in tables))


def _encoded(
    table: Table, arguments: Compare, task: str | None, tasks: set[str]
) -> tuple[EncodedTable, np.ndarray | None]:
    """The rows, and each one's group. The group column is no input."""
    target, group, weight = arguments.target, arguments.group, arguments.weight
    ignore, categorical = (list(filter(table.has, names)) for names in (arguments.ignore, arguments.categorical))
    if group is None:
        ignore = [name for name in ignore if arguments.time is None or table.find(name) != table.find(arguments.time)]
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
