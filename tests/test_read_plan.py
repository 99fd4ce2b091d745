"""A row's score depends only on the row and the model."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import rulelode
from rulelode import RulelodeError


def trained(db, content, name="train.csv", model="cba", **options):
    db.path.with_name(name).write_text(content, encoding="utf-8")
    db.train(name, target="y", model=model, name="m", replace=True, **options)
    db.export("m", output="m.json", replace=True)


def predicted(db, content, **options):
    """By the stored run and by its model file, which must agree."""
    db.path.with_name("new.csv").write_text(content, encoding="utf-8")
    scores = db.score("m", "new.csv", **options)
    assert_frame_equal(db.score("m.json", "new.csv", **options), scores)
    return scores["prediction"].to_list()


COMMAS = "x,y\n" + '"1,25",low\n"900,5",high\n' * 20
DAY_FIRST = "d,y\n" + "13/01/2024,early\n20/06/2024,late\n" * 20


@pytest.mark.parametrize("options", [{}, {"decimal": "comma"}], ids=["worked out", "said"])
def test_decimal_commas_are_remembered(db, options):
    trained(db, COMMAS, **options)
    assert predicted(db, 'x\n"1,125"\n') == ["low"]
    assert predicted(db, 'x\n"1,125"\n"1,25"\n') == ["low", "low"]
    assert predicted(db, "x\n1,125\n") == ["low"]
    assert predicted(db, 'x\n"1,125"\n', decimal="point") == ["high"]
    assert db.model("m").predict({"x": ["1,125"]}).tolist() == ["low"]


def test_the_other_mark_is_read_where_it_leaves_no_doubt(db):
    trained(db, COMMAS)
    assert predicted(db, "x\n1.5\n950.25\n") == ["low", "high"]
    with pytest.raises(RulelodeError, match=r"'1.125' could have decimals or thousands.*decimal='point'"):
        predicted(db, "x\n1.125\n950.25\n")


def test_a_column_of_whole_numbers_takes_its_files_mark(db):
    trained(db, "n;other;y\n" + "5;0,5;low\n900;0,5;high\n" * 20)
    assert predicted(db, "n\n1.200\n") == ["high"]


def test_where_training_saw_no_mark_other_rows_never_choose_one(db):
    db.train({"x": [1.25, 900.5] * 20, "y": ["low", "high"] * 20}, target="y", model="cba", name="m")
    db.export("m", output="m.json")
    assert predicted(db, "x\n1.125\n") == ["low"]
    assert predicted(db, "x;z\n1,25;a\n1.900,5;b\n") == ["low", "high"]
    with pytest.raises(RulelodeError, match="decimal="):
        predicted(db, 'x,z\n"1,125",a\n"1,25",b\n')


def test_the_order_of_day_and_month_is_remembered(db):
    trained(db, DAY_FIRST)
    assert predicted(db, "d\n12/01/2024\n") == ["early"]
    assert predicted(db, "d\n12/01/2024\n", date_order="month-first") == ["late"]
    assert predicted(db, "d\n2024-01-12\n06/20/2024\n") == ["early", "late"]
    with pytest.raises(RulelodeError, match="date_order="):
        predicted(db, "d\n12/01/2024\n06/20/2024\n")


def test_number_cells_of_a_workbook_keep_their_values(db):
    trained(db, COMMAS)
    with xlsxwriter.Workbook("new.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", 1.125])
    assert db.score("m", "new.xlsx")["prediction"].to_list() == ["low"]


def test_formatted_numbers_that_became_categories(db):
    trained(db, "fee,y\n" + '"1,200",a\n"$2,400.50",b\n300,c\n' * 9, model="caar")
    assert predicted(db, 'fee\n"$2,400.50"\n"1,200"\n300.0\n') == ["b", "a", "c"]


def test_a_file_of_one_row_is_laid_out_as_the_training_file_was(db):
    trained(db, "red;p\nblue;q\n" * 9, no_header=True, columns="colour,y")
    assert predicted(db, "blue;q\n") == ["q"]
    assert predicted(db, "y,colour\nq,blue\n") == ["q"]


def test_a_model_built_from_a_run_reads_its_file_in_the_same_way(db):
    db.path.with_name("t.csv").write_text("rød|p\nblå|q\n" * 9, encoding="cp1252")
    db.mine("t.csv", target="y", min_count=2, encoding="cp1252", no_header=True, columns="colour,y", name="mined")
    assert db.train(from_run="mined", name="m")["n_rows"] == 18


def test_a_text_files_cleaning_holds_for_a_table(db):
    trained(db, "c,y\n" + "a,p\n b ,q\n?,r\n" * 9, model="caar")
    assert db.score("m", {"c": ["a\t", " b", "?", ""]})["prediction"].to_list() == ["p", "q", "r", "r"]


def test_a_frames_padded_categories_are_found_in_its_file(db):
    db.train({"c": [" a", " b", "?"] * 9, "y": ["p", "q", "r"] * 9}, target="y", model="caar", name="m")
    db.export("m", output="m.json")
    assert predicted(db, "c\n a\n b\n?\n") == ["p", "q", "r"]


def test_each_column_keeps_its_own_spelling_of_a_merged_value(db):
    rows = [f"{a},{b},{a.lower()}-{b.lower()}" for a in ("Yes", "No") for b in ("yes", "no")] * 9
    trained(db, "\n".join(["a,b,y", *rows]), merge_case=True)
    assert predicted(db, "a,b\nyes,YES\nNO,Yes\n") == ["yes-yes", "no-yes"]


@pytest.mark.parametrize("new", [[1, 0], [1.0, 0.0], ["1", "0"], ["t", "f"], ["YES", "no"], ["True", "FALSE"]], ids=str)
def test_booleans_by_any_spelling(new):
    model = rulelode.CAARClassifier().fit({"b": [True, False, None] * 9}, ["p", "q", "r"] * 9)
    assert model.predict({"b": new}).tolist() == ["p", "q"]


@pytest.mark.parametrize("old", [[1, 0], ["yes", "no"], ["True", "False"]], ids=str)
def test_flags_match_booleans_and_digits(old):
    model = rulelode.CAARClassifier().fit({"b": [*old, None] * 9}, ["p", "q", "r"] * 9)
    assert model.predict({"b": [True, False]}).tolist() == model.predict({"b": [1, 0]}).tolist() == ["p", "q"]


def test_times_as_categories_match_in_any_zone_and_unit():
    times = pl.Series("t", [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(3)] * 9)
    model = rulelode.CAARClassifier(categorical="t").fit(times.to_frame(), ["p", "q", "r"] * 9)
    elsewhere = times[:3].dt.convert_time_zone("Asia/Kolkata").dt.cast_time_unit("ms")
    assert model.predict(elsewhere.to_frame()).tolist() == ["p", "q", "r"]


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_loaded_estimator_takes_the_columns_that_it_was_given(folder, as_frame):
    X = np.array([[f"id{n}", "ab"[n % 2], n % 3] for n in range(60)], object)
    model = rulelode.CBAClassifier().fit(pd.DataFrame(X, columns=["id", "c", "n"]) if as_frame else X, ["p", "q"] * 30)
    model.save("m.json")
    loaded = rulelode.load_model("m.json")
    assert (loaded.n_features_in_, hasattr(loaded, "feature_names_in_")) == (3, as_frame)
    assert loaded.predict(X).tolist() == loaded.predict(X[:, 1:]).tolist() == ["p", "q"] * 30


def test_a_test_file_is_read_as_the_training_file_was(db, folder):
    (folder / "train.csv").write_text(COMMAS)
    (folder / "test.csv").write_text("x,y\n" + '"1,125",low\n' * 9)
    result = db.compare("train.csv", target="y", models="cba", test="test.csv")
    assert result.folds.filter(model="cba")["accuracy"].item() == 1


@pytest.mark.parametrize(
    ("column", "mark"),
    [
        (pl.Series([date(2024, 1, 1), date(2024, 9, 9), date(9999, 12, 31)]), "9999-12-31"),
        (pl.Series([1.5, 9.5, -999.9], dtype=pl.Float32), "-999.9"),
    ],
)
def test_a_missing_value_holds_in_a_typed_column(db, column, mark):
    db.load({"x": column}, name="t", missing_value=mark)
    assert db.sql("from t")["x"].to_list() == [*column[:2], None]


def test_where_training_saw_no_order_a_file_may_show_one(db, in_parts):
    trained(db, "d,y\n" + "2024-01-13,early\n2024-06-20,late\n" * 20)
    assert predicted(db, "d\n12/01/2024\n20/06/2024\n") == ["early", "late"]
    assert predicted(db, "d\n01/12/2024\n06/20/2024\n") == ["early", "late"]
    in_parts(2)
    for dates in ("12/01/2024", "12/01/2024\n20/06/2024\n06/20/2024", "06/20/2024\n06/21/2024\n12/01/2024\n20/06/2024"):
        with pytest.raises(RulelodeError, match="date_order="):
            predicted(db, f"d\n{dates}\n")


def test_a_value_that_alone_is_refused_is_settled_by_its_file(db):
    db.train({"x": [1.25, 900.5] * 20, "y": ["low", "high"] * 20}, target="y", model="cba", name="m")
    db.export("m", output="m.json")
    assert predicted(db, "x;z\n1,125;a\n900,5;b\n") == ["low", "high"]
    with pytest.raises(RulelodeError, match="decimal="):
        predicted(db, "x;z\n1,125;a\n")


@pytest.mark.parametrize("other", ["?", "NA", "2,5"])
def test_real_numbers_among_text_keep_their_values(db, folder, other):
    trained(db, COMMAS)
    (folder / "new.jsonl").write_text(f'{{"x": 1.125}}\n{{"x": "1.125"}}\n{{"x": "{other}"}}\n')
    for source in ("new.jsonl", pd.DataFrame({"x": [1.125, "1.125", other]})):
        assert db.score("m", source)["prediction"].to_list()[:2] == ["low", "high"]


def test_a_header_is_not_scored_because_the_training_file_had_none(db):
    trained(db, "u,0,hi\nv,0,lo\n" * 9, no_header=True, columns="x,z,y")
    assert predicted(db, "id,name,x\n1,al,v\n2,bo,u\n") == ["lo", "hi"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("tea,bun,jam\n" + "yes,yes,no\nno,no,yes\nyes,no,no\n" * 3, {"layout": "one-hot"}),
        ("101,102,103\n" + "1,1,0\n0,0,1\n1,0,0\n" * 3, {"header": True}),
        ("1,2,3\n" + "1,1,0\n0,0,1\n1,0,0\n" * 3, {"header": True}),
        ("tea bun\njam\ntea\n" * 3, {"separator": " "}),
        ("order item\n1 tea\n1 bun\n2 jam\n3 tea\n", {"separator": " ", "basket": "order", "item": "item"}),
        ("1,tea\n1,bun\n2,jam\n3,tea\n", {"no_header": True, "columns": "o,i", "basket": "o", "item": "i"}),
    ],
)
def test_mined_rules_read_their_own_file_again(db, folder, content, options):
    (folder / "t.csv").write_text(content)
    db.mine("t.csv", name="r", min_count=1, **options)
    db.evaluate("r", "t.csv", into="again")
    mined, recounted = (db.sql(f"from {name} order by rule_id") for name in ("lode.rules", "again"))
    assert mined.height == 2
    assert_frame_equal(recounted["count", "lift"], mined["count", "lift"], check_dtypes=False)
