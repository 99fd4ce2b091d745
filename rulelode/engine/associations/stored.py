"""A mined run to stored tables, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.arrays import lists_of
from rulelode.engine.associations import frames
from rulelode.engine.associations.search import Part
from rulelode.engine.baskets.reading import Found, Reading
from rulelode.engine.items.bins import Binning
from rulelode.engine.model import tables
from rulelode.engine.rows.rows import Summary
from rulelode.engine.store.file import Store
from rulelode.engine.store.runs import chosen, reading_run
from rulelode.engine.store.scratch import fetch
from rulelode.messages import RulelodeError, UsageError, listing


def run_tables(found: Found, parts: Sequence[Part], itemsets: bool) -> dict[str, pl.DataFrame]:
    catalog = found.catalog
    results = (
        {"itemsets": frames.stored_itemsets(parts)} if itemsets else {"rules": frames.stored_rules(parts, catalog)}
    )
    if catalog.summary is not None:
        return {**tables.summary_tables(catalog.summary), **results}
    column = {"column_id": [0], "side": "input", "name": catalog.column or "items", "kind": "basket"}
    items = {
        "label": catalog.labels,
        "values": lists_of(catalog.labels, np.ones(len(catalog), np.int64)),
        "count": found.baskets.item_counts,
        "predicate": catalog.predicates(),
    }
    table = pl.DataFrame(items).with_row_index("item_id").with_columns(column_id=0, operator=pl.lit("in"))
    return {"columns": pl.DataFrame(column), "items": table, **results}


@dataclass(frozen=True)
class MinedRun:
    name: str
    facts: dict[str, Any]
    labels: pl.Series  # by item id
    summary: Summary | None  # if it was mined from a table
    results: pl.DataFrame  # rows of its stored table, in the order asked for

    @classmethod
    def load(cls, store: Store, name: str, where: str | None = None, order_by: str | None = None) -> "MinedRun":
        with reading_run(store, name, f"select from {name!r}") as connection:
            facts = tables.run_facts(connection, name)
            kind, own = facts["kind"], f"WHERE run = {sql.text(name)}"
            if kind not in ("rules", "itemsets"):
                raise RulelodeError(f"Run {name!r} is a {kind}, not mined rules. Make some with mine.")
            key = f"{kind.removesuffix('s')}_id"
            columns = (
                "item_ids"
                if kind == "itemsets"
                else "antecedent_ids, consequent_ids, antecedent_count, consequent_count"
            )
            results = fetch(
                connection,
                f"SELECT {key}, {columns}, count, n_rows, group_value FROM lode.stored_{kind} {own} ORDER BY {key}",
            )
            if where or order_by:
                order = f"{order_by}\n, {key}" if order_by else key
                results = results[
                    fetch(connection, f"SELECT {key} - 1 {chosen(kind, name, where)} ORDER BY {order}").to_series()
                ]
            labels = fetch(connection, f"SELECT label FROM lode.stored_items {own} ORDER BY item_id").to_series()
            is_table = facts["settings"]["layout"] == "table"
            return cls(name, facts, labels, tables.load_summary(connection, name) if is_table else None, results)

    def read(self, source: Any, store: Store, **reading: str | None) -> Found:
        """New baskets with this run's item ids. Unless told otherwise, they are laid out like its own."""
        settings, given = self.facts["settings"], {name: value for name, value in reading.items() if value}
        if self.summary is not None:
            if given.keys() - {"basket"}:
                raise UsageError(f"Run {self.name!r} was mined from a table, so it applies to a table like that one.")
            names = [column.name for column in self.summary.vocabulary.columns]
            like = Reading(
                layout="table", target=self.facts["target"], group_by=settings["group_by"], categorical=names, **given
            )
            return like.read(source, store, self.summary)
        found = self._read_baskets(source, store, given)
        known = dict(zip(self.labels, range(len(self.labels)), strict=True))
        item_ids = np.array([known.get(label, -1) for label in found.catalog.labels], np.int32)
        if found.catalog.summary is not None or (len(item_ids) and (item_ids < 0).all()):
            raise RulelodeError(
                f"{found.name} has none of the run's items, but {listing(found.catalog.labels.head(4).to_list())}. "
                "Say where its items are, with --basket, --item or --layout."
            )
        return Found(found.name, found.baskets.recoded(item_ids, len(known)), found.catalog, found.ids, found.groups)

    def _read_baskets(self, source: Any, store: Store, given: dict[str, Any]) -> Found:
        settings, bins = self.facts["settings"], Binning(bins="quantile")
        own = {name: settings[name] for name in ("layout", "basket", "item", "ignore")}
        if not given and (settings["basket"] or settings["item"] or settings["layout"] == "one-hot"):
            try:
                return Reading(group_by=settings["group_by"], **own).read(source, store, bins)
            except RulelodeError as error:  # a source of another layout, or a fault that reading it so will show again
                try:
                    found = Reading(group_by=settings["group_by"]).read(source, store, bins)
                except RulelodeError:
                    raise error from None
                if found.catalog.summary is not None:
                    raise
                return found
        layout = "baskets" if not given and settings["layout"] == "baskets" else None
        return Reading(group_by=settings["group_by"], **{"layout": layout, **given}).read(source, store, bins)
