"""Pictures of mined rules and itemsets."""

from collections.abc import Iterator

import numpy as np
import plotly.graph_objects as go
import polars as pl

from rulelode.report.charts import BLUE, GREY, Chart, bars, figure, part_of, text

_ITEMS = 20
_GRAPHED_RULES = 16
_LIFT = {"colorscale": "Viridis", "reversescale": True, "colorbar": {"title": "lift", "thickness": 12}}


def scatter(rules: pl.DataFrame, n_rules: int) -> Chart:
    rules = rules.sort("lift")
    hover = [
        f"{text(', '.join(left), 90)} → {text(', '.join(right))}"
        for left, right in rules["antecedent", "consequent"].rows()
    ]
    marker = {**_LIFT, "color": rules["lift"].to_list(), "size": 6, "opacity": 0.8}
    points = go.Scatter(
        x=rules["support"].to_list(),
        y=rules["confidence"].to_list(),
        mode="markers",
        marker=marker,
        hovertext=hover,
        hoverinfo="text+x+y",
    )
    caption = "Each dot is a rule." + part_of(rules.height, n_rules, "{} evenly spaced in rule order,")
    drawn = figure([points], "support", "confidence", 530, xaxis={"type": "log", "tickformat": ".2~%", "dtick": "D2"})
    return Chart("support_confidence", "Support against confidence", caption, drawn)


def item_frequencies(items: pl.DataFrame, n_rows: int) -> Chart:
    top = items.sort("count", descending=True, maintain_order=True).head(_ITEMS)
    drawn = bars([text(label, 40) for label in top["label"]], (top["count"] / n_rows).to_list(), "share of the rows")
    caption = "How often each item occurs." + part_of(top.height, items.height, "the commonest {}")
    return Chart("item_frequencies", "Item frequencies", caption, drawn.update_xaxes(tickformat=".0%"))


def graph(rules: pl.DataFrame) -> Chart:
    """Items on the left lead through a rule to items on the right."""
    rules = rules.head(_GRAPHED_RULES).sort(pl.col("consequent").list.join(""), maintain_order=True)
    heights = np.linspace(1, 0, rules.height + 2)[1:-1]
    traces = list(_side(rules["antecedent"], heights, 0, "left"))
    traces += _side(rules["consequent"], heights, 2, "right")
    hover = [
        f"rule {n}: confidence {c:.1%}, lift {lift:.2f}" for n, c, lift in rules["rule_id", "confidence", "lift"].rows()
    ]
    sizes = (10 + 16 * (rules["support"] / rules["support"].max()).sqrt()).to_list()
    marker = {**_LIFT, "color": rules["lift"].to_list(), "size": sizes, "opacity": 1}
    traces.append(
        go.Scatter(
            x=[1] * rules.height, y=heights.tolist(), mode="markers", marker=marker, hovertext=hover, hoverinfo="text"
        )
    )
    drawn = figure(
        traces, height=560, showlegend=False, xaxis={"visible": False, "range": [-1.1, 3.1]}, yaxis={"visible": False}
    )
    caption = (
        f"The {rules.height} rules of highest lift. Each circle joins a rule's conditions to what follows; larger "
        "has more support."
    )
    return Chart("rule_graph", "The top rules", caption, drawn, is_wide=True)


def lengths(counts: pl.DataFrame) -> Chart:
    trace = go.Bar(x=counts["length"].to_list(), y=counts["n"].to_list(), marker_color=BLUE)
    return Chart(
        "lengths", "Itemsets by length", "All of them.", figure([trace], "items", "itemsets", 530, xaxis={"dtick": 1})
    )


def _side(lists: pl.Series, heights: np.ndarray, x: int, side: str) -> Iterator[go.Scatter]:
    links = pl.DataFrame({"label": lists, "height": heights}).explode("label")
    labels = links.group_by("label").agg(pl.mean("height")).sort("height", "label")["label"].to_list()
    places = dict(zip(labels, np.linspace(0, 1, len(labels) + 2)[1:-1].tolist(), strict=True))
    ends = [y for label, height in links.rows() for y in (places[label], height, None)]
    yield go.Scatter(
        x=[x, 1, None] * links.height, y=ends, mode="lines", line={"color": "#c5ccd4", "width": 1}, hoverinfo="skip"
    )
    yield go.Scatter(
        x=[x] * len(labels),
        y=list(places.values()),
        mode="markers+text",
        text=[f" {text(label, 45)} " for label in labels],
        textposition=f"middle {side}",
        marker={"color": GREY, "size": 8},
        hoverinfo="skip",
        cliponaxis=False,
    )
