"""A model as a JSON file of plain data: its stored tables, without the SQL. Everything in it is checked on loading."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import polars as pl
from msgspec import Meta, Struct

from rulelode.engine.items.columns import Operator
from rulelode.engine.items.values import Kind, ValueType, restored
from rulelode.engine.model import tables
from rulelode.engine.model.model import Model
from rulelode.messages import RulelodeError

FORMAT, VERSION = "rulelode-model", 1
Count = Annotated[int, Meta(ge=0, le=2**62)]
Id = Annotated[int, Meta(ge=0, le=2**30)]
Amount = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class _Run(Struct):
    model: Literal["additive", "cba", "caar", "causal-tree", "crqar"]
    source: str
    n_rules: Count
    combiner: Literal["first match", "sum"]
    positive: str | None
    threshold: Share | None
    settings: dict[str, Any]


class _Column(Struct):
    side: Literal["input", "output"]
    name: str
    kind: Kind
    value_type: ValueType
    categories: list[str]
    cuts: list[float]
    has_missing: bool


class _Item(Struct):
    column_id: Id
    operator: Operator
    values: list[str]
    lower: float | None
    upper: float | None
    class_counts: list[Count]
    class_weights: list[Amount] | None = None
    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None
    spread: Amount | None = None


class _Rule(Struct):
    antecedent_ids: list[Id]
    consequent_ids: list[Id]
    count: Count
    antecedent_count: Count
    class_counts: list[Count]
    probabilities: list[Share] | None = None
    points: list[float] | None = None
    weight: Amount | None = None
    antecedent_weight: Amount | None = None


class _Term(Struct):
    column_id: Id | None = None
    item_id: Id | None = None
    minimum: float | None = None
    maximum: float | None = None
    median: float | None = None


class _Coefficient(Struct):
    term_id: Id
    value: float
    rule_id: Id | None = None


class _File(Struct):
    format: str
    version: int
    run: _Run
    columns: Annotated[list[_Column], Meta(min_length=1)]
    items: Annotated[list[_Item], Meta(min_length=1)]
    rules: Annotated[list[_Rule], Meta(min_length=1)]
    terms: list[_Term]
    coefficients: list[_Coefficient]
    details: dict[Literal["coverage", "causal_nodes", "degrees", "alpha_search", "size_search"], list[dict[str, Any]]]


_ROWS: dict[str, Any] = {
    "columns": _Column,
    "items": _Item,
    "rules": _Rule,
    "terms": _Term,
    "coefficients": _Coefficient,
}


def model_json(facts: Mapping[str, Any], model: Model) -> str:
    """One line for each row of each table."""
    frames = tables.model_tables(model)
    run = {name: facts.get(name) for name in _Run.__struct_fields__} | {
        "combiner": tables.model_facts(model)["combiner"]
    }
    run["settings"] = {name: value for name, value in facts["settings"].items() if name != "where"}
    parts = {"format": json.dumps(FORMAT), "version": str(VERSION), "run": tables.as_json(run)}
    for name, kind in _ROWS.items():
        frame = frames.get(name, pl.DataFrame())
        rows = frame.select(column for column in kind.__struct_fields__ if column in frame.columns).to_dicts()
        parts[name] = _lines(
            [
                {key: value for key, value in row.items() if value is not None or key in ("lower", "upper")}
                for row in rows
            ]
        )
    details = (f'"{name}": {_lines(frame.to_dicts())}' for name, frame in model.details.items() if frame.height)
    parts["details"] = "{" + ",\n".join(details) + "}"
    return "{\n" + ",\n".join(f'"{name}": {text}' for name, text in parts.items()) + "\n}\n"


def read_model(path: Path) -> tuple[dict[str, Any], Model]:
    try:
        data = msgspec.json.decode(path.read_text(encoding="utf-8-sig"))
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise RulelodeError(
                f"{path} is not a rulelode model file. Make one with: rulelode export RUN --format json"
            )
        if isinstance(data.get("version"), int) and data["version"] > VERSION:
            raise RulelodeError(
                f"{path} is a model file of version {data['version']}, and this rulelode reads up to {VERSION}. "
                "Upgrade rulelode."
            )
        file = msgspec.convert(data, _File)
        _check(file)
        facts = {**msgspec.structs.asdict(file.run), "kind": "model"}
        model = tables.model_of(facts, lambda name: _frame(getattr(file, name), _ROWS[name]))
        return facts, replace(model, details={name: _frame(rows) for name, rows in file.details.items()})
    except OSError as error:
        raise RulelodeError(f"Cannot read {path}: {error.strerror}.") from None
    except RulelodeError:
        raise
    except (ValueError, TypeError, RecursionError, pl.exceptions.PolarsError) as error:
        raise RulelodeError(f"The model file {path} is damaged: {error}. Export it again.") from None


def _lines(rows: list[dict[str, Any]]) -> str:
    return "[" + ",".join(f"\n  {json.dumps(row, ensure_ascii=False, allow_nan=False)}" for row in rows) + "\n]"


def _frame(rows: list[Any], kind: Any = None) -> pl.DataFrame:
    if kind is None:
        return pl.DataFrame(rows, infer_schema_length=None)
    frame = pl.DataFrame({name: [getattr(row, name) for row in rows] for name in kind.__struct_fields__})
    return frame.cast({pl.Null: pl.Int64 if kind is _Coefficient else pl.Float64, pl.List(pl.Null): pl.List(pl.Int64)})


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _check(file: _File) -> None:
    *inputs, target = file.columns
    is_numbers, is_sum = target.kind == "number", file.run.combiner == "sum"
    n_classes = len(target.cuts) + 1 if is_numbers else len(target.categories)
    n_items = len(file.items) - n_classes
    _require(file.version == VERSION, f"there is no version {file.version}")
    _require([column.side for column in file.columns] == ["input"] * len(inputs) + ["output"], "the target is not last")
    _require(target.kind in ("number", "category") and n_classes and n_items >= 0, "the classes are missing")
    _require(is_sum == (file.run.model == "additive"), "the model does not go with its combiner")
    _require(file.run.positive in (None, *target.categories), "the positive class is no class")
    _require(file.run.threshold is None or file.run.positive is not None, "a threshold has no positive class")
    for column in file.columns:
        _require(all(low < high for low, high in pairwise(column.cuts)), f"the cuts of {column.name!r} do not ascend")
        _require(column.kind != "date" or all(abs(cut) < 9e18 for cut in column.cuts), "a date is out of range")
        _require(len(set(column.categories)) == len(column.categories), f"{column.name!r} repeats a category")
        _require(column.kind != "basket" or len(column.categories) == 1, f"{column.name!r} has no item")
        _require(column.value_type != "boolean" or {*column.categories} <= {"true", "false"}, "a Boolean is neither")
        restored(column.categories, column.value_type)
    known = [{None, *column.cuts, *column.categories} for column in file.columns]
    _require(all(a.column_id <= b.column_id for a, b in pairwise(file.items)), "the items are out of order")
    _require(len({item.class_weights is None for item in file.items}) == 1, "only some items have weights")
    for item_id, item in enumerate(file.items):
        _require(
            item.column_id < len(inputs) if item_id < n_items else item.column_id == len(inputs),
            "an item has no column",
        )
        is_binned, is_set = file.columns[item.column_id].kind in ("number", "date"), item.operator in ("in", "not in")
        is_fitting = bool(item.values) == is_set and (item.operator == "missing" or is_binned != is_set)
        _require(
            is_fitting and {item.lower, item.upper, *item.values} <= known[item.column_id],
            f"item {item_id} does not fit its column",
        )
        _require(item.lower is None or item.upper is None or item.lower < item.upper, f"item {item_id} is empty")
        _require(
            len(item.class_counts) == len(item.class_weights or item.class_counts) == n_classes, "a count is missing"
        )
        _require(not item.spread or item.mean is not None, f"item {item_id} has a spread and no mean")
    _require(any(any(item.class_counts) for item in file.items[n_items:]), "there are no training rows")
    _check_rules(file, n_items, n_classes)
    _check_lines(file, n_items) if is_numbers else _require(not file.terms, "a classifier has terms")


def _check_rules(file: _File, n_items: int, n_classes: int) -> None:
    is_sum, is_numbers = file.run.combiner == "sum", file.columns[-1].kind == "number"
    _require(len({tuple(rule.antecedent_ids) for rule in file.rules}) == len(file.rules), "a rule is there twice")
    _require(all(rule.antecedent_ids for rule in file.rules[:-1]), "the default is not last")
    _require(file.run.model == "crqar" or not file.rules[-1].antecedent_ids, "the default is missing")
    n_listed = sum(bool(rule.antecedent_ids) for rule in file.rules)
    _require(
        file.run.n_rules == n_listed or (file.run.model == "causal-tree" and file.run.n_rules < n_listed),
        "a rule is missing",
    )
    for rule_id, rule in enumerate(file.rules, 1):
        _require(all(a < b for a, b in pairwise([*rule.antecedent_ids, n_items])), f"rule {rule_id} has a wrong item")
        _require(
            len(rule.consequent_ids) == 1 and 0 <= rule.consequent_ids[0] - n_items < n_classes,
            f"rule {rule_id} has no class",
        )
        outputs = rule.class_counts if is_numbers else rule.points if is_sum else rule.probabilities
        _require(
            len(outputs or ()) == len(rule.class_counts) == n_classes, f"rule {rule_id} lacks a figure for a class"
        )
        _require(
            is_sum or is_numbers or math.isclose(sum(outputs or ()), 1),
            f"rule {rule_id}'s probabilities do not sum to 1",
        )
        _require(
            not is_sum or is_numbers or max(map(abs, outputs or [0])) < 1e6, f"rule {rule_id}'s points are out of range"
        )
        _require(
            (rule.weight is None) == (rule.antecedent_weight is None) == (file.items[0].class_weights is None),
            "a weight is missing",
        )


def _check_lines(file: _File, n_items: int) -> None:
    outputs = [item for item in file.items[n_items:] if any(item.class_counts)]
    _require(
        all(None not in (item.minimum, item.maximum, item.mean) for item in outputs), "the target's range is missing"
    )
    _require(file.terms and file.terms[0].column_id is None, "the intercept is missing")
    for term in file.terms[1:]:
        _require(term.column_id is not None and term.column_id < len(file.columns) - 1, "a term has no column")
        if term.item_id is None:
            is_numeric = file.columns[term.column_id or 0].kind in ("number", "date")
            _require(is_numeric and None not in (term.minimum, term.maximum, term.median), "a term lacks its range")
        else:
            _require(
                term.item_id < n_items and file.items[term.item_id].column_id == term.column_id, "a term has no item"
            )
    _require(all(each.term_id < len(file.terms) for each in file.coefficients), "a coefficient has no term")
    _require({each.rule_id or 0 for each in file.coefficients} == set(range(len(file.rules) + 1)), "a rule has no line")
