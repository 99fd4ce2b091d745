from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rulelode import CBAClassifier, RulelodeError, mine_rules


def loaded(db, folder, text):
    (folder / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    db.load("t.csv", name="t", replace=True)
    return db.sql("from t").to_dict(as_series=False)


def test_what_cells_mean(db, folder):
    text = "n,word,code,answer,id,day\n1,NA,007,yes,123456789012345678901,2024-01-31\n"
    text += "NA, ? ,12,t,2,\n 2.5 ,null,,no,3,2024-02-01\n"
    assert loaded(db, folder, text) == {
        "n": [1.0, None, 2.5],
        "word": ["NA", None, "null"],
        "code": ["007", "12", None],
        "answer": ["yes", "t", "no"],
        "id": ["123456789012345678901", "2", "3"],
        "day": [date(2024, 1, 31), None, date(2024, 2, 1)],
    }


def test_types_come_from_the_whole_file(db, folder):
    columns = loaded(db, folder, "a,b,c\n" + "1,1,NA\n" * 30_000 + "2.5,01,7\n")
    assert [values[-1] for values in columns.values()] == [2.5, "01", 7]


def test_no_line_is_taken_for_a_comment(db, folder):
    assert loaded(db, folder, "tag,n\n#1,1\nb,2\n#c,3\n")["tag"] == ["#1", "b", "#c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", "(?i)line:? 3"),
        ("a,b,c\n1,2,3\n4,5\n", "(?i)line:? 3"),
        ("a,b\n" + "1,2\n" * 30_000 + "3\n", "(?i)line:? 30002"),
        ("", "empty"),
        (b"a,b\ncaf\xe9,1\n", "(?i)utf-8"),
    ],
    ids=["long row", "short row", "late row", "empty", "latin-1"],
)
def test_a_malformed_file_is_an_error(db, folder, text, message):
    with pytest.raises(RulelodeError, match=message):
        loaded(db, folder, text)


def test_every_kind_of_source_gives_the_same_rules(db, customers):
    customers.write_parquet("c[1].parquet")
    customers[:900].write_csv("part1.csv")
    customers[900:].select(customers.columns[::-1]).write_csv("part2.csv")
    db.load("customers.csv", name="people")
    db.sql("create schema mart; create view mart.everyone as from people", write=True)
    sources = ["customers.csv", "c[1].parquet", "part*.csv", "People", "mart.everyone", customers.to_pandas()]
    expected = db.rules(db.mine(customers, target="churned", min_count=20)["run"])
    for source in sources:
        assert_frame_equal(db.rules(db.mine(source, target="churned", min_count=20)["run"]), expected)


@pytest.mark.parametrize("trained", [[1, 2], [1.0, 2.0], ["1", "2"], ["1.0", "2.0"]])
@pytest.mark.parametrize("scored", [[1, 2], [1.0, 2.0], ["1", "2"], ["1.0", "2.0"]])
def test_category_one_matches_in_any_type(trained, scored):
    model = CBAClassifier(categorical="x").fit({"x": trained * 5}, ["p", "q"] * 5)
    assert model.predict({"x": scored}).tolist() == ["p", "q"]


def test_text_codes_stay_apart_when_a_file_is_scored(db, folder):
    (folder / "train.csv").write_text("code,y\n" + "007,a\n7,b\nx,c\nx,c\n" * 3)
    (folder / "new.csv").write_text("code\n7\n007\n07\n")
    db.train("train.csv", target="y", model="cba", name="m")
    assert db.score("m", "new.csv")["prediction"].to_list() == ["b", "a", "c"]


def test_predicates_select_the_rows_behind_rules_for_every_type():
    rng = np.random.default_rng(0)

    def column(*values, dtype=None):
        return pl.Series([*values, None], dtype=dtype).gather(rng.integers(0, len(values) + 1, 200))

    frame = pl.DataFrame(
        {
            "text": column("it's", "", "a\\b", "nul\0"),
            "flag": column(True, False),
            "small": column(0.1, 0.2, float("nan"), dtype=pl.Float32),
            "coded": column(0.1, 2.0, -0.0, 0.0, float("nan")),
            "big": column(2**62, 2**62 + 1, -5),
            "money": column(Decimal("0.10"), Decimal("19.99")),
            "day": column(date(1969, 12, 30), date(2024, 2, 29), date(2024, 3, 1)),
            "moment": column(datetime(2024, 1, 1, 8, 0, 0, 1), datetime(2024, 1, 1, 8, 0, 0, 2)),
            "zoned": column(
                datetime(2024, 1, 1, 8, tzinfo=UTC), datetime(2024, 1, 1, 9, tzinfo=UTC)
            ).dt.convert_time_zone("Asia/Tokyo"),
            "clock": column(time(8), time(9, 30)),
            "enum": column("u", "v", dtype=pl.Enum(["v", "u", "unused"])),
            "basket": column([1, 2, 2], [2], [], [None]),
            "y": rng.integers(0, 2, 200),
        }
    )
    rules = mine_rules(
        frame, target="y", min_count=1, max_conditions=2, bins="quantile", categorical="coded", predicate=True
    )
    with duckdb.connect() as connection:
        connection.register("frame", frame)
        connection.execute("create table source as from frame")
        counts = ", ".join(f"count(*) filter ({predicate})" for predicate in rules["predicate"])
        assert list(connection.sql(f"select {counts} from source").fetchall()[0]) == rules["antecedent_count"].to_list()


def test_mixed_python_objects_are_categories():
    X = pd.DataFrame({"x": [1, "none", None, float("nan")] * 3})
    rules = mine_rules(X.assign(y=0), target="y", min_count=1)
    assert rules["antecedent", "count"].rows() == [(["x is missing"], 6), (["x=1"], 3), (["x=none"], 3)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"x": [{"a": 1}], "y": [1]}, "'x' holds Struct.*ignore="),
        ({"x": [1, 2], "y": [1]}, "differ in length"),
        ({"x": [], "y": []}, "no rows"),
        ({"x": [1], "y": [None]}, "missing in every row"),
        ({"x": range(1001), "y": [f"c{n}" for n in range(1001)]}, "at most 1,000 classes"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "more than one column named 'x'"),
        (np.zeros(3), "two dimensions"),
    ],
)
def test_bad_frames(source, message):
    with pytest.raises(RulelodeError, match=message):
        mine_rules(source, target="y", min_count=1)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_names_that_polars_would_take_for_patterns(cli, db, suffix):
    columns = {
        "^n$": [1.5, 2.5, None, 4.5],
        "^t$": ["a", "b", None, "a"],
        "^f$": [True, False] * 2,
        "^y$": [0, 1, None, 1],
    }
    getattr(pl.DataFrame(columns), f"write_{suffix}")(f"t.{suffix}")
    for number, options in enumerate(["", "--categorical ^n$", "--model caar", "--task regression"]):
        cli(f"train t.{suffix} --target ^y$ --name m{number} {options}")
        assert cli(f"score m{number} t.{suffix} --keep ^t$ --explain").stdout.startswith("^t$,prediction")
        cli(f"evaluate m{number} t.{suffix}")
    for options in ("", "--basket ^f$ --item ^t$", "--group-by ^t$", "--layout wide", "--layout one-hot --ignore ^t$"):
        cli(f"mine t.{suffix} --min-count 1 {options}")
    cli(f"load t.{suffix} --name t")
    assert db.sql("from t").columns == list(columns)


def test_kept_columns_stay_as_written(db, folder):
    (folder / "t.csv").write_text("key,y\n1.10,a\n1.1,b\n+49,a\n")
    db.train("t.csv", target="y", name="m")
    assert db.score("m", "t.csv", keep="key")["key"].to_list() == ["1.10", "1.1", "+49"]


@pytest.mark.parametrize(
    "values",
    [
        "[1.1, 2.1, null]::decimal(5, 2)[]",
        "['02:00', '02:00:00.5', null]::time[]",
        "['2020-01-01', 'infinity', null]::date[]",
    ],
)
def test_predicates_on_rarer_database_types(cli, db, values):
    db.sql(f"create table t as select ({values})[i % 3 + 1] as d, 'c' || i % 3 as y from range(60) t(i)", write=True)
    assert db.train("t", target="y", model="caar", name="m")["n_rules"] == 3
    for predicate, count in db.rules("m")["predicate", "antecedent_count"].rows():
        assert db.sql(f"from t where {predicate}").height == count
    assert "c1" in cli("sql 'from t'").stdout
