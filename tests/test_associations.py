import json
import math
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from rulelode import RulelodeError, mine_itemsets, mine_rules
from rulelode.engine.counting import walk
from rulelode.sql.measures import MEASURES

import generated
from oracles import baskets as oracle


def listed(frame):
    rows = frame["antecedent", "consequent", "count", "antecedent_count", "consequent_count"].rows()
    return [(tuple(left), tuple(right), *counts) for left, right, *counts in rows]


def settings(seed):
    rng = random.Random(-seed)
    return {
        "min_count": rng.choice([2, 3, 6]),
        "min_confidence": rng.choice([0, 0.5, 0.75, 1]),
        "kind": rng.choice(["frequent", "frequent", "closed", "maximal"]),
        "max_consequents": rng.choice([1, 1, 2, 9]),
        "max_conditions": rng.choice([None, None, 1, 2]),
        "max_length": rng.choice([None, None, 3]),
    }


@pytest.mark.parametrize("seed", range(80))
def test_rules_equal_brute_force(seed):
    baskets, options = generated.baskets(seed), settings(seed)
    found = mine_rules(baskets, engine="sql" if seed % 5 == 0 else "bitmap", **options)
    assert listed(found) == oracle.ranked(oracle.rules(baskets, **options))


@pytest.mark.parametrize("seed", range(80))
def test_constraints_equal_filtering(seed):
    rng, baskets = random.Random(seed), generated.baskets(seed)
    a, b, c, d = rng.sample(["i00", "i01", "i02", "i03"], 4)
    left = rng.choice([{}, {"require": [a]}, {"allow": [a, b, c]}, {"bar": [b]}, {"require": [a], "bar": [c]}])
    right = rng.choice([{}, {"require": [b]}, {"allow": [b, c]}, {"bar": [a, d]}])
    either = rng.choice([{}, {}, {"require": [b]}, {"bar": [d]}])
    wishes = {
        **{f"{k}_antecedent": v for k, v in left.items()},
        **{f"{k}_consequent": v for k, v in right.items()},
        **either,
    }
    options = {**settings(seed), "kind": "frequent"}
    expected = [
        rule
        for rule in oracle.rules(baskets, **options)
        if oracle.admits(rule[0], **left)
        and oracle.admits(rule[1], **right)
        and oracle.admits(rule[0] + rule[1], **either)
    ]
    assert listed(mine_rules(baskets, **options, **wishes)) == oracle.ranked(expected)


@pytest.mark.parametrize("seed", range(30))
def test_top_k_is_exact(seed):
    baskets, top_k = generated.baskets(seed), [1, 7, 150][seed % 3]
    options = {"min_confidence": [0.5, 0.9][seed % 2], "max_consequents": 1 + (seed % 5 == 0)}
    assert listed(mine_rules(baskets, top_k=top_k, **options)) == oracle.ranked(
        oracle.rules(baskets, 1, **options)[:top_k]
    )


def test_top_k_survives_astronomical_ties():
    found = listed(mine_rules([list(range(100))] * 2 + [[98, 99]], top_k=4, engine="bitmap"))
    assert [rule[:3] for rule in found] == [
        (("98",), ("99",), 3),
        (("99",), ("98",), 3),
        (("0",), ("1",), 2),
        (("1",), ("0",), 2),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_improvement_is_over_every_sub_rule(seed):
    baskets, options, least = generated.baskets(seed), settings(seed), [0, 0.1][seed % 2]
    counts = oracle.counts_of(baskets)
    gains = {rule: oracle.improvement(rule, counts) for rule in oracle.ranked(oracle.rules(baskets, **options))}
    expected = {rule: float(gain) for rule, gain in gains.items() if gain > 0 and gain >= Fraction(str(least))}
    found = mine_rules(baskets, min_improvement=least, **options)
    assert listed(found) == list(expected)
    assert found["improvement"].to_list() == pytest.approx(list(expected.values()))


def test_measures_agree_with_mlxtend_scipy_and_the_view(db):
    from mlxtend.frequent_patterns import apriori, association_rules

    flags = pd.DataFrame(np.random.default_rng(0).random((60, 5)) < 0.55, columns=list("abcde"))
    ours = mine_rules(flags, min_support=0.1, min_confidence=0, max_consequents=4, measures="all")
    theirs = association_rules(apriori(flags, 0.1, use_colnames=True), len(flags), min_threshold=0)
    theirs = {
        (tuple(sorted(row["antecedents"])), tuple(sorted(row["consequents"]))): row for _, row in theirs.iterrows()
    }
    assert len(theirs) == ours.height > 50
    same = ["support", "confidence", "lift", "leverage", "conviction", "jaccard", "kulczynski", "certainty"]
    for rule, row in zip(listed(ours), ours.iter_rows(named=True), strict=True):
        left, right, both, n_left, n_right = rule
        expected = {
            ours: theirs[left, right][name]
            for ours, name in {
                **dict(zip(same, same, strict=True)),
                "zhang": "zhangs_metric",
                "coverage": "antecedent support",
            }.items()
        }
        table = [[both, n_left - both], [n_right - both, 60 - n_left - n_right + both]]
        expected["chi_squared"] = stats.chi2_contingency(table, correction=False).statistic
        expected["odds_ratio"] = stats.fisher_exact(table).statistic
        expected["cosine"] = both / math.sqrt(n_left * n_right)
        assert {name: row[name] for name in MEASURES} == pytest.approx(expected, abs=1e-12)
    db.mine(flags, min_support=0.1, min_confidence=0, max_consequents=4, name="r")
    assert db.rules("r").select(ours.columns).rows() == ours.rows()


def test_infinite_and_undefined_measures(db, cli):
    for name, baskets, conviction in (("some", ["ab", "ab", "c"], math.inf), ("all", ["ab", "ab"], None)):
        db.mine(map(list, baskets), min_count=2, name=name)
        assert db.rules(name)["conviction"][0] == conviction
        assert mine_rules(map(list, baskets), min_count=2, measures="conviction")["conviction"][0] == conviction
        assert json.loads(cli(f"rules {name} --format json").stdout)[0]["conviction"] is None


def test_two_baskets_of_three():
    assert [mine_rules([list("abc")] * 2, min_count=1, max_consequents=n).height for n in (1, 2)] == [9, 12]


def test_class_rules_are_the_same_through_the_general_search(db, customers):
    options = {"target": "churned", "min_count": 20, "ignore": "customer_id"}
    assert listed(mine_rules(customers, max_length=9, **options)) == listed(mine_rules(customers, **options))
    chosen = mine_rules(
        customers, require_antecedent="contract", bar="payment", allow_consequent="churned=yes", **options
    )
    assert listed(chosen) == [
        rule
        for rule in listed(mine_rules(customers, **options))
        if rule[1] == ("churned=yes",) and "contract" in str(rule[0]) and "payment" not in str(rule[0])
    ]
    db.mine(customers, target="churned", name="top", top_k=60)
    assert db.train(customers, from_run="top")["n_rules"] > 0


def test_each_group_has_its_own_denominator(db):
    stores = {"north": generated.baskets(1), "south": generated.baskets(5), None: generated.baskets(7)}
    lines = [
        (store, order, item)
        for store, baskets in stores.items()
        for order, basket in enumerate(baskets)
        for item in basket or [None]
    ]
    long = pl.DataFrame(lines, schema=["store", "order", "sku"], orient="row")
    for mine in (mine_itemsets, mine_rules):
        found = mine(long, basket="order", item="sku", group_by="store", min_support=0.1)
        for store, baskets in stores.items():
            part = found.filter(pl.col("group_value").eq_missing(store)).drop("group_value", "rule_id", strict=False)
            assert part.rows() == mine(baskets, min_support=0.1).drop("rule_id", strict=False).rows()
    db.mine(long, basket="order", item="sku", group_by="store", min_support=0.1, name="r")
    assert db.rules("r").select(found.columns).rows() == found.rows()
    assert db.evaluate("r", long)["results"].select(found.columns).rows() == found.rows()
    offers = db.recommend("r", long).join(db.rules("r"), on="rule_id")
    assert offers.height
    assert offers["group_value"].equals(offers["group_value_right"])


@pytest.mark.parametrize("seed", range(12))
def test_recounting_and_recommending_equal_trying_every_rule(db, seed, monkeypatch):
    monkeypatch.setattr(walk, "_STEP_WORDS", 50)
    old, new = generated.baskets(seed), generated.baskets(seed + 1) * 2
    db.mine(old, min_count=2, min_confidence=0.6, max_consequents=2, max_length=4, name="r")
    rules, counts = db.rules("r"), oracle.counts_of(new)
    result = db.evaluate("r", new)
    expected = [(a, c, counts[tuple(sorted(a + c))], counts[a], counts[c]) for a, c, *_ in listed(rules)]
    assert listed(result["results"]) == expected
    held = [None if not left else Fraction(both, left) >= Fraction(3, 5) for _, _, both, left, _ in expected]
    assert [result[key] for key in ("held", "failed", "untested")] == [
        held.count(value) for value in (True, False, None)
    ]

    choice = {"where": "lift > 1", "order_by": "lift desc"} if seed % 2 else {}
    ordered = db.rules("r", **choice)["rule_id", "antecedent", "consequent"].rows()
    assert db.recommend("r", new, top=2, **choice)["basket", "rank", "item", "rule_id"].rows() == [
        (number, rank, *offer)
        for number, basket in enumerate(new, start=1)
        for rank, offer in enumerate(oracle.recommend(basket, ordered, 2), start=1)
    ]


def test_runs_from_tables_apply_to_tables(db, customers):
    for name, options in {
        "class": {"target": "churned"},
        "any": {},
        "sets": {"itemsets": True},
        "groups": {"target": "churned", "group_by": "contract"},
    }.items():
        db.mine("customers.csv", min_support=0.05, ignore="customer_id", name=name, **options)
        result = db.evaluate(name, "customers.csv")
        assert result["failed"] == result["untested"] == 0
        assert sorted(result["results"]["count"]) == sorted(db.rules(name)["count"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "mlik"}, "Did you mean 'milk'"),
        ({"require_consequent": "milk", "bar": "milk"}, "also barred"),
        ({"kind": "open"}, "frequent, closed, maximal"),
        ({"measures": "convicton"}, "Did you mean 'conviction'"),
        ({"min_support": 5, "min_count": None}, "min_count="),
        ({"top_k": 0}, "at least 1"),
        ({"max_results": 1}, "More than 1 "),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(RulelodeError, match=message):
        mine_rules([["milk", "bun"]], **{"min_count": 1, **options})


def test_a_list_is_no_group():
    with pytest.raises(RulelodeError, match="one value in each row"):
        mine_rules({"items": [["a"]], "tags": [["b"]]}, item="items", group_by="tags", min_count=1)


def test_a_class_rule_run_recommends_without_the_target(db, customers):
    db.mine(customers, target="churned", basket="customer_id", min_support=0.01, name="r")
    offers = db.recommend("r", customers[5:9].drop("churned"), top=1)
    assert offers["basket"].to_list() == customers["customer_id"][5:9].to_list()


def test_an_itemset_is_held_to_the_runs_own_threshold(db):
    db.mine([["a"]] * 7 + [["c"]] * 93, itemsets=True, min_count=5, name="r")
    assert [db.evaluate("r", [["a"]] * n + [["c"]] * (100 - n))["failed"] for n in (5, 4)] == [0, 1]


@pytest.mark.parametrize("engine", ["sql", "bitmap"])
def test_constraints_at_their_edges(engine):
    assert mine_rules([[1], [2]], require=[1, 2], min_count=1, engine=engine).is_empty()
    assert mine_rules([[1, 2, 3]], allow=1, require_consequent=2, min_count=1, engine=engine).height == 1
