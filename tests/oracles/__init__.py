"""Each definition written the slow, obvious way. Nothing here imports rulelode.

A table is a list of rows, each a tuple of categories with None for missing. An item is (column, value).
"""

from collections import Counter


def item_order(item):
    column, value = item
    return column, value is None, value or ""


def matches(antecedent, row):
    return all(row[column] == value for column, value in antecedent)


def labels(antecedent):
    return [f"c{column} is missing" if value is None else f"c{column}={value}" for column, value in antecedent]


def majority(classes, training_classes):
    """A tie goes to the commonest training class, then the first."""
    here, overall = Counter(classes), Counter(training_classes)
    return min(overall, key=lambda label: (-here[label], -overall[label], label))


def first_match(rule_list, row):
    return next(position for position, (antecedent, _) in enumerate(rule_list) if matches(antecedent, row))
