import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from rulelode import Note, RulelodeError, mine_itemsets

BASKETS = [["milk", "bun", "it's"], ["milk"], ["bun", "jam", "milk"], ["jam", "bun"], ["milk", "bun"]]
ITEMS = ["milk", "jam", "it's", "bun"]
FLAGS = pd.DataFrame([[item in basket for item in ITEMS] for basket in BASKETS], columns=ITEMS)
LONG = pl.DataFrame({"order": range(5), "sku": BASKETS}).explode("sku").sample(fraction=1, shuffle=True, seed=0)
LONG_COLUMNS = {"basket": "order", "item": "sku"}


def same(source, **options):
    return mine_itemsets(source, min_count=1, **options).rows() == mine_itemsets(BASKETS, min_count=1).rows()


def test_every_form_in_memory():
    quantities = FLAGS * np.arange(1, 5)
    for source in (
        map(set, BASKETS),
        pd.Series(BASKETS),
        pl.Series(BASKETS, dtype=pl.List(pl.Categorical)),
        pl.DataFrame({"cart": BASKETS}).to_arrow(),
        FLAGS,
        quantities,
        quantities.replace(0, np.nan),
        quantities.astype(pd.SparseDtype(int, 0)),
    ):
        assert same(source)
    assert same(pl.DataFrame({"id": range(5), "cart": BASKETS}), item="cart")
    assert same(FLAGS.assign(id=list("abcde")), basket="id")
    for long in (LONG, pl.concat([LONG, LONG[:3]]), LONG.to_pandas().astype("category"), LONG.cast(pl.String)):
        assert same(long, **LONG_COLUMNS)


def test_a_sparse_matrix_stays_sparse():
    matrix = sparse.coo_array(([1, 2, 0, 1], ([0, 0, 1, 999_999], [7, 299_999, 7, 7])), shape=(1_000_000, 300_000))
    found = mine_itemsets(matrix, min_count=1)["items", "count"].rows()
    assert sorted(found) == [(["299999"], 1), (["7"], 2), (["7", "299999"], 1)]


def test_every_form_of_file(folder):
    lines = {
        "ragged.csv": [",".join(basket) for basket in BASKETS],
        "padded.csv": [",".join([*basket, "", "", ""][:4]) for basket in BASKETS],
        "spaced.txt": [" ; ".join(basket) + " \r\n" for basket in BASKETS],
        "fimi.dat": [" ".join(basket) + " " for basket in BASKETS],
    }
    for name, text in lines.items():
        (folder / name).write_text("\n".join(text))
        (folder / f"{name}.gz").write_bytes(gzip.compress((folder / name).read_bytes()))
        assert same(name), name
        assert same(f"{name}.gz")
    LONG.write_csv("long.csv")
    LONG.write_parquet("long.parquet")
    FLAGS.to_csv("flags.csv", index=False)
    assert same("long.csv", **LONG_COLUMNS)
    assert same("long.parquet", **LONG_COLUMNS)
    assert same("flags.csv")


def test_a_guess_is_named_and_can_be_overruled(folder):
    (folder / "two.csv").write_text("x,y\nx,z\ny,z\n")
    with pytest.warns(Note, match="one basket a line"):
        assert mine_itemsets("two.csv", min_count=2).height == 3
    assert mine_itemsets("two.csv", min_count=2, layout="table")["items"].to_list() == [["y=z"]]
    with pytest.warns(Note, match="layout='one-hot'"):
        assert mine_itemsets({"age": [20, 30, 30]}, min_count=2)["items"].to_list() == [["age>25"]]


def test_predicates_select_the_baskets(db):
    for name, source, options, tail in (
        ("long", LONG, LONG_COLUMNS, 'select 1 from long group by "order" having'),
        ("lists", {"items": BASKETS}, {}, "from lists where"),
        ("flags", FLAGS, {}, "from flags where"),
    ):
        db.load(source, name=name)
        db.mine(name, min_count=1, name=name, **options)
        for predicate, count in db.rules(name)["predicate", "antecedent_count"].rows():
            assert db.sql(f"{tail} {predicate}").height == count
        for other in (name, BASKETS):
            assert db.evaluate(name, other)["results"]["count"].equals(db.rules(name)["count"])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (LONG, {"item": "sku"}, "basket=COL and item=COL"),
        (LONG, {"basket": "ordr", "item": "sku"}, "Did you mean 'order'"),
        ({"order": [1, None], "sku": ["a", "b"]}, LONG_COLUMNS, "missing in 1 row"),
        (["milk", "bun"], {}, "list of items"),
        ([], {}, "no rows"),
        ({"a": [1, -1]}, {"layout": "one-hot"}, "negative"),
    ],
)
def test_bad_baskets(source, options, message):
    with pytest.raises(RulelodeError, match=message):
        mine_itemsets(source, min_count=1, **options)


def test_the_basket_job_through_the_commands(cli):
    LONG.write_csv("june.csv")
    LONG.filter(pl.col("sku") != "bun").write_csv("july.csv")
    assert "IF  jam" in cli("mine june.csv --basket order --item sku --name shop --min-count 1").stdout
    assert "bun, milk" in cli("mine june.csv --basket order --item sku --itemsets --kind closed --min-count 2").stdout
    assert "jam -> bun" in cli("evaluate shop july.csv --into checked").stdout
    assert json.loads(cli("evaluate shop june.csv --json").stdout)["failed"] == 0
    offers = cli("recommend shop july.csv --top 1").stdout.splitlines()
    assert offers[0] == "basket,rank,item,rule_id,antecedent,confidence,lift"
    assert [line.split(",")[:3] for line in offers[1:]] == [[str(order), "1", "bun"] for order in range(5)]
    assert "itemsets" in cli("runs").stdout
    assert "is for rules" in cli("mine june.csv --itemsets --min-confidence 0.9", code=2).stderr


def test_a_wide_table_and_options_on_sparse_frames(db):
    wide = pl.DataFrame([[*basket, None, None][:3] for basket in BASKETS], orient="row")
    assert same(wide, layout="wide")
    db.load(wide, name="wide")
    db.mine("wide", layout="wide", min_count=1, name="r")
    for predicate, count in db.rules("r")["predicate", "antecedent_count"].rows():
        assert db.sql(f"from wide where {predicate}").height == count
    flags = FLAGS.astype(pd.SparseDtype(bool, False)).assign(id=range(5), shop=list("xxxyy"))
    assert same(flags, ignore=["id", "shop"])
    options = {"basket": "id", "group_by": "shop", "min_count": 1}
    assert (
        mine_itemsets(flags, **options).rows()
        == mine_itemsets(flags.astype(dict.fromkeys(ITEMS, bool)), **options).rows()
    )
    with pytest.raises(RulelodeError, match="No column 'shop'"):
        mine_itemsets(sparse.eye_array(2), group_by="shop")


def test_new_data_is_never_forced_into_the_runs_layout(db, folder):
    db.mine(BASKETS, min_count=1, name="r")
    LONG.write_csv("long.csv")
    FLAGS.astype(int).to_csv("flags.csv", index=False)
    (folder / "cart.csv").write_text("jam,milk\n")
    (folder / "quote.csv").write_text('milk,jam\n"milk\nbun\n')
    counts = db.rules("r")["count"]
    assert db.evaluate("r", "flags.csv")["results"]["count"].equals(counts)
    assert db.evaluate("r", "long.csv", **LONG_COLUMNS)["results"]["count"].equals(counts)
    assert db.recommend("r", "cart.csv", top=1)["item"].to_list() == ["bun"]
    with pytest.raises(RulelodeError, match="Cannot tell where the items are"):
        db.evaluate("r", "long.csv")
    with pytest.raises(RulelodeError, match="quote that is not closed"):
        db.evaluate("r", "quote.csv")
    with pytest.warns(Note, match="none of the items"):
        assert db.recommend("r", [["new"]]).is_empty()
    db.mine(LONG, name="long", **LONG_COLUMNS)
    assert db.recommend("long", {"order": [9], "product": ["jam"]}, item="product")["basket"][0] == 9
