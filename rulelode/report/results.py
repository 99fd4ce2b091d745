"""Pictures of how models do: on given rows, and against each other."""

from collections.abc import Iterator

import numpy as np
import plotly.graph_objects as go
import polars as pl

from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.evaluation.metric_sums import MetricSums
from rulelode.report.charts import BLUE, GREY, ORANGE, Chart, figure, named_axis, part_of, text

POINTS = 5_000
_CLASSES = 40
_CURVES = 8


def confusion(metric_sums: MetricSums, classes: list[str]) -> Chart:
    matrix = metric_sums.confusion()
    names = [*classes, *sorted(metric_sums.unseen_classes)]
    shown = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[:_CLASSES])
    shares = (matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300))[np.ix_(shown, shown)]
    counts = [[f"{cell:,.0f}" if cell else "" for cell in row] for row in matrix[np.ix_(shown, shown)]]
    cells = go.Heatmap(
        z=shares.tolist(),
        text=counts,
        texttemplate="%{text}",
        colorscale=[[0, "white"], [1, BLUE]],
        zmin=0,
        zmax=1,
        showscale=False,
        hoverinfo="text",
        xgap=1,
        ygap=1,
    )
    axis = named_axis([text(names[place], 25) for place in shown])
    drawn = figure(
        [cells], "predicted", "actual", max(380, 18 * len(shown)), xaxis=axis, yaxis=axis | {"autorange": "reversed"}
    )
    caption = "Darker is a larger share of the actual class." + part_of(
        len(shown), len(names), "the commonest {} classes"
    )
    return Chart("confusion", "Confusion matrix", caption, drawn)


def _steps(points: pl.DataFrame) -> pl.DataFrame:
    """The first point at each of a few hundred levels of recall."""
    return points.filter((pl.col("recall") * (POINTS // _CURVES - 1)).floor().is_first_distinct())


def precision_recall(metric_sums: MetricSums, classes: list[str], threshold: float | None) -> Iterator[Chart]:
    curves = {i: curve for i, curve in metric_sums.curves.items() if curve.positives}
    traces = []
    for class_id, curve in sorted(curves.items(), key=lambda entry: -entry[1].positives)[:_CURVES]:
        points = _steps(pl.concat(map(_steps, curve.points())))
        x, y = [0, *points["recall"]], [points["precision"][0], *points["precision"]]
        hover = [f"from probability {each:.3g} up" for each in (points["threshold"][0], *points["threshold"])]
        traces.append(
            go.Scatter(x=x, y=y, name=text(classes[class_id], 25), mode="lines", line_shape="vh", hovertext=hover)
        )
        if threshold is not None and len(curves) == 1:
            at = curve.at(threshold)
            marker = {"color": ORANGE, "size": 13, "symbol": "diamond"}
            traces.append(
                go.Scatter(
                    x=[at["recall"]], y=[at["precision"]], name="the model's threshold", mode="markers", marker=marker
                )
            )
    if traces:
        axis = {"range": [0, 1.02], "tickformat": ".0%"}
        caption = "As the threshold falls." + part_of(
            min(len(curves), _CURVES), len(curves), "the commonest {} classes"
        )
        yield Chart(
            "precision_recall",
            "Precision against recall",
            caption,
            figure(traces, "recall", "precision", showlegend=True, xaxis=axis, yaxis=axis),
        )


def predictions(actual: np.ndarray, predicted: np.ndarray, n_rows: int, target: str) -> Iterator[Chart]:
    order = np.argsort(actual, kind="stable")
    left_out = part_of(len(actual), n_rows, "{} evenly spaced rows")
    actual = actual[order].tolist()
    predicted = predicted[order].tolist()
    dots = {"color": BLUE, "size": 5, "opacity": 0.55}
    ends = [actual[0], actual[-1]]
    traces = [
        go.Scatter(x=actual, y=predicted, mode="markers", marker=dots),
        go.Scatter(x=ends, y=ends, mode="lines", line={"color": GREY, "dash": "dot"}),
    ]
    drawn = figure(traces, f"actual {text(target)}", "predicted", showlegend=False)
    yield Chart(
        "predicted_actual", "Predicted against actual", "Perfect predictions lie on the line." + left_out, drawn
    )
    traces = [
        go.Scatter(y=predicted, mode="markers", marker=dots, name="predicted"),
        go.Scatter(y=actual, name="actual", line_color=ORANGE),
    ]
    drawn = figure(traces, "rows, from the least actual value", text(target))
    yield Chart("fitting_curve", "The fitting curve", "Rows in the order of their actual values." + left_out, drawn)


def comparison(result: Comparison) -> Iterator[Chart]:
    metric = result.metric.replace("_", " ")
    sources = result.summary["source"].unique(maintain_order=True)
    for number, source in enumerate(sources):
        suffix, of = (f"_{number + 1}", f": {source}") if len(sources) > 1 else ("", "")
        means = result.summary.filter(pl.col("source") == source)
        traces = [
            go.Scatter(x=[n_rules], y=[score], name=text(model, 40), mode="markers", marker_size=14)
            for model, n_rules, score in means["model", "n_rules", result.metric].rows()
        ]
        drawn = figure(traces, "rules", metric, 420)
        yield Chart(f"score_size{suffix}", f"Score against rule count{of}", "Means over the folds.", drawn)
        curves = result.curve.filter(pl.col("source") == source).sort("train_rows", maintain_order=True)
        traces = [
            go.Scatter(
                x=own["train_rows"].to_list(),
                y=own[result.metric].to_list(),
                name=text(model, 40),
                mode="lines+markers",
            )
            for model in means["model"]
            for own in [curves.filter(pl.col("model") == model)]
        ]
        caption = "Means over the folds." if curves.height > means.height else "Only one sample size was tried."
        yield Chart(
            f"learning_curve{suffix}", f"The learning curve{of}", caption, figure(traces, "training rows", metric, 420)
        )
