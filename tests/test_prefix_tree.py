from collections import Counter

import numpy as np
import polars as pl
import pytest

import rulelode
from rulelode.engine.model import lookup, matcher
from rulelode.engine.model.matcher import _first_set

import generated


@pytest.mark.parametrize("n_bitmaps", [0, 1, 2, 3, 7, 8, 9, 300])
def test_first_set_finds_the_first_bitmap(n_bitmaps):
    flags = np.random.default_rng(n_bitmaps).random((n_bitmaps, 192)) < 1.5 / (n_bitmaps + 1)
    found = _first_set(np.packbits(flags, axis=1, bitorder="little").view(np.uint64).reshape(n_bitmaps, 3))
    np.testing.assert_array_equal(found, np.vstack([flags, np.ones(192, bool)]).argmax(axis=0))


@pytest.mark.parametrize("seed", [5, 9, 17])
def test_stored_header_and_tree_follow_their_definition(db, seed):
    db.train(generated.frame(*generated.table(seed, max_rows=300)), target="y", model="cba", name="m")
    *rules, (default_id, _, _) = db.rules("m")["rule_id", "antecedent", "consequent"].rows()
    assert len(rules) > 3
    holding = Counter(label for _, left, right in rules for label in left + right)
    importance = Counter()
    for _, left, (output,) in rules:
        for label in left:
            for side in (label, output):
                importance[side] += len(rules) / holding[label] / holding[output]

    header = db.sql("select label, side, count, importance from lode.header order by serial").rows()
    assert {label: count for label, _, count, _ in header} == holding
    assert {label: value for label, *_, value in header} == pytest.approx(importance)
    assert header == sorted(header, key=lambda entry: (entry[1], -entry[2], -entry[3]))

    serials = {label: serial for serial, (label, *_) in enumerate(header, start=1)}
    paths, ends = {None: None}, {}
    for node, parent, serial, rule_id in db.sql(
        "select node_id, parent_id, serial, rule_id from lode.tree_nodes order by 1"
    ).rows():
        paths[node] = () if parent is None else (*paths[parent], serial)
        ends[rule_id] = paths[node]
    assert len(set(paths.values())) == len(paths)
    assert ends[default_id] == ()
    assert all(ends[rule_id] == tuple(sorted(serials[label] for label in left)) for rule_id, left, _ in rules)


def test_scoring_follows_the_stored_rules_alone(db, customers):
    db.train(customers, target="churned", model="cba", name="m")
    before = db.score("m", customers)
    db.sql("delete from lode.stored_tree_nodes; delete from lode.stored_header", write=True)
    assert db.score("m", customers).equals(before) and 1 in before["rule_id"]
    swap = "update lode.stored_rules set rule_id = 3 - rule_id where rule_id < 3"
    db.sql(swap, write=True)
    assert db.score("m", customers)["rule_id"].ne(before["rule_id"]).any()


@pytest.mark.parametrize(
    "estimator", [rulelode.CBAClassifier(), rulelode.CausalTreeClassifier(alpha=1), rulelode.CRQARClassifier()]
)
def test_looking_up_paths_gives_what_bitmaps_give(customers, monkeypatch, estimator):
    table = customers.drop("customer_id")
    rows = pl.concat(
        [table, table[:50].with_columns(contract=pl.lit("new")), table[:50].with_columns(payment=None)],
        how="vertical_relaxed",
    )
    expected = estimator.fit(table, "churned").explain(rows)
    monkeypatch.setattr(matcher, "_MANY_NODES", 0)
    monkeypatch.setattr(lookup, "_NODES_PER_PROBE", 0)
    monkeypatch.setattr(lookup, "_PIECE_ROWS", 300)
    assert estimator.fit(table, "churned").explain(rows).equals(expected)
    assert estimator.model_.matcher.lookup is not None
