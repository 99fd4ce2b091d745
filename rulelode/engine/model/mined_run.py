"""A stored run of mined rules or itemsets, and reading new baskets in its terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.data.items.items import Items
from rulelode.engine.data.items.vocabulary import NO_TARGET
from rulelode.engine.data.reading import DatasetReader
from rulelode.engine.data.row_keys import members
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.mining.results import with_measures
from rulelode.engine.model import restoring
from rulelode.engine.runtime.arrays import to_lists
from rulelode.engine.sources.basket_signs import has_no_header_either, heads_quantities, starts_with_items
from rulelode.engine.sources.frames import Sparse, basket_source
from rulelode.engine.sources.precedent import Precedent
from rulelode.engine.sources.reader import Reader
from rulelode.engine.store.file import Store
from rulelode.engine.store.runs import chosen, ordering, reading_run, stored
from rulelode.engine.store.scratch import fetch
from rulelode.messages import RulelodeError, UsageError, folded, listing, note
from rulelode.options.declaring import checked, names_of
from rulelode.options.groups import Binning
from rulelode.sql.measures import COUNTS, MAIN_MEASURES, WEIGHTS

_STORED_COLUMNS = {
    "itemsets": ("itemset_id", "item_ids"),
    "rules": (
        "rule_id",
        "antecedent_ids, consequent_ids, antecedent_count, consequent_count, "
        "antecedent_weight, consequent_weight, effective_rows",
    ),
}


@dataclass(frozen=True)
class MinedRun:
    name: str
    facts: dict[str, Any]
    items: Items
    summary: Summary | None  # if it was mined from a table
    results: pl.DataFrame  # rows of its stored table, in the order asked for

    @classmethod
    def load(
        cls, store: Store, name: str, where: str | None = None, order_by: str | None = None, for_offers: bool = False
    ) -> "MinedRun":
        """`for_offers`, the most confident rule comes first by default, whatever chose the rules."""
        with reading_run(store, name, f"select from {name!r}") as connection:
            facts = restoring.run_facts(connection, name)
            kind, own = facts["kind"], f"WHERE run = {sql.text(name)}"
            if kind not in _STORED_COLUMNS:
                what = f"holds {kind}" if kind in ("segments", "changes") else f"is a {kind}"
                raise RulelodeError(f"Run {name!r} {what}, not mined rules. Name a run that mine made.")
            key, columns = _STORED_COLUMNS[kind]
            columns += ", count, n_rows, weight, total_weight, group_value"
            results = fetch(
                connection,
                f"SELECT {key}, {columns} FROM lode.stored_{kind} {own}",
            )
            results = results if results[key].is_sorted() else results.sort(key)
            if order_by is None and for_offers and facts["settings"].get("rank_by") in ("leverage", "lift"):
                order_by = "confidence DESC, support DESC"
            if where or order_by:
                positions = fetch(connection, f"SELECT {key} - 1 {chosen(kind, name, where)} {ordering(order_by, key)}")
                results = results[positions.to_series()]
            labels = fetch(connection, f"SELECT label FROM lode.stored_items {own} ORDER BY item_id").to_series()
            if (layout := facts["settings"]["layout"]) != "table":
                return cls(name, facts, BasketItems(layout, labels), None, results)
            summary = restoring.summary_of(partial(stored, connection, name))
            return cls(name, facts, summary.vocabulary, summary, results)

    @cached_property
    def labels(self) -> pl.Series:
        return self.items.labels.cast(pl.String)

    @cached_property
    def by_group(self) -> dict[str | None, np.ndarray]:
        """The positions of each group's results."""
        return dict(members(self.results))

    def measures(self) -> pl.DataFrame:
        """Of the rules, as they were mined."""
        columns = dict.fromkeys([*COUNTS, *WEIGHTS] if self.results["weight"].count() else COUNTS)
        return with_measures(self.results.select(list(columns)), ()).select(MAIN_MEASURES)

    def labelled(self, sets: np.ndarray) -> pl.Series:
        return to_lists(sets, self._enum)

    @cached_property
    def _enum(self) -> pl.Series:
        return self.items.enum_of(np.arange(self.items.n_ids))

    def read(self, source: Any, reader: Reader, with_target: bool, **reading: Any) -> Dataset:
        """New baskets with this run's item ids. Those of its columns that the source has keep their meaning."""
        given, plan = {name: value for name, value in reading.items() if value}, self.facts["read_plan"]
        if self.summary is None:
            reader = reader.following(Precedent(plan, items=self.labels))
            return self._read_baskets(source, reader, given, with_ids=not with_target)
        if given.keys() & {"item", "item_separator"} or given.get("layout", "table") != "table":
            raise UsageError(f"Run {self.name!r} was mined from a table. Leave out --item and --layout.")
        vocabulary = self.summary.vocabulary if with_target else replace(self.summary.vocabulary, target=NO_TARGET)
        reader = reader.following(vocabulary.precedent(plan))
        options: dict[str, Any] = self._own_options(reader.open(source).column_names) | given | {"layout": "table"}
        options |= (
            {"class_weight": self.facts["settings"].get("class_weight"), "target": self.facts["target"]}
            if with_target
            else {}
        )
        found = checked(DatasetReader(**options)).read(
            source, reader, replace(self.summary, vocabulary=vocabulary), with_ids=not with_target
        )
        return (
            found if with_target else found.as_baskets().mapped(partial(replace, n_items=self.items.n_ids), self.items)
        )

    def _own_options(self, columns: Sequence[str]) -> dict[str, Any]:
        settings = self.facts["settings"]
        known = set(map(folded, columns))
        named = {name: settings[name] for name in ("item", "weight") if folded(settings.get(name) or "?") in known}
        if any(folded(name) in known for name in names_of(settings["basket"])):
            named["basket"] = names_of(settings["basket"])  # all of a key, since part of it would merge baskets
        return named | {
            "ignore": [name for name in settings["ignore"] if folded(name) in known],
            "group_by": settings["group_by"],
        }

    def _read_baskets(self, source: Any, reader: Reader, given: dict[str, Any], with_ids: bool) -> Transactions:
        settings = self.facts["settings"]
        known = {label: item_id for item_id, label in enumerate(self.labels)}
        aside = [
            settings["group_by"],
            *names_of(settings["basket"]),
            settings.get("weight"),
            *given.get("basket", ()),
            given.get("weight"),
            *settings["ignore"],
        ]
        source = basket_source(source, list(filter(None, aside)))
        if file := reader.text_file(source):
            before = self.facts["read_plan"]
            if settings["layout"] == "one-hot" and "layout" not in given and heads_quantities(file, known):
                reader = reader.laid_out(header=True)
            elif not reader.plan.header and has_no_header_either(file, before, known):
                reader = reader.laid_out(header=False, columns=before.columns)
            elif not (given or reader.plan.header) and starts_with_items(file, known):
                note(f"Read {file.name} as one basket a line, with no header. --layout or --item reads it otherwise.")
                given = {"layout": "baskets"}
        is_ragged = bool(file) and given.get("layout") == "baskets" and not given.keys() & {"item", "item_separator"}
        table = None if isinstance(source, Sparse) else reader.open(source, is_ragged)
        columns = list(source.aside if table is None else table.column_names)
        options = self._own_options(columns)
        if table and settings.get("item_separator") and (item := (options | given).get("item")):
            is_split = table.is_remote or next(table.batches([item], [item], size=1))[item].dtype.is_nested()
            options["item_separator"] = None if is_split else settings["item_separator"]
        is_one_hot = settings["layout"] == "one-hot" and any(name in known for name in columns)
        if is_one_hot or (settings["layout"] == "wide" and len(columns) > 1):
            options["layout"] = settings["layout"]
        found = checked(DatasetReader(**options | given)).read(
            source, reader, Binning(bins="quantile"), with_ids=with_ids
        )
        if not isinstance(found, Transactions):
            raise RulelodeError(
                f"Cannot tell where the items are in {found.origin.name}, whose columns are {listing(columns)}. "
                "Say so with --basket, --item or --layout."
            )
        item_ids = np.array([known.get(label, -1) for label in found.items.labels], np.int32)
        if len(item_ids) and (item_ids < 0).all():
            examples = listing(found.items.labels[:3].to_list())
            note(f"The run has none of the items in {found.origin.name}, such as {examples}.")
        return found.mapped(methodcaller("recoded", item_ids, len(known)), self.items)
