"""Models and class rules, back from their stored tables."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.items.intervals import STATISTICS
from rulelode.engine.data.items.terms import Term
from rulelode.engine.data.items.vocabulary import NO_TARGET, Vocabulary
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.model.additive import Additive, LinearSum, Scorecard
from rulelode.engine.model.linear_list import LinearList
from rulelode.engine.model.model import Decision, Model
from rulelode.engine.model.regression import LinearConsequents
from rulelode.engine.model.rule_list import RuleList
from rulelode.engine.runtime.arrays import from_lists
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.store.file import Store
from rulelode.engine.store.runs import chosen, reading_run, stored
from rulelode.engine.store.scratch import Connection, fetch
from rulelode.messages import RulelodeError


def _matrix(lists: pl.Series) -> np.ndarray:
    return lists.explode().to_numpy().reshape(len(lists), -1) if len(lists) else np.zeros((0, 1))


def run_facts(connection: Connection, name: str) -> dict[str, Any]:
    facts = stored(connection, name, "runs").row(0, named=True)
    settings = json.loads(facts["settings"])
    return {**facts, "settings": settings, "read_plan": plan_of(json.loads(facts["read_plan"] or "null"), settings)}


def plan_of(stored_plan: Mapping[str, Any] | None, settings: Mapping[str, Any]) -> ReadPlan:
    """A run of database format 2, or of a model file of version 1, has only two choices, among its settings."""
    import msgspec

    kept = {name: settings[name] for name in ("missing_value", "merge_case") if settings.get(name)}
    return msgspec.convert(stored_plan or kept, ReadPlan)


def load_model(store: Store, name: str) -> Model:
    with reading_run(store, name) as connection:
        facts = run_facts(connection, name)
        if facts["kind"] != "model":
            raise RulelodeError(
                f"Run {name!r} is not a model. Train one, or build it from mined rules with --from-run."
            )
        return model_of(facts, partial(stored, connection, name))


def model_of(facts: Mapping[str, Any], table_of: Callable[[str], pl.DataFrame]) -> Model:
    summary, table, positive = summary_of(table_of), table_of("rules"), facts["positive"]
    decision = None if positive is None else Decision(summary.vocabulary.classes.index(positive), facts["threshold"])
    shared: dict[str, Any] = {"summary": summary, "rules": _rules(table, summary), "decision": decision}
    shared |= {"n_rules": facts["n_rules"], "evidence": _matrix(table["class_counts"])}
    is_sum = facts["combiner"] == Additive.combiner
    if summary.vocabulary.target.is_binned:
        lines = _lines(table_of("terms"), table_of("coefficients"), table.height)
        return (LinearSum if is_sum else LinearList)(lines=lines, **shared)
    if is_sum:
        return Scorecard(points=_matrix(table["points"]), **shared)
    return RuleList(probabilities=_matrix(table["probabilities"]), **shared)


def _lines(terms: pl.DataFrame, coefficients: pl.DataFrame, n_rules: int) -> LinearConsequents:
    matrix = np.zeros((n_rules + 1, terms.height))
    places = coefficients["rule_id"].fill_null(0).to_numpy(), coefficients["term_id"].to_numpy()
    matrix[places] = coefficients["value"].to_numpy()
    return LinearConsequents(tuple(Term(*row) for row in terms[1:].select(Term._fields).rows()), matrix[1:], matrix[0])


def load_rules(store: Store, name: str, where: str | None) -> tuple[dict[str, Any], Summary, RuleSet]:
    """A mining run's facts, and those of its rules that meet the user's SQL condition."""
    with reading_run(store, name, f"choose rules from {name!r}") as connection:
        facts = run_facts(connection, name)
        if facts["kind"] != "rules" or facts["task"] != "classification" or facts["settings"]["group_by"]:
            raise RulelodeError(
                f"Run {name!r} does not hold mined class rules. "
                "Make some with mine --target, for classes and without groups."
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
    mean_weight = weighted.class_counts.sum() / plain.n_rows if target != NO_TARGET else 1
    weight_scale = WeightScale() if is_whole else WeightScale(1, mean_weight, as_copies=False)
    return replace(plain, weighted=replace(weighted, weight_scale=weight_scale))


def _rules(table: pl.DataFrame, summary: Summary) -> RuleSet:
    classes = table["consequent_ids"].list.first().to_numpy().astype(np.int64) - len(summary.vocabulary.items)
    antecedents = from_lists(table["antecedent_ids"])

    def rules(summary: Summary, *figures: str) -> RuleSet:
        return RuleSet.of_classes(summary, antecedents, classes, *(table[name].to_numpy() for name in figures))

    weighted = None if summary.weighted is None else rules(summary.weighted, "weight", "antecedent_weight")
    return replace(rules(summary, "count", "antecedent_count"), weighted=weighted)
