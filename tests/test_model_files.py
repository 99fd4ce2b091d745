"""Model files, and rule tables as files."""

import copy
import csv
import json
import random
from contextlib import suppress

import fastexcel
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import RulelodeError

import exported


@pytest.mark.parametrize("name", exported.MODELS)
def test_a_file_gives_back_the_model(db, name):
    model, rows = exported.case(name)
    model.save("m.json")
    loaded = rulelode.load_model("m.json")
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert_frame_equal(loaded.explain(rows), model.explain(rows), check_exact=True)
    assert_frame_equal(loaded.rules_, model.rules_)
    assert_frame_equal(db.score("m.json", rows, explain=True), model.explain(rows), check_exact=True)
    assert db.rules("m.json")["text"].equals(model.rules_["text"])
    assert not db.path.exists()


@pytest.mark.parametrize("model", ["additive", "cba", "caar", "causal-tree", "crqar"])
def test_commands_take_a_file_for_a_run(cli, db, customers, model):
    db.train("customers.csv", target="churned", model=model, weight="monthly_charge", name="m")
    cli("export m --output m.json")
    assert not {"select", "predicate", "try_cast"} & set(
        db.path.with_name("m.json").read_text().lower().replace('"', " ").split()
    )
    for command in ("score {} customers.csv --explain", "rules {} --where 'count > 9' --format csv", "rules {} --tree"):
        assert cli(command.format("m.json")).stdout == cli(command.format("m")).stdout.replace(
            "rules m ", "rules m.json "
        )
    assert cli("evaluate m.json customers.csv").stdout.replace("m.json", "m") == cli("evaluate m customers.csv").stdout
    assert "never overwritten" in cli("export m.json --output m.json --replace", 1).stderr
    np.testing.assert_array_equal(db.model("m").predict(customers), db.score("m", customers)["prediction"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 7'), "version 7.*Upgrade"),
        (lambda text: "[1, 2]", "not a rulelode model file"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace('"antecedent_ids": [', '"antecedent_ids": [999, ', 1), "rule 1 has a wrong item"),
        (lambda text: text.replace('"count": ', '"count": -', 1), r"damaged.*rules\[0\].count"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(db, folder, change, message):
    exported.case("cba")[0].save("m.json")
    (folder / "m.json").write_text(change((folder / "m.json").read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(RulelodeError, match=message):
        db.rules("m.json")


def places_in(value, path=()):
    yield path
    for key, part in (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:4] + value[4:][-1:])
        if isinstance(value, list)
        else ()
    ):
        yield from places_in(part, (*path, -1 if key == 4 else key))


@pytest.mark.parametrize("name", ["additive-threshold", "additive-numbers", "cba", "crqar-numbers"])
def test_any_damage_gives_a_clear_error_or_a_working_model(folder, name):
    (model, rows), rng = exported.case(name), random.Random(0)
    model.save("m.json")
    whole = json.loads((folder / "m.json").read_text(encoding="utf-8"))
    for *path, last in rng.sample([place for place in places_in(whole) if place], 120):
        damaged = holder = copy.deepcopy(whole)
        for key in path:
            holder = holder[key]
        if rng.random() < 0.25:
            del holder[last]
        else:
            holder[last] = rng.choice([None, -1, 0, 10**6, 0.5, 1e308, -1e308, "x", [], {}, [0], True])
        (folder / "m.json").write_text(json.dumps(damaged))
        with suppress(RulelodeError):
            loaded = rulelode.load_model("m.json")
            assert loaded.explain(rows[:50]).height == 50
            assert loaded.to_sql("t")


def test_rule_tables_are_complete(cli, db, customers):
    db.mine(customers, min_count=3, min_confidence=0, ignore="customer_id", name="r")
    rules = db.rules("r")
    for suffix in ("parquet", "csv"):
        cli(f"export r --output r.{suffix}")
    assert rules.height > 5000
    assert_frame_equal(pl.read_parquet("r.parquet"), rules)
    assert pl.read_csv("r.csv")["antecedent"].str.json_decode(pl.List(pl.String)).equals(rules["antecedent"])
    assert "not a model" in cli("export r --format json", 1).stderr


def test_text_stays_text_in_spreadsheets(cli, db):
    texts = ["=1+1", "@SUM(A1)", "+cmd|x", "- 50000.", "-3", "http://a.b", "<r>x</r>", "007", "{=A1}"]
    pl.DataFrame({"=t": texts * 3, "n": [2**62, 1, None] * 9, "y": texts * 3}).write_parquet("t.parquet")
    cli("train t.parquet --target y --model cba --name m")
    for options in ("--output s.xlsx", "--output s.csv", "--output exact.csv --exact"):
        cli(f"score m t.parquet --keep =t --keep n {options}")
    cli("export m --output m.xlsx")
    sheet = fastexcel.read_excel("s.xlsx").load_sheet(0).to_polars()
    assert sheet["=t"].to_list() == sheet["prediction"].to_list() == texts * 3
    assert sheet["n"][0] == str(2**62)
    assert set(fastexcel.read_excel("m.xlsx").load_sheet(0).to_polars()["class"]) == set(texts)
    for name, expected in (("s.csv", [f"'{text}" for text in texts[:3]] + texts[3:]), ("exact.csv", texts)):
        with db.path.with_name(name).open() as file:
            assert [row[0] for row in csv.reader(file)][1:10] == expected
