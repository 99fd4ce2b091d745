"""What models write their SQL with: a query's steps, the conditions of their rules, and sums and shares."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from itertools import zip_longest
from operator import or_
from typing import NamedTuple

import numpy as np

from rulelode.engine.data.items.columns import Item
from rulelode.engine.dialects import conditions
from rulelode.engine.dialects.dialects import Dialect, block, case
from rulelode.engine.dialects.inputs import Input
from rulelode.engine.model.fuzzy import NEGLIGIBLE_LOG
from rulelode.engine.model.model import Model
from rulelode.engine.sources.plan import ReadPlan

GROUP = 32  # parts of one expression, past which it nests
_TOP, _TOTAL = "rulelode_top", "rulelode_total"


class Step(NamedTuple):
    name: str
    values: dict[str, str]  # by their names in SQL

    def listed(self) -> list[str]:
        return [f"{formula} AS {name}" for name, formula in self.values.items()]


class Formulas:
    """Its first steps read the model's columns. Each later one may use the names of those before it."""

    def __init__(self, model: Model, plan: ReadPlan, dialect: Dialect) -> None:
        self.model, self.dialect = model, dialect
        used = [item for item in np.unique(model.rules.antecedents).tolist() if item >= 0]
        tested = [*used, *(term.item_id for _, term in model.used_terms if term.item_id is not None)]
        self.items = {item: conditions.condition(*model.vocabulary.entry(item), dialect) for item in tested}
        self.steps = self._inputs(tested, plan)

    def add(self, name: str, values: dict[str, str]) -> None:
        self.steps.append(Step(name, values))

    def softmax(self, logs: list[str], handicaps: np.ndarray) -> tuple[list[str], list[str]]:
        """Adds the steps for it, and returns the odds and the share of each."""
        names, odds = [f"rulelode_log{place}" for place in range(len(logs))], {}
        for place, handicap in enumerate(handicaps.tolist()):
            below = f"{names[place]} - {_TOP}" + (f" - {self.dialect.double(handicap)}" if handicap else "")
            odds[f"rulelode_odds{place}"] = f"CASE WHEN {below} < {NEGLIGIBLE_LOG} THEN 0 ELSE EXP({below}) END"
        self.add("logs", dict(zip(names, logs, strict=True)))
        self.add("highest", {_TOP: self._greatest(names)})
        self.add("odds", odds)
        self.add("totalled", {_TOTAL: summed(list(odds))})
        return list(odds), [f"{name} / {_TOTAL}" for name in odds]

    @property
    def labels(self) -> list[str]:
        """Of the classes."""
        target = self.model.vocabulary.target
        return [conditions.label_of(target, label, self.dialect) for label in target.categories]

    def class_columns(self, probabilities: list[str], rule_id: str, favoured: Callable[[str], str]) -> dict[str, str]:
        """A classifier's scores. `favoured` gives a row's class without a threshold, from the likeliest."""
        names, decision = [f"rulelode_p{place}" for place in range(len(probabilities))], self.model.decision
        self.add("shares", dict(zip(names, probabilities, strict=True)))
        labels = dict(zip(names, self.labels, strict=True))
        if decision and decision.threshold is not None:
            positive = labels.pop(names[decision.positive])
            alert = f"WHEN {names[decision.positive]} >= {self.dialect.cut(decision.threshold)} THEN {positive}"
            prediction = case("", [alert], self.highest(labels or {"0": positive}))
        else:
            prediction = favoured(self.highest(labels))
        shares = {
            f"probability_{label}": name for label, name in zip(self.model.vocabulary.classes, names, strict=True)
        }
        return {"prediction": prediction, "rule_id": rule_id, **shares}

    def highest(self, choices: dict[str, str]) -> str:
        """The choice of the first among the highest values."""
        *firsts, (_, last) = choices.items()
        whens = [f"WHEN {value} THEN {choice}" for value, choice in firsts]
        return case(self._greatest(list(choices)), whens, last) if whens else last

    def numeric(self, column_id: int, missing: float) -> str:
        name = self.dialect.identifier(self.model.vocabulary.columns[column_id].name)
        return f"COALESCE({self.dialect.factor.format(name)}, {self.dialect.cut(missing)})"

    def clipped(self, value: str, low: float, high: float) -> str:
        dialect = self.dialect
        return f"{dialect.least}({dialect.greatest}({value}, {dialect.cut(low)}), {dialect.cut(high)})"

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.dialect.double_type})"

    def _greatest(self, values: list[str]) -> str:
        return nested(values, lambda some: f"{self.dialect.greatest}({', '.join(some)})" if some[1:] else some[0])

    def _inputs(self, item_ids: list[int], plan: ReadPlan) -> list[Step]:
        """A column that needs cleaning takes several steps, and all the columns take theirs side by side."""
        tested: dict[int, list[Item]] = defaultdict(list)
        for item in map(self.model.vocabulary.items.__getitem__, item_ids):
            tested[item.column_id].append(item)
        by_column = (
            Input(column_id, column, tested[column_id], plan, self.dialect).steps()
            for column_id, column in self.model.needed_columns().items()
        )
        *cleaning, last = [reduce(or_, values) for values in zip_longest(*by_column, fillvalue={})] or [{}]
        return [*(Step(f"cleaning{n}", values) for n, values in enumerate(cleaning, 1)), Step("inputs", last)]


def summed(parts: list[str]) -> str:
    return nested(parts, lambda some: f"({block([some[0], *(f'+ {part}' for part in some[1:])])})") if parts else "0"


def nested(parts: list[str], combine: Callable[[list[str]], str]) -> str:
    while len(parts) > GROUP:
        parts = [combine(parts[start : start + GROUP]) for start in range(0, len(parts), GROUP)]
    return combine(parts)
