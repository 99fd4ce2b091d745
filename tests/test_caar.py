import random

import pytest

from rulelode import CAARClassifier, RulelodeError

import generated
from conftest import rule_list
from oracles import first_match, labels
from oracles.caar import caar


@pytest.mark.parametrize("seed", range(150))
def test_caar_equals_its_definition(seed):
    rng = random.Random(seed)
    rows, classes = generated.table(seed, max_columns=8)
    if seed % 2:
        classes = [min(label, "q") for label in classes]
    options = {
        "k": rng.choice([0.5, 0.8, 0.98, 1]),
        "min_support": rng.choice([0.01, 0.1, 0.3]),
        "dynamic_support": seed % 3 > 0,
    }
    expected, steps = caar(rows, classes, **options)
    model = CAARClassifier(**options).fit(generated.frame(rows), classes)
    assert rule_list(model.rules_) == [(labels(antecedent), label) for antecedent, label in expected]
    assert model.coverage_["round", "covered"].rows() == steps
    assert model.predict(generated.frame(rows)).tolist() == [expected[first_match(expected, row)][1] for row in rows]


def test_rules_are_shown_round_by_round(cli, db, customers):
    cli("train customers.csv --target churned --model caar --k 0.99 --fixed-support --name m")
    settled = db.sql("select round, sum(covered) from lode.coverage group by 1 order by 1").rows()
    printed = cli("rules m").stdout
    assert len(settled) > 1
    assert all(f"Round {number} settled {rows:,} row" in printed for number, rows in settled)


def test_bad_settings(db, customers):
    for options, message in (
        ({"k": 2}, "k= must be"),
        ({"dynamic_support": 0.1}, "true or false"),
        ({"alpha": 1}, "no option alpha="),
    ):
        with pytest.raises(RulelodeError, match=message):
            db.train(customers, target="churned", model="caar", **options)
