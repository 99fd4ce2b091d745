import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.model_selection import StratifiedKFold

from rulelode import CausalTreeClassifier, Note
from rulelode.engine.counting import branches

import generated
from conftest import rule_list
from oracles import causal_tree, labels


@pytest.mark.parametrize("seed", range(120))
def test_tree_equals_its_definition(seed):
    rows, classes = generated.table(seed, max_rows=150)
    alpha = [0.5, 0.75, 0.8, 0.9, 1][seed % 5]
    tree = causal_tree.grow(list(zip(rows, classes, strict=True)), alpha)
    model = CausalTreeClassifier(alpha=alpha).fit(generated.frame(rows), classes)

    rules = rule_list(model.rules_)
    degrees = (
        {node: dict(part["column_name", "degree"].rows()) for (node,), part in model.degrees_.group_by("node_id")}
        if tree.children
        else {}
    )
    found = {}
    for node, rule_id, n_rows, noise in model.nodes_["node_id", "rule_id", "n_rows", "noise"].rows():
        antecedent, label = rules[rule_id - 1]
        found[frozenset(antecedent)] = label, n_rows, noise, degrees.get(node, {})
    assert found == {
        frozenset(labels(path)): (node.label, node.n_rows, node.noise, {f"c{c}": d for c, d in node.degrees.items()})
        for path, node in causal_tree.nodes(tree)
    }
    assert model.n_rules_ == sum(bool(path) and not node.children for path, node in causal_tree.nodes(tree))
    unseen = [tuple("new" if (i + c) % 4 == 0 else value for c, value in enumerate(row)) for i, row in enumerate(rows)]
    assert model.predict(generated.frame(rows + unseen)).tolist() == [
        causal_tree.predict(tree, row) for row in rows + unseen
    ]


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("seed", range(12))
def test_alpha_search_equals_growing_every_tree(seed):
    rows, classes = generated.table(seed + 200, max_rows=200)
    pairs = list(zip(rows, classes, strict=True))
    model = CausalTreeClassifier(seed=seed).fit(generated.frame(rows), classes)
    expected = []
    for alpha in [*(hundredths / 100 for hundredths in range(80, 96)), 1]:
        right = leaves = 0
        for training, held_out in StratifiedKFold(5, shuffle=True, random_state=seed).split(rows, classes):
            tree = causal_tree.grow([pairs[i] for i in training], alpha)
            right += sum(causal_tree.predict(tree, rows[i]) == classes[i] for i in held_out)
            leaves += sum(not node.children for _, node in causal_tree.nodes(tree))
        expected.append((alpha, right / len(rows), leaves / 5))
    assert model.alpha_search_["alpha", "accuracy", "n_rules"].rows() == expected
    assert model.alpha_ == max(expected, key=lambda row: row[1])[0]
    assert rule_list(model.rules_) == rule_list(
        CausalTreeClassifier(alpha=model.alpha_).fit(generated.frame(rows), classes).rules_
    )


def test_batches_do_not_change_the_tree(monkeypatch):
    rows, classes = generated.table(5, max_rows=400)
    whole = CausalTreeClassifier().fit(generated.frame(rows), classes)
    monkeypatch.setattr(branches, "_BATCH_CELLS", 40)
    batched = CausalTreeClassifier(threads=3).fit(generated.frame(rows), classes)
    for table in ("nodes_", "degrees_", "alpha_search_"):
        assert_frame_equal(getattr(batched, table), getattr(whole, table))


def test_few_numbers_are_categories():
    X = pl.DataFrame({"dose": pl.Series([0.1, 0.2, 0.3, None] * 5, dtype=pl.Float32)})
    model = CausalTreeClassifier(alpha=1).fit(X, ["a", "b", "a", "c"] * 5)
    assert model.rules_["antecedent"].explode().drop_nulls().to_list() == [
        "dose=0.1",
        "dose=0.2",
        "dose=0.3",
        "dose is missing",
    ]
    assert model.predict(X[:4]).tolist() == ["a", "b", "a", "c"]
    assert model.predict({"dose": ["0.20", "NA", "0.25"]}).tolist() == ["b", "c", "a"]


def test_the_absence_of_an_item_is_a_branch():
    X = {"items": [["tea"], ["tea", "bun"], ["bun"], []] * 5}
    y = ["no", "yes", "no", "no"] * 5
    assert CausalTreeClassifier().fit(X, y).predict(X).tolist() == y


def test_a_class_smaller_than_the_folds_gets_a_note():
    with pytest.warns(Note) as notes:
        CausalTreeClassifier().fit({"x": list("aabbba")}, list("ppqqqr"))
    assert "Fewer rows than the 5 folds" in str(notes[0].message)


def test_the_tree_is_stored_and_drawn(cli, db, customers):
    db.load(customers, name="customers")
    cli("train customers --target churned --model causal-tree --name m")
    assert db.sql("select count(*), sum(chosen::int) from lode.alpha_search").rows() == [(17, 1)]
    assert (
        db.sql("select count(*) from lode.degrees where chosen").item()
        == db.view("causal_nodes", "m")["is_leaf"].not_().sum()
    )
    noise = db.view("noise", "m")
    assert noise["n_rows"].sum() == db.view("causal_nodes", "m")["noise"].sum() > 0
    for predicate, n_rows in noise["predicate", "n_rows"].rows():
        assert db.sql(f"select count(*) from customers where {predicate}").item() == n_rows
    lines = cli("rules m").stdout.splitlines()
    assert len(lines) == db.view("causal_nodes", "m").height
    assert np.all([("├─" in line or "└─" in line) for line in lines[1:]])
