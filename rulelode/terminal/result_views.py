"""Evaluations and comparisons."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from rich.console import RenderableType
from rich.text import Text

from rulelode.engine.comparison.verdicts import Comparison
from rulelode.messages import counted
from rulelode.terminal.grids import grid, plain, share, spelt

_SHOWN_FAILURES = 10
_CLASS_METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "f1": "f1",
    "roc_auc": "auc",
    "average_precision": "avg prec",
    "log_loss": "log loss",
}
_NUMBER_METRICS = {"rmse": "rmse", "mae": "mae", "r2": "r2"}


def evaluation(result: Mapping[str, Any], width: int) -> Iterator[RenderableType]:
    yield from (f"{result['run']!r} on {counted(result['rows'], 'row')}", "")
    if "rmse" in result:
        contenders = {
            "model": result,
            "a plain line": result["baselines"]["line"],
            "the mean": result["baselines"]["mean"],
        }
        yield grid(
            ["", *_NUMBER_METRICS],
            [[name, *(_number(scores[m]) for m in _NUMBER_METRICS)] for name, scores in contenders.items()],
            right=(1, 2, 3),
        )
        yield ""
        if "decided" in result["results"].columns:
            yield f"Rows that matched no rule: {result['fuzzy_rows']:,}"
        yield f"Rows with an input outside the training range: {result['outside_range_rows']:,}"
        yield from _drift(result["results"])
        return
    of_class = "the mean over classes" if result["positive"] is None else f"of {result['positive']!r}"
    yield f"accuracy           {result['accuracy']:7.2%}"
    yield f"balanced accuracy  {result['balanced_accuracy']:7.2%}"
    yield f"majority baseline  {result['majority_accuracy']:7.2%}  (always {result['majority_class']!r})"
    if result["roc_auc"] is not None:
        yield f"ROC AUC            {result['roc_auc']:7.4f}"
        yield f"average precision  {result['average_precision']:7.4f}  ({of_class})"
    yield f"log loss           {result['log_loss']:7.4f}"
    if "threshold" in result:
        yield f"alert rate         {result['alert_rate']:7.2%}  (from probability {result['threshold']:.4g} up)"
    yield ""
    shares = ("precision", "recall", "f1")
    per_class = [
        [row["class"], f"{row['rows']:,.0f}", *(share(row[name]) for name in shares)] for row in result["classes"]
    ]
    yield from (grid(["class", "rows", *shares], per_class, right=range(1, 5)), "")
    yield _confusion(
        [row["class"] for row in result["classes"]],
        [list(map(round, row)) for row in result["confusion_matrix"]],
        width,
    )
    yield from _drift(result["results"])


def threshold(summary: Mapping[str, Any]) -> Iterator[str]:
    if summary.get("threshold") is not None:
        yield f"It predicts {summary['positive']!r} from probability {summary['threshold']:.4g} up."
    if held_out := summary.get("held_out"):
        figures = ", ".join(
            f"{name.replace('_', ' ')} {share(held_out[name])}" for name in ("alert_rate", "precision", "recall")
        )
        yield f"On {counted(held_out['rows'], 'held-out row')}: {figures}."


def _drift(results: pl.DataFrame) -> Iterator[RenderableType]:
    drifted = results.filter("drifted").sort("z", descending=True, maintain_order=True)
    count = f"{drifted.height:,} of {results.height:,} rules" if drifted.height else "No rule"
    yield from ("", f"{count} moved from training by more than chance. See --output.")
    rows = []
    for rule in drifted.head(_SHOWN_FAILURES).iter_rows(named=True):
        moves = [
            f"{share(rule[f'trained_{name}'], 1)} -> {share(rule[name], 1)}"
            for name in ("coverage", "confidence")
            if name in rule
        ]
        rows.append(
            [
                rule["rule_id"],
                rule["antecedent"] or "all rows",
                *moves,
                *(
                    [" -> ".join(_number(rule[name]) for name in ("trained_mean_error", "mean_error"))]
                    if "mean_error" in rule
                    else []
                ),
            ]
        )
    if rows:
        last = "confidence" if "confidence" in results.columns else "mean error"
        yield from ("", grid(["id", "largest moves", "share of rows", last], rows, right=(2, 3)))


def recount(result: Mapping[str, Any]) -> Iterator[RenderableType]:
    """How many held, and those that fell furthest."""
    kind = "rules" if "rules" in result else "itemsets"
    results = result["results"]
    measure = result["measure"]
    passing = "have a lift above 1" if measure == "lift" else f"meet the {measure}"
    yield f"{result['run']!r} on {counted(result['rows'], result['unit'])}"
    yield f"{result['held']:,} of {result[kind]:,} {kind} still {passing}; {result['failed']:,} do not."
    if result["untested"]:
        yield f"{result['untested']:,} could not be tested: their conditions never occur."
    if kind == "rules":
        yield f"{result['lift_held']:,} keep at least 90% of their lift, which allows for any change in the base rate."
    for rate in result.get("base_rates", ()):
        yield f"The share of {rate['consequent']} went from {share(rate['mined'], 1)} to {share(rate['now'], 1)}."
    by = "lift" if kind == "rules" else measure
    fallen = results.filter(~pl.col("held")).sort(pl.col(by) / pl.col(f"mined_{by}"), maintain_order=True)
    shown, rows = ["confidence", "lift"] if kind == "rules" else [measure], []
    for row in fallen.head(_SHOWN_FAILURES).iter_rows(named=True):
        text = " -> ".join(", ".join(row[side]) for side in ("items", "antecedent", "consequent") if side in row)
        moves = [
            " -> ".join(
                f"{own or 0:.2f}" if name == "lift" else share(own, 1) for own in (row[f"mined_{name}"], row[name])
            )
            for name in shown
        ]
        rows.append([row[results.columns[0]], text, *moves, f"{row.get('antecedent_count', row['count']):,}"])
    if rows:
        yield from (
            "",
            grid(["id", "largest falls", *shown, result["unit"] + "s"], rows, right=range(2, 3 + len(shown))),
        )


def _confusion(classes: list[str], matrix: list[list[int]], width: int) -> RenderableType:
    """The matrix, or its non-empty cells as a list where it would not fit."""
    corner = "actual \\ predicted"
    widths = [max(len(name), *(len(f"{row[c]:,}") for row in matrix)) + 2 for c, name in enumerate(classes)]
    if max(len(corner), *map(len, classes)) + sum(widths) <= width:
        rows = [[name, *(f"{count:,}" for count in row)] for name, row in zip(classes, matrix, strict=True)]
        return grid([corner, *classes], rows, right=range(1, len(classes) + 1))
    by_count = [sorted(zip(classes, row, strict=True), key=lambda cell: -cell[1]) for row in matrix]
    predicted = [", ".join(f"{name} {count:,}" for name, count in cells if count) for cells in by_count]
    return grid(["actual", "predicted as"], list(zip(classes, predicted, strict=True)))


def comparison(result: Comparison) -> Iterator[RenderableType]:
    metrics = _NUMBER_METRICS if result.metric in _NUMBER_METRICS else _CLASS_METRICS

    def spell(value: float | None, metric: str = result.metric) -> str:
        return share(value) if metric in ("accuracy", "balanced_accuracy", "f1") else _number(value)

    for (source,), means in result.summary.group_by("source", maintain_order=True):
        rows = [
            [
                row["model"],
                *(spell(row[metric], metric) for metric in metrics),
                f"{row['n_rules']:,.0f}",
                "" if row["fit_seconds"] is None else f"{row['fit_seconds']:.2f}",
            ]
            for row in means.iter_rows(named=True)
        ]
        yield plain(str(source), "bold")
        yield from (grid(["model", *metrics.values(), "rules", "fit s"], rows, right=range(1, len(metrics) + 3)), "")
        curve = result.curve.filter(pl.col("source") == source)
        if curve["sample"].n_unique() > 1:
            sizes = curve.sort("train_rows", maintain_order=True).partition_by("sample")
            rows = [[f"{size['train_rows'][0]:,.0f}", *map(spell, size[result.metric])] for size in sizes]
            yield Text(f"Learning curve: {result.metric} by training rows", "bold")
            yield from (grid(["rows", *means["model"]], rows, right=range(means.height + 1)), "")
    rows = [[*row[:-1], "" if row[-1] is None else f"{row[-1]:.1f}"] for row in result.ranking.rows()]
    yield Text(f"Ranking: paired t-tests of {result.metric} at 0.95", "bold")
    yield grid(["model", "wins", "ties", "losses", "mean rank"], rows, right=[4])


def _number(value: float | None) -> str:
    return "" if value is None else spelt(value)
