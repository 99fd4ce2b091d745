"""Finding the first rule that matches, and its outputs, in SQL. Long lists nest, to stay within engines' limits."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from rulelode.engine.dialects.dialects import block, case
from rulelode.engine.model.formulas import GROUP, Formulas, nested

RULE = "rulelode_rule"
LISTED_RULES = 200  # that read best as a plain list
_FEW = 3
_DEEPEST = 5


def first_match(sql: Formulas) -> str:
    antecedents = sql.model.rules.antecedents.tolist()
    columns = sql.model.vocabulary.item_columns.tolist()
    rules = [(rule, {columns[item]: item for item in items if item >= 0}) for rule, items in enumerate(antecedents, 1)]
    if len(rules) <= LISTED_RULES:
        return _first_among(sql, rules, "", _DEEPEST)
    none = str(len(rules) + 1)
    return f"NULLIF({_first_among(sql, rules, none, 0)}, {none})"


def _first_among(sql: Formulas, rules: list[tuple[int, dict[int, int]]], otherwise: str, depth: int) -> str:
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
            f"WHEN {sql.items[item]} THEN {_first_among(sql, own, otherwise, depth + 1)}"
            for item, own in branches.items()
        ]
        firsts.append(case("", whens, otherwise))
    if rules:
        whens = [
            f"WHEN {' AND '.join(map(sql.items.__getitem__, items.values()))} THEN {rule}" for rule, items in rules
        ]
        firsts.append(case("", whens, otherwise))
    least = sql.dialect.least
    return nested(firsts or [otherwise], lambda some: f"{least}({block(some, ',')})" if some[1:] else some[0])


def number_of_rule(sql: Formulas, numbers: list[float]) -> str:
    """The number for the rule that matched. Many go in one literal, which costs a planner nothing."""
    if len(numbers) <= LISTED_RULES:
        return looked_up(list(map(sql.dialect.double, numbers)))
    return sql.dialect.element(numbers, RULE)


def looked_up(values: Sequence[str], first: int = 1) -> str:
    """The value for the rule that matched. A long list is halved, so that a row passes few tests."""
    if len(set(values)) == 1:
        return values[0]
    if len(values) <= GROUP:
        return case(RULE, [f"WHEN {rule} THEN {value}" for rule, value in enumerate(values, first)])
    size = -(-len(values) // 8)
    starts = range(0, len(values), size)
    return case(
        "", [f"WHEN {RULE} < {first + i + size} THEN {looked_up(values[i : i + size], first + i)}" for i in starts]
    )
