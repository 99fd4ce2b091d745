"""`connect()`: one method for each command."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Self, Unpack

import polars as pl

from rulelode.api import exporting, jobs, loading
from rulelode.api.comparing import compare
from rulelode.api.destinations import Destination, input_files
from rulelode.api.jobs import Shared, job
from rulelode.api.mining_job import Mining
from rulelode.api.options import given, names_of
from rulelode.api.stored_runs import Run
from rulelode.api.training import TrainingJob
from rulelode.engine import commits
from rulelode.engine.associations import recommending, recounting
from rulelode.engine.associations.mined_run import MinedRun
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.model import evaluation, tables
from rulelode.engine.model.score_frames import score_frames
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.store import queries, runs, user_tables
from rulelode.engine.store.file import Store
from rulelode.engine.store.outputs import Output
from rulelode.messages import RulelodeError, UsageError, flag, require_choice, require_whole

if TYPE_CHECKING:
    from rulelode.api.estimator_base import RuleEstimator

Columns = str | Iterable[str] | None
FilePath = str | os.PathLike[str]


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

    def load(
        self,
        source: Any,
        *,
        name: str,
        layout: str | None = None,
        categorical: Columns = None,
        replace: bool = False,
        **shared: Unpack[Shared],
    ) -> dict[str, Any]:
        """Copy a source into the table `name`, and say how each column was read. A basket file becomes `items`."""
        if layout is not None:
            require_choice("layout", layout, ("table", "baskets"))
        with self._job(shared) as reader:
            user_tables.check_table_name(self._store, name, replace)
            table = reader.open(source, ragged=None if layout is None else layout == "baskets")
            return loading.load(self._store, table, name, table.find_all(names_of(categorical)), replace)

    def mine(
        self, source: Any, *, name: str | None = None, replace: bool = False, explain_sql: bool = False, **options: Any
    ) -> dict[str, Any]:
        """Mine and store rules, or with `itemsets=True` itemsets. `options` are as in `mine_rules`.

        `explain_sql` uses the `sql` engine, and adds the statements that it ran to the summary.
        """
        if explain_sql:
            if options.get("engine") not in (None, "auto", "sql"):
                raise UsageError(
                    f"--explain-sql shows the sql engine's statements. Leave out --engine {options['engine']}."
                )
            options["engine"] = "sql"
        statements: list[str] = []
        with self._job(jobs.taken_from(options), options.get("engine")) as reader:
            mining = Mining.of(**options)
            runs.check_run_name(self._store, name, replace)
            facts, settings, frames = mining.as_run(source, reader, statements)
            stored = self._save(facts, settings, reader.worked_out(), frames, name, replace)
        return {**stored, "statements": statements} if explain_sql else stored

    def train(
        self,
        source: Any = None,
        *,
        target: str | None = None,
        model: str | None = None,
        name: str | None = None,
        ignore: Columns = None,
        categorical: Columns = None,
        task: str | None = None,
        weight: str | None = None,
        sample: float | None = None,
        from_run: str | None = None,
        where: str | None = None,
        replace: bool = False,
        **options: Any,
    ) -> dict[str, Any]:
        """Train and store a model. `options` are the learner's, as in its estimator.

        With `from_run`, CBA is built from that run's rules, or from those that meet the SQL condition `where`.
        """
        engine = options.pop("engine") if options.get("engine") == "spark" else None
        with self._job(jobs.taken_from(options), engine) as reader:
            runs.check_run_name(self._store, name, replace)
            training = TrainingJob(
                target=target,
                model=model,
                ignore=names_of(ignore),
                categorical=names_of(categorical),
                task=task,
                weight=weight,
                sample=sample,
                from_run=from_run,
                where=where,
                options=given(options),
            )
            facts, settings, plan, fitted = training.run(source, reader, self._store)
            return self._save(facts, settings, plan, tables.model_tables(fitted), name, replace) | dict(fitted.findings)

    def compare(self, source: Any, *, name: str | None = None, replace: bool = False, **options: Any) -> Comparison:
        """Compare models as `rulelode.compare` does, and store the result of each fold."""
        runs.check_run_name(self._store, name, replace)
        result = compare(source, _store=self._store, **given(options))
        sources = ", ".join(result.folds["source"].unique(maintain_order=True))
        task = "regression" if "rmse" in result.folds.columns else "classification"
        facts = {"kind": "comparison", "task": task, "source": sources, "target": options.get("target")}
        if not isinstance(options.get("test"), str | os.PathLike | None):
            options["test"] = "the data"
        settings = given(options) | {"metric": result.metric}
        frames = {"folds": result.folds, "duels": result.duels}
        return dataclasses.replace(result, run=self._save(facts, settings, ReadPlan(), frames, name, replace)["run"])

    def score(
        self,
        run: FilePath,
        source: Any,
        *,
        output: FilePath | None = None,
        into: str | None = None,
        keep: Columns = None,
        explain: bool = False,
        exact: bool = False,
        replace: bool = False,
        engine: str | None = None,
        on_rows: Callable[[pl.DataFrame], None] | None = None,
        **shared: Unpack[Shared],
    ) -> Any:
        """A Polars frame with one row for each source row, in order. Also written to `output` or `into`, if given.

        `on_rows` is handed the rows a batch at a time instead. With neither, Spark data gives a Spark DataFrame.
        """
        with self._job(shared, engine) as reader:
            destination = Destination.checked(self._store, run, source, output, into, exact, replace)
            found = self._run(run)
            table = found.rows(reader, source)
            frames = score_frames(found.model, table, table.find_all(names_of(keep)), explain)
            if frames.is_remote and not (destination.is_given or on_rows):
                return frames.on_cluster()
            return destination.deliver(frames.in_order(), on_rows)

    def evaluate(
        self,
        run: FilePath,
        source: Any,
        *,
        weight: str | None = None,
        positive: Any = None,
        basket: Columns = None,
        item: str | None = None,
        item_separator: str | None = None,
        layout: str | None = None,
        output: FilePath | None = None,
        into: str | None = None,
        exact: bool = False,
        replace: bool = False,
        engine: str | None = None,
        **shared: Unpack[Shared],
    ) -> dict[str, Any]:
        """Measure a model on a source that has the target, or recount mined rules or itemsets in new data.

        The summary has the frame `results`, with a row for each rule, which `output` and `into` also write.
        """
        where_items = {"basket": basket, "item": item, "item_separator": item_separator, "layout": layout}
        with self._job(shared, engine) as reader:
            destination = Destination.checked(self._store, run, source, output, into, exact, replace)
            found = self._run(run)
            if found.facts["kind"] == "model":
                for option in given(where_items):
                    raise UsageError(f"Run {found.name!r} is a model, so {flag(option)} does not apply.")
                model = found.with_details(["rule_errors"]) if found.model.lines else found.model
                summary = evaluation.evaluate(model, found.rows(reader, source), weight, positive)
            elif positive is not None:
                raise UsageError(f"--positive is for a model, and run {found.name!r} is not one.")
            else:
                mined = MinedRun.load(self._store, found.name)
                baskets = mined.read(source, reader, with_target=True, weight=weight, **where_items)
                summary = recounting.recount(mined, baskets)
            destination.deliver([summary["results"]])
            return {"run": found.name, **summary}

    def recommend(
        self,
        run: str,
        source: Any,
        *,
        top: int = 5,
        where: str | None = None,
        order_by: str | None = None,
        basket: Columns = None,
        item: str | None = None,
        item_separator: str | None = None,
        layout: str | None = None,
        output: FilePath | None = None,
        into: str | None = None,
        exact: bool = False,
        replace: bool = False,
        on_rows: Callable[[pl.DataFrame], None] | None = None,
        **shared: Unpack[Shared],
    ) -> pl.DataFrame:
        """Each basket's best missing items, with the rule behind each. `where` and `order_by` choose the rules.

        The rows go where those of `score` do.
        """
        require_whole("top", top or 0)
        where_items = {"basket": basket, "item": item, "item_separator": item_separator, "layout": layout}
        with self._job(shared) as reader:
            destination = Destination.checked(self._store, None, source, output, into, exact, replace)
            mined = MinedRun.load(self._store, run, where, order_by)
            if mined.facts["kind"] != "rules":
                raise RulelodeError(f"Run {run!r} holds itemsets, not rules. Mine it again without --itemsets.")
            found = mined.read(source, reader, with_target=False, **where_items)
            return destination.deliver(recommending.recommend(mined, found, top), on_rows)

    def rules(
        self, run: FilePath, *, where: str | None = None, order_by: str | None = None, limit: int | None = None
    ) -> pl.DataFrame:
        """A run's rows of `lode.rules`, or of `lode.itemsets`. `where` and `order_by` are SQL.

        A model's rules also have `outcome` and `text`: what the rule says, and the whole rule as a sentence.
        """
        return self._run(run).rules(where, order_by, limit)

    def view(self, name: str, run: FilePath) -> pl.DataFrame:
        """A run's rows of a view in the schema `lode`, such as "coverage" or "header"."""
        return self._run(run).view(name)

    def model(self, run: FilePath) -> "RuleEstimator":
        """A stored model as a fitted estimator."""
        from rulelode.api.estimators import estimator_of

        return estimator_of(self._run(run))

    def export(
        self,
        run: FilePath,
        *,
        format: str | None = None,
        output: FilePath | None = None,
        dialect: str | None = None,
        table: str | None = None,
        keep: Columns = None,
        where: str | None = None,
        order_by: str | None = None,
        exact: bool = False,
        replace: bool = False,
    ) -> str | None:
        """A model as "sql" or "json", or any run's rules as "csv", "parquet" or "xlsx". Without `output`, the text."""
        found = self._run(run)
        protected = [self.path, *input_files(run, found.facts["source"])]
        file = None if output is None else Output.checked(output, replace, protected, None)
        kept = None if keep is None else names_of(keep)
        return exporting.export(
            found, format, file, exact, dialect=dialect, table=table, keep=kept, where=where, order_by=order_by
        )

    def charts(
        self, run: FilePath, *, data: Any = None, positive: Any = None, **shared: Unpack[Shared]
    ) -> dict[str, Any]:
        """The report's pictures, as Plotly figures by name."""
        from rulelode.api.reporting import report_of

        with self._job(shared) as reader:
            return {chart.name: chart.figure for chart in report_of(self._run(run), reader, data, positive).charts}

    def report(
        self,
        run: FilePath,
        *,
        output: FilePath | None = None,
        data: Any = None,
        positive: Any = None,
        replace: bool = False,
        **shared: Unpack[Shared],
    ) -> dict[str, Any]:
        """Write one HTML page that works offline: by default RUN.html. `data` adds how a model does on those rows."""
        from rulelode.api.reporting import default_output, report_of

        with self._job(shared) as reader:
            found = self._run(run)
            page = Output.checked(
                output or default_output(found), replace, [self.path, *input_files(run, data)], (".html", ".htm")
            )
            report = report_of(found, reader, data, positive)
            page.write_text(report.html())
        return {"run": found.name, "output": str(page.path), "charts": [chart.name for chart in report.charts]}

    def sql(self, query: str, *, write: bool = False) -> pl.DataFrame:
        """The result of the last statement. Anything but a query needs `write=True`."""
        with commits.recording():
            return queries.run_query(self._store, query, write)

    def runs(self) -> pl.DataFrame:
        """`lode.runs`, oldest first."""
        return runs.list_runs(self._store)

    def drop(self, run: str) -> dict[str, Any]:
        """Remove a run from every table."""
        runs.drop_run(self._store, run)
        return {"dropped": run}

    def _job(self, shared: Mapping[str, Any], engine: str | None = None) -> AbstractContextManager[Reader]:
        return job(shared, engine, self._store)

    def _run(self, run: FilePath) -> Run:
        return Run.find(self._store, run)

    def _save(
        self,
        facts: dict[str, Any],
        settings: Mapping[str, Any],
        plan: ReadPlan,
        frames: "tables.RunTables",
        name: str | None,
        replace: bool,
    ) -> dict[str, Any]:
        settings = {"missing_value": plan.missing_value, "merge_case": plan.merge_case, **settings}
        frames = {"runs": tables.run_table(facts, settings, plan), **frames}
        return {"run": runs.save_run(self._store, frames, name, facts.get("model") or facts["kind"], replace), **facts}
