"""Mined rules and models to stored tables, and back."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.arrays import from_lists, row_lists, to_lists
from rulelode.engine.items.columns import Column, Item
from rulelode.engine.items.intervals import STATISTICS
from rulelode.engine.items.terms import Term
from rulelode.engine.items.vocabulary import NO_TARGET, Vocabulary
from rulelode.engine.mining.rules import Rules
from rulelode.engine.model.model import Decision, Lines, Model
from rulelode.engine.model.prefix_tree import PrefixTree
from rulelode.engine.model.rule_frames import consequent_ids, count_columns
from rulelode.engine.rows.rows import Summary
from rulelode.engine.rows.weights import Weighing
from rulelode.engine.store.file import Store
from rulelode.engine.store.runs import RunTables, chosen, reading_run, stored
from rulelode.engine.store.scratch import Connection, fetch
from rulelode.messages import RulelodeError

_BATCH_RULES = 500_000
_TEXTS, _DOUBLES = pl.List(pl.String), pl.List(pl.Float64)


def run_table(facts: Mapping[str, Any], settings: Mapping[str, Any]) -> pl.DataFrame:
    """The row of `lode.runs`."""
    return pl.DataFrame(
        [{**facts, "settings": as_json(settings), "created_at": datetime.now(UTC).replace(tzinfo=None)}]
    )


def as_json(settings: Mapping[str, Any]) -> str:
    keyed = {
        name: {str(k): v for k, v in value.items()} if isinstance(value, Mapping) else value
        for name, value in settings.items()
    }
    return json.dumps(keyed, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))


def summary_facts(source: str, summary: Summary) -> dict[str, Any]:
    vocabulary = summary.vocabulary
    return {
        "task": "regression" if vocabulary.target.is_binned else "classification",
        "source": source,
        "target": vocabulary.target.name,
        "classes": list(vocabulary.classes),
        "n_rows": summary.n_rows,
    }


def rule_tables(summary: Summary, rules: Rules) -> RunTables:
    """The rules come in batches."""
    starts = range(0, max(1, len(rules)), _BATCH_RULES)
    batches = (_rules_table(summary, rules.take(np.arange(i, min(i + _BATCH_RULES, len(rules)))), i) for i in starts)
    return {**summary_tables(summary), "rules": batches}


def _rules_table(summary: Summary, rules: Rules, n_before: int = 0) -> pl.DataFrame:
    coded = {
        "rule_id": np.arange(1, len(rules) + 1) + n_before,
        "antecedent_ids": to_lists(rules.antecedents),
        "consequent_ids": to_lists(consequent_ids(summary, rules)),
        "class": pl.Series(summary.vocabulary.classes, dtype=pl.String).gather(rules.classes),
        **count_columns(summary, rules),
    }
    return pl.DataFrame(coded)


def summary_tables(summary: Summary) -> dict[str, pl.DataFrame]:
    columns = _columns_table(summary.vocabulary)
    return {
        "columns": columns[:-1] if summary.vocabulary.target == NO_TARGET else columns,
        "items": _items_table(summary),
    }


def model_tables(model: Model) -> dict[str, pl.DataFrame]:
    tables = {**summary_tables(model.summary), "rules": _rules_table(model.summary, model.rules)}
    tables["rules"] = tables["rules"].with_columns(class_counts=row_lists(model.evidence))
    if model.lines is None:
        outputs = row_lists(model.outputs).alias("points" if model.is_additive else "probabilities")
        tables["rules"] = tables["rules"].with_columns(outputs)
    else:
        tables |= line_tables(model.vocabulary, model.lines)
    return {**tables, "header": model.tree.header, "tree_nodes": model.tree.nodes, **model.details}


def model_facts(model: Model) -> dict[str, Any]:
    """What `lode.runs` has of a model, besides what it has of any run."""
    facts = {"n_rules": model.n_rules, "combiner": "sum" if model.is_additive else "first match"}
    if model.decision is None:
        return facts
    return {
        **facts,
        "positive": model.vocabulary.classes[model.decision.positive],
        "threshold": model.decision.threshold,
    }


def line_tables(vocabulary: Vocabulary, lines: Lines) -> dict[str, pl.DataFrame]:
    """Term 0 is the intercept. The plain line has no rule, and a zero slope has no row."""
    schema = dict(zip(Term._fields, [pl.Int32] * 2 + [pl.Float64] * 3, strict=True))
    terms = pl.DataFrame([(None,) * len(schema), *lines.terms], schema=schema, orient="row")
    names = ["intercept", *(term.name(vocabulary) for term in lines.terms)]
    matrix = np.vstack([lines.plain, lines.of_rules])
    rule_ids, term_ids = np.nonzero((matrix != 0) | (np.arange(len(names)) == 0))
    coefficients = {
        "rule_id": pl.Series(rule_ids).replace(0, None),
        "term_id": term_ids,
        "value": matrix[rule_ids, term_ids],
    }
    return {
        "terms": terms.with_columns(term=pl.Series(names)).with_row_index("term_id"),
        "coefficients": pl.DataFrame(coefficients),
    }


def _matrix(lists: pl.Series) -> np.ndarray:
    return lists.explode().to_numpy().reshape(len(lists), -1) if len(lists) else np.zeros((0, 1))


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
    counts, weights = (
        np.vstack([s.item_counts, np.diag(s.class_counts)])[: len(items)]
        for s in (summary, summary.weighted or summary)
    )
    intervals = {} if summary.intervals is None else {name: summary.intervals[name] for name in STATISTICS.names or ()}
    return pl.DataFrame(
        {
            **{name: pl.Series(column).fill_nan(None) for name, column in intervals.items()},
            "column_id": [item.column_id for item in items],
            "label": list(map(vocabulary.label, range(len(items)))),
            "operator": [item.operator for item in items],
            "values": pl.Series([item.values for item in items], dtype=_TEXTS),
            "lower": pl.Series([item.lower for item in items], dtype=pl.Float64),
            "upper": pl.Series([item.upper for item in items], dtype=pl.Float64),
            "count": counts.sum(axis=1),
            "class_counts": row_lists(counts),
            **({"class_weights": row_lists(weights)} if summary.weighted else {}),
            "predicate": list(map(vocabulary.condition, range(len(items)))),
        }
    ).with_row_index("item_id")


def run_facts(connection: Connection, name: str) -> dict[str, Any]:
    facts = stored(connection, name, "runs").row(0, named=True)
    return {**facts, "settings": json.loads(facts["settings"])}


def load_model(store: Store, name: str) -> Model:
    with reading_run(store, name) as connection:
        facts = run_facts(connection, name)
        if facts["kind"] != "model":
            raise RulelodeError(
                f"Run {name!r} is not a model. Train one, or build it from mined rules with --from-run."
            )
        table_of = partial(stored, connection, name)
        return model_of(facts, table_of, PrefixTree(table_of("header"), table_of("tree_nodes")))


def model_of(
    facts: Mapping[str, Any], table_of: Callable[[str], pl.DataFrame], tree: PrefixTree | None = None
) -> Model:
    summary, table, is_additive = summary_of(table_of), table_of("rules"), facts["combiner"] == "sum"
    lines = (
        _lines(table_of("terms"), table_of("coefficients"), table.height)
        if summary.vocabulary.target.is_binned
        else None
    )
    outputs = np.zeros((table.height, 0)) if lines else _matrix(table["points" if is_additive else "probabilities"])
    rules, positive = _rules(table, summary), facts["positive"]
    decision = None if positive is None else Decision(summary.vocabulary.classes.index(positive), facts["threshold"])
    tree = tree or PrefixTree.of(rules, len(summary.vocabulary.items))
    return Model(
        summary, rules, facts["n_rules"], _matrix(table["class_counts"]), outputs, tree, lines, is_additive, decision
    )


def _lines(terms: pl.DataFrame, coefficients: pl.DataFrame, n_rules: int) -> Lines:
    matrix = np.zeros((n_rules + 1, terms.height))
    places = coefficients["rule_id"].fill_null(0).to_numpy(), coefficients["term_id"].to_numpy()
    matrix[places] = coefficients["value"].to_numpy()
    return Lines(tuple(Term(*row) for row in terms[1:].select(Term._fields).rows()), matrix[1:], matrix[0])


def load_rules(store: Store, name: str, where: str | None) -> tuple[dict[str, Any], Summary, Rules]:
    """A mining run's facts, and those of its rules that meet the user's SQL condition."""
    with reading_run(store, name, f"choose rules from {name!r}") as connection:
        facts = run_facts(connection, name)
        if facts["kind"] != "rules" or facts["target"] is None or facts["settings"]["group_by"]:
            raise RulelodeError(
                f"Run {name!r} does not hold mined class rules. Make some with mine --target, without groups."
            )
        summary = summary_of(partial(stored, connection, name))
        query = f"""
            SELECT antecedent_ids, consequent_ids, count, antecedent_count, weight, antecedent_weight
            FROM lode.stored_rules
            WHERE run = {sql.text(name)} AND rule_id IN (SELECT rule_id {chosen("rules", name, where)})
        """
        return facts, summary, _rules(fetch(connection, query), summary)


def summary_of(table_of: Callable[[str], pl.DataFrame]) -> Summary:
    rows = table_of("columns")
    columns = [
        Column(
            row["name"],
            row["kind"],
            row["value_type"],
            tuple(row["categories"]),
            tuple(row["cuts"]),
            row["has_missing"],
        )
        for row in rows.iter_rows(named=True)
    ]
    target = columns.pop() if "output" in rows["side"] else NO_TARGET
    table = table_of("items")
    n_items = table.height - (0 if target == NO_TARGET else target.n_values)
    items = tuple(
        Item(column_id, operator, tuple(values), lower, upper)
        for column_id, operator, values, lower, upper in table[:n_items].select(Item._fields).iter_rows()
    )
    intervals = table.select(STATISTICS.names).fill_null(np.nan).to_numpy(structured=True)

    def summary(column: str) -> Summary:
        counts = _matrix(table[column])
        return Summary(
            Vocabulary(tuple(columns), target, items), counts[:n_items], counts[n_items:].sum(axis=0), intervals
        )

    if not table["class_weights"].count():
        return summary("class_counts")
    plain, weighted = summary("class_counts"), summary("class_weights")
    is_whole = not (weighted.item_counts % 1).any() and not (weighted.class_counts % 1).any()
    weighing = Weighing() if is_whole else Weighing(1, weighted.class_counts.sum() / plain.n_rows, as_copies=False)
    return replace(plain, weighted=replace(weighted, weighing=weighing))


def _rules(table: pl.DataFrame, summary: Summary) -> Rules:
    classes = table["consequent_ids"].list.first().to_numpy().astype(np.int64) - len(summary.vocabulary.items)
    rules = Rules(
        from_lists(table["antecedent_ids"]), classes, table["count"].to_numpy(), table["antecedent_count"].to_numpy()
    )
    if summary.weighted is None:
        return rules
    weighted = replace(
        rules, counts=table["weight"].to_numpy(), antecedent_counts=table["antecedent_weight"].to_numpy()
    )
    return replace(rules, weighted=weighted)
