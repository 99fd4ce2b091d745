"""Each command's result, for people or as JSON."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl
from rich.console import Console, Group, RenderableType
from rich.text import Text

from rulelode.api.database import Database
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.store.outputs import as_text
from rulelode.engine.store.plain import for_csv, for_json
from rulelode.messages import RulelodeError, UsageError, counted
from rulelode.options.groups import Delivering
from rulelode.options.learners import LEARNERS
from rulelode.terminal import change_views, result_views, rule_views, segment_views
from rulelode.terminal.grids import fitted, grid, plain, without_controls
from rulelode.terminal.reporting import Reporter

_SHOWN_RULES = 50
_SHOWN_ROWS = 200
_PREVIEWED_RULES = 5
_PREVIEWED_NODES = 15


class Views:
    def __init__(self, database: Database, reporter: Reporter, as_json: bool) -> None:
        self._database, self._reporter, self.as_json = database, reporter, as_json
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
        run = summary["run"]
        noun = "itemset" if summary["kind"] == "itemsets" else "rule"
        size, target = summary[f"n_{noun}s"], summary["target"]
        what = (
            f"{'an' if summary['model'][0] in 'aeiou' else 'a'} {summary['model']} model with {counted(size, noun)}"
            if "model" in summary
            else counted(size, noun)
        )
        origin = (
            f" for {target}, from {counted(summary['n_rows'], 'row')}"
            if target
            else f" from {counted(summary['n_rows'], 'basket')}"
        )
        headline = f"Stored {run!r}: {what}{origin}."
        if "statements" in summary:
            self._write("\n\n".join(summary["statements"]) + "\n")
            self._reporter.say(headline)
            return
        self._print(headline, *result_views.threshold(summary))
        if _shown_as(summary.get("model")) == "tree":
            self._print(f"Alpha {summary['alpha']:g} set {counted(summary['noise_rows'], 'row')} aside as noise.", "")
            self._print_tree(run, True, _PREVIEWED_NODES)
            return
        if size:
            ids = ", ".join(map(str, summary.get("highlights", ())))
            chosen = {"where": f"rule_id IN ({ids})", "order_by": f"list_position([{ids}], rule_id)"} if ids else {}
            shown = self._database.rules(run, limit=_PREVIEWED_RULES, **chosen)
            self._print(*["Some strong ones that differ from each other:"] * (bool(ids) and size > shown.height), "")
            self._print_rules(run, shown)
        if size >= _PREVIEWED_RULES or (size and size > shown.height):
            self._reporter.say(f"For more: rulelode rules {shlex.quote(run)}")

    def stored_segments(self, summary: Mapping[str, Any]) -> None:
        if not self._printed_json(summary):
            run, size = summary["run"], counted(summary["n_rules"], "segment")
            self._print(f"Stored {run!r}: {size} for {summary['target']}, from {counted(summary['n_rows'], 'row')}.")
            self._print_rules(run, self._database.rules(run, limit=_SHOWN_RULES))
            if summary["n_rules"] > _SHOWN_RULES:
                self._reporter.say(f"For more: rulelode rules {shlex.quote(run)} --limit {summary['n_rules']}")

    def stored_changes(self, summary: Mapping[str, Any]) -> None:
        if not self._printed_json(summary):
            run = summary["run"]
            self._print(*change_views.headline(summary, self._target_and_settings(run)[1]))
            self._print_rules(run, self._database.rules(run))

    def monitoring(self, summary: Mapping[str, Any]) -> None:
        if not self._printed_json({name: value for name, value in summary.items() if name != "results"}):
            self._print(*change_views.monitoring(summary))

    @contextmanager
    def delivering(self, noun: str, run: str, options: Delivering) -> Iterator[Callable[[pl.DataFrame], None]]:
        """Takes rows a batch at a time. With nowhere else to go, they are shown on a terminal, and CSV in a pipe."""
        output, into, exact = options.output and str(options.output), options.into, options.exact
        is_written = output is not None or into is not None
        first = list[pl.DataFrame]()
        sizes: list[int] = []
        if self.as_json and not is_written:
            raise UsageError("With --json, say where the rows go: --output FILE or --into TABLE.")

        def take(rows: pl.DataFrame) -> None:
            if not (is_written or self._console.is_terminal):
                self._write(for_csv(rows, exact).write_csv(include_header=not sizes))
            first.extend([] if first else [rows[:_SHOWN_ROWS]])
            sizes.append(rows.height)

        yield take
        if not is_written:
            if self._console.is_terminal:
                self._print_rows(first[0], sum(sizes), "--output FILE")
        elif not self._printed_json({"run": run, "rows": sum(sizes), "output": output, "table": into}):
            places = [str(output)] * bool(output) + [f"table {into!r}"] * bool(into)
            self._print(f"Wrote {counted(sum(sizes), noun)} to {' and '.join(places)}.")

    def exported(self, run: str, text: str | None, output: str | None) -> None:
        if self._printed_json({"run": run, "output": output, **({} if text is None else {"text": text})}):
            return
        self._print(f"Wrote {run!r} to {output}.") if text is None else self._write(text)

    def reported(self, summary: Mapping[str, Any]) -> None:
        if not self._printed_json(summary):
            self._print(f"Wrote a report on {summary['run']!r} to {summary['output']}. Open it in a browser.")

    def evaluation(self, result: Mapping[str, Any]) -> None:
        if self._printed_json({name: value for name, value in result.items() if name != "results"}):
            return
        if "segments" in result:
            self._print(*segment_views.evaluation(result, *self._target_and_settings(result["run"])))
        elif "held" in result:
            self._print(*result_views.recount(result))
            self._reporter.say("--output FILE or --into TABLE keeps the new counts of all.")
        else:
            self._print(*result_views.evaluation(result, self._console.width))

    def comparison(self, result: Comparison) -> None:
        frames = {name: _records(getattr(result, name)) for name in ("summary", "ranking", "duels", "curve")}
        views = ["folds", "duels"] * bool(result.folds.height) + ["disagreements", "rule_matches"] * bool(
            result.disagreement
        )
        frames |= {name: _records(getattr(result, name)) for name in views[-2:] if result.disagreement}
        shares = {"disagreement": result.disagreement} if result.disagreement else {}
        if not self._printed_json({"run": result.run, **frames, **shares}):
            self._print(
                *(result_views.comparison(result) if result.folds.height else ()), *change_views.differences(result)
            )
            self._reporter.say(f"Stored {result.run!r}: see {', '.join(f'lode.{name}' for name in views)}.")

    def rules(
        self, run: str, where: str | None, order_by: str | None, limit: int | None, shown_as: str, exact: bool
    ) -> None:
        for_people = shown_as == "table" and not self.as_json
        if for_people and not (where or order_by) and _shown_as(self._model_of(run)) == "tree":
            self._print_tree(run, True, _SHOWN_ROWS if limit is None else limit)
            return
        shortened = for_people and limit is None
        rules = self._database.rules(
            run, where=where, order_by=order_by, limit=_SHOWN_RULES + 1 if shortened else limit
        )
        if self.as_json:
            self._printed_json({"run": run, "rules": _records(rules)})
        elif not for_people:
            self.rows(rules, shown_as, exact)
        else:
            self._print_rules(run, rules[:_SHOWN_RULES] if shortened else rules, not (where or order_by))
            if not rules.height:
                self._reporter.say("There is nothing to show.")
            if shortened and rules.height > _SHOWN_RULES:
                self._reporter.say(f"These are the first {_SHOWN_RULES}. For more, use --limit N or --format csv.")

    def structure(self, run: str, part: str, limit: int | None, shown_as: str, exact: bool) -> None:
        """A model's header table or tree."""
        model = self._model_of(run)
        if model is None:
            raise RulelodeError(f"Run {run!r} is not a model, so it has no {part}.")
        view = "header" if part == "header" else "causal_nodes" if _shown_as(model) == "tree" else "tree_nodes"
        if shown_as != "table" or self.as_json:
            self.rows(self._database.view(view, run)[:limit], shown_as, exact)
        elif part == "header":
            self._print(rule_views.header_table(self._database.view(view, run)[:limit]))
        else:
            self._print_tree(run, _shown_as(model) == "tree", _SHOWN_ROWS if limit is None else limit)

    def rows(self, frame: pl.DataFrame, shown_as: str, exact: bool) -> None:
        if self.as_json:
            self._printed_json({"rows": _records(frame)})
        elif shown_as != "table":
            self._write("".join(as_text([frame], f".{shown_as}", exact)))
        elif frame.width:
            self._print_rows(frame[:_SHOWN_ROWS], frame.height, "--format csv")

    def _print_rows(self, first: pl.DataFrame, n_rows: int, for_all: str) -> None:
        self._print(fitted(first.columns, first.rows(), self._console.width))
        if n_rows > first.height:
            self._reporter.say(f"These are the first {first.height} of {n_rows:,} rows. For all, use {for_all}.")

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
                "" if run["n_rows"] is None else f"{run['n_rows']:,}",
                "" if run["kind"] == "comparison" else f"{run['n_rules'] or run['n_itemsets'] or 0:,}",
            ]
            for run in records
        ]
        self._print(grid(["run", "kind", "source", "target", "rows", "size"], rows, right=(4, 5)))

    def dropped(self, summary: Mapping[str, Any]) -> None:
        if not self._printed_json(summary):
            self._print(f"Dropped {summary['dropped']!r}.")

    def _model_of(self, run: str) -> str | None:
        model: str | None = self._database.view("runs", run)["model"].item()
        return model

    def _target_and_settings(self, run: str) -> tuple[str, dict[str, Any]]:
        target, settings = self._database.view("runs", run)["target", "settings"].row(0)
        return target, json.loads(settings)

    def _print_rules(self, run: str, rules: pl.DataFrame, are_first: bool = True) -> None:
        facts = self._database.view("runs", run).row(0, named=True) if "text" in rules.columns else {}
        if "contribution" in rules.columns:
            self._print(*change_views.changes(rules, self._target_and_settings(run)[1]))
        elif "new_rows" in rules.columns:
            self._print(*segment_views.segment_lists(rules, *self._target_and_settings(run), are_first))
        elif "items" in rules.columns:
            self._print(rule_views.itemset_list(rules))
        elif _shown_as(facts.get("model")) == "rounds":
            self._print(rule_views.rounds(rules, self._database.view("coverage", run), facts["classes"]))
        elif _shown_as(facts.get("model")) == "scorecard":
            self._print(
                *rule_views.scorecard(rules, self._database.rules(run, where="len(antecedent) = 0"), facts["classes"])
            )
        elif _shown_as(facts.get("model")) == "sentences":
            self._print(*rule_views.sentences(rules))
        else:
            self._print(rule_views.rule_list(rules))

    def _print_tree(self, run: str, is_causal: bool, limit: int | None) -> None:
        view = partial(self._database.view, run=run)
        if is_causal:
            tree, hidden = rule_views.causal_tree(view("causal_nodes"), limit)
        else:
            tree, hidden = rule_views.prefix_tree(view("tree_nodes"), view("header"), view("rules"), limit)
        self._print(tree)
        if hidden:
            everything = f"rulelode rules {shlex.quote(run)} --tree --limit {hidden + (limit or 0)}"
            self._reporter.say(f"{counted(hidden, 'more node')}. For all: {everything}")

    def _printed_json(self, summary: Mapping[str, Any]) -> bool:
        if self.as_json:
            self._write(
                json.dumps({**summary, "notes": self._reporter.notes}, ensure_ascii=False, allow_nan=False) + "\n"
            )
        return self.as_json

    def _print(self, *parts: RenderableType) -> None:
        self._reporter.stop()
        for part in parts:
            self._console.print(
                plain(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str | Text | Group)
            )

    def _write(self, text: str) -> None:
        self._reporter.stop()
        sys.stdout.write(without_controls(text) if self._console.is_terminal else text)


def _shown_as(model: str | None) -> str | None:
    return LEARNERS[model].shown_as if model else None


def _records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = json.loads(for_json(frame).write_json())
    return records
