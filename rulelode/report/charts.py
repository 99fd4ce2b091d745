"""What all charts share."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

BLUE, ORANGE, GREY = "#2f6db3", "#d9772b", "#8a94a0"
COLOURS = [BLUE, ORANGE, "#3d9970", "#a347ba", "#c23b55", "#7a6652", "#2aa5b8", GREY]


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str  # how to read it, and what it leaves out
    figure: go.Figure
    is_wide: bool = False


def figure(traces: Iterable[Any], x: str = "", y: str = "", height: int = 380, **layout: Any) -> go.Figure:
    axis = {"gridcolor": "#e8ebef", "zerolinecolor": "#c5ccd4", "automargin": True}
    made = go.Figure(list(traces))
    made.update_layout(
        template="none",
        colorway=COLOURS,
        height=height,
        margin={"l": 10, "r": 20, "t": 30, "b": 10},
        font={"family": "system-ui, sans-serif", "size": 13, "color": "#1f2933"},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
        xaxis={**axis, "title": {"text": x, "standoff": 10}},
        yaxis={**axis, "title": {"text": y, "standoff": 10}},
    )
    return made.update_layout(**layout)


def text(value: object, most: int = 70) -> str:
    """Plotly reads tags and entities in what it shows, so a user's text is escaped."""
    whole = " ".join(str(value).split())
    return html.escape(whole if len(whole) <= most else whole[: most - 1] + "…", quote=False).replace("%{", "%&#123;")


def bars(labels: list[str], values: Iterable[float], x: str, **more: Any) -> go.Figure:
    """From the top down. Labels go by place, so that equal ones stay apart."""
    places = list(range(len(labels)))
    trace = go.Bar(
        x=list(values),
        y=places,
        orientation="h",
        hovertext=labels,
        hoverinfo="text+x",
        **{"marker_color": BLUE, **more},
    )
    return figure(
        [trace], x, height=max(200, 22 * len(labels) + 90), yaxis=named_axis(labels) | {"autorange": "reversed"}
    )


def named_axis(labels: list[str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "showgrid": False,
        "zeroline": False,
        "ticklabelstandoff": 6,
    }


def part_of(shown: int, whole: int, which: str) -> str:
    return f" It shows {which.format(f'{shown:,}')} of {whole:,}." if shown < whole else ""
