"""One HTML page that needs no network. A user's text reaches it only as JSON, which the script shows as text."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from string import Template
from typing import Any

import polars as pl
from plotly.offline import get_plotlyjs

from rulelode.engine.store.plain import for_json
from rulelode.report.charts import Chart

_TABLE_BYTES = 3_000_000  # Plotly takes about 5 MB of the page's 10


@dataclass(frozen=True)
class Report:
    title: str
    facts: Mapping[str, str]
    charts: Sequence[Chart]
    noun: str  # what the table lists
    table: pl.DataFrame
    n_rows: int  # that the table would have if it were whole
    chosen: str = ""  # which rows it has, if not all

    def html(self) -> str:
        rows, size = [], 0
        for row in json.loads(for_json(self.table).write_json()):
            if (size := size + len(line := _embedded(list(row.values())))) > _TABLE_BYTES:
                break
            rows.append(line)
        left_out = (
            f"This page has {len(rows):,} of the {self.n_rows:,} {self.noun}{self.chosen}. "
            "rulelode export gives them all."
        )
        data = {
            "title": self.title,
            "facts": list(self.facts.items()),
            "noun": self.noun,
            "columns": self.table.columns,
            "leftOut": left_out if len(rows) < self.n_rows else "",
            "charts": [
                {
                    "name": chart.name,
                    "title": chart.title,
                    "caption": chart.caption,
                    "wide": chart.is_wide,
                    **json.loads(chart.figure.to_json()),
                }
                for chart in self.charts
            ],
        }
        parts = {
            name: files(__package__).joinpath(f"page.{name}").read_text(encoding="utf-8")
            for name in ("html", "css", "js")
        }
        return Template(parts.pop("html")).substitute(
            parts, data=_embedded(data), rows=f"[{','.join(rows)}]", plotly=get_plotlyjs()
        )


def _embedded(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
