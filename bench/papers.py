"""The papers' experiments, with each paper's figure beside ours. Folds are 10, shuffled with seed 0."""

import math
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import rulelode
from bench import peers
from bench.harness import Bench, table

# Accuracy and rules in the causal tree's paper.
CAUSAL_SETS = {
    "lymphography": "85.1 (24)",
    "dermatology": "91.7 (26)",
    "breast_cancer_wisconsin": "96.3 (34)",
    "australian": "87.7 (38)",
    "tic_tac_toe": "84.9 (76)",
}
CRQAR_SETS = ["iris", "wine", "hepatitis", "pima", "breast_cancer_wisconsin", "australian", "sonar", "heart_statlog"]
CORE_SETS = list(dict.fromkeys(["zoo", *CAUSAL_SETS, *CRQAR_SETS]))


def run(bench: Bench) -> None:
    _caar(bench)
    _causal_tree(bench)
    means = {name: _cross_validated(bench, name, ["cba", "caar", "causal-tree", "crqar"]) for name in CORE_SETS}
    table(["set", *means["zoo"]], [[name, *map(_spelt, found.values())] for name, found in means.items()])
    for model, least in {"cba": 87.5, "caar": None, "causal-tree": None, "crqar": None}.items():
        bench.figure(
            f"{model}, mean of the 12 core sets", _mean(found[model] for found in means.values()), "%", least=least
        )
    bench.figure("crqar, mean of its eight sets", _mean(means[name]["crqar"] for name in CRQAR_SETS), "%", least=85)
    _regression(bench)


def _caar(bench: Bench) -> None:
    zoo = _cross_validated(bench, "zoo", ["caar", "cba"], repeats=21)
    rows = [
        ["zoo, 21 shuffles: CAAR", "95.45", f"{zoo['caar'][0]:.2f}"],
        ["zoo, 21 shuffles: CBA", "93.77", f"{zoo['cba'][0]:.2f}"],
    ]
    census = pl.read_parquet(bench.data / "census/census_income_train.parquet").drop("instance_weight")
    for step, paper in ((10, "95.31"), (100, "97.24"), (500, "98.75")):
        X, y = census[::step].drop("income"), census[::step]["income"]
        accuracy = rulelode.CAARClassifier().fit(X, y).score(X, y)
        rows.append([f"census-income, every {step}th row, scored on the same rows", paper, f"{100 * accuracy:.2f}"])
    table(["accuracy %", "paper", "ours"], rows)
    bench.figure("caar on zoo", zoo["caar"][0], "%", least=95.45)


def _causal_tree(bench: Bench) -> None:
    models = {"ours": "causal-tree", "factor analysis": "causal-tree:alpha=1"}
    means = {
        name: {**_cross_validated(bench, name, models), "entropy tree": _entropy_tree(bench, name)}
        for name in CAUSAL_SETS
    }
    rows = [[name, paper, *map(_spelt, means[name].values())] for name, paper in CAUSAL_SETS.items()]
    table(["accuracy % (rules)", "paper", *models, "entropy tree"], rows)
    ours, factors = (np.mean([found[model] for found in means.values()], axis=0) for model in models)
    bench.figure("causal tree, mean of its five sets", ours[0], "%", least=87)
    bench.figure("  its rules over factor analysis's", ours[1] / factors[1], "", most=1)


def _entropy_tree(bench: Bench, name: str) -> tuple[float, float]:
    frame = _read(bench, f"classification/{name}.csv")
    X = frame.drop("class").to_dummies(pl.selectors.string()).to_numpy()
    y = frame["class"].to_numpy()
    results = []
    for training, held_out in StratifiedKFold(10, shuffle=True, random_state=0).split(X, y):
        tree = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X[training], y[training])
        results.append((100 * tree.score(X[held_out], y[held_out]), tree.get_n_leaves()))
    return tuple(np.mean(results, axis=0))


def _regression(bench: Bench) -> None:
    models, errors = {"rule": "crqar", "category": "crqar:consequent=category"}, {}
    for path in sorted(bench.data.glob("regression/*.csv")):
        frame = _read(bench, path).drop("alloy_code", strict=False)
        summary = rulelode.compare(frame, target="target", task="regression", models=models).summary
        errors[path.stem] = {
            **dict(summary.filter(pl.col("model").is_in(models))["model", "rmse"].rows()),
            **_regression_peers(frame),
        }
    names = ["rule", "category", "linear", "Cubist"]
    table(["RMSE", *names], [[name, *(f"{found[model]:.5g}" for model in names)] for name, found in errors.items()])
    for model in names[:-1]:
        ratio = math.exp(np.mean([math.log(found[model] / found["Cubist"]) for found in errors.values()]))
        bench.figure(f"RMSE over Cubist's: {model}", ratio, "", most=1.4 if model == "rule" else None)
    wins = sum(found["rule"] < found["linear"] for found in errors.values())
    bench.figure("sets where crqar beats linear regression", wins, f"of {len(errors)}", least=len(errors) // 2 + 1)


def _regression_peers(frame: pl.DataFrame) -> dict[str, float]:
    X = frame.drop("target").to_dummies(pl.selectors.string()).cast(pl.Float64).to_pandas()
    y = frame["target"].to_numpy()
    errors: dict[str, list[float]] = {"linear": [], "Cubist": []}
    for training, held_out in KFold(10, shuffle=True, random_state=0).split(X):
        filled = X.fillna(X.iloc[training].median())
        for name, peer in (("linear", peers.linear()), ("Cubist", peers.cubist())):
            predicted = peer.fit(filled.iloc[training], y[training]).predict(filled.iloc[held_out])
            errors[name].append(math.sqrt(np.mean((predicted - y[held_out]) ** 2)))
    return {name: float(np.mean(found)) for name, found in errors.items()}


def _read(bench: Bench, path: Any) -> pl.DataFrame:
    return pl.read_csv(bench.data / path, null_values=["NA"], infer_schema_length=None)


def _cross_validated(bench: Bench, name: str, models: Any, **options: Any) -> dict[str, tuple[float, float]]:
    source = bench.data / f"classification/{name}.csv"
    summary = rulelode.compare(source, target="class", task="classification", models=models, **options).summary
    return {
        model: (100 * accuracy, rules) for model, accuracy, rules in summary["model", "accuracy", "n_rules"].rows()[:-1]
    }


def _mean(results: Any) -> float:
    return float(np.mean([accuracy for accuracy, _ in results]))


def _spelt(result: tuple[float, float]) -> str:
    return f"{result[0]:.1f} ({result[1]:.0f})"
