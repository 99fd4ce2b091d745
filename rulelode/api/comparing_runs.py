"""Comparing trained models on one source."""

import os
from dataclasses import replace
from typing import Any

import polars as pl

from rulelode.api.jobs import job
from rulelode.api.stored_runs import Run
from rulelode.engine.comparison.differences import Differences
from rulelode.engine.comparison.trials import Plan, measured
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.evaluation.evaluation import positive_of
from rulelode.engine.sources.reader import Reader
from rulelode.engine.store.file import Store
from rulelode.messages import RulelodeError, UsageError, flag, folded, listing, note
from rulelode.options.commands import Compare

_FOR_TRAINING = {"models", "model", "task", "class_weight", "folds", "repeats", "group", "time", "test", "sample"}


def compare_runs(arguments: Compare, store: Store | None) -> Comparison:
    runs, sources = _runs(arguments, store), arguments.source
    source, *others = sources if isinstance(sources, list | tuple) and sources else [sources]
    if others:
        raise UsageError("--run takes one SOURCE.")
    target = runs[0].facts["target"]
    metric = Plan(positive=arguments.positive, metric=arguments.metric).metric_for(runs[0].facts["task"])
    with job(arguments, store) as reader:
        table = reader.open(source)
        is_named = isinstance(source, str | os.PathLike)
        if seen := [run.name for run in runs if is_named and run.facts["source"] == table.name]:
            note(f"{listing(seen)} trained on {table.name}, which flatters a larger model. Compare on other rows.")
        if table.has(target):
            weight = arguments.weight and table.find(arguments.weight)
            trials = []
            for run in runs:
                rows, positive = run.rows(reader, source), positive_of(run.model, arguments.positive)
                trials.append(measured(run.model, rows, weight, positive, metric, _facts(run)))
            result = Comparison.of({table.name: trials}, metric)
        else:
            note(f"{table.name} has no column {target!r}, so this shows how the models differ, not which is better.")
            result = Comparison(pl.DataFrame(), pl.DataFrame(), metric)
        return _with_differences(result, runs, reader, source, arguments)


def _runs(arguments: Compare, store: Store | None) -> list[Run]:
    for name in sorted(arguments.given & _FOR_TRAINING):
        raise UsageError(f"{flag(name)} is for training models, and --run names trained ones. Leave one out.")
    if arguments.run is not None and arguments.runs is not None:
        raise UsageError("runs= is another name for run=. Give one of them.")
    names = arguments.runs if arguments.run is None else arguments.run
    if not isinstance(names, list | tuple) or len(set(map(str, names))) < max(2, len(names)):
        raise UsageError("--run needs two or more different models.")
    if store is None and not all(os.fspath(name).lower().endswith(".json") for name in names if isinstance(name, str)):
        raise UsageError("Stored runs are compared by their database: connect().compare(...). This takes model files.")
    runs = [Run.find(store or Store.temporary(), name) for name in names]
    for run in runs:
        if run.facts["kind"] != "model":
            raise RulelodeError(f"Run {run.name!r} is not a model. --run takes runs that train made.")
    aims = {(folded(run.facts["target"]), run.facts["task"]) for run in runs}
    if len(aims) > 1 or folded(arguments.target or runs[0].facts["target"]) != folded(runs[0].facts["target"]):
        targets = dict.fromkeys(f"{run.facts['target']} ({run.facts['task']})" for run in runs)
        raise UsageError(f"The models predict {listing(targets)}. Compare those of one target, and leave out --target.")
    return runs


def _facts(run: Run) -> dict[str, Any]:
    place = {"model": run.name, "sample": None, "repeat": 1, "fold": 1, "train_rows": run.facts["n_rows"]}
    return {**place, "n_rules": run.model.n_rules, "fit_seconds": None}


def _with_differences(
    result: Comparison, runs: list[Run], reader: Reader, source: Any, arguments: Compare
) -> Comparison:
    (first, *others), shares, segments, matches = runs, {}, [], []
    for other in others:
        found = Differences([first.model, other.model], [run.rows(reader, source) for run in (first, other)])
        table, pairs = first.rows(reader, source), [(first.name, other.name), (other.name, first.name)]
        inputs = {folded(column.name) for run in (first, other) for column in run.model.vocabulary.columns}
        ignore = [*table.find_all(arguments.ignore), *(own for own in table.column_names if folded(own) not in inputs)]
        shares[other.name] = found.disagreement
        segments.append(_named(found.segments(table, ignore, arguments.categorical, arguments.seed), *pairs[0]))
        matches += [_named(found.matches(side), *names) for side, names in enumerate(pairs)]
    result = replace(result, first=first.name, disagreement=shares)
    return replace(result, disagreements=pl.concat(segments), rule_matches=pl.concat(matches))


def _named(frame: pl.DataFrame, model: str, other: str) -> pl.DataFrame:
    return frame.with_columns(model=pl.lit(model), other=pl.lit(other)).select("model", "other", *frame.columns)
