"""An ordinary file gives its meaning, or a message that names the option that reads it. That option then works."""

import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import polars as pl
import pytest

import rulelode
from rulelode import Note, RulelodeError

from conftest import loaded

BASKETS = [
    each.split() for each in ("tea bun", "tea bun jam", "jam", "tea bun", "milk jam", "tea", "milk", "tea bun milk")
]
ITEMS = ["tea", "bun", "jam", "milk"]
NUMBERS = dict(zip(ITEMS, ["504", "501", "503", "502"], strict=True))


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def flags(yes, no):
    return [[yes if item in basket else no for item in ITEMS] for basket in BASKETS]


def in_one_cell(spell):
    return pl.DataFrame({"order": range(8), "items": list(map(spell, BASKETS))}).write_csv()


NUMBERED = lines(([NUMBERS[item] for item in basket] for basket in BASKETS), " ")
ARFF = "@relation r\n" + "".join(f"@attribute {item} {{t}}\n" for item in ITEMS) + "@data\n" + lines(flags("t", "?"))
FILES = {  # the content, the exit code by default, and the options that its message names
    "present.arff": (ARFF, 0, "--layout one-hot"),
    "yes_no.csv": (lines([ITEMS, *flags("yes", "no")]), 0, "--layout one-hot"),
    "crosses.csv": (lines([ITEMS, *flags("X", "")]), 0, "--layout one-hot"),
    "pivot.csv": (
        lines([["order", *ITEMS], *([101 + n, *row] for n, row in enumerate(flags(1, 0)))]),
        0,
        "--basket order",
    ),
    "index.csv": (pd.DataFrame(flags(1, 0), columns=ITEMS).to_csv(), 0, "--basket column0"),
    "numbers.csv": (lines([NUMBERS.values(), *flags(1, 0)]), 1, "--header"),
    "quantities.csv": (lines([NUMBERS.values(), *flags(3, 0)]), 1, "--header"),
    "one_cell.csv": (in_one_cell(",".join), 0, "--item items --item-separator ','"),
    "python_lists.csv": (in_one_cell(repr), 0, "--item items --item-separator ','"),
    "bars.csv": (in_one_cell(" | ".join), 0, "--item items --item-separator '|'"),
    "spaces.txt": (NUMBERED, 0, "--separator ' '"),
    "padded_spaces.txt": (lines(BASKETS, "  ").replace("\n", " \n"), 0, "--separator ' '"),
    **{
        f"{word}.csv": (lines([*basket, word, word][:3] for basket in BASKETS), 0, f"--missing-value {word}")
        for word in ("NA", "NULL")
    },
}


def assert_the_eight_baskets(db, run):
    names = {number: item for item, number in NUMBERS.items()}
    counts = {names.get(label, label): count for label, count in db.view("items", run)["label", "count"].rows()}
    assert counts == {"tea": 5, "bun": 4, "jam": 3, "milk": 3}
    assert db.rules(run)["count", "confidence", "n_rows"].row(0) == (4, 1, 8)


@pytest.mark.parametrize("name", FILES)
def test_the_message_names_options_that_read_the_file(cli, db, folder, name):
    content, code, options = FILES[name]
    (folder / name).write_text(content)
    assert f"dd {options}" in cli(f"mine {name}", code).stderr
    assert "If " not in cli(f"mine {name} {options} --name r").stderr
    assert_the_eight_baskets(db, "r")


def test_spmf_names_its_items(db, folder):
    names = "".join(f"@ITEM={number}={item}\n" for item, number in NUMBERS.items())
    (folder / "b.txt").write_text(f"@CONVERTED_FROM_TEXT\n{names}{NUMBERED}")
    db.mine("b.txt", name="r")
    assert_the_eight_baskets(db, "r")
    assert set(db.view("items", "r")["label"]) == set(ITEMS)


def test_items_in_one_cell_of_order_lines(cli, db, folder):
    (folder / "t.csv").write_text(in_one_cell(";".join) + "0,tea\n")
    assert "add --item-separator ';'" in cli("mine t.csv --basket order --item items").stderr
    db.mine("t.csv", basket="order", item_separator=";", name="r")
    assert_the_eight_baskets(db, "r")
    assert db.evaluate("r", "t.csv")["results"]["count"].equals(db.rules("r")["count"])
    assert db.recommend("r", {"order": [7], "items": [["bun"]]}, top=1)["basket", "item"].rows() == [(7, "tea")]
    db.load("t.csv", name="t")
    for predicate, count in db.rules("r")["predicate", "antecedent_count"].rows():
        assert db.sql(f'select "order" from t group by 1 having {predicate}').height == count


def test_a_quoted_item_may_hold_the_separator():
    cells = {"items": ["""['tea, green', "o'bun"]""", "[]", None, '{"tea, green",jam}']}
    found = rulelode.mine_itemsets(cells, item_separator=",", min_count=1, max_length=1)
    assert sorted(found["items", "support"].rows()) == [(["jam"], 0.25), (["o'bun"], 0.25), (["tea, green"], 0.5)]


def test_a_table_with_spaces_between_its_cells(cli, folder):
    (folder / "t.data").write_text(
        "age job y\n" + "".join(f" {20 + n}  {'ab'[n % 2]} {'pq'[n % 2]} \n" for n in range(12))
    )
    assert "add --separator ' '" in cli("train t.data --target y", 1).stderr
    assert "add --separator ' '" in cli("mine t.data").stderr
    assert "job=a" in cli("train t.data --target y --model cba --separator ' '").stdout


def test_na_as_a_class(db, folder):
    (folder / "t.csv").write_text('"x","y"\n' + '1,"yes"\n2,"no"\n' * 20 + "1,NA\n" * 4)
    with pytest.warns(Note, match="'NA' in 'y' was taken as a class.*missing_value='NA'"):
        db.train("t.csv", target="y", model="cba")
    assert db.train("t.csv", target="y", model="cba", missing_value="NA")["classes"] == ["no", "yes"]


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["0.0", "1.0"], "classification"),
        (["1.0", "2.0", "3.0", ""], "classification"),
        (["1.0", "2.0", "3.0"], "regression"),
    ],
)
def test_whole_floats_as_a_target_get_a_note(db, folder, labels, task):
    (folder / "t.csv").write_text(lines([["x", "y"], *enumerate(labels * 20)]))
    with pytest.warns(Note, match=f"Assumed {task}.*task="):
        assert db.train("t.csv", target="y", max_rules=1)["task"] == task


def test_amounts_with_leading_zeros(cli, db, folder):
    (folder / "t.csv").write_text(lines([["amount", "y"], *([f"{20 * n:05}", n > 25] for n in [*range(50)] * 4)]))
    assert "add --numeric amount" in cli("train t.csv --target y --model cba").stderr
    assert "amount<=510" in cli("train t.csv --target y --model cba --numeric amount --name m").stdout
    assert db.evaluate("m", "t.csv")["accuracy"] == 1
    assert "cannot be --numeric too" in cli("train t.csv --target y --numeric amount --categorical amount", 2).stderr
    assert "No column 'amuont'" in cli("train t.csv --target y --numeric amuont", 1).stderr
    assert "must hold numbers, but has the value 'False'" in cli("train t.csv --target amount --numeric y", 1).stderr


def test_numbers_as_text_in_a_frame():
    X, y = {"amount": [f"{n}.5" for n in range(40)] * 2}, [n > 19 for n in range(40)] * 2
    with pytest.warns(Note, match="Add numeric='amount'"):
        rulelode.CBAClassifier().fit(X, y)
    assert rulelode.CBAClassifier(numeric="amount").fit(X, y).predict({"amount": ["3", "33"]}).tolist() == [False, True]


@pytest.mark.parametrize("ids", [range(30), [1, 2, 3] * 10])
def test_a_row_of_totals_is_to_be_removed(db, ids):
    with pytest.raises(RulelodeError, match="row of totals: remove the row") as refusal:
        loaded(db, lines([["id", "n"], *([n, 5] for n in ids), ["Total", 150]]))
    assert "--missing-value" not in str(refusal.value)


def test_a_file_of_another_kind_says_what_it_is(db):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.execute("create table t (a)")
    duckdb.connect("other.duckdb").close()
    pl.DataFrame({"a": range(999)}).write_parquet("rows.bin")
    for name, kind in (("shop.db", "SQLite database"), ("other.duckdb", "DuckDB database"), ("rows.bin", "Parquet")):
        with pytest.raises(RulelodeError, match=f"it is a {kind}"):
            db.load(name, name="t")


def test_a_cell_past_the_limit_gets_a_short_message(db):
    with pytest.raises(RulelodeError, match=r"Line 3 .* over 2 MB") as refusal:
        loaded(db, f"a,b\n1,x\n2,{'y' * 3_000_000}\n3,z\n")
    assert len(str(refusal.value)) < 200
    with pytest.raises(RulelodeError, match=r"holds numbers.*categorical='a'") as refusal:
        loaded(db, lines([["a"], *([n + 0.5] for n in range(20)), ["y" * 50_000]]))
    assert len(str(refusal.value)) < 1_000


@pytest.mark.parametrize(("separator", "name"), [(";", ";"), (",", ","), ("\t", "tab")])
@pytest.mark.parametrize("last", [["jam"], ["jam", "egg"]])
def test_nothing_but_cells_of_items(folder, separator, name, last):
    baskets = [["tea", "bun"], ["tea", "bun"], last]
    lines = list(map(separator.join, baskets))
    (folder / "t.csv").write_text("\n".join(["items", *lines]))
    expected = rulelode.mine_rules(baskets, min_count=1).rows()
    for source in ("t.csv", lines, pl.Series(lines)):
        assert rulelode.mine_rules(source, item_separator=name, min_count=1).rows() == expected
