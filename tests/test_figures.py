"""Figures and labels mean what they say."""

import warnings

import numpy as np
import polars as pl
import pytest

import rulelode
from rulelode import Note, mine_rules
from rulelode.api.reporting import report_of

LIST = pl.DataFrame({"x": [*"aaaabbbbbb"], "y": [*"ppppnnnnnp"], "w": [1.5, 0.5] * 5})
FRAUDS = {"channel": ["fax"] * 3 + ["web"] * 97, "z": ["u", "v"] * 50, "y": ["fraud"] * 3 + ["ok"] * 97}


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_default_counts_the_rows_that_reach_it(db, weight):
    db.load(LIST, name="t")
    db.train("t", target="y", model="cba", weight=weight, ignore=None if weight else "w", name="m")
    for rules in (db.rules("m"), db.model("m").rules_):
        default = rules.row(-1, named=True)
        assert (default["count"], default["antecedent_count"]) == (5, 6)
        assert default["confidence"] == (5.5 / 6 if weight else 5 / 6)
        assert db.sql(f"from t where {default['predicate']}").height == 6
    assert db.evaluate("m", "t")["results"]["rows", "confidence", "trained_confidence"].row(-1) == (6, 5 / 6, 5 / 6)


def test_the_terminal_and_the_report_show_a_defaults_figures(cli, db):
    db.train(LIST.drop("w"), target="y", model="cba", name="m")
    assert "ELSE y=n 5 83.3%" in " ".join(cli("rules m").stdout.split())
    assert report_of(db._run("m"), None, None, None).table["rows", "confidence"].row(-1) == (6, 5 / 6)


def test_a_default_that_no_row_reaches_has_no_confidence():
    default = rulelode.CAARClassifier().fit({"x": [*"abc"] * 9}, [*"pqr"] * 9).rules_.row(-1, named=True)
    assert (default["antecedent_count"], default["confidence"]) == (0, None)


def test_a_long_lists_rules_go_into_a_workbook(db):
    rng = np.random.default_rng(0)
    db.train({name: rng.integers(0, 30, 3000).astype(str) for name in "abcy"}, target="y", model="cba", name="m")
    with pytest.warns(Note, match="too long for an Excel cell"):
        db.export("m", output="m.xlsx")


@pytest.mark.parametrize(
    "work",
    [
        lambda: mine_rules(FRAUDS, target="y", min_support=0.1),
        lambda: mine_rules(FRAUDS, target="y", top_k=2),
        lambda: rulelode.CBAClassifier(min_support=0.1, support_of="all").fit(FRAUDS, "y"),
    ],
    ids=["support", "top", "cba"],
)
def test_a_class_without_a_rule_is_named(work):
    with pytest.warns(Note, match="No rule predicts the class 'fraud'.*support_of='class'"):
        work()


def test_a_class_that_was_barred_is_not_missed():
    with warnings.catch_warnings(action="error", category=Note):
        assert mine_rules(FRAUDS, target="y", min_support=0.1, require_consequent="y=ok").height
        assert mine_rules(FRAUDS, target="y", min_support=0.1, support_of="class")["consequent"].n_unique() == 2


@pytest.mark.parametrize("options", [{}, {"engine": "sql"}, {"max_length": 2}], ids=str)
def test_thresholds_are_exact_under_balanced_classes(options):
    rows = {"x": [*"ab"] * 12, "y": ["p"] * 10 + ["q"] * 14}
    found = mine_rules(rows, target="y", class_weight="balanced", min_support=0.25, **options)
    assert found["support", "confidence"].rows() == [(0.25, 0.5)] * 4
    rows["x"][:2] = "cc"
    found = mine_rules(rows, target="y", class_weight="balanced", min_support=0.1, **options)
    assert found["antecedent", "support"].row(0) == (["x=c"], 0.1)


def test_thresholds_hold_for_classes_whose_sizes_share_no_factor():
    sizes = [101, 103, 107, 109, 113, 127, 131, 137, 139, 149]
    rows = {"x": [*"ab"] * sum(sizes), "y": np.repeat(np.arange(10), 2 * np.array(sizes))}
    assert mine_rules(rows, target="y", class_weight="balanced", min_support=0.05, min_confidence=0.1).height == 20


@pytest.mark.parametrize("options", [{"target": "y"}, {"allow_consequent": "y"}], ids=str)
def test_thresholds_hold_for_weights_that_no_decimal_spells(options):
    for thirds in range(2, 12):
        rows = {"x": ["a"] * (thirds + 1), "y": ["p"] * thirds + ["q"], "w": [1 / 3] * thirds + [thirds / 3]}
        assert mine_rules(rows, weight="w", min_support=0.5, **options).height == 2


def test_having_a_value_is_called_that(cli, db):
    coupons = [f"K{n % 7}" for n in range(136)] + ["K9"] + [None] * 264
    db.load({"coupon": coupons, "y": ["yes"] * 134 + ["no"] * 260 + ["yes"] * 7}, name="t")
    assert "!=" not in cli("train t --target y --name m").stdout
    first = db.rules("m").row(0, named=True)
    assert (first["antecedent"], first["antecedent_count"]) == (["coupon is present"], 137)
    assert db.sql(f"from t where {first['predicate']}").height == 137
    db.export("m", output="m.json")
    in_sql = db.sql(db.export("m.json", format="sql", table="t"))
    np.testing.assert_allclose(in_sql["probability_yes"], db.score("m", "t")["probability_yes"])


def test_leaving_a_category_out_says_that_missing_values_are_left_out_too():
    X, y = {"c": ([f"k{n}" for n in range(12)] + [None] * 6) * 20}, ([False] + [True] * 11 + [False] * 6) * 20
    assert (
        rulelode.AdditiveRulesClassifier(max_rules=1).fit(X, y).rules_["antecedent"][0][0] == "c is present and not k0"
    )


def test_baskets_of_one_item_are_told_so():
    with pytest.warns(Note, match="No basket has two items"):
        mine_rules([["tea"], ["bun"], ["tea"], ["jam"]])


def test_a_column_that_was_left_out_gives_nothing_away(cli, customers):
    cli("mine customers.csv --target churned --min-support 0.01 --name mined")
    notes = cli("train --from-run mined").stderr
    assert ("Left out 'customer_id'" in notes, "read straight" in notes) == (True, False)
