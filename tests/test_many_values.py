"""Columns with more different values than memory holds: numbers, and ids."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import Note, RulelodeError
from rulelode.engine.data.items import clusters
from rulelode.engine.data.rows import histograms, many_values
from rulelode.engine.runtime import memory


@pytest.mark.parametrize("bins", ["mdl", "quantile", "width", "cluster", "fine"])
def test_bins_of_very_many_values(db, in_parts, monkeypatch, bins):
    rng = np.random.default_rng(0)
    extremes = [] if bins == "cluster" else [np.inf, -np.inf]
    x = np.append(rng.normal(size=3000).round(3), [*extremes, np.nan, np.nan])
    table = {
        "x": x,
        "shop": rng.integers(0, 200, len(x)).astype(str),
        "y": np.sin(3 * x.clip(-9, 9)) > rng.normal(size=len(x)),
    }
    db.mine(table, target="y", bins=bins, min_count=5, name="whole")
    in_parts(400)
    monkeypatch.setattr(clusters, "_BLOCKS_PER_CLUSTER", 8)
    db.mine(table, target="y", bins=bins, min_count=5, name="parts")
    assert db.view("columns", "whole")["cuts"].list.len().max() > 2
    for view in ("columns", "items", "rules"):
        assert_frame_equal(db.view(view, "parts"), db.view(view, "whole"), check_exact=True)


def test_few_numbers_stay_categories_beside_many_of_unlabelled_rows(in_parts):
    table = {"x": np.append(np.arange(300) % 3, np.arange(2000) + 10), "y": ["a", "b", "c"] * 100 + [None] * 2000}
    in_parts(200)
    assert rulelode.CAARClassifier().fit(table, "y").rules_["antecedent"][0].to_list() == ["x=0"]


@pytest.fixture
def visits():
    """`ticket` is an id. `user` has a few regulars, of whom '1' has a rare look-alike, and a long tail."""
    rng = np.random.default_rng(0)
    users = np.append(rng.zipf(1.2, 1498).astype(str), ["1.0", None]).tolist()
    columns = {"user": users, "shop": rng.choice(list("ab"), 1500, p=[0.9, 0.1]), "w": rng.integers(1, 4, 1500)}
    return pl.DataFrame(columns).with_columns(ticket=pl.format("t{}", pl.row_index()), y=pl.col("user") < "2")


@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 3},
        {"min_count": 1},
        {"top_k": 40},
        {"top_k": 40, "weight": "w"},
        {"min_count": 3, "bar": ["ticket", "user=1.0"]},
        {"min_count": 3, "require": "ticket"},
        {"min_count": 3, "allow": ["ticket=t7", "y", "shop"]},
        {"min_support": 0.02, "group_by": "shop"},
        {"min_support": 0.004, "target": "y", "support_of": "class"},
        {"min_count": 3, "target": "y", "weight": "w"},
    ],
    ids=str,
)
def test_values_too_rare_for_a_result_make_no_items(db, visits, in_parts, monkeypatch, options):
    db.mine(visits, name="all", **options)
    in_parts(200)
    monkeypatch.setattr(many_values, "MANY", 100)
    db.mine(visits, name="common", **options)
    assert_frame_equal(db.rules("common"), db.rules("all"), check_exact=True)
    assert (db.view("items", "common").height < 1000) == (options != {"min_count": 1})


def test_a_value_that_is_common_in_one_groups_rare_class_makes_an_item(in_parts, monkeypatch):
    rows = {
        "user": [*map("u{}".format, range(996)), *["mule"] * 4],
        "y": ["ok"] * 996 + ["fraud"] * 4,
        "g": ["a"] * 1000,
    }
    in_parts(200)
    monkeypatch.setattr(many_values, "MANY", 100)
    rules = rulelode.mine_rules(rows, target="y", group_by="g", support_of="class", min_support=0.5)
    assert rules["antecedent", "consequent", "count"].rows() == [(["user=mule"], ["y=fraud"], 4)]


def test_learners_leave_out_ids_without_listing_them(db, visits, in_parts, monkeypatch):
    visits = visits.with_columns(pl.col("user").str.slice(0, 3))
    db.train(visits, target="y", model="cba", name="whole")
    in_parts(200)
    monkeypatch.setattr(many_values, "MANY", 100)
    monkeypatch.setattr(histograms, "_BYTES_PER_CATEGORY", memory.share(1) / 1000)
    with pytest.warns(Note, match="Left out 'ticket':"):
        db.train(visits, target="y", model="cba", name="parts")
    assert_frame_equal(db.view("items", "parts"), db.view("items", "whole"))
    with pytest.raises(RulelodeError, match=r"needs about .* ignore='ticket'"):
        db.train(visits, target="y", model="cba", categorical="ticket")


def test_the_categories_of_all_columns_must_fit_together(monkeypatch):
    table = {"a": [f"a{n % 70}" for n in range(600)], "b": [f"b{n // 10}" for n in range(600)], "y": [0, 1] * 300}
    monkeypatch.setattr(histograms, "_BYTES_PER_CATEGORY", memory.share(1) / 100)
    assert rulelode.mine_rules(table, target="y", ignore="b", min_count=5).height
    with pytest.raises(RulelodeError, match=r"130 categories or more.* ignore='a'"):
        rulelode.mine_rules(table, target="y", min_count=5)
