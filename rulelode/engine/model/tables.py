"""Mined rules and models to stored tables, and back."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.items.columns import Column, Item
from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.mining.rules import Rules, from_lists, to_lists
from rulelode.engine.model.model import Model
from rulelode.engine.model.prefix_tree import PrefixTree
from rulelode.engine.model.rule_frames import consequent_ids, count_columns
from rulelode.engine.rows.rows import Summary
from rulelode.engine.store.file import Store
from rulelode.engine.store.runs import RunTables, chosen, reading_run, stored
from rulelode.engine.store.scratch import Connection, fetch
from rulelode.messages import RulelodeError

_TEXTS, _DOUBLES = pl.List(pl.String), pl.List(pl.Float64)


def run_table(facts: Mapping[str, Any], settings: Mapping[str, Any]) -> pl.DataFrame:
    """The row of `lode.runs`."""
    as_json = json.dumps(settings, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    return pl.DataFrame([{**facts, "settings": as_json, "created_at": datetime.now(UTC).replace(tzinfo=None)}])


def rule_tables(summary: Summary, rules: Rules) -> dict[str, pl.DataFrame]:
    classes = pl.Series(summary.vocabulary.target.categories, dtype=pl.String)
    coded = {
        "rule_id": np.arange(1, len(rules) + 1),
        "antecedent_ids": to_lists(rules.antecedents),
        "consequent_ids": to_lists(consequent_ids(summary, rules)),
        "class": classes.gather(rules.classes),
        **count_columns(summary, rules),
    }
    return {"columns": _columns_table(summary.vocabulary), "items": _items_table(summary), "rules": pl.DataFrame(coded)}


def model_tables(model: Model) -> RunTables:
    tables = rule_tables(model.summary, model.rules)
    tables["rules"] = tables["rules"].with_columns(
        class_counts=row_lists(model.evidence), probabilities=row_lists(model.probabilities)
    )
    return {**tables, "header": model.tree.header, "tree_nodes": model.tree.nodes, **model.details}


def row_lists(matrix: np.ndarray) -> pl.Series:
    return pl.Series(matrix.ravel()).reshape(matrix.shape).arr.to_list()


def _matrix(lists: pl.Series) -> np.ndarray:
    return lists.explode().to_numpy().reshape(len(lists), -1)


def _columns_table(vocabulary: Vocabulary) -> pl.DataFrame:
    sides = ["input"] * len(vocabulary.columns) + ["output"]
    rows = [
        (side, column.name, column.kind, column.value_type, column.categories, column.cuts, column.has_missing)
        for side, column in zip(sides, [*vocabulary.columns, vocabulary.target], strict=True)
    ]
    texts = dict.fromkeys(("side", "name", "kind", "value_type"), pl.String)
    schema: dict[str, Any] = {**texts, "categories": _TEXTS, "cuts": _DOUBLES, "has_missing": pl.Boolean}
    return pl.DataFrame(rows, schema=schema, orient="row").with_row_index("column_id")


def _items_table(summary: Summary) -> pl.DataFrame:
    vocabulary = summary.vocabulary
    items = [*vocabulary.items, *vocabulary.class_items]
    counts = np.vstack([summary.item_counts, np.diag(summary.class_counts)])
    return pl.DataFrame(
        {
            "column_id": [item.column_id for item in items],
            "label": list(map(vocabulary.label, range(len(items)))),
            "operator": [item.operator for item in items],
            "values": pl.Series([item.values for item in items], dtype=_TEXTS),
            "lower": pl.Series([item.lower for item in items], dtype=pl.Float64),
            "upper": pl.Series([item.upper for item in items], dtype=pl.Float64),
            "count": counts.sum(axis=1),
            "class_counts": row_lists(counts),
            "predicate": list(map(vocabulary.condition, range(len(items)))),
        }
    ).with_row_index("item_id")


def run_facts(connection: Connection, name: str) -> dict[str, Any]:
    facts = stored(connection, name, "runs", "kind").row(0, named=True)
    return {**facts, "settings": json.loads(facts["settings"])}


def load_model(store: Store, name: str) -> Model:
    with reading_run(store, name) as connection:
        if run_facts(connection, name)["kind"] != "model":
            raise RulelodeError(f"Run {name!r} is not a model. Build one from mined rules with train --from-run.")
        summary = _load_summary(connection, name)
        rules = stored(connection, name, "rules", "rule_id")
        tree = PrefixTree(
            stored(connection, name, "header", "serial"), stored(connection, name, "tree_nodes", "node_id")
        )
    return Model(summary, _rules(rules, summary), _matrix(rules["class_counts"]), _matrix(rules["probabilities"]), tree)


def load_rules(store: Store, name: str, where: str | None) -> tuple[dict[str, Any], Summary, Rules]:
    """A mining run's facts, and those of its rules that meet the user's SQL condition."""
    with reading_run(store, name, f"choose rules from {name!r}") as connection:
        facts = run_facts(connection, name)
        if facts["kind"] != "rules" or facts["target"] is None:
            raise RulelodeError(f"Run {name!r} does not hold mined class rules. Make some with mine --target.")
        summary = _load_summary(connection, name)
        query = f"""
            SELECT antecedent_ids, consequent_ids, count, antecedent_count FROM lode.stored_rules
            WHERE run = {sql.text(name)} AND rule_id IN (SELECT rule_id {chosen("rules", name, where)})
        """
        return facts, summary, _rules(fetch(connection, query), summary)


def _load_summary(connection: Connection, name: str) -> Summary:
    *columns, target = (
        Column(
            row["name"],
            row["kind"],
            row["value_type"],
            tuple(row["categories"]),
            tuple(row["cuts"]),
            row["has_missing"],
        )
        for row in stored(connection, name, "columns", "column_id").iter_rows(named=True)
    )
    table = stored(connection, name, "items", "item_id")
    n_items = table.height - len(target.categories)
    items = tuple(
        Item(column_id, operator, tuple(values), lower, upper)
        for column_id, operator, values, lower, upper in table[:n_items].select(Item._fields).iter_rows()
    )
    counts = _matrix(table["class_counts"])
    return Summary(Vocabulary(tuple(columns), target, items), counts[:n_items], counts[n_items:].sum(axis=0))


def _rules(table: pl.DataFrame, summary: Summary) -> Rules:
    classes = table["consequent_ids"].list.first().to_numpy().astype(np.int64) - len(summary.vocabulary.items)
    return Rules(
        from_lists(table["antecedent_ids"]), classes, table["count"].to_numpy(), table["antecedent_count"].to_numpy()
    )
