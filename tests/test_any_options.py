"""Every mining option goes with every other, on every layout and engine."""

import random
from fractions import Fraction

import polars as pl
import pytest

from rulelode import RulelodeError, mine_rules

import generated
from oracles import baskets as oracle


def drawn(rng, items):
    options = {
        "min_confidence": rng.choice([0, 0.5, 0.8]),
        "kind": rng.choice(["frequent", "frequent", "closed", "maximal"]),
        "max_conditions": rng.choice([None, None, 1, 2]),
        "max_length": rng.choice([None, None, 3, 99]),
    }
    further = {"min_support": rng.choice([0.1, 0.25]), "min_improvement": rng.choice([None, None, 0, 0.1])}
    if options["kind"] == "frequent":  # a barred item changes which sets are closed
        further |= rng.choice([{}, {"require_antecedent": [rng.choice(items)]}, {"bar": [rng.choice(items)]}])
    return options, further | {"top_k": rng.choice([None, None, 5]), "engine": rng.choice(["auto", "sql", "bitmap"])}


def by_brute_force(baskets, options, further, classes=None, support_of="all"):
    """A basket's items are (place in item order, label)."""
    counts, support, found = oracle.counts_of(baskets), Fraction(str(further["min_support"])), []
    for consequent in sorted(classes or [None]):
        whole = counts[consequent,] if support_of == "class" else len(baskets)
        found += [
            rule
            for rule in oracle.rules(baskets, max(1, support * whole), **options)
            if consequent is None or rule[1] == (consequent,)
        ]
    least = further["min_improvement"]
    found = [
        rule
        for rule in found
        if oracle.admits([label for _, label in rule[0]], require=further.get("require_antecedent", ()))
        and oracle.admits([label for _, label in rule[0] + rule[1]], bar=further.get("bar", ()))
        and (least is None or 0 < oracle.improvement(rule, counts) >= Fraction(str(least)))
    ]
    found.sort(key=lambda rule: (-rule[2], len(whole := sorted(rule[0] + rule[1])), whole, len(rule[0]), rule[0]))
    if support_of == "class":
        found.sort(key=lambda rule: -Fraction(rule[2], rule[4]))
    return [
        ([label for _, label in left], [label for _, label in right], *figures)
        for left, right, *figures in oracle.ranked(found[: further["top_k"]])
    ]


def mined(rng, frame, **options):
    """From memory or a file, and in half the cases with repeated rows as weights, or as one of two groups."""
    way = rng.choice(["plain", "plain", "weighted", "grouped"])
    if way == "weighted" and "basket" not in options and frame.dtypes != [pl.List(pl.String)]:
        frame, options = frame.group_by(pl.all(), maintain_order=True).len("w"), {**options, "weight": "w"}
    elif way == "grouped":
        frame, options = frame.with_columns(g=pl.lit("only")), {**options, "group_by": "g"}
    frame.write_parquet("t.parquet")
    rules = mine_rules(rng.choice([frame, "t.parquet"]), **options)
    count = pl.col("weight" if "weight" in options else "count")
    sides = (
        (count / pl.col("confidence")).round(),
        (count / pl.col("support") * pl.col("confidence") / pl.col("lift")).round(),
    )
    return rules.select("antecedent", "consequent", n=count, left=sides[0], right=sides[1]).rows()


@pytest.mark.parametrize("seed", range(80))
def test_class_rules(folder, seed):
    rng, frame = random.Random(seed), generated.frame(*generated.table(seed)).fill_null("none")
    baskets = [
        [((place, value), f"{frame.columns[place]}={value}") for place, value in enumerate(row)] for row in frame.rows()
    ]
    options, further = drawn(rng, sorted({label for basket in baskets for _, label in basket[:-1]}))
    support_of = rng.choice(["all", "class"])
    expected = by_brute_force(baskets, options, further, {basket[-1] for basket in baskets}, support_of)
    assert mined(rng, frame, target="y", support_of=support_of, **options, **further) == expected


@pytest.mark.parametrize("seed", range(60))
def test_association_rules(folder, seed):
    rng, baskets = random.Random(seed), [sorted(set(basket))[:6] for basket in generated.baskets(seed) if basket]
    items, lists = sorted({item for basket in baskets for item in basket}), pl.DataFrame({"items": baskets})
    options, further = drawn(rng, items)
    options["max_consequents"] = rng.choice([1, 2])
    frame, layout = rng.choice(
        [
            (lists, {}),
            (lists.with_row_index("id").explode("items"), {"basket": "id", "item": "items"}),
            (lists.select(pl.col("items").list.join(";")), {"item": "items", "item_separator": ";"}),
            (
                lists.select(pl.col("items").list.get(n, null_on_oob=True).alias(f"p{n}") for n in range(6)),
                {"layout": "wide"},
            ),
            (pl.DataFrame({item: [item in basket for basket in baskets] for item in items}), {"layout": "one-hot"}),
        ]
    )
    expected = by_brute_force([[(item, item) for item in basket] for basket in baskets], options, further)
    assert mined(rng, frame, **layout, **options, **further) == expected


@pytest.mark.parametrize(
    "idle", [{"max_length": 99}, {"top_k": 10_000}, {"bar": "tenure_months", "allow": ()}], ids=str
)
def test_no_option_changes_the_types(customers, idle):
    options = {"target": "churned", "min_support": 0.1, "ignore": "customer_id"}
    assert mine_rules(customers, **options, **idle).schema == mine_rules(customers, **options).schema


def test_the_support_of_a_class_needs_classes():
    with pytest.raises(RulelodeError, match="support_of='class' is for rules with a target="):
        mine_rules([["tea", "bun"]], support_of="class", min_support=0.5)


def test_a_run_names_the_engine_that_counted(db, customers):
    wide = pl.DataFrame({f"c{n}": [True] * 9 for n in range(300)})
    wide.write_parquet("wide.parquet")
    runs = [
        db.mine("customers.csv", target="churned", min_support=0.05),
        db.mine("customers.csv", min_support=0.2),
        db.train("customers.csv", target="churned", model="cba"),
        db.mine(customers, target="churned", min_support=0.05, engine="sql"),
        db.mine(customers, target="churned", min_support=0.05),
        db.mine("customers.csv", target="churned", min_support=0.05, engine="bitmap"),
        db.mine("wide.parquet", itemsets=True, min_count=1, max_length=2),
    ]
    engines = dict(db.sql("select run, engine from lode.runs").rows())
    assert [engines[run["run"]] for run in runs] == ["sql"] * 4 + ["bitmap"] * 3
    assert runs[0]["n_rules"] == runs[4]["n_rules"] and runs[-1]["n_itemsets"] == 300 * 301 // 2
