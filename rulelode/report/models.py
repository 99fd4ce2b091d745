"""Pictures of how each learner's model is built."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl
from plotly.subplots import make_subplots

from rulelode.engine.model.additive import Scorecard
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import Regressor
from rulelode.report.charts import BLUE, COLOURS, GREY, ORANGE, Chart, bars, figure, named_axis, part_of, text

View = Callable[[str], pl.DataFrame]
_NODES = 600
_BARS = 25
_CURVES = 6
_POINTS = 3_000


def charts_of(shown_as: str, model: Model, view: View) -> Iterator[Chart]:
    if shown_as == "scorecard":
        yield _scorecard(model)
        if (sizes := view("size_search")).height:
            yield _size_search(sizes, model)
    elif shown_as == "tree":
        yield _causal_tree(view("causal_nodes"), model)
        if (alphas := view("alpha_search")).height:
            yield _alpha_search(alphas)
    elif shown_as == "sentences":
        if (header := view("header")).height:
            yield from (_header(header), _prefix_tree(view("tree_nodes"), header), *_memberships(model))
    elif (steps := view("coverage")).height:
        yield _errors(steps, by_round=shown_as == "rounds")


def _errors(steps: pl.DataFrame, by_round: bool) -> Chart:
    unit = "round" if by_round else "step"
    cut = steps.filter(pl.col("rule_id").is_not_null()).tail(1)
    steps = (
        steps.group_by("round", maintain_order=True).last()
        if by_round
        else steps.gather_every(1 + steps.height // _POINTS)
    )
    line = go.Scatter(
        x=steps[unit].to_list(), y=steps["total_errors"].to_list(), name="training errors", line_color=BLUE
    )
    noun = "rounds" if by_round else "rules"
    drawn = figure([line, _marked(cut[unit], cut["total_errors"], "where the model ends")], noun, "errors")
    caption = f"Training errors if the list ended after so many {noun}, with its best default."
    return Chart("errors", f"Errors as {noun} are added", caption, drawn, is_wide=True)


def _causal_tree(nodes: pl.DataFrame, model: Model) -> Chart:
    top = nodes.sort("n_rows", descending=True, maintain_order=True).head(_NODES)
    classes = model.vocabulary.classes
    below = dict(top.group_by("parent_id").agg(pl.sum("n_rows")).rows())
    labels = [f"{text(label or 'all rows', 40)} → {text(own, 30)}" for label, own in top["label", "class"].rows()]
    colours = [COLOURS[classes.index(own) % len(COLOURS)] if own in classes else GREY for own in top["class"]]
    own_rows = [max(0, rows - below.get(node, 0)) for node, rows in top["node_id", "n_rows"].rows()]
    hover = [f"{rows:,} rows" for rows in top["n_rows"]]
    caption = "Each box is a node, as tall as its share of the rows and coloured by its class. Click one to go deeper."
    drawn = _icicle(top, labels, values=own_rows, marker_colors=colours, hovertext=hover, textfont_color="white")
    return Chart(
        "tree", "The tree", caption + part_of(top.height, nodes.height, "the largest {} nodes"), drawn, is_wide=True
    )


def _alpha_search(alphas: pl.DataFrame) -> Chart:
    x, chosen = alphas["alpha"].to_list(), alphas.filter("chosen")
    traces = [
        go.Scatter(x=x, y=alphas["accuracy"].to_list(), name="accuracy", line_color=BLUE),
        go.Scatter(x=x, y=alphas["n_rules"].to_list(), name="leaves", yaxis="y2", line={"color": GREY, "dash": "dot"}),
        _marked(chosen["alpha"], chosen["accuracy"], "chosen"),
    ]
    leaves = {
        "title": "leaves",
        "overlaying": "y",
        "side": "right",
        "showgrid": False,
        "automargin": True,
        "tickmode": "auto",
    }
    drawn = figure(traces, "alpha", "accuracy", yaxis={"tickformat": ".1%"}, yaxis2=leaves)
    return Chart(
        "alpha_search", "Accuracy and size against alpha", "Cross-validated inside the training rows.", drawn, True
    )


def _header(header: pl.DataFrame) -> Chart:
    top = header.filter(pl.int_range(pl.len()).over("side") < _BARS - 7)
    labels = [f"{serial}. {text(label, 40)}" for serial, label in top["serial", "label"].rows()]
    drawn = bars(
        labels,
        top["count"].to_list(),
        "rules that hold it",
        marker_color=[ORANGE if side == "output" else BLUE for side in top["side"]],
    )
    caption = "Input items in blue, then outputs." + part_of(top.height, header.height, "the first of each, {}")
    return Chart("header", "The header table", caption, drawn)


def _prefix_tree(nodes: pl.DataFrame, header: pl.DataFrame) -> Chart:
    top, names = nodes.head(_NODES), dict(header["serial", "label"].rows())
    labels = [
        text(names.get(serial, "root"), 30) + (f" (rule {rule})" if rule else "")
        for serial, rule in top["serial", "rule_id"].rows()
    ]
    caption = "Rules share their first items. Click a box to go deeper." + part_of(
        top.height, nodes.height, "the top {} nodes"
    )
    colours = ["#f2c9a6" if rule else "#cfe0f3" for rule in top["rule_id"]]
    return Chart("prefix_tree", "The prefix tree", caption, _icicle(top, labels, marker_colors=colours))


def _memberships(model: Model) -> Iterator[Chart]:
    vocabulary, intervals = model.vocabulary, model.summary.intervals
    assert intervals is not None
    uses = np.bincount(vocabulary.item_columns[model.rules.antecedents[model.rules.antecedents >= 0]])
    columns = [i for i in np.argsort(-uses, kind="stable").tolist() if uses[i] and vocabulary.columns[i].is_binned]
    if not (shown := columns[:_CURVES]):
        return
    n_across = min(3, len(shown))
    titles = [text(vocabulary.columns[i].name, 35) for i in shown]
    grid = make_subplots(-(-len(shown) // n_across), n_across, subplot_titles=titles, vertical_spacing=0.2)
    for place, column_id in enumerate(shown):
        own = [i for i in np.flatnonzero(vocabulary.item_columns == column_id).tolist() if intervals["spread"][i] > 0]
        x = np.linspace(intervals["minimum"][own].min(), intervals["maximum"][own].max(), 120) if own else np.zeros(0)
        for number, item in enumerate(own[: 3 * len(COLOURS)]):
            y = np.exp(-(((x - intervals["mean"][item]) / intervals["spread"][item]) ** 2) / 2).round(4)
            along = x.astype("datetime64[us]") if vocabulary.columns[column_id].kind == "date" else x
            curve = go.Scatter(
                x=along.tolist(),
                y=y.tolist(),
                name=text(vocabulary.label(item)),
                line_color=COLOURS[number % len(COLOURS)],
            )
            grid.add_trace(curve, place // n_across + 1, place % n_across + 1)
    grid.update_layout(template=None).update_layout(
        figure([], height=40 + 200 * -(-len(shown) // n_across), showlegend=False).layout
    ).update_annotations(font_size=13)
    caption = "How far a value belongs to each interval, for rows that match no rule."
    caption += part_of(len(shown), len(columns), "the {} most used columns")
    yield Chart(
        "memberships",
        "Membership curves",
        caption,
        grid.update_xaxes(automargin=True).update_yaxes(automargin=True),
        True,
    )


def _scorecard(model: Model) -> Chart:
    shown = list(range(min(_BARS, model.n_rules))) or [0]
    labels = [text(conditions or "base", 90) for conditions in model.condition_texts()[: len(shown)]]
    classes = model.vocabulary.classes
    if not isinstance(model, Scorecard):
        shares = model.rules.antecedent_counts[shown] / model.summary.n_rows
        drawn = bars(labels, shares.tolist(), "share of the rows that it adds its line to").update_xaxes(
            tickformat=".0%"
        )
        caption = "Each rule adds a line to the base line. The table below has the lines."
    elif len(classes) == 2:
        scored = model.scored_class
        points = model.points[shown].sum(axis=1).tolist()
        colours = [ORANGE if each > 0 else BLUE for each in points]
        written = [f"{each:+.2f}" for each in points]
        drawn = bars(
            labels,
            points,
            f"points for {text(classes[scored])}",
            marker_color=colours,
            text=written,
            textposition="outside",
            cliponaxis=False,
        )
        drawn.update_xaxes(range=[1.2 * min(0, *points) - 0.1, 1.2 * max(0, *points) + 0.1])
        caption = (
            f"A row starts at {model.points[-1].sum():+.2f}, and gets the points of every rule that it matches. "
            "The sum is its log odds."
        )
    else:
        cells = go.Heatmap(
            z=model.points[shown].tolist(),
            colorscale=[[0, BLUE], [0.5, "white"], [1, ORANGE]],
            zmid=0,
            xgap=1,
            ygap=1,
            hoverinfo="z",
            colorbar={"title": "points", "thickness": 12},
        )
        axes: dict[str, Any] = {
            "xaxis": named_axis([text(own, 20) for own in classes]),
            "yaxis": named_axis(labels) | {"autorange": "reversed"},
        }
        drawn = figure([cells], height=24 * len(shown) + 130, **axes)
        caption = "The points that each rule gives each class. The most win."
    return Chart(
        "scorecard",
        "The scorecard",
        caption + part_of(len(shown), model.n_rules, "the {} weightiest rules"),
        drawn,
        True,
    )


def _size_search(sizes: pl.DataFrame, model: Model) -> Chart:
    chosen = sizes.filter("chosen")
    loss = "mean squared error" if isinstance(model, Regressor) else "Brier score"
    best = sizes.group_by("n_rules").agg(pl.min("loss")).sort("n_rules")
    line = go.Scatter(x=best["n_rules"].to_list(), y=best["loss"].to_list(), name="held-out loss", line_color=BLUE)
    drawn = figure([line, _marked(chosen["n_rules"], chosen["loss"], "chosen")], "rules", loss, 320)
    return Chart("size_search", "Choosing the size", "Cross-validated inside the training rows.", drawn, is_wide=True)


def _marked(x: pl.Series, y: pl.Series, name: str) -> go.Scatter:
    return go.Scatter(
        x=x.to_list(),
        y=y.to_list(),
        name=name,
        mode="markers",
        marker={"color": ORANGE, "size": 13, "symbol": "diamond"},
    )


def _icicle(nodes: pl.DataFrame, labels: list[str], **more: object) -> go.Figure:
    ids, parents = (nodes[name].cast(pl.String).fill_null("").to_list() for name in ("node_id", "parent_id"))
    trace = go.Icicle(ids=ids, parents=parents, labels=labels, maxdepth=4, hoverinfo="label+text", **more)
    return figure([trace], height=560, uniformtext={"minsize": 10, "mode": "hide"})
