"""A RUN: a name in the database, or a model file."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, get_args

import polars as pl

from rulelode import forks
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.model import restoring, tables
from rulelode.engine.model.model import DetailName, Model
from rulelode.engine.segments.results import Segments
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.table import Table
from rulelode.engine.store import runs
from rulelode.engine.store.file import Store
from rulelode.engine.store.scratch import fetch, fetch_batches
from rulelode.messages import RulelodeError, UsageError

_BATCH_ROWS = 100_000


@dataclass
class Run:
    name: str
    facts: dict[str, Any]
    home: Store | None = None  # a model that is not stored gets a temporary one, if its views are asked for
    path: Path | None = None
    given: Model | None = None

    @classmethod
    def find(cls, store: Store, run: str | os.PathLike[str]) -> "Run":
        """A file comes before a run of the same name."""
        if not isinstance(run, str | os.PathLike):
            raise UsageError(
                f"A run is a stored name or a model file, not a {type(run).__name__}. "
                "A fitted estimator has its own methods, and save() makes a model file of it."
            )
        name, path = os.fspath(run), Path(run).expanduser()
        if path.suffix.lower() == ".json" and (path.is_file() or name not in runs.names_in(store)):
            return cls.of_file(path)
        with runs.reading_run(store, name) as connection:
            return cls(name, restoring.run_facts(connection, name), store)

    @classmethod
    def of_file(cls, path: Path) -> "Run":
        from rulelode.engine.export.model_file import read_model

        forks.require_threads()
        facts, model = read_model(path)
        return cls(str(path), facts | tables.summary_facts(facts["source"], model.summary), None, path, model)

    @cached_property
    def store(self) -> Store:
        if self.home is not None:
            return self.home
        store = Store.temporary()
        facts = {name: value for name, value in self.facts.items() if name != "settings"}
        frames = {"runs": tables.run_table(facts, self.facts["settings"], self.plan), **tables.model_tables(self.model)}
        runs.save_run(store, frames, self.name, "", False, doing=f"use {self.name}")
        return store

    @cached_property
    def model(self) -> Model:
        if self.facts["kind"] == "segments":
            return self.segments[0].as_model(self.segments[1])
        return self.given or restoring.load_model(self.store, self.name)

    @cached_property
    def segments(self) -> tuple[Segments, Summary]:
        with runs.reading_run(self.store, self.name) as connection:
            return Segments.restored(self.facts, partial(runs.stored, connection, self.name))

    @property
    def plan(self) -> ReadPlan:
        plan: ReadPlan = self.facts["read_plan"]
        return plan

    def rows(self, reader: Reader, source: Any) -> Table:
        """A source for the model, read as its training rows were."""
        return reader.following(self.model.vocabulary.precedent(self.plan)).open(source)

    def with_details(self, names: Iterable[str] = get_args(DetailName)) -> Model:
        if self.given:
            return self.given
        with runs.reading_run(self.store, self.name) as connection:
            details = {name: runs.stored(connection, self.name, name, by_id=False) for name in names}
        return replace(self.model, details={name: frame for name, frame in details.items() if frame.height})

    def view(self, name: str) -> pl.DataFrame:
        return self.query(
            f"SELECT * EXCLUDE (run) {runs.chosen(name, self.name, None)} ORDER BY 1", f"read lode.{name}"
        )

    def query(self, query: str, doing: str | None = None) -> pl.DataFrame:
        with runs.reading_run(self.store, self.name, doing) as connection:
            return fetch(connection, query)

    def rules(self, where: str | None = None, order_by: str | None = None, limit: int | None = None) -> pl.DataFrame:
        query = self._rules_query(where, order_by) + ("" if limit is None else f" LIMIT {limit}")
        return self._described(self.query(query, f"select rules from {self.name!r}"))

    def rule_batches(self, where: str | None, order_by: str | None) -> Iterator[pl.DataFrame]:
        if self.facts["kind"] in ("model", "comparison"):
            yield self.rules(where, order_by) if self.facts["kind"] == "model" else self.view(self.comparison_view)
            return
        with runs.reading_run(self.store, self.name, f"select rules from {self.name!r}") as connection:
            yield from fetch_batches(connection, self._rules_query(where, order_by), _BATCH_ROWS)

    @property
    def comparison_view(self) -> str:
        """Trained models that were compared without labels have no folds."""
        return "folds" if self.view("folds").height else "disagreements"

    def _rules_query(self, where: str | None, order_by: str | None) -> str:
        if self.facts["kind"] == "comparison":
            view = self.comparison_view
            raise RulelodeError(f"Run {self.name!r} is a comparison, and has no rules. Its results are in lode.{view}.")
        is_itemsets = self.facts["kind"] == "itemsets"
        most_first = "coalesce(weight, count) DESC, length, itemset_id"
        chosen = runs.chosen("rules" if self.facts["kind"] == "model" else self.facts["kind"], self.name, where)
        return f"SELECT * EXCLUDE (run) {chosen} {runs.ordering(order_by, most_first if is_itemsets else 'rule_id')}"

    def _described(self, rules: pl.DataFrame) -> pl.DataFrame:
        if self.facts["kind"] != "model":
            return rules
        texts: Mapping[str, list[str]] = {"outcome": self.model.outcomes(), "text": self.model.rule_texts()}
        return rules.with_columns(pl.Series(name, each)[rules["rule_id"] - 1] for name, each in texts.items())
