"""Each command's result, for people or as JSON."""

import json
import shlex
import sys
from collections.abc import Mapping
from typing import Any

import polars as pl
from rich.console import Console, RenderableType
from rich.text import Text

from rulelode.api.database import Database
from rulelode.engine.store.outputs import for_csv, for_json
from rulelode.messages import counted
from rulelode.terminal.grids import fitted, grid, plain
from rulelode.terminal.reporting import Reporter

_SHOWN_RULES = 50
_SHOWN_ROWS = 200
_PREVIEWED_RULES = 5


class Views:
    def __init__(self, database: Database, reporter: Reporter, as_json: bool) -> None:
        self._database, self._reporter, self._as_json = database, reporter, as_json
        self._console = Console(highlight=False)

    def loaded(self, summary: Mapping[str, Any]) -> None:
        if not self._printed_json(summary):
            columns = summary["columns"]
            size = f"{counted(summary['rows'], 'row')} and {counted(len(columns), 'column')}"
            self._print(f"Loaded {size} into table {summary['table']!r}.", "")
            self._print(grid(list(columns[0]), [list(column.values()) for column in columns]))

    def stored_run(self, summary: Mapping[str, Any]) -> None:
        if self._printed_json(summary):
            return
        run, size = summary["run"], counted(summary["n_rules"], "rule")
        what = f"a {summary['model']} model with {size}" if summary["kind"] == "model" else size
        headline = f"Stored {run!r}: {what} for {summary['target']}, from {counted(summary['n_rows'], 'row')}."
        if "statements" in summary:
            self._write("\n\n".join(summary["statements"]) + "\n")
            self._reporter.say(headline)
            return
        self._print(headline)
        if summary["n_rules"]:
            self._print("", _rules_grid(self._database.rules(run, limit=_PREVIEWED_RULES)))
        if summary["n_rules"] >= _PREVIEWED_RULES:
            self._reporter.say(f"For more: rulelode rules {shlex.quote(run)}")

    def scores(self, scores: pl.DataFrame, run: str, output: str | None, into: str | None, exact: bool) -> None:
        if output is None and into is None:
            self.rows(scores, "table" if self._console.is_terminal else "csv", exact, "--output FILE")
        elif not self._printed_json({"run": run, "rows": scores.height, "output": output, "table": into}):
            places = filter(None, [output, into and f"table {into!r}"])
            self._print(f"Scored {counted(scores.height, 'row')} into {' and '.join(places)}.")

    def evaluation(self, result: Mapping[str, Any]) -> None:
        if self._printed_json(result):
            return
        self._print(
            f"{result['run']!r} on {counted(result['rows'], 'row')}",
            "",
            f"accuracy           {result['accuracy']:7.2%}",
            f"balanced accuracy  {result['balanced_accuracy']:7.2%}",
            f"majority baseline  {result['majority_accuracy']:7.2%}  (always {result['majority_class']!r})",
            "",
        )
        shares = ("precision", "recall", "f1")
        per_class = [
            [row["class"], f"{row['rows']:,}", *(f"{row[s]:.2%}" for s in shares)] for row in result["classes"]
        ]
        self._print(grid(["class", "rows", *shares], per_class, right=range(1, 5)), "")
        self._print(self._confusion([row["class"] for row in result["classes"]], result["confusion_matrix"]))

    def rules(
        self, run: str, where: str | None, order_by: str | None, limit: int | None, layout: str, exact: bool
    ) -> None:
        shortened = layout == "table" and limit is None and not self._as_json
        rules = self._database.rules(
            run, where=where, order_by=order_by, limit=_SHOWN_RULES + 1 if shortened else limit
        )
        if self._as_json:
            self._printed_json({"run": run, "rules": _records(rules)})
        elif layout != "table":
            self.rows(rules, layout, exact)
        else:
            self._print(_rules_grid(rules[:_SHOWN_RULES] if shortened else rules))
            if shortened and rules.height > _SHOWN_RULES:
                self._reporter.say(f"These are the first {_SHOWN_RULES}. For more, use --limit N or --format csv.")

    def rows(self, frame: pl.DataFrame, layout: str, exact: bool, for_all: str = "--format csv") -> None:
        if self._as_json:
            self._printed_json({"rows": _records(frame)})
        elif layout == "json":
            self._write(for_json(frame).write_json() + "\n")
        elif layout == "csv":
            self._write(for_csv(frame, exact).write_csv())
        elif frame.width:
            self._print(fitted(frame.columns, frame[:_SHOWN_ROWS].rows(), self._console.width))
            if frame.height > _SHOWN_ROWS:
                self._reporter.say(
                    f"These are the first {_SHOWN_ROWS} of {frame.height:,} rows. For all, use {for_all}."
                )

    def runs(self, runs: pl.DataFrame) -> None:
        records = [{**run, "settings": json.loads(run["settings"])} for run in _records(runs)]
        if self._printed_json({"runs": records}):
            return
        if not records:
            self._reporter.say(f"There are no runs in {self._database.path}.")
            return
        rows = [
            [
                run["run"],
                run["model"] or run["kind"],
                run["source"],
                run["target"] or "",
                f"{run['n_rows']:,}",
                f"{run['n_rules']:,}",
            ]
            for run in records
        ]
        self._print(grid(["run", "kind", "source", "target", "rows", "rules"], rows, right=(4, 5)))

    def dropped(self, summary: Mapping[str, Any]) -> None:
        if not self._printed_json(summary):
            self._print(f"Dropped {summary['dropped']!r}.")

    def _confusion(self, classes: list[str], matrix: list[list[int]]) -> RenderableType:
        """The matrix, or its non-empty cells as a list where it would not fit."""
        corner = "actual \\ predicted"
        widths = [max(len(name), *(len(f"{row[c]:,}") for row in matrix)) + 2 for c, name in enumerate(classes)]
        if max(len(corner), *map(len, classes)) + sum(widths) <= self._console.width:
            rows = [[name, *(f"{count:,}" for count in row)] for name, row in zip(classes, matrix, strict=True)]
            return grid([corner, *classes], rows, right=range(1, len(classes) + 1))
        predicted = [
            ", ".join(f"{classes[c]} {n:,}" for c, n in sorted(enumerate(row), key=lambda e: -e[1]) if n)
            for row in matrix
        ]
        return grid(["actual", "predicted as"], list(zip(classes, predicted, strict=True)))

    def _printed_json(self, summary: Mapping[str, Any]) -> bool:
        if self._as_json:
            self._write(
                json.dumps({**summary, "notes": self._reporter.notes}, ensure_ascii=False, allow_nan=False) + "\n"
            )
        return self._as_json

    def _print(self, *parts: RenderableType) -> None:
        self._reporter.stop()
        for part in parts:
            self._console.print(plain(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str))

    def _write(self, text: str) -> None:
        self._reporter.stop()
        sys.stdout.write(text)


def _records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = json.loads(for_json(frame).write_json())
    return records


def _rules_grid(rules: pl.DataFrame) -> RenderableType:
    """One line for each clause, with the rule's figures on its first."""
    lines = []
    for rule in rules.iter_rows(named=True):
        clauses = [("AND" if position else "IF", label) for position, label in enumerate(rule["antecedent"])]
        clauses.append(("THEN" if clauses else "ELSE", ", ".join(rule["consequent"])))
        figures = [
            f"{rule['count']:,}",
            "" if rule["confidence"] is None else f"{rule['confidence']:.1%}",
            "" if rule["lift"] is None else f"{rule['lift']:.2f}",
        ]
        for position, (word, label) in enumerate(clauses):
            number, *shown = [""] * 4 if position else [str(rule["rule_id"]), *figures]
            lines.append([number, Text(word, "dim"), label, *shown])
    return grid(["id", "", "rule", "count", "conf.", "lift"], lines, right=(0, 1, 3, 4, 5))
