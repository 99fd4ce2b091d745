"""Mined results and models as stored tables."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.data.items.intervals import STATISTICS
from rulelode.engine.data.items.terms import Term
from rulelode.engine.data.items.vocabulary import NO_TARGET, Vocabulary
from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.mining.results import predicates, stored_itemsets, stored_rules
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import LinearConsequents, Regressor
from rulelode.engine.runtime.arrays import lists_of, row_lists
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.store.runs import RunTables

_TEXTS, _DOUBLES = pl.List(pl.String), pl.List(pl.Float64)


def run_table(facts: Mapping[str, Any], settings: Mapping[str, Any], plan: ReadPlan) -> pl.DataFrame:
    """The row of `lode.runs`."""
    texts = {"settings": as_json(settings), "read_plan": as_json(asdict(plan))}
    return pl.DataFrame([{**facts, **texts, "created_at": datetime.now(UTC).replace(tzinfo=None)}])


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


def mined_tables(dataset: Dataset, results: Iterable[Any], itemsets: bool) -> RunTables:
    """The rules or itemsets come in batches."""
    found = (
        {"itemsets": stored_itemsets(results)} if itemsets else {"rules": stored_rules(results, dataset.items, True)}
    )
    items, unweighted = dataset.items, dataset.unweighted()
    if isinstance(unweighted, Rows):
        return {**summary_tables(unweighted.summary), **found}
    assert isinstance(items, BasketItems)
    column = {"column_id": [0], "side": "input", "name": ", ".join(items.columns) or "items", "kind": "basket"}
    columns = {
        "label": items.labels,
        "values": lists_of(items.labels, np.ones(items.n_ids, np.int64)),
        "count": unweighted.item_counts,
        "predicate": items.predicates(np.arange(items.n_ids)),
    }
    table = pl.DataFrame(columns).with_row_index("item_id").with_columns(column_id=0, operator=pl.lit("in"))
    return {"columns": pl.DataFrame(column), "items": table, **found}


def summary_tables(summary: Summary) -> dict[str, pl.DataFrame]:
    columns = _columns_table(summary.vocabulary)
    return {
        "columns": columns[:-1] if summary.vocabulary.target == NO_TARGET else columns,
        "items": _items_table(summary),
    }


def model_tables(model: Model) -> dict[str, pl.DataFrame]:
    tables = {**summary_tables(model.summary), "rules": pl.concat(stored_rules([model.rules], model.vocabulary))}
    by_class = {"class_counts": model.evidence, **model.outputs()}
    tables["rules"] = tables["rules"].with_columns(**{name: row_lists(own) for name, own in by_class.items()})
    if model.rules.ends_in_default:
        is_default, reaching = pl.col("rule_id") == len(model.rules), predicates(model.rules, model.vocabulary)[-1]
        tables["rules"] = tables["rules"].with_columns(default_predicate=pl.when(is_default).then(pl.lit(reaching)))
    if isinstance(model, Regressor):
        tables |= line_tables(model.vocabulary, model.lines)
    return {**tables, "header": model.tree.header, "tree_nodes": model.tree.nodes, **model.all_details}


def model_facts(model: Model) -> dict[str, Any]:
    """What `lode.runs` has of a model, besides what it has of any run."""
    facts = {"n_rules": model.n_rules, "combiner": model.combiner}
    if model.decision is None:
        return facts
    return {
        **facts,
        "positive": model.vocabulary.classes[model.decision.positive],
        "threshold": model.decision.threshold,
    }


def line_tables(vocabulary: Vocabulary, lines: LinearConsequents) -> dict[str, pl.DataFrame]:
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
    values = pl.Series([value for item in items for value in item.values], dtype=pl.String)
    return pl.DataFrame(
        {
            **{name: pl.Series(column).fill_nan(None) for name, column in intervals.items()},
            "column_id": [item.column_id for item in items],
            "label": vocabulary.labels.cast(pl.String),
            "operator": [item.operator for item in items],
            "values": lists_of(values, np.array([len(item.values) for item in items], np.int64)),
            "lower": pl.Series([item.lower for item in items], dtype=pl.Float64),
            "upper": pl.Series([item.upper for item in items], dtype=pl.Float64),
            "count": counts.sum(axis=1),
            "class_counts": row_lists(counts),
            **({"class_weights": row_lists(weights)} if summary.weighted else {}),
            "predicate": vocabulary.predicates(np.arange(len(items))),
        }
    ).with_row_index("item_id")
