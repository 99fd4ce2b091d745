"""Segments: the exact search against brute force, the tests against chance, and what can be done with a run."""

import json
import random
import re
from datetime import datetime, timedelta
from itertools import combinations

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import Note, RulelodeError, find_segments
from rulelode.engine.segments import discovery, search

import engines
from oracles import segments as oracle


def recounted(frame, predicates):
    """The row numbers that each selects."""
    with duckdb.connect() as connection:
        connection.register("t", frame.with_row_index("row_number"))
        connection.execute("set TimeZone = 'Asia/Kolkata'")
        return [
            {row for (row,) in connection.sql(f"select row_number from t where {own}").fetchall()} for own in predicates
        ]


def drawn(seed):
    """A small table, its cuts, and options."""
    rng, size = random.Random(seed), 40 + 3 * (seed % 20)

    def column(values):
        values = [*values, *[None] * (rng.random() < 0.4)]
        return rng.choices(values, [rng.random() ** 2 + 0.05 for _ in values], k=size)

    columns = {f"c{n}": column("abcde"[: rng.randint(1, 5)]) for n in range(rng.randint(1, 4))}
    columns |= {f"x{n}": column(range(8)) for n in range(rng.randint(0, 2))}
    cuts = {name: sorted(rng.sample(range(7), 3)) for name in columns if name[0] == "x"}
    max_conditions = rng.choice([1, 2, 3, 3, 4, 5])
    if seed % 6 == 0:
        columns["at"] = column([datetime(2024, 11, 1) + timedelta(hours=rng.randrange(3000)) for _ in range(4)])
        cuts["at"], max_conditions = [datetime(2025, 1, 1)], min(3, max_conditions)
    is_number = rng.random() < 0.5
    frame = pl.DataFrame(columns).with_columns(
        y=pl.Series([rng.expovariate(1) if is_number else rng.choice(["no", "no", "yes"]) for _ in range(size)]),
        w=pl.Series(
            [rng.choice([[1], [1, 2, 7], [0.37, 1.5, rng.random() + 0.1]][seed % 3]) for _ in range(size)], strict=False
        ),
    )
    options = {
        "max_conditions": max_conditions,
        "size_weight": rng.choice([0.5, 0.5, 1, 0.3, 0]),
        "direction": rng.choice(["high", "low"]),
        "min_support": rng.choice([None, None, 0.13]),
        "require": rng.choice([None, None, "c0"] if frame["c0"].n_unique() > 1 else [None]),
        **({"weight": "w"} if seed % 3 else {"ignore": "w"}),
        **({} if is_number else {"positive": "yes"}),
    }
    return frame, cuts, options


def by_brute_force(frame, cuts, options):
    """Every conjunction, the quality of a set of rows, and whether a set has the support."""
    values, weights = (frame["y"] == "yes" if "positive" in options else frame["y"]).to_list(), frame["w"].to_list()
    found = oracle.conjunctions(
        oracle.conditions(frame.drop("y", "w"), cuts), options["max_conditions"], options["require"]
    )
    quality = oracle.quality_of(values, weights, options["size_weight"], 1 if options["direction"] == "high" else -1)
    least = (options["min_support"] or 0) * sum(weights)
    return found, lambda rows: quality(rows) if sum(weights[row] for row in rows) >= least else 0


@pytest.mark.parametrize("seed", range(60))
def test_each_segment_is_the_best_of_the_rows_left(seed):
    frame, cuts, options = drawn(seed)
    found = find_segments(frame, target="y", holdout=0, top=4, cuts=cuts, **options)
    (every, quality), left = by_brute_force(frame, cuts, options), frozenset(range(frame.height))
    for segment, rows in zip(found.iter_rows(named=True), recounted(frame, found["predicate"]), strict=True):
        assert segment["quality"] == pytest.approx(max(map(quality, {own & left for _, own in every})), rel=1e-6)
        assert segment["quality"] == pytest.approx(quality(rows & left), rel=1e-6)
        assert (segment["rows"], segment["new_rows"]) == (len(rows), len(rows & left))
        assert len(segment["antecedent"]) == min(length for length, own in every if own & left == rows & left)
        left -= rows
    assert found.height == 4 or max((quality(own & left) for _, own in every), default=0) < 1e-6


@pytest.mark.parametrize("seed", [seed for seed in range(36) if seed % 6])
def test_overlap_gives_the_plain_top(seed, monkeypatch):
    monkeypatch.setattr(search, "_KEPT_CELLS", seed % 2 * 10**6)
    monkeypatch.setattr(search, "_KEPT_CELLS_PER_ROW", 0)
    frame, cuts, options = drawn(seed)
    found = find_segments(frame, target="y", holdout=0, overlap=True, top=25, cuts=cuts, **options)
    every, quality = by_brute_force(frame, cuts, options)
    expected = sorted((own for _, rows in every if (own := quality(rows)) > 1e-9), reverse=True)[:25]
    assert found["quality"].to_list() == pytest.approx(expected, rel=1e-6)


def visits(seed, size=4_000):
    """Sales are high on weekend nights in the shop, and for the old online."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "at": np.datetime64("2023-01-01", "us") + rng.integers(0, 730 * 24 * 60, size) * np.timedelta64(1, "m"),
            "age": rng.integers(18, 90, size),
            "income": rng.lognormal(11, 0.5, size).round(2),
            "partner": rng.integers(0, 2, size),
            "channel": rng.choice(["shop", "web", "it's"], size),
            "coupon": pl.Series(rng.choice(["a", "b", ""], size)).replace("", None),
            "noise": rng.normal(size=size),
        }
    )
    hour, channel = pl.col("at").dt.hour(), pl.col("channel")
    is_night = ((hour >= 21) | (hour <= 3)) & (pl.col("at").dt.weekday() >= 6)
    is_old = (pl.col("age") >= 70) & (channel == "web") & pl.col("coupon").is_not_null()
    is_winter = pl.col("at").dt.month().is_in([11, 12, 1]) & (pl.col("partner") == 1)
    return frame.with_columns(sales=6 * is_night + 4 * is_old + 2 * is_winter + pl.col("noise")).drop("noise")


def test_conditions_read_as_people_write_them():
    frame = visits(0)
    found = find_segments(frame, target="sales")
    assert found["antecedent"].to_list() == [
        ["hour(at) in 21..3", "weekday(at) in Sat..Sun"],
        ["age>=70", "channel=web", "coupon is present"],
        ["month(at) in Nov..Jan", "partner=1"],
    ]
    assert found["rows"].to_list() == list(map(len, recounted(frame, found["predicate"])))
    assert (found["lower"] < found["holdout_mean"]).all() and (found["holdout_mean"] < found["upper"]).all()


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (np.random.default_rng(0).lognormal(11, 1, 999), r"(\d{1,2}0{3,}<=)?x(<|>=)\d{1,2}0{3,}"),
        (np.random.default_rng(0).normal(0, 1e-3, 999), r"(-?0(\.\d{1,4})?<=)?x(<|>=)-?0(\.\d{1,4})?"),
        ([0] * 900 + [*range(7, 997, 10)], r"x(>|<=)0|(0<|\d+0<=)?x(<|>=)\d+0"),
        ([1, 2, 3, 4] * 250, r"x(=|<|>=)\d|2<=x<4"),
        (
            np.arange("2021-02-03", "2023-10-30", dtype="M8[D]"),
            r"(\d+-\d+-01<=)?x(<|>=)\d+-\d+-01|(weekday|month)\(x\).*",
        ),
        ([-np.inf, np.inf, *range(997)], r"(\d+0<=)?x(<|>=)\d+0"),
    ],
)
def test_cuts_are_round(values, labels):
    frame = pl.DataFrame({"x": pl.Series(values, strict=False), "y": np.random.default_rng(1).normal(size=len(values))})
    for direction in ("high", "low"):
        found = find_segments(frame, target="y", holdout=0, overlap=True, top=60, direction=direction)
        assert found.height and all(re.fullmatch(labels, label) for label in found["antecedent"].explode()), found
        assert found["rows"].to_list() == list(map(len, recounted(frame, found["predicate"])))


def test_a_learner_takes_round_bins():
    frame = pl.DataFrame({"age": [*range(18, 83)] * 4}).with_columns(y=pl.col("age") >= 50)
    model = rulelode.CBAClassifier(bins="round", n_bins=2).fit(frame, "y")
    assert "age < 50" in model.rules_["text"][0] or "age >= 50" in model.rules_["text"][0]
    assert model.predict({"age": [49.9, 50.0]}).tolist() == [False, True]


@pytest.mark.parametrize(
    "options",
    [
        {"target": "rare"},
        {"target": "skewed"},
        {"target": "skewed", "direction": "low"},
        {"target": "rare", "weight": "w"},
    ],
    ids=str,
)
def test_chance_makes_a_segment_in_few_runs(options):
    rng, inputs, n_found = np.random.default_rng(0), visits(1, 600).select("age", "channel", "coupon", "partner"), 0
    for seed in range(60):
        targets = {"rare": rng.random(600) < 0.1, "skewed": rng.lognormal(0, 1.5, 600), "w": rng.lognormal(size=600)}
        frame = inputs.with_columns(**{name: own for name, own in targets.items() if name in options.values()})
        n_found += find_segments(frame, seed=seed, top=5, **options).height > 0
    assert n_found <= 3


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_segment_of_two_percent_is_found(seed):
    frame, rng = visits(seed, 10_000).drop("sales"), np.random.default_rng(seed + 9)
    is_planted = (frame["age"] >= 80) & (frame["channel"] == "shop") & (frame["partner"] == 0)
    assert 0.015 < is_planted.mean() < 0.03
    frame = frame.with_columns(left=rng.random(10_000) < np.where(is_planted, 0.6, 0.1))
    assert find_segments(frame, target="left")["antecedent"].to_list() == [["age>=80", "partner=0", "channel=shop"]]


def test_whole_weights_are_copies_in_the_test_too():
    counts = pl.DataFrame({"deck": [*"aabb"], "lived": [True, False] * 2, "n": [18, 12, 4, 60]})
    found = find_segments(counts.with_columns(pl.col("n") * 3), target="lived", weight="n")
    assert found.select("antecedent", "rows", "weight", "mean").rows() == [(["deck=a"], 2, 90, 0.6)]


def test_classes_and_groups_each_have_a_list(db):
    frame = (
        visits(2)
        .with_columns(grade=(pl.col("sales") // 2).clip(0, 2).replace_strict({0: "c", 1: "b", 2: "a"}))
        .drop("sales")
    )
    options = {"target": "grade", "top": 2, "holdout": 0, "max_conditions": 2, "allow": ["partner", "channel"]}
    together = find_segments(frame.select("grade", "coupon", "partner", "channel"), group_by="coupon", **options)
    assert together["class", "group_value"].n_unique() == 9
    for (group, grade), own in together.group_by("group_value", "class"):
        rows = frame.filter(pl.col("coupon").eq_missing(group))
        alone = find_segments(rows, positive=grade, **options)
        assert (
            own["antecedent", "rows", "mean", "covered"].rows() == alone["antecedent", "rows", "mean", "covered"].rows()
        )
    assert together["rows"].to_list() == list(map(len, recounted(frame, together["predicate"])))
    db.segments(frame, target="grade", positive="a", group_by="coupon", name="s")
    stored, scores = db.rules("s"), db.score("s", frame)
    assert stored["new_rows"].to_list() == [(scores["rule_id"] == own).sum() for own in stored["rule_id"]]
    assert db.evaluate("s", frame)["results"]["mean", "overall"].equals(stored["mean", "overall"])


@pytest.mark.parametrize(
    "options", [{}, {"group_by": "channel"}, {"weight": "age", "max_conditions": 4, "top": 2}], ids=str
)
def test_partitions_change_nothing(in_parts, options):
    frame = visits(3, 1_500).drop("income")
    frame = frame.drop("at") if "weight" in options else frame
    whole = find_segments(frame, target="sales", **options)
    in_parts(400)
    assert whole.height
    assert_frame_equal(find_segments(frame, target="sales", **options), whole)


def test_ids_make_no_conditions():
    frame = visits(4, 300).with_row_index("row").with_columns(code=pl.format("v{}", "row"), visit_id=pl.col("row") * 17)
    with pytest.warns(Note, match="Left out 'row' and 'visit_id'|Left out 'code'"):
        found = find_segments(frame.with_columns(sales=pl.col("row") / 7), target="sales", holdout=0)
    assert not re.search("row|code|visit_id", "".join(found["predicate"]))


@pytest.mark.parametrize(("offset", "is_noted"), [("+05:30", True), ("-0800", True), ("+00:00", False), ("Z", False)])
def test_hours_that_are_not_as_written_get_a_note(folder, recwarn, offset, is_noted):
    visits(0, 300).with_columns(pl.col("at").dt.to_string("%Y-%m-%dT%H:%M:%S") + offset).write_csv("t.csv")
    find_segments("t.csv", target="sales", max_conditions=1)
    assert any("taken in UTC" in str(own.message) for own in recwarn) == is_noted


def test_weights_do_not_count_as_rows(db):
    assert db.segments(visits(0, 300).with_columns(w=3), target="sales", weight="w")["n_rows"] == 300


def test_numbered_columns():
    frame = visits(0, 1000).to_pandas().set_axis(range(7), axis=1)
    assert find_segments(frame, target=6).height


def test_a_very_wide_table_gets_two_conditions(monkeypatch):
    monkeypatch.setattr(discovery, "_QUICK_TRIPLES", 10)
    with pytest.warns(Note, match="at most 2 conditions"):
        assert find_segments(visits(0), target="sales")["antecedent"].list.len().max() == 2
    monkeypatch.setattr(discovery, "_MOST_TRIPLES", 10)
    with pytest.raises(RulelodeError, match="max_conditions=2"):
        find_segments(visits(0), target="sales", max_conditions=3)


@pytest.mark.parametrize("dialect", engines.ENGINES)
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_the_sql_puts_each_row_in_its_segment(db, dialect, zone):
    frame = visits(5).with_columns(pl.col("at").dt.replace_time_zone(zone))
    db.segments(frame, target="sales", name="s")
    assert db.rules("s")["rows"].to_list() == list(map(len, recounted(frame, db.rules("s")["predicate"])))
    new = visits(6, 400).with_columns(pl.col("at").dt.offset_by("-60y").dt.replace_time_zone(zone)).with_row_index("id")
    new = new.with_columns(at=pl.when(pl.col("id") > 3).then("at")).select(
        "id", "at", "age", "partner", "channel", "coupon"
    )
    types = dict(
        zip(new.columns, ["int", "timestamptz" if zone else "timestamp", "int", "int", "text", "text"], strict=True)
    )
    query = db.export("s", format="sql", dialect=dialect, table="t", keep="id")
    rows = engines.ENGINES[dialect](types, new.cast({"at": pl.String}).rows(), query)
    expected = db.score("s", new, keep="id")
    assert sorted(rows) == expected.rows() and expected["rule_id"].n_unique() == 4


def test_a_run_from_the_command_line(cli, db, folder):
    visits(7).write_csv("visits.csv")
    visits(8).with_columns(sales=pl.when(pl.col("partner") == 0).then("sales").otherwise(0.5)).write_csv("later.csv")
    shown = cli("segments visits.csv --target sales --name s").stdout
    assert re.search(
        r"1  hour\(at\) in 21..3 AND weekday\(at\) in Sat..Sun *\n +mean 6.\d+ \(\S+ to \S+\) in \d+ rows", shown
    )
    assert shown.split("\n", 1)[1] == cli("rules s").stdout
    stored = db.sql("select * exclude (run, weight, group_value) from lode.segments where run = 's'")
    assert stored.rows() == find_segments("visits.csv", target="sales").rows()
    assert db.evaluate("s", "later.csv")["results"]["held"].to_list() == [True, True, False]
    assert "2 of 3 segments still stand out" in cli("evaluate s later.csv").stdout
    cli("score s visits.csv --output scores.csv")
    assert (
        pl.read_csv("scores.csv")["rule_id"].drop_nulls().value_counts().sort("rule_id")["count"].to_list()
        == stored["new_rows"].to_list()
    )
    assert pl.read_csv(cli("export s --format csv").stdout.encode())["rows"].to_list() == stored["rows"].to_list()
    assert len(json.loads(cli("segments visits.csv --target sales --json").stdout)["segments"]) == 3
    for command in ("export s --format json", "recommend s visits.csv", "report s", "train --from-run s"):
        assert "Run 's'" in cli(command, 2 if "report" in command else 1).stderr


@pytest.mark.parametrize(
    "columns", [{"y": [1.5] * 9, "x": [*"abc"] * 3}, {"y": [0.5, 2.5]}, {"y": ["a"], "x": [1]}], ids=str
)
def test_no_segment_is_an_answer(db, columns):
    with pytest.warns(Note, match="No condition"):
        assert db.segments(columns, target="y", name="s")["segments"] == []
    assert db.score("s", columns)["rule_id"].count() == db.evaluate("s", columns)["held"] == 0
    db.load(columns, name="t")
    assert db.sql(db.export("s", format="sql", table="t"))["rule_id"].count() == 0


@pytest.mark.parametrize(
    ("file", "conditions", "rows", "qualities"),
    [
        ("census_income", 2, 68_163, [0.030893380597, 0.029511390515, 0.019733630292]),
        ("census_income", 3, 68_066, [0.030923550687, 0.030289506477, 0.027321923838]),
        ("adult", 4, 14_976, [0.094764782030, 0.081382115115, 0.040625195676]),
    ],
)
def test_the_weighted_relative_accuracy_of_census_data(data, file, conditions, rows, qualities):
    source = data / f"census/{file}_binned_train.parquet"
    found = find_segments(
        source, target="class", size_weight=1, max_conditions=conditions, top=100, overlap=True, holdout=0
    )
    assert found["rows"][0] == rows
    assert (found["quality"] / found["n_rows"])[[0, 9, 99]].to_list() == pytest.approx(qualities, abs=1e-12)


def test_the_best_of_flights_as_categories(data):
    parts = {name: getattr(pl.col("departure").dt, name)().cast(pl.String) for name in ("month", "hour", "weekday")}
    flights = pl.read_parquet(data / "real/flights.parquet").select("carrier", "origin", "dest", "arr_delay", **parts)
    found = find_segments(flights, target="arr_delay", overlap=True, holdout=0)
    assert found["antecedent", "rows"].row(0) == (["carrier=EV", "origin=EWR"], 41_557)
    assert found["quality"][[0, 9]].to_list() == pytest.approx([2064.492528409, 1409.91445992], abs=1e-8)


@pytest.mark.parametrize(
    ("file", "target", "first"),
    [
        ("real/telco_train", "target", "contract"),
        ("census/census_income_train", "income", "weeks_worked"),
        ("real/flights", "arr_delay", "hour(departure)"),
    ],
)
def test_real_tables_give_distinct_segments(data, file, target, first):
    frame = pl.read_parquet(data / f"{file}.parquet")
    found = find_segments(frame, target=target)
    rows = recounted(frame.drop_nulls(target), found["predicate"])
    assert found["rows"].to_list() == list(map(len, rows)) and first in "".join(found["antecedent"][0])
    assert np.mean([len(one & other) / len(one | other) for one, other in combinations(rows, 2)]) < 0.2
