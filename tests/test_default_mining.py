"""What `mine` gives with no thresholds, the measures that choose a top, and what it shows first."""

import json
import random
import re
from fractions import Fraction
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from rulelode import Note, RulelodeError, mine_rules

import generated
from oracles import baskets as oracle


def strongest(baskets, measure, classes=None, improving=False, min_count=1, **options):
    counts, n = oracle.counts_of(baskets), len(baskets)
    found = [
        rule
        for rule in oracle.rules(baskets, min_count, **{"min_confidence": 0, **options})
        if (classes is None or rule[1][0] in classes) and (not improving or oracle.improvement(rule, counts) > 0)
    ]
    found.sort(key=lambda rule: (-rule[2], len(whole := sorted(rule[0] + rule[1])), whole, len(rule[0]), rule[0]))
    strength = {"leverage": lambda r: r[2] * n - r[3] * r[4], "lift": lambda r: Fraction(r[2], r[3] * r[4])}[measure]
    return [
        ([own for _, own in left], [own for _, own in right])
        for left, right, *_ in sorted(found, key=strength, reverse=True)
    ]


def table_of(seed):
    frame = generated.frame(*generated.table(seed, max_columns=5)).fill_null("none")
    names = frame.columns
    return frame, [
        [((place, value), f"{names[place]}={value}") for place, value in enumerate(row)] for row in frame.rows()
    ]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("target", ["y", None])
def test_the_default_is_the_improving_rules_of_highest_leverage(seed, target):
    frame, baskets = table_of(seed)
    expected = strongest(baskets, "leverage", target and {basket[-1] for basket in baskets}, improving=True)
    assert mine_rules(frame, target=target)["antecedent", "consequent"].rows() == expected[:1000]


@pytest.mark.parametrize("seed", range(60))
def test_a_top_by_any_measure(seed):
    rng, (frame, baskets) = random.Random(seed), table_of(seed)
    target, measure, top_k = (
        rng.choice(["y", None]),
        rng.choice(["leverage", "leverage", "lift"]),
        rng.choice([1, 7, 40]),
    )
    options = {"max_conditions": rng.choice([None, 2]), "kind": rng.choice(["frequent", "frequent", "closed"])}
    options |= rng.choice([{}, {"min_confidence": 0.6}, {"min_count": 3}])
    improving, classes = rng.random() < 0.5, target and {basket[-1] for basket in baskets}
    further = {"min_improvement": 0 if improving else None, "engine": "sql" if seed % 10 == 0 else "auto"}
    if target and seed % 3 == 0:
        classes, further["positive"] = {baskets[0][-1]}, frame["y"][0]
    if seed % 4 == 0:
        frame, further["weight"] = frame.group_by(pl.all(), maintain_order=True).len("w"), "w"
    found = mine_rules(frame, target=target, top_k=top_k, rank_by=measure, **options, **further)
    assert (
        found["antecedent", "consequent"].rows() == strongest(baskets, measure, classes, improving, **options)[:top_k]
    )


def test_the_length_limit_is_stated_and_stored(db):
    frame = pl.DataFrame(np.random.default_rng(0).integers(0, 2, (300, 14)).astype(str))
    for limit, max_results in ((3, None), (2, 12_000)):
        with pytest.warns(Note, match=f"at most {limit} conditions"):
            run = db.mine(frame, max_results=max_results)["run"]
        assert json.loads(db.view("runs", run)["settings"].item())["max_conditions"] == limit
        assert db.rules(run)["antecedent"].list.len().max() == limit


def test_top_k_alone_is_by_support_among_confident_rules(customers):
    found = mine_rules(customers.drop("customer_id"), target="churned", top_k=20)
    every = mine_rules(customers.drop("customer_id"), target="churned", min_count=found["count"].min())
    assert found["confidence"].min() >= 0.5 and sorted(found["count"]) == sorted(every["count"])[-20:]


@pytest.mark.parametrize("options", ["", "--min-support 0.01", "--target churned", "--target churned --min-count 5"])
def test_the_rules_shown_first_differ(cli, db, customers, options):
    db.load(customers.drop("customer_id").with_columns(same=pl.col("contract") + "!"), name="t")
    shown = re.findall(r"^ *(\d+) +IF ", cli(f"mine t {options} --name m").stdout, re.M)
    rules = db.rules("m", where=f"rule_id in ({', '.join(shown)})")
    rows = [set(db.sql(f"select rowid from t where {own}").to_series()) for own in rules["predicate"]]
    assert len(rows) >= 3 and rules["lift"].min() > 1
    assert max(len(one & other) / len(one | other) for one, other in combinations(rows, 2)) <= 0.5


def test_ids_make_no_rules_by_default(customers):
    found = mine_rules(customers[:300])
    assert found.height and not any("customer_id" in item for item in found["antecedent"].explode())


def test_a_numeric_target_needs_bins(db):
    frame = pl.DataFrame({"route": [*"ab"] * 50}).with_columns(delay=pl.row_index() % 2 * 100 + pl.row_index() // 2)
    for options in ({}, {"min_support": 0.1}):
        with pytest.raises(RulelodeError, match=r"is a number.*segments"):
            mine_rules(frame, target="delay", **options)
    db.mine(frame, target="delay", cuts={"delay": [60]}, name="m")
    assert db.rules("m")["antecedent", "consequent"].rows() == [
        (["route=a"], ["delay<=60"]),
        (["route=b"], ["delay>60"]),
    ]
    assert db.evaluate("m", frame)["held"] == 2
    assert db.evaluate("m", frame.with_columns(pl.col("delay").reverse()))["failed"] == 2
    assert mine_rules(frame, target="delay", bins="quantile", n_bins=2)["confidence"].to_list() == [1, 1]
    assert mine_rules(frame, target="delay", categorical="delay").height == 100
    assert mine_rules(frame.with_columns(pl.col("delay") // 100), target="delay", bins="width", positive=1).height == 1


def test_a_rare_class_gets_its_share(data):
    found = mine_rules(data / "census/census_income_train.parquet", target="income")
    assert 200 < (found["consequent"].list.first() == "income=50000+.").sum() < found.height == 1000
