import math
import random
import sys

import duckdb
import numpy as np
import polars as pl
import pytest

from rulelode import CBAClassifier, RulelodeError, mine_rules
from rulelode.engine.data.items import clusters

from oracles.bins import least_squared_error, mdl_cuts, squared_error


def cuts(values, classes=None, **options):
    classes = [position % 2 for position in range(len(values))] if classes is None else classes
    return list(CBAClassifier(**options).fit({"x": values}, classes).model_.vocabulary.columns[0].cuts)


@pytest.mark.parametrize("seed", range(40))
def test_mdl_equals_the_naive_method(seed):
    rng = random.Random(seed)
    values = [rng.randint(0, rng.choice([8, 40])) for _ in range(rng.randint(5, 250))]
    classes = [rng.randint(0, 2) if rng.random() < 0.15 else value // 6 % 3 for value in values]
    assert cuts(values, classes) == mdl_cuts(list(zip(values, classes, strict=True)))


@pytest.mark.parametrize("seed", range(40))
def test_cluster_bins_have_the_least_squared_error(seed):
    rng = random.Random(seed)
    values = [round(rng.lognormvariate(0, 1), rng.choice([0, 1])) for _ in range(rng.randint(2, 120))]
    n_bins = rng.randint(2, 6)
    bins = np.searchsorted(cuts(values, bins="cluster", n_bins=n_bins), values)
    assert len(set(bins)) == min(n_bins, len(set(values)))
    error = sum(squared_error(np.array(values)[bins == b].tolist()) for b in set(bins))
    assert error == pytest.approx(least_squared_error(values, n_bins), abs=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_opening_only_some_blocks_finds_the_same_clusters(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    drawn = [rng.normal, rng.standard_cauchy, rng.random][seed % 3](size=3000) + 50 * rng.integers(
        0, 1 + seed % 4, 3000
    )
    values, counts = np.unique(drawn), rng.zipf(1.5 + seed % 5, (3000, 1)).clip(1, 10**6)
    n_clusters = 2 + seed % 7
    monkeypatch.setattr(clusters, "_FEW_VALUES", 3000)
    expected = clusters.cluster_gaps(values, counts, n_clusters)
    monkeypatch.setattr(clusters, "_FEW_VALUES", 0)
    monkeypatch.setattr(clusters, "_BLOCKS_PER_CLUSTER", 16)
    assert clusters.cluster_gaps(values, counts, n_clusters) == expected


def test_a_far_outlier_leaves_the_other_clusters_alone():
    values = np.random.default_rng(0).normal(size=30_000).tolist()
    assert cuts([*values, 99_999_999], bins="cluster", n_bins=5)[:3] == pytest.approx(
        cuts(values, bins="cluster", n_bins=4), abs=1e-3
    )


def test_quantile_width_and_given_cuts():
    values = [*range(1, 100), 201]
    assert cuts(values, bins="quantile") == [20.5, 40.5, 60.5, 80.5]
    assert cuts(values, bins="width", n_bins=4) == [51, 101, 151]
    assert cuts(values, cuts={"x": [50, 7.5, 50]}) == [7.5, 50]
    assert cuts([0, *[1] * 20], bins="quantile") == [0.5]


def test_equal_cuts_merge_and_null_stays_missing():
    frame = {"x": [0] * 8 + [5, 9, None], "y": ["p"] * 11}
    rules = mine_rules(frame, target="y", min_count=1, bins="quantile", n_bins=4)
    assert rules["antecedent", "count"].rows() == [(["x<=2.5"], 8), (["x>2.5"], 2), (["x is missing"], 1)]


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
@pytest.mark.parametrize(
    "options", [{"cuts": {"x": [-1e300, 0, 0.1, 1 / 3, 41.5]}}, {"bins": "quantile", "n_bins": 30}, {"bins": "width"}]
)
def test_each_value_is_in_one_bin_in_python_and_sql(dtype, options):
    near = [
        math.nextafter(cut, toward) for cut in (-1e300, 0, 0.1, 1 / 3, 41.5) for toward in (-math.inf, cut, math.inf)
    ]
    values = [*near, -0.0, sys.float_info.max, -sys.float_info.max, math.inf, -math.inf, math.nan, None]
    frame = pl.DataFrame({"x": pl.Series(values).cast(dtype), "y": [0] * len(values)})
    rules = mine_rules(frame, target="y", min_count=1, predicate=True, **options)
    assert rules["count"].sum() == len(values)
    with duckdb.connect() as connection:
        connection.register("source", frame)
        for predicate, count in rules["predicate", "count"].rows():
            assert connection.sql(f"select count(*) from source where {predicate}").fetchall() == [(count,)]


def test_numbers_are_never_narrowed_when_scoring():
    model = CBAClassifier().fit({"x": [41] * 20 + [42] * 20}, ["low"] * 20 + ["high"] * 20)
    values = [41.5, math.nextafter(41.5, 42), 41.6, -math.inf, math.inf]
    for repeats in (1, 1000):  # long columns are binned another way
        assert (
            model.predict({"x": np.tile(values, repeats)}).tolist() == ["low", "high", "high", "low", "high"] * repeats
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuts": {"xx": [1]}}, "Did you mean 'x'"),
        ({"cuts": {"x": ["tall"]}}, "finite numbers"),
        ({"cuts": {"x": [math.inf]}}, "finite numbers"),
        ({"bins": "kmeans"}, "one of mdl"),
        ({"n_bins": 1}, "at least 2"),
    ],
)
def test_bad_bins(options, message):
    with pytest.raises(RulelodeError, match=message):
        cuts([1, 2, 3], **options)
