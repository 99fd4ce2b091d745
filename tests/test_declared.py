"""What a source declares is believed, and nothing in it vanishes."""

import io
import json
import os
import threading
from datetime import date, datetime, timedelta, timezone

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import rulelode
from rulelode import Note, RulelodeError

from conftest import loaded

LOANS = pl.DataFrame({"term": [36, 60, None] * 20, "x": range(60), "y": ["good", "bad", "good"] * 20})
IDS = [10**20 + n for n in range(20)]


def partitioned(form):
    with duckdb.connect() as connection:
        connection.register("loans", LOANS)
        connection.execute(f"copy loans to 'loans' (format {form}, partition_by term)")


@pytest.mark.parametrize(
    ("form", "source"),
    [("parquet", "loans"), ("parquet", "loans/*/*.parquet"), ("csv", "loans/**/*.csv"), ("json", "loans/*/*.json")],
)
def test_partition_folders_are_a_column(db, folder, form, source):
    partitioned(form)
    (folder / "loans/_SUCCESS").touch()
    db.load(source, name="t")
    assert db.sql("select term, x, y from t order by x").rows() == LOANS.rows()
    db.train(source, target="y", model="cba", name="m")
    assert db.evaluate("m", source)["accuracy"] == 1
    assert set(db.score("m", f"loans/term=60/*.{form}")["prediction"]) == {"bad"}


def test_the_files_of_a_folder_are_never_overwritten(db, folder):
    partitioned("parquet")
    db.train("loans", target="y", model="cba", name="m")
    with pytest.raises(RulelodeError, match="is the input"):
        db.score("m", "loans", output=next(folder.glob("loans/*/*.parquet")), replace=True)


def test_a_delta_table_is_not_taken_for_its_files(db, folder):
    partitioned("parquet")
    (folder / "loans/_delta_log").mkdir()
    with pytest.raises(RulelodeError, match="Delta Lake"):
        db.load("loans", name="t")


def test_parquet_files_with_different_columns_are_refused(db):
    LOANS.write_parquet("a.parquet")
    LOANS[:, ::-1].write_parquet("b.parquet")
    assert db.load("*.parquet", name="t")["rows"] == 120
    LOANS.drop("x").write_parquet("c.parquet")
    with pytest.raises(RulelodeError, match=r"c.parquet and a.parquet differ in the columns 'x'"):
        db.load("*.parquet", name="u")


@pytest.mark.parametrize("kind", ["hugeint", "uhugeint", "decimal(25, 0)"])
def test_wide_integers_stay_whole(db, folder, kind):
    values = f"({IDS[0]} + i)::{kind} as id, i % 2 as x, (i % 2)::{kind} as y"
    db.sql(f"create table t as select {values} from range(20) r(i)", write=True)
    assert db.train("t", target="y", ignore="id", max_rules=1, name="m")["classes"] == ["0", "1"]
    assert db.mine("t", basket="id", item="x", itemsets=True)["n_rows"] == 20
    assert db.score("m", "t", keep="id", output="s.json")["id"].to_list() == IDS
    assert [row["id"] for row in json.loads((folder / "s.json").read_text())] == IDS


def test_integers_past_38_digits(db):
    db.sql(f"create table t as select {2**127 - 1} - i as id, 'a' as x from range(3) r(i)", write=True)
    assert db.mine("t", basket="id", item="x", itemsets=True)["n_rows"] == 3


def test_long_ids_in_json_and_as_classes(db):
    lines = "".join(json.dumps({"id": id_, "share": 0.5}) + "\n" for id_ in IDS)
    assert loaded(db, lines, "t.jsonl").rows() == [(str(id_), 0.5) for id_ in IDS]
    labels = [2**60, 2**60 + 1] * 10
    db.train({"x": ["a", "b"] * 10, "y": labels}, target="y", max_rules=1, name="m")
    assert db.score("m", {"x": ["a", "b"]})["prediction"].to_list() == labels[:2]


@pytest.mark.parametrize("container", [pd.DataFrame, lambda data: pa.Table.from_pandas(pd.DataFrame(data))])
def test_categories_that_are_numbers_are_not_binned(container):
    X = container({"zone": pd.Categorical([10, 20, 30] * 20)})
    model = rulelode.CBAClassifier().fit(X, ["p", "q", "p"] * 20)
    assert model.model_.vocabulary.columns[0].categories == ("10", "20", "30")
    assert model.predict({"zone": [20]}).tolist() == ["q"]
    assert set(rulelode.mine_itemsets(X, min_count=1)["items"].explode()) == {"zone=10", "zone=20", "zone=30"}


@pytest.mark.parametrize(
    ("column", "label"),
    [
        (pd.cut([5, 15], [0, 10, 20]), "c=(10, 20]"),
        (pd.PeriodIndex(["2024-01", "2024-02"], freq="M"), "c=2024-02"),
        (
            pd.to_datetime(["2024-01-01", "2024-01-03"]).tz_localize(timezone(timedelta(hours=5.5))),
            "c>2024-01-01 18:30:00",
        ),
        (pd.arrays.SparseArray([np.nan, 2.5]), "c is present"),
    ],
    ids=["bands", "periods", "offset", "sparse"],
)
def test_pandas_own_types(column, label):
    X = pd.concat([pd.DataFrame({"c": column})] * 20)
    model = rulelode.CBAClassifier().fit(X, ["p", "q"] * 20)
    assert model.predict(X[:2]).tolist() == ["p", "q"]
    assert model.model_.vocabulary.label(0 if "present" in label else 1) == label


@pytest.mark.parametrize("absent", [np.nan, 0.0])
def test_sparse_float_baskets(absent):
    frame = pd.DataFrame({"tea": [1.0, 2.0, absent], "bun": [1.0, absent, 0.0]}).astype(pd.SparseDtype(float, absent))
    found = rulelode.mine_itemsets(frame, min_count=1)
    assert sorted(found["items", "count"].rows()) == [(["bun"], 1), (["bun", "tea"], 1), (["tea"], 2)]


def arff(attributes, rows):
    return "\n".join(["@relation r", *(f"@attribute {each}" for each in attributes), "@data", *rows])


def test_arff_attributes_are_as_declared(db):
    attributes = ['d date "yy-MM-dd"', "n numeric", "s {'?', a}", "t date", "m date \"MMM yyyy 'at' HH\""]
    rows = ["24-01-15,01,'?',2024-01-15T10:30:00,'Feb 2024 at 09'", "?,02,?,?,?"]
    assert loaded(db, arff(attributes, rows), "t.arff").rows() == [
        (date(2024, 1, 15), 1, "?", datetime(2024, 1, 15, 10, 30), datetime(2024, 2, 1, 9)),
        (None, 2, None, None, None),
    ]
    with pytest.raises(RulelodeError, match="declares 'n' as numeric, but has the value 'many'"):
        loaded(db, arff(["n numeric"], ["many"]), "t.arff")


def test_arff_instance_weights_weigh_the_rows(db, folder):
    rows = ["a,p,{5}", "a,q", "{0 b, 1 q}, {2}"]
    (folder / "t.arff").write_text(arff(["x {a, b}", "y {p, q}"], rows))
    with pytest.warns(Note, match="weights"):
        db.train("t.arff", target="y", model="cba", name="m")
    assert db.view("items", "m")["label", "weight"].rows() == [("x=a", 6), ("x=b", 2), ("y=p", 5), ("y=q", 3)]
    assert db.evaluate("m", "t.arff")["accuracy"] == 7 / 8
    assert rulelode.mine_itemsets("t.arff", top_k=1)["items", "weight"].row(0) == (["x=a"], 6)


def workbook(rows, merged=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(content)
    return content.getvalue()


def test_formulas_with_no_saved_value_are_refused(db):
    with pytest.raises(RulelodeError, match="formulas with no saved value, in 'B2', 'B3'"):
        loaded(db, workbook([["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]), "t.xlsx")
    for value in (0, 2):  # XlsxWriter saves 0 unless it is told the value
        with xlsxwriter.Workbook(content := io.BytesIO()) as book:
            (sheet := book.add_worksheet()).write_column(0, 0, ["a", 1])
            sheet.write(0, 1, "b")
            sheet.write_formula(1, 1, "=A2*2", value=value)
        if value:
            assert loaded(db, content.getvalue(), "t.xlsx").row(0) == (1, 2)
        else:
            with pytest.raises(RulelodeError, match="no saved value"):
                loaded(db, content.getvalue(), "t.xlsx")


@pytest.mark.parametrize("stray", ["#DIV/0!", "#N/A", "None"])
def test_error_cells_are_named_as_in_a_csv_file(db, stray):
    content = workbook([["Report"], [], [None, "a", "x"], *([None, n, n + 0.5] for n in range(12)), [None, 1, stray]])
    with pytest.raises(RulelodeError, match=f"'x' holds numbers.*missing_value='{stray}'"):
        loaded(db, content, "t.xlsx", skip_lines=2)
    assert loaded(db, content, "t.xlsx", skip_lines=2, missing_value=stray)["x"].to_list()[-2:] == [11.5, None]


@pytest.mark.parametrize("margin", [0, 2])
def test_a_merged_cell_has_its_value_in_each_row(db, margin):
    rows = [["Sales"], [], ["region", "n"], ["north", 1], [None, 2], [None, 3], [None, 4], ["south", 5]]
    first, last = "ABCD"[margin : margin + 2]
    content = workbook([[None] * margin + row for row in rows], [f"{first}1:{last}1", f"{first}4:{first}6"])
    assert loaded(db, content, "t.xlsx")["region"].to_list() == ["north"] * 3 + [None, "south"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_gives_its_new_rows(db, folder):
    db.mine([["tea", "bun"], ["jam", "milk"]], min_count=1, name="r")
    os.mkfifo("pipe.csv")
    for item, offer in (("tea", "bun"), ("jam", "milk")):
        threading.Thread(target=(folder / "pipe.csv").write_text, args=[f"{item}\n"], daemon=True).start()
        assert db.recommend("r", "pipe.csv", output=f"{item}.csv")["item"].to_list() == [offer]


@pytest.mark.parametrize("threads", [1, 2])
def test_cells_of_many_lines(db, threads):
    cell = "".join(f"line {n} of a note, with a comma and some more words\n" for n in range(400)).strip()
    content = "id,note,y\n" + "".join(f'{n},"{cell}",{"ab"[n % 2]}\n' for n in range(1000))
    assert loaded(db, content, threads=threads).rows() == [(n, cell, "ab"[n % 2]) for n in range(1000)]


def test_ten_thousand_columns_within_a_limit(db):
    frame = pl.DataFrame(np.random.default_rng(0).integers(0, 999, (300, 10_000)) / 8)
    frame.write_csv("t.csv")
    assert db.load("t.csv", name="t", memory_limit="4GB")["rows"] == 300
    assert db.sql("select column_0, column_9999 from t").equals(frame["column_0", "column_9999"])


def test_a_wide_file_names_its_malformed_line(db):
    names = ",".join(f"c{n}" for n in range(600))
    rows = ['"a\nb",' + ",".join("1" * 599)] * 600
    assert loaded(db, "\n".join([names, *rows]))["c0"].to_list() == ["a\nb"] * 600
    with pytest.raises(RulelodeError, match=r"Line 1202 .* has 2 cells"):
        loaded(db, "\n".join([names, *rows, "1,2"]))


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_a_folder_that_the_source_spells_out_is_no_column(db, folder, form):
    (folder / "run=3").mkdir()
    getattr(pl.DataFrame({"a": [1, 0]}), f"write_{form}")(f"run=3/b.{form}")
    for name, source in enumerate([f"run=3/b.{form}", f"run=3/*.{form}", f"*/b.{form}"]):
        db.load(source, name=f"t{name}")
    assert [db.sql(f"from t{name}").columns for name in range(3)] == [["a"], ["a"], ["a", "run"]]


def test_faults_of_a_workbook_matter_only_where_they_are_read(db):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["a", "b"], *[[1, "=A2*2"], [0, "=A3*2"]] * 4]):
            sheet.write_row(place, 0, row)
    assert rulelode.mine_itemsets("t.xlsx", ignore="b", min_count=1)["count"].to_list() == [4]


def test_an_error_in_the_first_row_is_no_header(db):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["a", "b"], [0, "first"], *[[n, "pq"[n % 2]] for n in range(30)]]):
            sheet.write_row(place, 0, row)
        sheet.write_formula(1, 0, "=1/0", value="#DIV/0!")
    with pytest.raises(RulelodeError, match="missing_value='#DIV/0!'"):
        db.load("t.xlsx", name="t")


@pytest.mark.parametrize(
    ("pattern", "text", "moment"),
    [
        ("yyyy-MM-dd hh:mm", "2024-01-15 14:30", "2024-01-15 14:30:00.000000"),
        ("yyyy-MM-dd HH:mm:ss.S", "2024-01-15 14:30:01.0", "2024-01-15 14:30:01.000000"),
        ("yyyy-MM-dd HH:mm:ss.SSS", "2024-01-15 14:30:01.250", "2024-01-15 14:30:01.250000"),
    ],
)
def test_arff_times(db, folder, pattern, text, moment):
    (folder / "t.arff").write_text(f'@relation t\n@attribute t date "{pattern}"\n@data\n"{text}"\n')
    db.load("t.arff", name="t")
    assert db.sql("from t")["t"].cast(pl.String).to_list() == [moment]


def test_an_arrow_type_that_has_no_values_of_ours():
    import pyarrow as pa

    bands = pa.table(pd.DataFrame({"band": pd.cut([1, 9] * 5, 2)}))
    with pytest.raises(RulelodeError, match="Convert it"):
        rulelode.mine_rules(bands)
