"""An option is never dropped."""

import shlex
from datetime import date

import duckdb
import polars as pl
import pytest
import typer.core
from typer.main import get_command

import rulelode
from rulelode import Note, RulelodeError
from rulelode.cli import app

from conftest import loaded

VISITS = {"member": [1, 2, 1, 2], "day": ["mon", "mon", "tue", "tue"], "item": ["tea", "bun", "tea", "bun"]}
SINGLE = [
    (name, option.opts[0])
    for name, command in get_command(app).commands.items()
    for option in command.params
    if option.param_type_name == "option" and not (option.is_flag or option.multiple)
]


def test_several_basket_columns_are_one_key(cli, db, in_parts):
    pl.DataFrame(VISITS).write_csv("t.csv")
    assert "0 rules from 4 baskets" in cli("mine t.csv --basket member --basket day --item item").stdout
    in_parts(3)
    more = pl.concat([pl.DataFrame(VISITS), pl.DataFrame({"member": [1], "day": ["mon"], "item": ["jam"]})])
    assert db.mine(more, basket=["member", "day"], item="item", name="r")["n_rows"] == 4
    assert db.evaluate("r", more)["rows"] == 4
    assert db.recommend("r", more)["member", "day", "item"].rows() == [("1", "tue", "jam")]
    with pytest.raises(RulelodeError, match="No column 'day'"):
        db.evaluate("r", more.drop("day"))
    with pytest.raises(RulelodeError, match="'member and day' is missing in 1 row"):
        db.mine(more.with_columns(day=more["day"].scatter(0, None)), basket=["member", "day"], item="item")


def test_the_columns_of_a_key_make_no_items():
    pivot = {"member": [1, 1], "day": [1, 2], "tea": [1, 1], "bun": [1, 0]}
    found = rulelode.mine_itemsets(pivot, basket=["member", "day"], min_count=1)
    assert set(found["items"].explode()) == {"tea", "bun"}


def test_no_option_with_one_value_takes_two(cli):
    assert len(SINGLE) > 100
    for command, option in SINGLE:
        assert f"{option} takes one value" in cli(f"{command} {option} 1 {option}=2", 2).stderr


def test_an_option_and_its_opposite(cli):
    assert "--header or --no-header, not both" in cli("load t.csv --name t --header --no-header", 2).stderr
    with pytest.raises(RulelodeError, match="not both"):
        rulelode.mine_rules("t.csv", header=True, no_header=True)
    with pytest.raises(RulelodeError, match="sets k twice"):
        rulelode.compare(VISITS, target="item", models="caar:k=0.9,k=0.8")


def test_cuts_for_one_column_add_up(cli, db, customers):
    cli("train customers.csv --target churned --model cba --cuts tenure_months=9 --cuts tenure_months=30 --name m")
    assert db.view("columns", "m").filter(column_name="tenure_months")["cuts"].to_list() == [[9, 30]]


def test_a_stated_order_holds_for_dates_with_dots(db):
    assert loaded(db, "d\n01.02.2024\n", date_order="month-first").item() == date(2024, 1, 2)
    assert loaded(db, "d\n01.02.2024\n").item() == date(2024, 2, 1)


@pytest.mark.parametrize(
    ("source", "options", "idle"),
    [
        (VISITS, {"separator": ";", "columns": "a,b,c"}, "separator= and columns="),
        (VISITS, {"correction": "bh"}, "correction="),
        (VISITS, {"target": "item", "n_bins": 9}, "n_bins="),
        ([["tea", "bun"]], {"cuts": {"age": [30]}}, "cuts="),
    ],
)
def test_an_option_that_can_do_nothing_says_so(source, options, idle):
    with pytest.warns(Note, match=f"{idle} had no effect"):
        rulelode.mine_rules(source, min_count=1, **options)


def test_an_estimators_categorical_holds_for_a_file(folder):
    (folder / "t.csv").write_text("version\n" + "1.1\n1.10\n" * 9)
    model = rulelode.CBAClassifier(categorical="version").fit("t.csv", ["p", "q"] * 9)
    assert model.predict("t.csv").tolist() == ["p", "q"] * 9


def test_a_dict_of_plain_values_is_one_row(customers):
    model = rulelode.CBAClassifier().fit(customers, "churned")
    assert model.predict_proba(customers.row(0, named=True)).tolist() == model.predict_proba(customers[:1]).tolist()
    with pytest.raises(RulelodeError, match="Give every column a list"):
        model.predict({**customers.row(0, named=True), "contract": ["monthly", "yearly"]})


def test_objects_in_place_of_names(db, customers):
    with duckdb.connect() as connection, pytest.raises(RulelodeError, match="named by its file"):
        rulelode.connect(connection)
    with pytest.raises(RulelodeError, match="save"):
        db.score(rulelode.CBAClassifier().fit(customers, "churned"), customers)


def test_patterns_are_not_expanded_on_windows(monkeypatch):
    seen = {}
    monkeypatch.setattr(typer.core.TyperGroup, "main", lambda _, **options: seen.update(options))
    app(args=shlex.split("mine 'parts/*.csv'"))
    assert seen["windows_expand_args"] is False
