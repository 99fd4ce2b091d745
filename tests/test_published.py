"""Figures from the literature and from other tools, on public data."""

import duckdb
import polars as pl
import pytest

from rulelode import CBAClassifier, compare, mine_itemsets, mine_rules


def test_lucs_kdd_pima(data, db, folder):
    lines = (data / "lucs/pima.D38.N768.C2.num").read_text().splitlines()
    (folder / "train.num").write_text("\n".join(lines[:384]))
    (folder / "test.num").write_text("\n".join(lines[384:]))
    options = {"min_support": 0.01, "support_of": "all", "min_confidence": 0.75, "max_conditions": 5}
    for engine in ("sql", "bitmap"):
        assert db.mine("train.num", engine=engine, **options)["n_rules"] == 708
    assert db.train("train.num", model="cba", name="pima", **options)["n_rules"] == 33
    assert db.rules("pima")["class"][-1] == "37"
    assert db.sql("select total_errors from lode.coverage where rule_id = 33").item() == 85
    assert db.evaluate("pima", "train.num")["accuracy"] == (384 - 85) / 384
    assert db.evaluate("pima", "test.num")["accuracy"] == 278 / 384

    # The LUCS-KDD page stops after 30 rules, where it counts 34 of the 89 errors.
    assert db.sql("select total_errors from lode.coverage where rule_id = 30").item() == 89
    scores = db.score("pima", "test.num", keep="class")
    first_30 = pl.when(pl.col("rule_id") <= 30).then("prediction").otherwise(38)
    assert scores.select((first_30 == pl.col("class")).sum()).item() == 282


def test_binned_census_rule_counts(data):
    frame = pl.read_parquet(data / "census/census_income_binned_train.parquet")
    by_sql, by_bitmap = (
        mine_rules(frame, target="class", min_support=0.01, max_conditions=3, engine=engine)
        for engine in ("sql", "bitmap")
    )
    assert (by_bitmap.height, by_bitmap["count"].sum()) == (120_216, 1_659_096_111)
    assert by_sql.equals(by_bitmap)
    assert mine_rules(frame, target="class", min_support=0.01, max_conditions=4).height == 1_235_809


def test_binned_adult(data):
    train, test = (pl.read_parquet(data / f"census/adult_binned_{part}.parquet") for part in ("train", "test"))
    assert mine_rules(train, target="class", min_support=0.01, max_conditions=3).height == 5_637
    for support_of, accuracy in (("all", 0.847), ("class", 0.854)):
        model = CBAClassifier(support_of=support_of).fit(train.drop("class"), train["class"])
        assert model.score(test, test["class"]) == pytest.approx(accuracy, abs=0.0005)


def test_the_main_job_on_census_income(data, db):
    train, test = (data / f"census/census_income_{part}.parquet" for part in ("train", "test"))
    db.train(train, target="income", ignore="instance_weight", model="cba", name="income")
    cuts = db.sql("select cuts from lode.columns where column_name = 'age'").item().to_list()
    assert cuts == [15.5, 19.5, 24.5, 27.5, 29.5, 34.5, 41.5, 55.5, 59.5, 64.5, 69.5, 80.5]
    assert db.evaluate("income", test)["accuracy"] >= 0.944
    with duckdb.connect() as connection:
        connection.execute("create table source as from read_parquet(?)", [str(train)])
        for predicate, count in db.rules("income")["predicate", "antecedent_count"].rows():
            assert connection.execute(f"select count(*) from source where {predicate}").fetchall() == [(count,)]


def mean_accuracy(data, names, models, **options):
    sources = [data / f"classification/{name}.csv" for name in names.split()]
    summary = compare(sources, target="class", task="classification", models=models, **options).summary
    return {row[0]: row[1:] for row in summary.group_by("model").agg(pl.mean("accuracy", "n_rules")).rows()}


def test_cba_on_the_core_sets(data):
    names = "zoo lymphography dermatology breast_cancer_wisconsin australian tic_tac_toe iris wine hepatitis pima"
    assert mean_accuracy(data, names + " sonar heart_statlog", "cba")["cba"][0] >= 0.875


def test_caar_on_zoo_and_census_income(data, db):
    assert mean_accuracy(data, "zoo", "caar", repeats=21)["caar"][0] >= 0.9545
    train, test = (data / f"census/census_income_{part}.parquet" for part in ("train", "test"))
    db.train(train, target="income", ignore="instance_weight", model="caar", name="m")
    assert db.evaluate("m", test)["accuracy"] >= 0.95


def test_the_causal_tree_on_its_five_sets(data):
    names = "lymphography dermatology breast_cancer_wisconsin australian tic_tac_toe"
    means = mean_accuracy(data, names, {"tree": "causal-tree", "factors": "causal-tree:alpha=1"})
    assert means["tree"][0] >= 0.87
    assert means["tree"][1] < means["factors"][1]


def test_crqar_on_its_eight_sets(data):
    names = "iris wine hepatitis pima breast_cancer_wisconsin australian sonar heart_statlog"
    assert mean_accuracy(data, names, "crqar")["crqar"][0] >= 0.85


@pytest.mark.parametrize(
    ("name", "count", "n_itemsets", "rule_count", "confidence", "n_rules"),
    [
        ("retail", 9, 240_852, 9, 0.5, 370_233),
        ("T10I4D100K", 20, 129_875, 20, 0.5, 243_833),
        ("chess", 1598, 1_272_932, 1918, 0.9, 1_592_866),
        ("mushroom", 407, 3_755_511, 813, 0.9, 3_859_788),
        ("connect", 54046, 533_975, 57424, 0.9, 1_032_613),
    ],
)
def test_the_fimi_sets(data, name, count, n_itemsets, rule_count, confidence, n_rules):
    source = data / f"baskets/{name}.dat.gz"
    assert mine_itemsets(source, min_count=count).height == n_itemsets
    assert mine_rules(source, min_count=rule_count, min_confidence=confidence).height == n_rules


def test_groceries(data):
    by_sql, by_bitmap = (
        mine_rules(data / "baskets/groceries.csv", min_support=0.001, engine=e) for e in ("sql", "bitmap")
    )
    assert by_sql.height == 5_668
    assert by_sql.equals(by_bitmap)
