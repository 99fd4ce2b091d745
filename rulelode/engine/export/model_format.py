"""What a model file must hold."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, convert

from rulelode.engine.data.items.columns import Operator
from rulelode.engine.data.items.values import Kind, ValueType, restored
from rulelode.engine.model.model import DetailName
from rulelode.messages import UsageError
from rulelode.options.declaring import declared
from rulelode.options.groups import Aims
from rulelode.options.learners import LEARNERS

FORMAT, VERSION = "rulelode-model", 2
Count = Annotated[int, Meta(ge=0, le=2**62)]
Id = Annotated[int, Meta(ge=0, le=2**30)]
Amount = Annotated[float, Meta(ge=0, le=1e120)]
Number = Annotated[float, Meta(ge=-1e100, le=1e100)]  # as means and lines need
Share = Annotated[float, Meta(ge=0, le=1)]


class RunRow(Struct):
    model: str
    source: str
    n_rules: Count
    combiner: Literal["first match", "sum"]
    positive: str | None
    threshold: Share | None
    settings: dict[str, Any]
    read_plan: dict[str, Any] | None = None  # from version 2


class ColumnRow(Struct):
    side: Literal["input", "output"]
    name: str
    kind: Kind
    value_type: ValueType
    categories: list[str]
    cuts: list[float]
    has_missing: bool


class ItemRow(Struct):
    column_id: Id
    operator: Operator
    values: list[str]
    lower: float | None
    upper: float | None
    class_counts: list[Count]
    class_weights: list[Amount] | None = None
    minimum: Number | None = None
    maximum: Number | None = None
    mean: Number | None = None
    spread: Annotated[float, Meta(ge=0, le=1e101)] | None = None


class RuleRow(Struct):
    antecedent_ids: list[Id]
    consequent_ids: list[Id]
    count: Count
    antecedent_count: Count
    class_counts: list[Count]
    probabilities: list[Share] | None = None
    points: list[float] | None = None
    weight: Amount | None = None
    antecedent_weight: Amount | None = None


class TermRow(Struct):
    column_id: Id | None = None
    item_id: Id | None = None
    minimum: Number | None = None
    maximum: Number | None = None
    median: Number | None = None


class CoefficientRow(Struct):
    term_id: Id
    value: Annotated[float, Meta(ge=-1e200, le=1e200)]
    rule_id: Id | None = None


class ErrorRow(Struct):
    mean_error: float
    rmse: Amount


class SpreadRow(Struct):
    column_id: Id | None
    cuts: list[float]
    codes: list[Id]
    counts: list[Count]
    singles: Count


class ModelFile(Struct):
    format: str
    version: int
    run: RunRow
    columns: Annotated[list[ColumnRow], Meta(min_length=1)]
    items: Annotated[list[ItemRow], Meta(min_length=1)]
    rules: Annotated[list[RuleRow], Meta(min_length=1)]
    terms: list[TermRow]
    coefficients: list[CoefficientRow]
    details: dict[DetailName, list[dict[str, Any]]]


ROWS: dict[str, Any] = {
    "columns": ColumnRow,
    "items": ItemRow,
    "rules": RuleRow,
    "terms": TermRow,
    "coefficients": CoefficientRow,
}


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _ascend(*numbers: float | None) -> bool:
    return all(low <= high for low, high in pairwise(number for number in numbers if number is not None))


def check(file: ModelFile) -> None:
    *inputs, target = file.columns
    is_numbers = target.kind == "number"
    _require(file.run.model in LEARNERS, f"there is no model {file.run.model!r}")
    _check_settings(file.run, "regression" if is_numbers else "classification")
    n_classes = len(target.cuts) + 1 if is_numbers else len(target.categories)
    n_items = len(file.items) - n_classes
    _require(1 <= file.version <= VERSION, f"there is no version {file.version}")
    _require([column.side for column in file.columns] == ["input"] * len(inputs) + ["output"], "the target is not last")
    _require(target.kind in ("number", "category") and n_classes and n_items >= 0, "the classes are missing")
    _require(file.run.combiner == LEARNERS[file.run.model].combiner, "the model does not go with its combiner")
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
        is_binned = file.columns[item.column_id].kind in ("number", "date")
        is_set = item.operator in ("in", "not in")
        is_fitting = (bool(item.values) == is_set or item.operator == "not in") and (
            item.operator == "missing" or is_binned != is_set
        )
        _require(
            is_fitting and {item.lower, item.upper, *item.values} <= known[item.column_id],
            f"item {item_id} does not fit its column",
        )
        _require(item.lower is None or item.upper is None or item.lower < item.upper, f"item {item_id} is empty")
        _require(
            len(item.class_counts) == len(item.class_weights or item.class_counts) == n_classes, "a count is missing"
        )
        _require(item.values or file.columns[item.column_id].kind != "basket", f"item {item_id} names no item")
        _require(_ascend(item.minimum, item.maximum), f"the range of item {item_id} is upside down")
        _require(not item.spread or item.mean is not None, f"item {item_id} has a spread and no mean")
    _require(any(any(item.class_weights or item.class_counts) for item in file.items[n_items:]), "all weights are 0")
    _require(any(any(item.class_counts) for item in file.items[n_items:]), "there are no training rows")
    _check_rules(file, n_items, n_classes)
    _check_baseline(file, n_classes)
    _check_lines(file, n_items) if is_numbers else _require(not file.terms, "a classifier has terms")


def _check_settings(run: RunRow, task: str) -> None:
    """They become an estimator's parameters."""
    _require(task in LEARNERS[run.model].options, f"the model does not do {task}")
    for name, option in (declared(LEARNERS[run.model].options[task]) | declared(Aims)).items():
        try:
            option.check(run.settings.get(name, option.default))
        except UsageError:
            _require(False, f"the setting {name} is out of range")


def _check_rules(file: ModelFile, n_items: int, n_classes: int) -> None:
    is_sum = file.run.combiner == "sum"
    is_numbers = file.columns[-1].kind == "number"
    _require(len({tuple(rule.antecedent_ids) for rule in file.rules}) == len(file.rules), "a rule is there twice")
    _require(all(rule.antecedent_ids for rule in file.rules[:-1]), "the default is not last")
    _require(not LEARNERS[file.run.model].has_default or not file.rules[-1].antecedent_ids, "the default is missing")
    n_listed = sum(bool(rule.antecedent_ids) for rule in file.rules)
    _require(
        file.run.n_rules == n_listed
        or (not LEARNERS[file.run.model].counts_every_rule and file.run.n_rules < n_listed),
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


def _check_baseline(file: ModelFile, n_classes: int) -> None:
    spreads, inputs = convert(file.details.get("baseline", []), list[SpreadRow]), file.columns[:-1]
    _require(not spreads or [own.column_id for own in spreads] == [None, *range(len(inputs))], "a baseline is missing")
    is_number = [
        file.columns[-1].kind == "number" or n_classes == 2,
        *(own.kind in ("number", "date") for own in inputs),
    ]
    sizes = [n_classes, *(len(own.categories) for own in inputs)]
    for own, has_cuts, size in zip(spreads, is_number, sizes, strict=False):
        n_bins = len(own.cuts) + 1 if has_cuts else len(own.codes)
        is_whole = len(own.counts) == n_bins + 2 and any(own.counts) and all(code < size for code in own.codes)
        _require(is_whole and _ascend(*own.cuts), "a baseline does not fit its column")


def _check_lines(file: ModelFile, n_items: int) -> None:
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
            _require(_ascend(term.minimum, term.median, term.maximum), "a term's median is outside its range")
        else:
            _require(term.minimum is term.maximum is term.median is None, "an item's term has a range")
            _require(
                term.item_id < n_items and file.items[term.item_id].column_id == term.column_id, "a term has no item"
            )
    if errors := file.details.get("rule_errors"):
        _require(len(convert(errors, list[ErrorRow])) == len(file.rules), "a rule has no training error")
    _require(all(each.term_id < len(file.terms) for each in file.coefficients), "a coefficient has no term")
    _require({each.rule_id or 0 for each in file.coefficients} == set(range(len(file.rules) + 1)), "a rule has no line")
