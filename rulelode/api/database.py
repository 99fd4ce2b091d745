"""`connect()`: one method for each command."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import duckdb
import polars as pl

from rulelode.api.comparing import compare
from rulelode.api.mining import Mining
from rulelode.api.options import DEFAULT_MODEL, FOR_TRAINING, given, names_of, settings_of, tasks_of, training_for
from rulelode.engine.associations import applying
from rulelode.engine.associations.stored import MinedRun, run_tables
from rulelode.engine.comparison.verdicts import Comparison
from rulelode.engine.items import values
from rulelode.engine.items.vocabulary import NO_TARGET
from rulelode.engine.learners.cba import CBAFromRules
from rulelode.engine.learners.training import Training
from rulelode.engine.limits import limits
from rulelode.engine.model import evaluation, tables
from rulelode.engine.model.score_frames import scores_frame
from rulelode.engine.model.scoring import scored
from rulelode.engine.model.sentences import outcomes, rule_texts
from rulelode.engine.rows import splitting
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.rows.encoding import encode_as_run, encode_table
from rulelode.engine.rows.rows import Summary
from rulelode.engine.sources.files import matching_files
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.table import Table
from rulelode.engine.store import outputs, runs
from rulelode.engine.store.file import Store
from rulelode.engine.store.scratch import fetch
from rulelode.messages import RulelodeError, UsageError, flag, folded, note, require_choice, require_whole

# A PIVOT starts by creating a temporary type. Any other CREATE fails on the read-only connection.
_READING_STATEMENTS = {getattr(duckdb.StatementType, kind) for kind in ("SELECT", "EXPLAIN", "CREATE", "MULTI")}

Columns = str | Iterable[str] | None
FilePath = str | os.PathLike[str]


def connect(path: FilePath | None = None) -> "Database":
    """The database at `path`, else `RULELODE_DB`, else `rules.duckdb`. The first write creates it."""
    return Database(os.environ.get("RULELODE_DB") or "rules.duckdb" if path is None else path)


class Database:
    """Runs and tables in one DuckDB file. It holds no lock between calls.

    A source is a file, a glob, a table or view in this database, or Polars, pandas, Arrow or NumPy data.
    Keywords are the command line's options. Methods that store something return the summary that `--json` prints.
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
        self, source: Any, *, name: str, layout: str | None = None, categorical: Columns = None, replace: bool = False
    ) -> dict[str, Any]:
        """Copy a source into the table `name`, and say how each column was read. A basket file becomes `items`."""
        self._store.check_table_name(name, replace)
        if layout is not None:
            require_choice("layout", layout, ("table", "baskets"))
        table = open_source(source, self._store, ragged=None if layout is None else layout == "baskets")
        categorical = table.find_all(names_of(categorical))
        columns = [
            values.as_labels(column) if column.name in categorical else column
            for column in table.read(table.column_names, as_written=categorical).values()
        ]
        self._store.save_table(name, pl.DataFrame(columns), replace)
        return {"table": name, "rows": len(columns[0]), "columns": [values.description(column) for column in columns]}

    def mine(
        self,
        source: Any,
        *,
        name: str | None = None,
        replace: bool = False,
        explain_sql: bool = False,
        threads: int | None = None,
        memory_limit: str | int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Mine and store rules, or with `itemsets=True` itemsets. `options` are as in `mine_rules`.

        `explain_sql` uses the `sql` engine, and adds the statements that it ran to the summary.
        """
        if explain_sql:
            if options.get("engine") == "bitmap":
                raise UsageError("--explain-sql shows the sql engine's statements. Leave out --engine bitmap.")
            options["engine"] = "sql"
        job = Mining.of(**options)
        runs.check_run_name(self._store, name, replace)
        statements: list[str] = []
        with limits(threads, memory_limit):
            if job.is_class_search(source):
                source_name, summary, rules = job.run_class_search(source, self._store, statements)
                facts = {"kind": "rules", **_facts(source_name, summary), "n_rules": len(rules)}
                layout, frames = "table", tables.rule_tables(summary, rules)
            else:
                found, parts = job.run(source, self._store, statements)
                kind, table = "itemsets" if job.itemsets else "rules", found.catalog.summary
                has_target = table is not None and table.vocabulary.target != NO_TARGET
                facts = {"kind": kind, "source": found.name, "target": None, "n_rows": len(found.baskets)}
                facts |= _facts(found.name, table) if table and has_target else {}
                facts[f"n_{kind}"] = sum(len(part.results) for part in parts)
                layout, frames = found.catalog.layout, run_tables(found, parts, job.itemsets)
            stored = self._save(facts, dataclasses.asdict(job) | {"layout": layout}, frames, name, replace)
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
        seed: int = 0,
        from_run: str | None = None,
        where: str | None = None,
        replace: bool = False,
        threads: int | None = None,
        memory_limit: str | int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Train and store a model. `options` are the learner's, as in its estimator.

        With `from_run`, CBA is built from that run's rules, or from those that meet the SQL condition `where`.
        """
        ignore, categorical = names_of(ignore), names_of(categorical)
        runs.check_run_name(self._store, name, replace)
        tasks = tasks_of(model, task)
        if from_run is None and (where is not None or source is None):
            raise UsageError("--where needs --from-run." if where else "Name a SOURCE to train on, or use --from-run.")
        settings = {"ignore": ignore, "categorical": categorical, "weight": weight, "sample": sample}
        options = given({**options, "seed": seed})
        with limits(threads, memory_limit):
            if from_run is None:
                table, model = open_source(source, self._store), model or DEFAULT_MODEL
                encoded = encode_table(table, target, ignore, categorical, task, tasks, weight)
                training = training_for(model, encoded.task, options)
                settings |= settings_of(training)
            else:
                own = {name: options.pop(name) for name in FOR_TRAINING if name in options}
                for name in given({**options, "model": None if model == "cba" else model}):
                    raise UsageError(
                        f"{flag(name)} does not go with --from-run, which builds CBA from the rules in --where."
                    )
                model, settings = "cba", {**settings, **own, "from_run": from_run, "where": where}
                table, encoded, learner = self._from_run(source, target, from_run, settings)
                training = Training(learner=learner, **own)
            fitted = training.fit(encoded if sample is None else splitting.sample(encoded, sample, seed))
            facts = {
                "kind": "model",
                "model": model,
                **_facts(table.name, fitted.summary),
                **tables.model_facts(fitted),
            }
            return self._save(facts, settings, tables.model_tables(fitted), name, replace) | dict(fitted.findings)

    def compare(self, source: Any, *, name: str | None = None, replace: bool = False, **options: Any) -> Comparison:
        """Compare models as `rulelode.compare` does, and store the result of each fold."""
        runs.check_run_name(self._store, name, replace)
        result = compare(source, _store=self._store, **given(options))
        sources = ", ".join(result.folds["source"].unique(maintain_order=True))
        task = "regression" if "rmse" in result.folds.columns else "classification"
        facts = {"kind": "comparison", "task": task, "source": sources, "target": options.get("target")}
        if not isinstance(options.get("test"), str | os.PathLike | None):
            options["test"] = "the data"
        saved = self._save(
            facts,
            given(options) | {"metric": result.metric},
            {"folds": result.folds, "duels": result.duels},
            name,
            replace,
        )
        return dataclasses.replace(result, run=saved["run"])

    def score(
        self,
        run: str,
        source: Any,
        *,
        output: FilePath | None = None,
        into: str | None = None,
        keep: Columns = None,
        explain: bool = False,
        exact: bool = False,
        replace: bool = False,
        threads: int | None = None,
        memory_limit: str | int | None = None,
    ) -> pl.DataFrame:
        """One row for each source row, in order. Also written to the file `output` or the table `into`, if given."""
        path = self._checked_destinations(source, output, into, replace)
        with limits(threads, memory_limit):
            model, table = tables.load_model(self._store, run), open_source(source, self._store)
            names = table.find_all(names_of(keep))
            frames = scored(
                model,
                table,
                lambda scores, series: _beside([series[n] for n in names], scores_frame(scores, explain)),
                names,
            )
            scores = pl.concat(frames)
            return self._delivered(scores, path, into, exact, replace)

    def evaluate(
        self,
        run: str,
        source: Any,
        *,
        weight: str | None = None,
        positive: Any = None,
        basket: str | None = None,
        item: str | None = None,
        layout: str | None = None,
        output: FilePath | None = None,
        into: str | None = None,
        exact: bool = False,
        replace: bool = False,
        threads: int | None = None,
        memory_limit: str | int | None = None,
    ) -> dict[str, Any]:
        """Measure a model on a source that has the target, or recount mined rules or itemsets in new data.

        The summary has the frame `results`, with a row for each rule, which `output` and `into` also write.
        """
        path = self._checked_destinations(source, output, into, replace)
        with limits(threads, memory_limit):
            if self.view("runs", run)["kind"].item() == "model":
                if any((basket, item, layout)):
                    raise UsageError(f"Run {run!r} is a model, so --basket, --item and --layout do not apply.")
                summary = evaluation.evaluate(
                    tables.load_model(self._store, run), open_source(source, self._store), weight, positive
                )
                self._delivered(summary["results"], path, into, exact, replace)
                return {"run": run, **summary}
            if positive is not None:
                raise UsageError(f"--positive is for a model, and run {run!r} is not one.")
            mined = MinedRun.load(self._store, run)
            found = mined.read(
                source, self._store, with_target=True, weight=weight, basket=basket, item=item, layout=layout
            )
            results = self._delivered(applying.recount(mined, found), path, into, exact, replace)
        held = results["held"]
        tallies = {"held": int(held.sum()), "failed": int((~held).sum()), "untested": held.null_count()}
        return {
            "run": run,
            "rows": len(found.baskets),
            "unit": "row" if mined.summary else "basket",
            mined.facts["kind"]: results.height,
            **tallies,
            "results": results,
        }

    def recommend(
        self,
        run: str,
        source: Any,
        *,
        top: int = 5,
        where: str | None = None,
        order_by: str | None = None,
        basket: str | None = None,
        item: str | None = None,
        layout: str | None = None,
        output: FilePath | None = None,
        into: str | None = None,
        exact: bool = False,
        replace: bool = False,
        threads: int | None = None,
        memory_limit: str | int | None = None,
    ) -> pl.DataFrame:
        """Each basket's best missing items, with the rule behind each. `where` and `order_by` choose the rules."""
        require_whole("top", top or 0)
        path = self._checked_destinations(source, output, into, replace)
        with limits(threads, memory_limit):
            mined = MinedRun.load(self._store, run, where, order_by)
            if mined.facts["kind"] != "rules":
                raise RulelodeError(f"Run {run!r} holds itemsets, not rules. Mine it again without --itemsets.")
            found = mined.read(source, self._store, with_target=False, basket=basket, item=item, layout=layout)
            return self._delivered(applying.recommend(mined, found, top), path, into, exact, replace)

    def rules(
        self, run: str, *, where: str | None = None, order_by: str | None = None, limit: int | None = None
    ) -> pl.DataFrame:
        """A run's rows of `lode.rules`, or of `lode.itemsets`. `where` and `order_by` are SQL.

        A model's rules also have `outcome` and `text`: what the rule says, and the whole rule as a sentence.
        """
        require_whole("limit", limit, least=0)
        with runs.reading_run(self._store, run, f"select rules from {run!r}") as connection:
            kind = tables.run_facts(connection, run)["kind"]
            if kind == "comparison":
                raise RulelodeError(f"Run {run!r} is a comparison, and has no rules. Its results are in lode.folds.")
            view, key = ("itemsets", "count DESC, length, itemset_id") if kind == "itemsets" else ("rules", "rule_id")
            query = f"SELECT * EXCLUDE (run) {runs.chosen(view, run, where)} {runs.ordering(order_by, key)}"
            rules = fetch(connection, query if limit is None else f"{query} LIMIT {limit}")
        if kind != "model":
            return rules
        model, positions = tables.load_model(self._store, run), rules["rule_id"] - 1
        return rules.with_columns(
            outcome=pl.Series(outcomes(model))[positions], text=pl.Series(rule_texts(model))[positions]
        )

    def view(self, name: str, run: str) -> pl.DataFrame:
        """A run's rows of a view in the schema `lode`, such as "coverage" or "header"."""
        with runs.reading_run(self._store, run, f"read lode.{name}") as connection:
            return fetch(connection, f"SELECT * EXCLUDE (run) {runs.chosen(name, run, None)} ORDER BY 1")

    def sql(self, query: str, *, write: bool = False) -> pl.DataFrame:
        """The result of the last statement. Anything but a query needs `write=True`."""
        if not write and not self.path.exists():
            raise RulelodeError(f"There is no database {self._store.name}. Check --db, or store something first.")
        with (self._store.writing if write else self._store.reading)("run the query") as connection:
            kinds = {statement.type for statement in connection.extract_statements(query)}
            if not kinds:
                raise UsageError("The query is empty.")
            refusal = RulelodeError("Only queries run without --write. Add it to change the database or write a file.")
            if not write and not kinds <= _READING_STATEMENTS:
                raise refusal
            try:
                return outputs.with_infinite_dates_as_text(fetch(connection, query))
            except duckdb.Error as error:
                raise refusal if "read-only mode" in str(error) else error from None

    def runs(self) -> pl.DataFrame:
        """`lode.runs`, oldest first."""
        return runs.list_runs(self._store)

    def drop(self, run: str) -> dict[str, Any]:
        """Remove a run from every table."""
        runs.drop_run(self._store, run)
        return {"dropped": run}

    def _checked_destinations(
        self, source: Any, output: FilePath | None, into: str | None, replace: bool
    ) -> Path | None:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        if into is not None:
            if name and name.lower().removeprefix("main.") == into.lower():
                raise RulelodeError(f"Table {into!r} is the input, and is never overwritten. Choose another --into.")
            self._store.check_table_name(into, replace)
        inputs = matching_files(name) if name else []
        return None if output is None else outputs.check_output(output, replace, [self.path, *inputs])

    def _delivered(
        self, frame: pl.DataFrame, path: Path | None, into: str | None, exact: bool, replace: bool
    ) -> pl.DataFrame:
        if path is not None:
            outputs.write_frame(frame, path, exact)
        if into is not None:
            self._store.save_table(into, frame, replace)
        return frame

    def _from_run(
        self, source: Any, target: str | None, run: str, settings: Mapping[str, Any]
    ) -> tuple[Table, EncodedTable, CBAFromRules]:
        facts, summary, rules = tables.load_rules(self._store, run, settings["where"])
        if target is not None and folded(target) != folded(facts["target"]):
            raise UsageError(f"Run {run!r} predicts {facts['target']!r}, not {target!r}. Leave out --target.")
        table, vocabulary = open_source(facts["source"] if source is None else source, self._store), summary.vocabulary
        ignore, categorical = table.find_all(settings["ignore"]), table.find_all(settings["categorical"])
        weight = settings["weight"] or (facts["settings"].get("weight") if source is None else None)
        encoded = encode_as_run(table, vocabulary.columns, vocabulary.target, weight)
        encoded = dataclasses.replace(encoded, categorical=[*categorical, *facts["settings"]["categorical"]])
        return table, encoded, CBAFromRules(vocabulary, rules, ignore)

    def _save(
        self,
        facts: dict[str, Any],
        settings: Mapping[str, Any],
        frames: Mapping[str, pl.DataFrame],
        name: str | None,
        replace: bool,
    ) -> dict[str, Any]:
        frames = {"runs": tables.run_table(facts, settings), **frames}
        name = runs.save_run(self._store, frames, name, facts.get("model") or facts["kind"], replace)
        return {"run": name, **facts}


def _facts(source: str, summary: Summary) -> dict[str, Any]:
    vocabulary = summary.vocabulary
    return {
        "task": "regression" if vocabulary.target.is_binned else "classification",
        "source": source,
        "target": vocabulary.target.name,
        "classes": list(vocabulary.classes),
        "n_rows": summary.n_rows,
    }


def _beside(kept: list[pl.Series], scores: pl.DataFrame) -> pl.DataFrame:
    """The kept columns, then the scores. A kept column gives way if its name is taken."""
    taken = {name.lower() for name in scores.columns}
    names = taken | {column.name.lower() for column in kept}
    for position, column in enumerate(kept):
        if column.name.lower() in taken:
            name = column.name
            while name.lower() in names:
                name = f"source_{name}"
            note(f"Kept {column.name!r} as {name!r}, since the scores have a column of that name.")
            kept[position] = column.alias(name)
    return pl.DataFrame([*kept, *scores])
