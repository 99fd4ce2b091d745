"""Explaining a change: the parts against a recount, planted changes, and halves in which nothing changed."""

import json
import random
from datetime import datetime

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rulelode import Note, RulelodeError, explain_change


def orders(seed, size=4_000, plans=("basic", "plus", "pro")):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "region": rng.choice(["north", "south", "east", "it's west"], size),
            "plan": pl.Series(rng.choice([*plans, ""], size)).replace("", None),
            "age": rng.integers(18, 80, size),
            "sales": rng.lognormal(2, 0.5, size),
            "visits": rng.integers(0, 5, size),
            "w": rng.random(size) + 0.1,
        }
    )


def raised(frame, where, by):
    return frame.with_columns(sales=pl.col("sales") + by * where.fill_null(False))


def selected(frame, predicate):
    with duckdb.connect() as connection:
        return connection.from_arrow(frame.to_arrow()).filter(predicate).pl()


def sums(frame, options):
    """The numerator and the denominator."""
    weight, per = (pl.col(options[name]) if name in options else pl.repeat(1, pl.len()) for name in ("weight", "per"))
    return frame.select(y=(weight * pl.col("sales")).sum(), per=(weight * per).sum()).row(0)


@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize("measure", [{}, {"measure": "sum"}, {"per": "visits"}])
def test_the_parts_are_as_defined_and_add_up(measure, weight):
    before = raised(orders(0, plans=("basic", "plus", "old")), pl.col("plan") == "old", 9)
    after = raised(orders(1, 5_000, ("basic", "plus", "new")), pl.col("plan") == "new", 20)
    after, options = raised(after, pl.col("region") == "north", 6), measure | weight
    found = explain_change(before, after, target="sales", ignore=[] if weight else "w", **options)
    wholes = np.array([sums(side, options) for side in (before, after)])
    levels = wholes[:, 0] if "measure" in measure else wholes[:, 0] / wholes[:, 1]
    assert found["contribution"].sum() == pytest.approx(levels[1] - levels[0], abs=1e-9)
    assert found["antecedent"].to_list()[-1] == [] and {"plan=new", "plan=old"} <= set(found["antecedent"].explode())
    assert (found["rows_before"].sum(), found["rows_after"].sum()) == (before.height, after.height)
    for row in found.iter_rows(named=True):
        sides = [selected(side, row["predicate"]) for side in (before, after)]
        assert [side.height for side in sides] == [row["rows_before"], row["rows_after"]]
        assert row["rate_effect"] + row["mix_effect"] == pytest.approx(row["contribution"], abs=1e-9)
        own = np.array([sums(side, options) for side in sides])
        if "measure" in measure:
            assert row["contribution"] == pytest.approx(own[1, 0] - own[0, 0])
        elif not all(side.height for side in sides):
            assert row["rate_effect"] == 0
        else:
            shares, rates = own[:, 1] / wholes[:, 1], own[:, 0] / own[:, 1]
            assert [row["before"], row["after"]] == pytest.approx(rates)
            assert row["rate_effect"] == pytest.approx(shares.mean() * (rates[1] - rates[0]))
            assert row["mix_effect"] == pytest.approx((shares[1] - shares[0]) * (rates.mean() - levels.mean()))


@pytest.mark.parametrize(("severe_before", "severe_after"), [(1000, 4000), (2500, 4500), (500, 2000), (2000, 3000)])
def test_simpsons_paradox_is_mix(severe_before, severe_after):
    def patients(n_severe, gain):
        n_mild = 5000 - n_severe
        cured = [
            row < size * rate for size, rate in ((n_severe, 0.3 + gain), (n_mild, 0.8 + gain)) for row in range(size)
        ]
        return {
            "case": ["severe"] * n_severe + ["mild"] * n_mild,
            "cured": cured,
            "ward": random.Random(gain).choices("abcd", k=5000),
        }

    found = explain_change(patients(severe_before, 0), patients(severe_after, 0.02), target="cured")
    assert found.height == 2 and (found["after"] > found["before"]).all()
    assert found["rate_effect"].sum() == pytest.approx(0.02, abs=1e-3)
    assert found["mix_effect"].sum() == pytest.approx((severe_before - severe_after) / 10_000, abs=1e-3)


@pytest.mark.parametrize("measure", ["mean", "sum"])
@pytest.mark.parametrize("by", [5, -5])
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_change_comes_first(seed, by, measure):
    after = raised(orders(seed + 50, 20_000), (pl.col("region") == "south") & (pl.col("plan") == "pro"), by)
    found = explain_change(orders(seed, 20_000), after, target="sales", measure=measure)
    assert found["antecedent"].to_list() == [["region=south", "plan=pro"], []]


@pytest.mark.parametrize("options", [{"target": "sales"}, {"target": "sales", "measure": "sum"}, {}])
def test_random_halves_are_quiet(options):
    """At a true rate of 5%, over 6 of 40 speak up once in 300 tries."""
    frame, n_loud = raised(orders(0, 1_500).drop("w", "visits"), pl.col("plan") == "pro", 10), 0
    for seed in range(40):
        shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
        n_loud += explain_change(shuffled[:750], shuffled[750:], max_conditions=2, **options).height > 1
    assert n_loud <= 6


def test_with_no_target_the_rows_that_became_commoner():
    extra = orders(2).filter(region="east", plan="plus")
    first = explain_change(orders(0), pl.concat([orders(1), extra, extra])).row(0, named=True)
    assert first["antecedent"] == ["region=east", "plan=plus"] and first["after"] > 2 * first["before"]


def dated():
    days = np.random.default_rng(9).integers(0, 61 * 24, 8_000) * np.timedelta64(1, "h")
    frame = orders(0, 8_000).with_columns(at=np.datetime64("2024-06-01", "us") + days)
    return raised(frame, (pl.col("at").dt.month() == 7) & (pl.col("region") == "north"), 8)


def test_a_split_equals_two_sources_and_the_date_makes_no_segment(in_parts):
    is_after = pl.col("at") >= datetime(2024, 7, 1)
    before, after = dated().filter(~is_after), dated().filter(is_after)
    with pytest.warns(Note, match="only tells before from after: 'at', 'month"):
        whole = explain_change(before, after.select(reversed(after.columns)), target="sales")
    assert whole["antecedent"].to_list() == [["region=north"], []]
    in_parts(1_500)
    split = explain_change(pl.concat([before, after]), split="\"at\" >= '2024-07-01'", target="sales")
    assert_frame_equal(split, whole)


def test_hours_do_not_wrap_through_a_closed_night():
    frame = dated().filter(pl.col("at").dt.hour().is_between(8, 19))
    frame = raised(frame, (pl.col("at").dt.month() == 7) & ~pl.col("at").dt.hour().is_between(11, 16), 30)
    labels = explain_change(frame, split='month("at") = 7', target="sales")["antecedent"].explode().drop_nulls()
    hours = labels.str.extract_groups(r"in (\d+)\.\.(\d+)").struct.unnest().drop_nulls().cast(int)
    assert hours.height and (hours["1"] < hours["2"]).all()


def carts(seed, extra=()):
    rng = random.Random(seed)
    found = [[item for item in "abcdefgh" if rng.random() < 0.3] or ["z"] for _ in range(2_000)]
    return [sorted({*cart, *extra}) if number % 10 == 0 else cart for number, cart in enumerate(found)]


def test_baskets_give_the_items_and_rules_that_changed():
    before, after = carts(0), carts(1, ["new"])
    after = [sorted({*cart} - {"b"} | ({"b"} if "a" in cart else set())) or ["z"] for cart in after]
    found = explain_change(before, after)
    rows = {frozenset(row["antecedent"] + (row["consequent"] or [])): row for row in found.iter_rows(named=True)}
    assert rows[frozenset(["new"])]["rows_before"] == 0 and rows[frozenset(["new"])]["after"] == 0.1
    for side, name in ((before, "before"), (after, "after")):
        a, b, both = (sum(set(items) <= set(cart) for cart in side) / len(side) for items in ("a", "b", "ab"))
        assert [rows[frozenset("ab")][name], rows[frozenset("ab")][f"lift_{name}"]] == pytest.approx(
            [both, both / a / b]
        )

    lines = [
        (side, f"{side}{n}", item)
        for side, own in enumerate((before, after))
        for n, cart in enumerate(own)
        for item in cart
    ]
    lines = pl.DataFrame(lines, ["side", "cart", "item"], orient="row")
    split = explain_change(lines, split="side = 1", basket="cart", item="item")
    assert_frame_equal(split.drop("predicate"), found.drop("predicate"))


def test_flags_are_baskets_too():
    before, after = (
        pl.DataFrame({item: [item in cart for cart in side] for item in sorted(set().union(*side))})
        for side in (carts(0), carts(1, ["new"]))
    )
    found = explain_change(before, after)
    assert found["antecedent", "rows_before"].rows() == [(["new"], 0)]
    both = pl.concat(
        [before.with_columns(new=False, m=pl.lit("jun")), after.with_columns(m=pl.lit("jul"))], how="diagonal"
    )
    assert_frame_equal(explain_change(both, split="m = 'jul'"), found)


def test_a_small_segment_is_not_hidden_by_the_noise_of_large_ones():
    def late(seed, rise):
        frame = orders(seed, 4_000).drop("sales", "w")
        is_planted = (frame["region"] == "north") & (frame["plan"] == "pro").fill_null(False)
        return frame.with_columns(
            late=np.random.default_rng(seed + 9).random(4_000) < 0.1 + rise * is_planted.to_numpy()
        )

    firsts = [
        explain_change(late(seed, 0), late(seed + 50, 0.3), target="late")["antecedent"].to_list()[0]
        for seed in range(10)
    ]
    assert firsts.count(["region=north", "plan=pro"]) >= 7


def test_baskets_in_which_nothing_changed():
    assert sum(explain_change(carts(seed), carts(100 + seed)).height > 0 for seed in range(20)) <= 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sales"}, "two sources, or one"),
        ({"split": "age > 40", "per": "visits"}, "need a target"),
        ({"split": "age > 400", "target": "sales"}, "no rows to measure after"),
        ({"split": "height > 4", "target": "sales"}, "height"),
        ({"split": "age > 40", "target": "region"}, "Name one with positive"),
        ({"split": "visits = 0", "target": "sales", "per": "visits"}, "not above 0 after"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(RulelodeError, match=message):
        explain_change(orders(0, 300), **options)


def test_the_command_and_its_view(cli, db):
    orders(0).write_csv("june.csv")
    raised(orders(1), pl.col("region") == "north", 8).write_parquet("july.parquet")
    printed = cli("diff june.csv july.parquet --target sales --measure sum --name summer").stdout
    assert "The sum of sales went from" in printed and "1  region=north" in printed and "everything else" in printed
    assert "region=north" in cli("rules summer").stdout
    summary = json.loads(cli("diff june.csv july.parquet --target sales --json").stdout)
    (total,) = db.sql(f"select sum(contribution) from lode.changes where run = '{summary['run']}'").row(0)
    assert total == pytest.approx(summary["after"] - summary["before"])


def test_a_sum_shows_a_move_that_only_the_mean_is_sure_of():
    def steady(seed):
        return orders(seed, 3_000).with_columns(sales=pl.Series(np.random.default_rng(seed + 7).normal(10, 2, 3_000)))

    for seed in range(5):
        after = raised(steady(seed + 50), (pl.col("region") == "south") & (pl.col("plan") == "pro"), 5)
        found = explain_change(steady(seed), after, target="sales", measure="sum")
        assert found["antecedent"].to_list()[0] == ["region=south", "plan=pro"]


@pytest.mark.parametrize("measure", ["sum", "mean"])
def test_totals_need_no_test(measure):
    before = pl.DataFrame({"region": [*"NSEW"] * 3, "product": [*"aaaabbbbcccc"], "sales": 100})
    after = raised(before, pl.col("region") == "N", -90)
    with pytest.warns(Note, match="holdout=0"):
        assert explain_change(before, after, target="sales", measure=measure).height == 1
    found = explain_change(before, after, target="sales", measure=measure, holdout=0)
    assert found["antecedent", "p_value"].rows() == [(["region=N"], None), ([], None)]


def test_case_is_merged_across_the_sides():
    after = raised(orders(1), pl.col("plan") == "pro", 9).with_columns(pl.col("plan").str.to_uppercase())
    first = explain_change(orders(0), after, target="sales", merge_case=True).row(0, named=True)
    assert [label.lower() for label in first["antecedent"]] == ["plan=pro"] and first["rows_before"] > 0


def test_case_is_merged_across_baskets():
    shouted = [[item.upper() for item in cart] for cart in carts(1, ["new"])]
    assert explain_change(carts(0), shouted, merge_case=True)["antecedent"].to_list() == [["NEW"]]


def test_a_column_that_went_empty_is_named():
    with pytest.warns(Note, match="'region' is missing in every row after"):
        explain_change(orders(0, 500), orders(1, 500).with_columns(region=pl.lit(None, pl.String)))
