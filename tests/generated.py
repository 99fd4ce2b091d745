"""Seeded random tables."""

import random

import polars as pl


def table(seed, max_rows=90, max_columns=6):
    """Rows of categories and their classes, with missing values, dependent columns and a noisy signal."""
    rng = random.Random(seed)
    n_rows, n_columns = rng.randint(8, max_rows), rng.randint(1, max_columns)
    names = ["p", "q", "r", "s"][: rng.randint(2, 4)]
    domains = [rng.sample(["a", "b", "c", "d", None], rng.choice([1, 2, 2, 3, 3, 4])) for _ in range(n_columns)]
    noise, dependent = rng.choice([0, 0.2, 0.6]), rng.random() < 0.4
    outcomes, rows, classes = {}, [], []
    for _ in range(n_rows):
        row = [rng.choice(domain) for domain in domains]
        if dependent and n_columns > 2 and row[1] == domains[1][0]:
            row[-1] = "z"
        outcome = outcomes.setdefault(tuple(row[:2]), rng.choice(names))
        rows.append(tuple(row))
        classes.append(rng.choice(names) if rng.random() < noise else outcome)
    classes[:2] = names[:2]
    return rows, classes


def thresholds(seed):
    rng = random.Random(-seed)
    return {
        "min_support": rng.choice([0.01, 0.05, 0.1, 0.25]),
        "support_of": rng.choice(["all", "class"]),
        "min_confidence": rng.choice([0, 0.3, 0.5, 0.75, 1]),
        "max_conditions": rng.choice([1, 2, 3, 4, None]),
    }


def frame(rows, classes=None):
    inputs = pl.DataFrame(rows, schema={f"c{column}": pl.String for column in range(len(rows[0]))}, orient="row")
    return inputs if classes is None else inputs.with_columns(y=pl.Series(classes))


def baskets(seed):
    """Dense or sparse baskets with repeats, empty ones, and items that always go together."""
    rng = random.Random(seed)
    items = [f"i{number:02}" for number in range(rng.choice([4, 7, 9, 40]))]
    weights, longest = [rng.random() ** 2 + 0.05 for _ in items], rng.choice([3, 6]) if len(items) > 9 else 12
    found = [rng.choices(items, weights, k=rng.randint(0, longest)) for _ in range(rng.choice([6, 40, 150]))]
    everywhere = ["i02"] * (rng.random() < 0.2)
    return [[*basket, *["i01"] * ("i00" in basket), *everywhere] for basket in [items[:4], *found]]
