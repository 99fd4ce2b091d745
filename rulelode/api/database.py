"""`connect()`: one method for each command."""

import dataclasses
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from rulelode.api import exporting, loading, training
from rulelode.api.changes import explained
from rulelode.api.comparing import compare_in
from rulelode.api.destinations import Destination, input_files
from rulelode.api.jobs import job
from rulelode.api.keywords import method_of
from rulelode.api.mining import further_measures
from rulelode.api.mining_job import Mining
from rulelode.api.segments import discover
from rulelode.api.stored_runs import Run
from rulelode.engine.comparison.trials import METRICS
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.evaluation import evaluation, recounting
from rulelode.engine.evaluation.monitoring import Monitoring
from rulelode.engine.model import recommending, tables
from rulelode.engine.model.mined_run import MinedRun
from rulelode.engine.model.scoring import score_frames
from rulelode.engine.runtime import commits
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.engine.sources.frames import is_spark
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.store import queries, runs, user_tables
from rulelode.engine.store.file import Store
from rulelode.engine.store.outputs import Output
from rulelode.messages import RulelodeError, UsageError, counted, flag
from rulelode.options import commands
from rulelode.options.changes import ChangeOptions
from rulelode.options.declaring import values_of
from rulelode.options.groups import BasketLayout, FilePath, Storing
from rulelode.options.segments import SegmentOptions

if TYPE_CHECKING:
    from rulelode.api.estimator_base import RuleEstimator

_PAGES = (".html", ".htm")


def connect(path: FilePath | None = None) -> "Database":
    """The database at `path`, else `RULELODE_DB`, else `rules.duckdb`. The first write creates it."""
    return Database(os.environ.get("RULELODE_DB") or "rules.duckdb" if path is None else path)


class Database:
    """Runs and tables in one DuckDB file. It holds no lock between calls.

    A source is a file, a glob, a table or view in this database, or Polars, pandas, Arrow, NumPy or Spark data.
    A run is a stored name, or a model file. Keywords are the command line's options, and methods that store something
    return the summary that `--json` prints.
    """

    def __init__(self, path: FilePath) -> None:
        self._store = Store(path)
        self.path = self._store.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        """There is nothing to release."""

    def __repr__(self) -> str:
        return f"rulelode.connect({self._store.name!r})"

    @method_of(commands.Load)
    def load(self, arguments: commands.Load) -> dict[str, Any]:
        """Copy a source into a table, and say how each column was read. A basket file becomes the column `items`."""
        name, layout = arguments.name, arguments.layout
        with job(arguments, self._store) as reader:
            user_tables.check_table_name(self._store, name, arguments.replace)
            table = reader.open(arguments.source, ragged=None if layout is None else layout == "baskets")
            return loading.load(self._store, table, name, table.find_all(arguments.categorical), arguments.replace)

    @method_of(commands.Mine)
    def mine(self, arguments: commands.Mine) -> dict[str, Any]:
        """Mine and store rules or itemsets.

        The summary's `highlights` are the ids of a few strong rules that differ from each other. With `explain_sql`,
        it has the `statements` that ran.
        """
        mining = Mining.of(arguments, arguments.itemsets)
        if (further_measures(arguments) or arguments.predicate) and arguments.itemsets:
            raise UsageError("--measures and --predicate are for rules. Leave them out, or leave out --itemsets=True.")
        if arguments.explain_sql:
            if arguments.engine not in ("auto", "sql"):
                raise UsageError(
                    f"--explain-sql shows the sql engine's statements. Leave out --engine={mining.engine}."
                )
            mining.engine = "sql"
        with job(arguments, self._store) as reader:
            runs.check_run_name(self._store, arguments.name, arguments.replace)
            # Finding the top k takes many searches, and SQL would pay its fixed cost for each.
            choice = EngineChoice() if mining.top_k else EngineChoice.for_run(arguments.source, mining.engine)
            facts, settings, frames, shown = mining.as_run(arguments.source, reader, choice)
            facts["engine"] = "spark" if reader.cluster or is_spark(arguments.source) else choice.engine
            stored = self._save(facts, settings, reader.worked_out(), frames, arguments)
        stored |= {} if arguments.itemsets else {"highlights": shown}
        return {**stored, "statements": choice.statements} if arguments.explain_sql else stored

    @method_of(commands.Segments)
    def segments(self, arguments: commands.Segments) -> dict[str, Any]:
        """Find segments as `rulelode.find_segments` does, and store them. The summary lists them."""
        with job(arguments, self._store) as reader:
            runs.check_run_name(self._store, arguments.name, arguments.replace)
            rows, found = discover(arguments, reader)
            facts = {"kind": "segments", **tables.summary_facts(rows.origin.name, rows.summary)}
            facts |= {"n_rows": len(rows), "n_rules": len(found.findings), "engine": "bitmap"}
            facts |= {"classes": None} if facts["task"] == "regression" else {}
            settings = values_of(arguments, SegmentOptions)
            stored = self._save(facts, settings, reader.worked_out(), found.stored_tables(rows), arguments)
        return stored | {"segments": found.frame(rows.is_weighted, rows.origin.is_grouped).to_dicts()}

    @method_of(commands.Diff)
    def diff(self, arguments: commands.Diff) -> dict[str, Any]:
        """Explain a change as `rulelode.explain_change` does, and store that. The summary lists its `changes`."""
        with job(arguments, self._store) as reader:
            runs.check_run_name(self._store, arguments.name, arguments.replace)
            sources, whole, changes = explained(arguments, reader)
            facts: dict[str, Any] = {"kind": "changes", "source": sources, "target": arguments.target}
            facts |= {
                "n_rows": whole["rows_before"] + whole["rows_after"],
                "n_rules": (changes["antecedent"].list.len() > 0).sum(),
            }
            settings = values_of(arguments, ChangeOptions) | {"positive": whole.get("positive")}
            stored = self._save(facts, settings, reader.plan, {"changes": changes}, arguments)
        return stored | whole | {"changes": changes.to_dicts()}

    @method_of(commands.Train)
    def train(self, arguments: commands.Train) -> dict[str, Any]:
        """Train and store a model. A learner's options have the defaults of its estimator."""
        with job(arguments, self._store) as reader:
            runs.check_run_name(self._store, arguments.name, arguments.replace)
            facts, settings, plan, fitted = training.train(arguments, reader, self._store)
            return self._save(facts, settings, plan, tables.model_tables(fitted), arguments) | dict(fitted.findings)

    @method_of(commands.CompareAndStore)
    def compare(self, arguments: commands.CompareAndStore) -> Comparison:
        """Compare models as `rulelode.compare` does, and store the result of each fold."""
        with commits.recording():
            runs.check_run_name(self._store, arguments.name, arguments.replace)
            result = compare_in(arguments, self._store)
            sources = ", ".join(result.folds.get_column("source", default=pl.Series([""])).unique(maintain_order=True))
            task = "regression" if result.metric in METRICS["regression"] else "classification"
            facts = {"kind": "comparison", "task": task, "source": sources, "target": arguments.target}
            stated = arguments.given - {"source", "name", "replace"} | {"folds", "repeats", "seed"}
            given = {name: getattr(arguments, name) for name in sorted(stated)}
            if not isinstance(arguments.test, str | os.PathLike | None):
                given["test"] = "the data"
            frames: dict[str, Any] = {
                name: frame
                for name in ("folds", "duels", "disagreements", "rule_matches")
                if (frame := getattr(result, name)).height
            }
            stored = self._save(facts, given | {"metric": result.metric}, ReadPlan(), frames, arguments)
        return dataclasses.replace(result, run=stored["run"])

    @method_of(commands.Score)
    def score(self, arguments: commands.Score) -> Any:
        """A Polars frame with one row for each source row, in order. Also written to `output` or `into`, if given.

        With none of those, nor `on_rows`, Spark data gives a Spark DataFrame.
        """
        with job(arguments, self._store) as reader:
            destination = Destination.checked(self._store, arguments, arguments.run, arguments.source)
            run = self._run(arguments.run)
            table = run.rows(reader, arguments.source)
            frames = score_frames(run.model, table, table.find_all(arguments.keep), arguments.explain)
            if frames.is_remote and not (destination.is_given or arguments.on_rows):
                return frames.on_cluster()
            return destination.deliver(frames.in_order(), arguments.on_rows)

    @method_of(commands.Evaluate)
    def evaluate(self, arguments: commands.Evaluate) -> dict[str, Any]:
        """Measure a model on a source that has the target, or segments, mined rules or itemsets in new data.

        The summary has the frame `results`, with a row for each rule, which `output` and `into` also write.
        """
        source, weight, layout = arguments.source, arguments.weight, values_of(arguments, BasketLayout)
        with job(arguments, self._store) as reader:
            destination = Destination.checked(self._store, arguments, arguments.run, source)
            run = self._run(arguments.run)
            for name in filter(layout.get, layout if run.facts["kind"] in ("model", "segments") else ()):
                what = "is a model" if run.facts["kind"] == "model" else "holds segments"
                raise UsageError(f"Run {run.name!r} {what}, so {flag(name)} does not apply.")
            if run.facts["kind"] == "model":
                model = run.with_details(["rule_errors"]) if run.facts["task"] == "regression" else run.model
                summary = evaluation.evaluate(model, run.rows(reader, source), weight, arguments.positive)
            elif arguments.positive is not None:
                raise UsageError(f"--positive is for a model, and run {run.name!r} is not one.")
            elif run.facts["kind"] == "segments":
                table, settings = run.rows(reader, source), run.facts["settings"]
                own_weight = settings["weight"] if settings["weight"] in table.column_names else None
                summary = run.segments[0].measured_in(table, table.find(weight) if weight else own_weight, settings)
            else:
                mined = MinedRun.load(self._store, run.name)
                summary = recounting.recount(
                    mined, mined.read(source, reader, with_target=True, weight=weight, **layout)
                )
            destination.deliver([summary["results"]])
            return {"run": run.name, **summary}

    @method_of(commands.Monitor)
    def monitor(self, arguments: commands.Monitor) -> dict[str, Any]:
        """How far a model's score, inputs and rules have moved from training, in rows that need no target.

        `alarms` counts the shifts that are large and beyond chance. The frame `results` has a row for each check, which
        `output` and `into` also write. With `by`, `periods` sums up each period. With labels, the metrics are added.
        """
        with job(arguments, self._store) as reader:
            destination = Destination.checked(self._store, arguments, arguments.run, arguments.source)
            if (run := self._run(arguments.run)).facts["kind"] != "model":
                raise RulelodeError(f"Run {run.name!r} is not a model. monitor takes a run that train made.")
            table = run.rows(reader, arguments.source)
            summary = Monitoring(run.with_details(["baseline"]), table, arguments.positive, arguments.ignore).run(
                arguments.by
            )
            destination.deliver([summary["results"]])
        if arguments.fail_on_alarm and summary["alarms"]:
            raise RulelodeError(f"Run {run.name!r} has {counted(summary['alarms'], 'alarm')} in {table.name}.")
        return {"run": run.name, **summary}

    @method_of(commands.Recommend)
    def recommend(self, arguments: commands.Recommend) -> pl.DataFrame:
        """Each basket's best missing items, with the rule behind each. The rows go where those of `score` do."""
        with job(arguments, self._store) as reader:
            destination = Destination.checked(self._store, arguments, None, arguments.source)
            mined = MinedRun.load(self._store, str(arguments.run), arguments.where, arguments.order_by, for_offers=True)
            if mined.facts["kind"] != "rules":
                raise RulelodeError(
                    f"Run {mined.name!r} holds itemsets, not rules. Mine it again without --itemsets=True."
                )
            found = mined.read(arguments.source, reader, with_target=False, **values_of(arguments, BasketLayout))
            return destination.deliver(
                recommending.recommend(mined, found.as_baskets(), arguments.top), arguments.on_rows
            )

    @method_of(commands.ListRules)
    def rules(self, arguments: commands.ListRules) -> pl.DataFrame:
        """A run's rows of `lode.rules`, `lode.itemsets`, `lode.segments` or `lode.changes`.

        A model's rules also have `outcome` and `text`: what the rule says, and the whole rule as a sentence.
        """
        return self._run(arguments.run).rules(arguments.where, arguments.order_by, arguments.limit)

    def view(self, name: str, run: FilePath) -> pl.DataFrame:
        """The rows of `run` in the view `lode.<name>`, such as "coverage" or "header"."""
        return self._run(run).view(name)

    def model(self, run: FilePath) -> "RuleEstimator":
        """The model `run` as a fitted estimator."""
        from rulelode.api.estimators import estimator_of

        return estimator_of(self._run(run))

    @method_of(commands.Export)
    def export(self, arguments: commands.Export) -> str | None:
        """A model as SQL or a model file, or any run's rules as a table. Without `output`, the text."""
        run, output = self._run(arguments.run), arguments.output
        protected = [self.path, *input_files(arguments.run, run.facts["source"])]
        file = None if output is None else Output.checked(output, arguments.replace, protected, None)
        return exporting.export(run, arguments, file)

    @method_of(commands.Charts)
    def charts(self, arguments: commands.Charts) -> dict[str, Any]:
        """The report's pictures, as Plotly figures by name."""
        from rulelode.api.reporting import report_of

        with job(arguments, self._store) as reader:
            report = report_of(self._run(arguments.run), reader, arguments.data, arguments.positive)
        return {chart.name: chart.figure for chart in report.charts}

    @method_of(commands.WriteReport)
    def report(self, arguments: commands.WriteReport) -> dict[str, Any]:
        """Write one HTML page that works offline."""
        from rulelode.api.reporting import default_output, report_of

        with job(arguments, self._store) as reader:
            run, protected = self._run(arguments.run), [self.path, *input_files(arguments.run, arguments.data)]
            page = Output.checked(arguments.output or default_output(run), arguments.replace, protected, _PAGES)
            report = report_of(run, reader, arguments.data, arguments.positive)
            page.write_text(report.html())
        return {"run": run.name, "output": str(page.path), "charts": [chart.name for chart in report.charts]}

    def sql(self, query: str, *, write: bool = False) -> pl.DataFrame:
        """The result of the last statement in `query`. Anything but a query needs `write=True`."""
        with commits.recording():
            return queries.run_query(self._store, query, write)

    def runs(self) -> pl.DataFrame:
        """`lode.runs`, oldest first."""
        return runs.list_runs(self._store)

    def drop(self, run: str) -> dict[str, Any]:
        """Remove `run` from every table."""
        runs.drop_run(self._store, run)
        return {"dropped": run}

    def _run(self, run: FilePath) -> Run:
        return Run.find(self._store, run)

    def _save(
        self,
        facts: dict[str, Any],
        settings: Mapping[str, Any],
        plan: ReadPlan,
        frames: "tables.RunTables",
        storing: Storing,
    ) -> dict[str, Any]:
        settings = {"missing_value": plan.missing_value, "merge_case": plan.merge_case, **settings}
        frames = {"runs": tables.run_table(facts, settings, plan), **frames}
        stem = facts.get("model") or facts["kind"]
        return {"run": runs.save_run(self._store, frames, storing.name, stem, storing.replace), **facts}
