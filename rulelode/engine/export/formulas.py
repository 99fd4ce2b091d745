"""What `model.scoring` works out, as SQL expressions. Sums and look-ups nest, to stay within every engine's limits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from rulelode.engine.export import conditions
from rulelode.engine.export.dialects import Dialect, block, case
from rulelode.engine.export.inputs import Input
from rulelode.engine.items.columns import Item
from rulelode.engine.model import fuzzy
from rulelode.engine.model.model import Model
from rulelode.engine.model.scoring import POINT_STEPS, needed_columns
from rulelode.engine.sources.plan import ReadPlan

_RULE, _TOP, _TOTAL = "rulelode_rule", "rulelode_top", "rulelode_total"
_GROUP = 32
_LISTED_RULES = 200  # that read best as a plain list
_FEW = 3
_DEEPEST = 5


class Step(NamedTuple):
    name: str
    values: dict[str, str]  # by their names in SQL

    def listed(self) -> list[str]:
        return [f"{formula} AS {name}" for name, formula in self.values.items()]


class Formulas:
    def __init__(self, model: Model, plan: ReadPlan, dialect: Dialect) -> None:
        self._model, self._plan, self._dialect, self._number = model, plan, dialect, dialect.double
        used = [item for item in np.unique(model.rules.antecedents).tolist() if item >= 0]
        self._tested = [*used, *(term.item_id for _, term in model.used_terms if term.item_id is not None)]
        self._items = {item: conditions.condition(*model.vocabulary.entry(item), dialect) for item in self._tested}
        self._conditions = [
            " AND ".join(self._items[item] for item in items if item >= 0) for items in model.rules.antecedents.tolist()
        ]

    def steps(self) -> tuple[list[Step], dict[str, str]]:
        """The steps, and each output's formula."""
        model, steps = self._model, self._inputs()
        if model.used_terms:
            steps.append(self._terms())
        if not model.is_additive:
            steps.append(Step("matched", {_RULE: self._first_match()}))
        rule_id = "CAST(NULL AS INTEGER)" if model.is_additive else _RULE
        if model.fuzzy:
            steps += self._softmax(self._activations(model.fuzzy), fuzzy.TIE_BREAK * model.fuzzy.preference)
        if model.lines is not None:
            steps.append(Step("summed", {"rulelode_sum": self._value()}))
            return steps, {"prediction": self._clipped("rulelode_sum", *model.target_range), "rule_id": rule_id}
        classes = range(model.vocabulary.target.n_values)
        if model.is_additive:
            steps += self._softmax([self._points(class_id) for class_id in classes], np.zeros(len(classes)))
        steps.append(Step("shares", {f"rulelode_p{class_id}": self._probability(class_id) for class_id in classes}))
        shares = {f"probability_{label}": f"rulelode_p{i}" for i, label in enumerate(model.vocabulary.classes)}
        return steps, {"prediction": self._class(), "rule_id": rule_id, **shares}

    def _inputs(self) -> list[Step]:
        """A column that needs cleaning takes several steps, and all the columns take theirs side by side."""
        tested: dict[int, list[Item]] = defaultdict(list)
        for item in map(self._model.vocabulary.items.__getitem__, self._tested):
            tested[item.column_id].append(item)
        by_column = (
            Input(column_id, column, tested[column_id], self._plan, self._dialect).steps()
            for column_id, column in needed_columns(self._model).items()
        )
        *cleaning, last = [reduce(or_, values) for values in zip_longest(*by_column, fillvalue={})] or [{}]
        return [*(Step(f"cleaning{n}", values) for n, values in enumerate(cleaning, 1)), Step("inputs", last)]

    def _terms(self) -> Step:
        values = {}
        for place, term in self._model.used_terms:
            if term.item_id is None:
                own = self._numeric(term.column_id, term.median or 0.0)
                held = self._clipped(own, term.minimum or 0.0, term.maximum or 0.0)
                values[f"rulelode_x{place}"] = f"{held} - ({self._dialect.cut(term.origin)})" if term.origin else held
            else:
                values[f"rulelode_x{place}"] = self._as_double(
                    f"CASE WHEN {self._items[term.item_id]} THEN 1 ELSE 0 END"
                )
        return Step("terms", values)

    def _first_match(self) -> str:
        antecedents = self._model.rules.antecedents.tolist()
        columns = self._model.vocabulary.item_columns.tolist()
        rules = [
            (rule, {columns[item]: item for item in items if item >= 0}) for rule, items in enumerate(antecedents, 1)
        ]
        if len(rules) <= _LISTED_RULES:
            return self._first_among(rules, "", _DEEPEST)
        none = str(len(rules) + 1)
        return f"NULLIF({self._first_among(rules, none, 0)}, {none})"

    def _first_among(self, rules: list[tuple[int, dict[int, int]]], otherwise: str, depth: int) -> str:
        """From each rule's untested items by column. A long list branches on columns, whose items never overlap."""
        if (end := next((place for place, (_, items) in enumerate(rules) if not items), None)) is not None:
            rules, otherwise = rules[:end], str(rules[end][0])
        firsts = []
        while len(rules) > _FEW and depth < _DEEPEST:
            column, n_testing = Counter(column for _, items in rules for column in items).most_common(1)[0]
            if n_testing <= _FEW:
                break
            branches: dict[Any, list] = defaultdict(list)
            for rule, items in rules:
                branches[items.get(column)].append((rule, {own: item for own, item in items.items() if own != column}))
            rules = branches.pop(None, [])
            whens = [
                f"WHEN {self._items[item]} THEN {self._first_among(own, otherwise, depth + 1)}"
                for item, own in branches.items()
            ]
            firsts.append(case("", whens, otherwise))
        if rules:
            whens = [
                f"WHEN {' AND '.join(map(self._items.__getitem__, items.values()))} THEN {rule}"
                for rule, items in rules
            ]
            firsts.append(case("", whens, otherwise))
        least = self._dialect.least
        return _nested(firsts or [otherwise], lambda some: f"{least}({block(some, ',')})" if some[1:] else some[0])

    def _of_rule(self, numbers: list[float]) -> str:
        """The number for the rule that matched. Many go in one literal, which costs a planner nothing."""
        if len(numbers) <= _LISTED_RULES:
            return _looked_up(list(map(self._number, numbers)))
        return self._dialect.element(numbers, _RULE)

    def _points(self, class_id: int) -> str:
        amounts = self._model.outputs[:, class_id].tolist()
        total = self._added([self._number(amount) if amount else None for amount in amounts])
        return f"ROUND({total} * {self._number(POINT_STEPS)}) / {self._number(POINT_STEPS)}" if any(amounts) else total

    def _added(self, amounts: Sequence[str | None]) -> str:
        """The sum of what the matching rules add, with the base first."""
        parts = [
            f"CASE WHEN {test} THEN {amount} ELSE 0 END" if test else amount
            for test, amount in zip(self._conditions, amounts, strict=True)
            if amount
        ]
        return self._as_double(_sum([*parts[-1:], *parts[:-1]]))

    def _activations(self, rules: fuzzy.Fuzzy) -> list[str]:
        logs = []
        for curves in rules.curves:
            log = self._as_double("0")
            for column_id, mean, spread in curves:
                held = self._clipped(self._numeric(column_id, mean), *fuzzy.reach(mean, spread))
                distance = f"(({held} - ({self._dialect.cut(mean)})) / {self._dialect.cut(spread)})"
                log += f" - {distance} * {distance} / 2"
            logs.append(log)
        return logs

    def _softmax(self, logs: list[str], handicaps: np.ndarray) -> list[Step]:
        """After these steps, the share of each is its `rulelode_odds` over the total."""
        names, odds = [f"rulelode_log{place}" for place in range(len(logs))], {}
        for place, handicap in enumerate(handicaps.tolist()):
            below = f"{names[place]} - {_TOP}" + (f" - {self._number(handicap)}" if handicap else "")
            odds[f"rulelode_odds{place}"] = f"CASE WHEN {below} < {fuzzy.NEGLIGIBLE_LOG} THEN 0 ELSE EXP({below}) END"
        return [
            Step("logs", dict(zip(names, logs, strict=True))),
            Step("highest", {_TOP: self._greatest(names)}),
            Step("odds", odds),
            Step("totalled", {_TOTAL: _sum(list(odds))}),
        ]

    def _probability(self, class_id: int) -> str:
        model = self._model
        if model.is_additive:
            return f"rulelode_odds{class_id} / {_TOTAL}"
        of_rules = self._of_rule(model.outputs[:, class_id].tolist())
        if not model.fuzzy:
            return self._as_double(of_rules)
        places = np.flatnonzero(model.rules.classes[model.fuzzy.rules] == class_id)
        unmatched = f"rulelode_odds{places[0]} / {_TOTAL}" if len(places) else "0"
        return self._as_double(case("", [f"WHEN {_RULE} IS NULL THEN {unmatched}"], of_rules))

    def _class(self) -> str:
        model, target = self._model, self._model.vocabulary.target
        labels = [conditions.label_of(target, label, self._dialect) for label in target.categories]
        if model.decision and model.decision.threshold is not None:
            positive = model.decision.positive
            others = {f"rulelode_p{i}": label for i, label in enumerate(labels) if i != positive} or {"0": labels[0]}
            alert = (
                f"WHEN rulelode_p{positive} >= {self._dialect.cut(model.decision.threshold)} THEN {labels[positive]}"
            )
            return case("", [alert], self._highest(others))
        if len(model.rules) <= _LISTED_RULES and not model.is_additive:
            of_rules = _looked_up([labels[class_id] for class_id in model.rules.classes.tolist()])
        else:  # the class that wins always has the highest probability
            of_rules = self._highest({f"rulelode_p{i}": label for i, label in enumerate(labels)})
        if not model.fuzzy:
            return of_rules
        choices = {f"rulelode_odds{i}": labels[own] for i, own in enumerate(model.rules.classes[model.fuzzy.rules])}
        return case("", [f"WHEN {_RULE} IS NULL THEN {self._highest(choices)}"], of_rules)

    def _value(self) -> str:
        model = self._model
        assert model.lines is not None
        lines = [self._line(line) for line in model.lines.centred.tolist()]
        if model.is_additive:
            return self._added(lines)
        if not model.fuzzy:
            return _looked_up(lines)
        weighed = _sum([f"rulelode_odds{i} / {_TOTAL} * {lines[rule]}" for i, rule in enumerate(model.fuzzy.rules)])
        return case("", [f"WHEN {_RULE} IS NULL THEN {weighed}"], _looked_up(lines))

    def _line(self, line: list[float]) -> str:
        slopes = [f"{self._number(slope)} * rulelode_x{place}" for place, slope in enumerate(line) if place and slope]
        return _nested([self._number(line[0]), *slopes], lambda some: f"({' + '.join(some)})")

    def _highest(self, choices: dict[str, str]) -> str:
        """The choice of the first among the highest values."""
        *firsts, (_, last) = choices.items()
        whens = [f"WHEN {value} THEN {choice}" for value, choice in firsts]
        return case(self._greatest(list(choices)), whens, last) if whens else last

    def _greatest(self, values: list[str]) -> str:
        return _nested(values, lambda some: f"{self._dialect.greatest}({', '.join(some)})" if some[1:] else some[0])

    def _numeric(self, column_id: int, missing: float) -> str:
        name = self._dialect.identifier(self._model.vocabulary.columns[column_id].name)
        return f"COALESCE({self._dialect.factor.format(name)}, {self._dialect.cut(missing)})"

    def _clipped(self, value: str, low: float, high: float) -> str:
        dialect = self._dialect
        return f"{dialect.least}({dialect.greatest}({value}, {dialect.cut(low)}), {dialect.cut(high)})"

    def _as_double(self, value: str) -> str:
        return f"CAST({value} AS {self._dialect.double_type})"


def _looked_up(values: Sequence[str], first: int = 1) -> str:
    """The value for the rule that matched. A long list is halved, so that a row passes few tests."""
    if len(set(values)) == 1:
        return values[0]
    if len(values) <= _GROUP:
        return case(_RULE, [f"WHEN {rule} THEN {value}" for rule, value in enumerate(values, first)])
    size = -(-len(values) // 8)
    starts = range(0, len(values), size)
    return case(
        "", [f"WHEN {_RULE} < {first + i + size} THEN {_looked_up(values[i : i + size], first + i)}" for i in starts]
    )


def _sum(parts: list[str]) -> str:
    return _nested(parts, lambda some: f"({block([some[0], *(f'+ {part}' for part in some[1:])])})") if parts else "0"


def _nested(parts: list[str], combine: Callable[[list[str]], str]) -> str:
    while len(parts) > _GROUP:
        parts = [combine(parts[start : start + _GROUP]) for start in range(0, len(parts), _GROUP)]
    return combine(parts)
