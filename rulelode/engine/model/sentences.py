"""A model's rules as sentences."""

import numpy as np

from rulelode.engine.items import spelling
from rulelode.engine.model.model import Model


def rule_texts(model: Model) -> list[str]:
    """Such as `IF age > 30.5 AND sex=Male THEN income=high`."""
    phrases = {item: model.vocabulary.phrase(item) for item in np.unique(model.rules.antecedents).tolist() if item >= 0}
    texts = []
    for antecedent, outcome in zip(model.rules.antecedents.tolist(), outcomes(model), strict=True):
        conditions = " AND ".join(phrases[item] for item in antecedent if item >= 0)
        texts.append(f"IF {conditions} THEN {outcome}" if conditions else f"OTHERWISE {outcome}")
    return texts


def outcomes(model: Model) -> list[str]:
    """What each rule says: its class, or its interval and line."""
    vocabulary, classes = model.vocabulary, model.rules.classes.tolist()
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
    span = np.nanmax(model.output_intervals["maximum"]) - np.nanmin(model.output_intervals["minimum"])
    largest = (np.abs(model.lines.of_rules) * sizes).max(axis=1) / (span or np.inf)
    digits = np.minimum(6 + np.log10(np.maximum(largest, 1)).astype(int), 17).tolist()
    term_items = np.array([-1, *(-1 if term.item_id is None else term.item_id for term in model.lines.terms)])
    term_columns = np.array([-1, *(-1 if term.item_id is None else term.column_id for term in model.lines.terms)])
    texts = []
    for rule, antecedent in enumerate(model.rules.antecedents):
        items = antecedent[antecedent >= 0]
        never_holds = np.isin(term_columns, vocabulary.item_columns[items]) & ~np.isin(term_items, items)
        line = line_text(np.where(never_holds, 0, model.lines.of_rules[rule]).tolist(), names, digits[rule])
        texts.append(f"{intervals[classes[rule]]}, {target.name} = {line}")
    return texts


def line_text(line: list[float], names: list[str], digits: int) -> str:
    """
    >>> line_text([312.0, 44.2, 0.0, -1 / 3], ["cr", "mn", "t"], 6)
    '312 + 44.2*cr - 0.333333*t'
    """
    terms = [
        f" {'-' if a < 0 else '+'} {abs(a):.{digits}g}*{name}" for a, name in zip(line[1:], names, strict=True) if a
    ]
    return f"{line[0]:.{digits}g}{''.join(terms)}"
