"""What goes into each kind of run's report."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.api.stored_runs import Run
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.evaluation import evaluation
from rulelode.engine.model.additive import Additive, Scorecard
from rulelode.engine.model.regression import Regressor
from rulelode.engine.sources.reader import Reader
from rulelode.engine.store.runs import chosen
from rulelode.messages import UsageError
from rulelode.options.learners import LEARNERS
from rulelode.report import mined, models, results
from rulelode.report.page import Report

_TABLE_ROWS = 10_000
_MEASURES = {
    "accuracy": "{:.2%}",
    "balanced_accuracy": "{:.2%}",
    "roc_auc": "{:.4f}",
    "average_precision": "{:.4f}",
    "rmse": "{:.5g}",
    "mae": "{:.5g}",
    "r2": "{:.4f}",
}


def default_output(run: Run) -> str:
    return re.sub(r"[^\w.-]+", "_", run.path.stem if run.path else run.name) + ".html"


def report_of(run: Run, reader: Reader, data: Any, positive: Any) -> Report:
    kind, facts = run.facts["kind"], run.facts
    if kind in ("segments", "changes") or (kind == "comparison" and run.comparison_view != "folds"):
        view = kind.replace("comparison", "disagreements")
        raise UsageError(f"Run {run.name!r} has no report. Its results are in the view lode.{view}.")
    if positive is not None and data is None:
        raise UsageError("--positive chooses the precision-recall curve, so it needs --data.")
    if data is not None and kind != "model":
        raise UsageError(f"--data is for a model, and run {run.name!r} is not one. evaluate recounts mined rules.")
    shown = {
        "model" if kind == "model" else "kind": facts["model"] or kind,
        "source": Path(facts["source"]).name,
        "target": facts["target"],
    }
    shown |= {
        name: f"{facts[f'n_{name}']:,}" for name in ("rows", "rules", "itemsets") if facts.get(f"n_{name}") is not None
    }
    report = Report(run.name, {name: value for name, value in shown.items() if value}, [], "rules", pl.DataFrame(), 0)
    if kind == "comparison":
        return _of_comparison(run, report)
    if kind != "model":
        return _of_mining(run, report)
    report = _of_model(run, report)
    return report if data is None else _with_data(run, report, reader, data, positive)


def _of_comparison(run: Run, report: Report) -> Report:
    folds = run.query(f"SELECT * EXCLUDE (run) FROM lode.stored_folds WHERE run = {sql.text(run.name)}")
    folds = folds.select(column for column in folds if column.count() or column.name == "sample")
    result = Comparison(
        folds,
        run.view("duels"),
        run.facts["settings"].get("metric") or ("rmse" if "rmse" in folds.columns else "accuracy"),
    )
    table = result.summary.join(result.ranking.drop("mean_rank"), on="model", maintain_order="left")
    table = table.drop(
        "train_rows", "precision", "recall", *["source"] * (table["source"].n_unique() == 1), strict=False
    )
    table = table.rename(lambda name: name.removeprefix("n_").replace("_", " "))
    return replace(report, charts=list(results.comparison(result)), noun="models", table=table, n_rows=table.height)


def _of_mining(run: Run, report: Report) -> Report:
    kind = run.facts["kind"]
    items = run.query(f"SELECT label, count {chosen('items', run.name, None)} ORDER BY item_id")
    n_results = run.facts[f"n_{kind}"]
    charts = [mined.item_frequencies(items, run.facts["n_rows"])]
    rows = chosen(kind, run.name, None)
    extra = ', group_value AS "group"' * bool(run.facts["settings"]["group_by"])
    if kind == "itemsets":
        charts.append(mined.lengths(run.query(f"SELECT length, count(*) AS n {rows} GROUP BY 1 ORDER BY 1")))
        table = run.query(
            f"SELECT items, length, count, support{extra} {rows} ORDER BY support DESC, itemset_id LIMIT {_TABLE_ROWS}"
        )
        return replace(report, charts=charts, noun=kind, table=table, n_rows=n_results, chosen=", the most frequent")
    columns = f"SELECT rule_id, antecedent, consequent, count, support, confidence, lift{extra} {rows}"
    best = f"SELECT rule_id {rows} ORDER BY lift DESC, count DESC, rule_id LIMIT {_TABLE_ROWS}"
    table = run.query(f"{columns} AND rule_id IN ({best}) ORDER BY lift DESC, count DESC, rule_id")
    if n_results:
        spread = run.query(f"{columns} AND (rule_id - 1) % {1 + n_results // results.POINTS} = 0")
        charts = [mined.scatter(spread, n_results), *charts, mined.graph(table)]
    table = table.rename({"rule_id": "id", "antecedent": "if", "consequent": "then"})
    return replace(report, charts=charts, table=table, n_rows=n_results, chosen=", those of highest lift")


def _of_model(run: Run, report: Report) -> Report:
    model, rules = run.model, run.rules(limit=_TABLE_ROWS)
    outcome, measures = pl.col("outcome").alias("then"), ["confidence", "lift"]
    if isinstance(model, Additive):
        outcome, measures = pl.col("outcome").str.strip_prefix("add ").alias("adds"), []
    if isinstance(model, Scorecard) and len(model.vocabulary.classes) == 2:
        outcome = pl.col("points").list.sum()
    table = rules.select(
        pl.col("rule_id").alias("id"),
        pl.col("antecedent").alias("if"),
        outcome,
        pl.col("antecedent_count").alias("rows"),
        *measures,
    )
    facts = dict(report.facts)
    if model.decision and model.decision.threshold is not None:
        facts["threshold"] = f"{model.decision.threshold:.4g} for {run.facts['positive']}"
    charts = list(models.charts_of(LEARNERS[run.facts["model"]].shown_as, model, run.view))
    return replace(report, facts=facts, charts=charts, table=table, n_rows=len(model.rules), chosen=", the first")


def _with_data(run: Run, report: Report, reader: Reader, data: Any, positive: Any) -> Report:
    model, classes = run.model, list(run.model.vocabulary.classes)
    table = run.rows(reader, data)
    metric_sums = evaluation.metric_sums_of(model, table, None, evaluation.positive_of(model, positive))
    n_rows, measures = metric_sums.sums["rows"], metric_sums.measures()
    if not isinstance(model, Regressor):
        threshold = (
            model.decision.threshold if model.decision and model.decision.positive in metric_sums.curves else None
        )
        charts = [results.confusion(metric_sums, classes), *results.precision_recall(metric_sums, classes, threshold)]
    else:
        step = 1 + n_rows // results.POINTS
        pairs = evaluation.labelled_answers(
            model, table, None, lambda rows: np.array([rows.truth[::step], rows.scores.values[::step]])
        )
        actual, predicted = np.hstack(list(pairs))
        charts = list(results.predictions(actual, predicted, n_rows, model.vocabulary.target.name))
    facts = {**report.facts, "measured on": f"{n_rows:,} rows of {Path(table.name).name}"}
    facts |= {
        name.replace("_", " "): form.format(measures[name])
        for name, form in _MEASURES.items()
        if measures.get(name) is not None
    }
    return replace(report, facts=facts, charts=[*report.charts, *charts])
