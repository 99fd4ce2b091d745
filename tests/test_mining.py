import math
import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rulelode import Note, RulelodeError, mine_rules
from rulelode.engine.counting import bitmaps
from rulelode.engine.mining import bitmap_engine, thresholds

import generated
from oracles import cba, labels

ENGINES = ["auto", "sql", "bitmap"]


@pytest.fixture(autouse=True)
def auto_counts_with_numpy(monkeypatch):
    """Once any test has loaded the kernel, `auto` would always use it."""
    monkeypatch.setattr(bitmaps, "_KERNEL", "never loaded")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(40))
def test_engine_equals_brute_force(seed, engine):
    rows, classes = generated.table(seed, max_rows=200)
    options = generated.thresholds(seed)
    mined = mine_rules(generated.frame(rows, classes), target="y", engine=engine, **options)
    assert mined.select("antecedent", "consequent", "count", "antecedent_count").rows() == [
        (labels(rule.antecedent), [f"y={rule.label}"], rule.count, rule.antecedent_count)
        for rule in cba.class_rules(rows, classes, **options)
    ]


def test_result_ignores_engine_threads_batches_and_row_order(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({f"c{i}": rng.integers(0, 4, 40_000).astype(str) for i in range(10)})
    frame = frame.with_columns(
        x=rng.normal(size=40_000), y=(frame["c0"] == "1").to_numpy() & (rng.random(40_000) < 0.3)
    )
    options = {"target": "y", "min_count": 300, "max_conditions": 3, "bins": "quantile"}
    expected = mine_rules(frame, threads=1, **options)
    assert expected.height > 5_000
    monkeypatch.setattr(bitmap_engine, "_BATCH_CELLS", 1)
    for engine in ENGINES:
        shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
        assert_frame_equal(mine_rules(shuffled, engine=engine, threads=3, **options), expected, check_exact=True)


@pytest.mark.parametrize("engine", ENGINES)
def test_thresholds_are_exact(engine):
    frame = {"drink": ["tea"] * 7 + ["none"] * 93, "y": ["lemon"] * 7 + ["salt"] * 93}
    rules = mine_rules(frame, target="y", min_support=0.07, engine=engine)
    assert rules.select("count", "support").rows() == [(93, 0.93), (7, 0.07)]
    frame = {"x": ["a"] * 4, "y": ["p", "p", "p", "q"]}
    assert mine_rules(frame, target="y", min_count=1, min_confidence=0.75, engine=engine)["confidence"].to_list() == [
        0.75
    ]


def test_least_count_is_the_exact_ceiling():
    rng = random.Random(0)
    for _ in range(2_000):
        thousandths, whole = rng.randint(1, 1000), rng.randint(1, 10**7)
        assert thresholds.least_count(thousandths / 1000, whole) == -(-thousandths * whole // 1000)


def test_one_value_in_two_columns_makes_two_items():
    rules = mine_rules({"shirt": ["red", "blue"], "hat": ["blue", "red"], "y": [0, 1]}, target="y", min_count=1)
    assert set(rules["antecedent"].explode()) == {"shirt=red", "shirt=blue", "hat=red", "hat=blue"}


def test_items_that_read_alike_stay_apart():
    frame = {"a": ["b=c", "b=c", "x"], "a=b": ["c", "x", "x"], "y": [0, 0, 1]}
    rules = mine_rules(frame, target="y", min_count=1, min_confidence=1, max_conditions=1)
    assert rules.select("antecedent", "count").rows() == [(["a=b=c"], 2), (["a=x"], 1), (["a=b=c"], 1)]


@pytest.mark.parametrize("support", [0, -1, 5, math.nan, "0.1"])
def test_support_out_of_range(support):
    with pytest.raises(RulelodeError, match=r"above 0 and at most 1.*min_count="):
        mine_rules({"x": ["a"], "y": ["p"]}, target="y", min_support=support)


@pytest.mark.parametrize("engine", ENGINES)
def test_no_rule_gives_empty_columns_and_a_threshold_that_works(engine):
    frame = {"x": ["a", "a", "b", "c"], "y": ["p", "p", "q", "q"]}
    with pytest.warns(Note, match="min_count=2 would find some"):
        empty = mine_rules(frame, target="y", min_support=0.9, engine=engine, predicate=True)
    found = mine_rules(frame, target="y", min_count=2, engine=engine, predicate=True)
    assert (empty.height, found.height) == (0, 1)
    assert empty.columns == found.columns


@pytest.mark.parametrize("engine", ENGINES)
def test_limits_refuse_and_never_truncate(engine, monkeypatch):
    frame = generated.frame(*generated.table(5))
    n_rules = mine_rules(frame, target="y", min_count=1).height
    assert mine_rules(frame, target="y", min_count=1, max_results=n_rules, engine=engine).height == n_rules
    with pytest.raises(RulelodeError, match="max_results="):
        mine_rules(frame, target="y", min_count=1, max_results=n_rules - 1, engine=engine)
    monkeypatch.setattr(thresholds, "MAX_CANDIDATES", 1)
    with pytest.raises(RulelodeError, match="max_conditions=1"):
        mine_rules(frame, target="y", min_count=1, engine=engine)
