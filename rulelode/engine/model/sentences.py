"""A model's rules as sentences."""

from collections.abc import Sequence

import numpy as np

from rulelode.engine.items import spelling
from rulelode.engine.model.model import Model


def rule_texts(model: Model) -> list[str]:
    """Such as `IF age > 30.5 AND sex=Male THEN income=high`."""
    default = "ALWAYS" if model.is_additive else "OTHERWISE"
    return [
        f"IF {conditions} THEN {outcome}" if conditions else f"{default} {outcome}"
        for conditions, outcome in zip(condition_texts(model), outcomes(model), strict=True)
    ]


def condition_texts(model: Model) -> list[str]:
    phrases = {item: model.vocabulary.phrase(item) for item in np.unique(model.rules.antecedents).tolist() if item >= 0}
    return [" AND ".join(phrases[item] for item in items if item >= 0) for items in model.rules.antecedents.tolist()]


def outcomes(model: Model) -> list[str]:
    """What each rule says: its class or points, or its line."""
    vocabulary, classes = model.vocabulary, model.rules.classes.tolist()
    if model.lines is None and model.is_additive:
        return [_points_text(points, vocabulary.classes) for points in model.outputs.tolist()]
    if model.lines is None:
        labels = [vocabulary.label(len(vocabulary.items) + class_id) for class_id in range(len(vocabulary.classes))]
        return [labels[class_id] for class_id in classes]
    target = vocabulary.target
    names = [
        term.name(vocabulary) if term.item_id is None else f"[{term.name(vocabulary)}]" for term in model.lines.terms
    ]
    intervals = [
        f"{spelling.bound(target, low)} <= {target.name} <= {spelling.bound(target, high)}"
        for low, high in model.output_intervals[["minimum", "maximum"]].tolist()
    ]
    # Enough digits that a calculator agrees to a millionth of the target's range, even where large terms cancel.
    sizes = np.array([1, *(max(abs(term.minimum or 1), abs(term.maximum or 1)) for term in model.lines.terms)])
    span = np.ptp(model.target_range)
    largest = (np.abs(model.lines.of_rules) * sizes).max(axis=1) / (span or np.inf)
    digits = np.minimum(6 + np.log10(np.maximum(largest, 1)).astype(int), 17).tolist()
    term_items = np.array([-1, *(-1 if term.item_id is None else term.item_id for term in model.lines.terms)])
    term_columns = np.array([-1, *(-1 if term.item_id is None else term.column_id for term in model.lines.terms)])
    texts = []
    for rule, antecedent in enumerate(model.rules.antecedents):
        items = antecedent[antecedent >= 0]
        never_holds = (
            (not model.is_additive)
            & np.isin(term_columns, vocabulary.item_columns[items])
            & ~np.isin(term_items, items)
        )
        line = line_text(np.where(never_holds, 0, model.lines.of_rules[rule]).tolist(), names, digits[rule])
        texts.append(f"add {line}" if model.is_additive else f"{intervals[classes[rule]]}, {target.name} = {line}")
    return texts


def _points_text(points: list[float], classes: Sequence[str]) -> str:
    """
    >>> _points_text([0.0, -0.5, 1.25], ["a", "b", "c"])
    '+1.25 for c, -0.5 for b'
    """
    scored = sorted(((amount, name) for amount, name in zip(points, classes, strict=True) if amount), reverse=True)
    return ", ".join(f"{amount:+g} for {name}" for amount, name in scored) or "0"


def line_text(line: list[float], names: list[str], digits: int) -> str:
    """
    >>> line_text([312.0, 44.2, 0.0, -1 / 3], ["cr", "mn", "t"], 6)
    '312 + 44.2*cr - 0.333333*t'
    """
    terms = [
        f" {'-' if a < 0 else '+'} {abs(a):.{digits}g}*{name}" for a, name in zip(line[1:], names, strict=True) if a
    ]
    return f"{line[0]:.{digits}g}{''.join(terms)}"
