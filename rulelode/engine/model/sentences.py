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
    return [
        f"{intervals[class_id]}, {target.name} = {line_text(line, names)}"
        for class_id, line in zip(classes, model.lines.of_rules.tolist(), strict=True)
    ]


def line_text(line: list[float], names: list[str]) -> str:
    """
    >>> line_text([312.0, 44.2, 0.0, -1 / 3], ["cr", "mn", "t"])
    '312 + 44.2*cr - 0.333333*t'
    """
    terms = zip(line[1:], names, strict=True)
    return f"{line[0]:.6g}" + "".join(f" {'-' if a < 0 else '+'} {abs(a):.6g}*{name}" for a, name in terms if a)
