import json

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate

import rulelode
from rulelode import Note, RulelodeError, compare
from rulelode.engine.data.rows import splitting
from rulelode.engine.data.rows.encoding import encode_table
from rulelode.engine.sources.frames import frame_table


@pytest.fixture
def people(customers):
    return customers.drop("customer_id")[:400]


def test_folds_equal_scikit_learns_cross_validation_of_the_estimators(people):
    estimators = {
        "cba:max_conditions=2": rulelode.CBAClassifier(max_conditions=2),
        "caar": rulelode.CAARClassifier(),
        "causal-tree": rulelode.CausalTreeClassifier(seed=3),
        "crqar": rulelode.CRQARClassifier(),
    }
    folds = compare(people, target="churned", models=list(estimators), folds=3, repeats=2, seed=3).folds
    scoring = {
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced_accuracy",
        "recall": "recall_macro",
        "f1": "f1_macro",
    }
    for name, estimator in {**estimators, "majority": DummyClassifier()}.items():
        splitter = StratifiedKFold(3, shuffle=True, random_state=4)
        expected = cross_validate(estimator, people.drop("churned"), people["churned"], cv=splitter, scoring=scoring)
        for metric in scoring:
            np.testing.assert_allclose(folds.filter(model=name, repeat=2)[metric], expected[f"test_{metric}"])


def test_regression_folds_equal_scikit_learns(people):
    result = compare(people, target="monthly_charge", folds=3)
    assert result.summary["model"].to_list() == ["additive", "crqar", "line", "mean"]
    X, y = people.drop("monthly_charge"), people["monthly_charge"]
    expected = cross_validate(rulelode.CRQARRegressor(), X, y, cv=KFold(3, shuffle=True, random_state=0))
    np.testing.assert_allclose(result.folds.filter(model="crqar")["r2"], expected["test_score"])


def test_the_t_test_is_corrected_for_overlap(people):
    result = compare(people, target="churned", models={"a": "cba", "b": rulelode.CBAClassifier()}, folds=5, repeats=2)
    differences = (
        result.folds.filter(model="a")["accuracy"] - result.folds.filter(model="majority")["accuracy"]
    ).to_numpy()
    t = differences.mean() / np.sqrt((1 / 10 + 1 / 4) * differences.var(ddof=1))
    duels = {(model, other): rest for _, model, other, *rest in result.duels.rows()}
    assert duels["a", "majority"] == [pytest.approx(differences.mean()), pytest.approx(2 * stats.t.sf(t, 9)), "win"]
    assert duels["a", "b"] == [0, 1, "tie"]
    assert result.ranking.rows() == [("a", 1, 1, 0, 1.5), ("b", 1, 1, 0, 1.5), ("majority", 0, 0, 2, 3)]


def test_groups_stay_in_one_fold():
    rng = np.random.default_rng(0)
    patient = np.arange(300) // 5
    visits = {"patient": patient, "tag": [f"t{p}" for p in patient], "y": rng.choice(["a", "b"], 60)[patient]}
    leaky, grouped = (
        compare(visits, target="y", models="caar", **group).summary["accuracy"][0]
        for group in ({}, {"group": "patient"})
    )
    assert leaky > 0.95
    assert grouped < 0.65


def test_a_test_source_gives_what_evaluate_does(db, people, customers):
    result = db.compare(people, target="churned", models=["cba", "caar"], test=customers[400:], name="c")
    db.train(people, target="churned", model="caar", name="m")
    assert result.summary["accuracy"][1] == db.evaluate("m", customers[400:])["accuracy"]
    assert result.duels.filter(model="caar", other="majority")["outcome"].item() == "win"
    assert db.view("folds", "c").height == 3


def test_several_sources_and_sizes_through_the_command(cli, db, people):
    people.write_csv("a.csv")
    people[:200].drop("payment").write_csv("b.csv")
    command = "compare a.csv b.csv --target churned --model caar --model caar:k=0.9"
    command += " --ignore payment --folds 4 --sample 50 --sample 1"
    assert max(map(len, cli(command).stdout.splitlines())) <= 80
    result = json.loads(cli(f"{command} --json").stdout)
    assert [row["wins"] + row["ties"] + row["losses"] for row in result["ranking"]] == [4, 4, 4]
    assert sorted({row["train_rows"] for row in result["curve"]}) == [50, 150, 300]
    assert {row["train_rows"] for row in result["summary"]} == {150, 300}
    assert db.view("folds", result["run"]).height == 2 * 3 * 4 * 2


def test_a_class_smaller_than_the_folds_gets_a_note(people):
    rare = people.with_columns(people["churned"].clone().scatter(0, "paused"))
    with pytest.warns(Note, match="Fewer rows than the .* folds .* 'paused'"):
        assert compare(rare, target="churned", folds=3).summary.height == 6


def test_samples_are_seeded_stratified_and_nested(db, customers):
    table = encode_table(
        frame_table({"row": range(1000), "y": ["a"] * 900 + ["b"] * 99 + ["c"]}), "y", categorical=["row"]
    )
    small, large = (splitting.sample(table, size, seed=1) for size in (0.1, 500))
    assert small.class_counts.tolist() == [89, 10, 1]
    assert set(small.labels_of("row")) < set(large.labels_of("row"))
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert db.train(customers, target="churned", sample=0.25, seed=seed, name=name)["n_rows"] == 500
    assert_frame_equal(db.rules("a"), db.rules("b"))
    assert not db.rules("a").equals(db.rules("c"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["cba", "cba"]}, "listed twice"),
        ({"models": "cba:max_conditions"}, "as in cba:"),
        ({"models": "caar:kk=1"}, "Did you mean 'k'"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 500}, "only 400 rows"),
        ({"sample": 2.5}, "whole number of rows"),
        ({"group": "payment"}, "one value in every row"),
        ({"group": "contract"}, "only 3 groups"),
        ({"ignore": "paymnet"}, "Did you mean 'payment'"),
    ],
)
def test_bad_comparisons(people, options, message):
    with pytest.raises(RulelodeError, match=message):
        compare(people, target="churned", **options)
