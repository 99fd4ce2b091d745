"""The Python face stands alone: its keywords are typed and documented, and its messages name them."""

import inspect
import pickle

import pytest

import rulelode
from rulelode import Database, RulelodeError
from rulelode.options.declaring import declared
from rulelode.options.learners import LEARNERS, AnyLearnerOptions

ESTIMATORS = [name for spec in LEARNERS.values() for name in spec.estimator_names.values()]
FACES = {name: getattr(rulelode, name) for name in ("mine_rules", "mine_itemsets", "compare", *ESTIMATORS)}
FACES |= {
    f"db.{name}": getattr(Database, name)
    for name in ("load", "mine", "train", "compare", "score", "evaluate", "recommend", "rules", "export", "report")
}


@pytest.mark.parametrize("name", FACES)
def test_every_keyword_is_typed_and_documented(name):
    parameters = [each for each in inspect.signature(FACES[name]).parameters.values() if each.name != "self"]
    documented = {line.split(" ")[0] for line in FACES[name].__doc__.splitlines()}
    assert all(each.kind != each.VAR_KEYWORD and each.annotation is not each.empty for each in parameters)
    assert {each.name for each in parameters} <= documented
    assert " --" not in FACES[name].__doc__


def test_the_database_mines_with_the_keywords_of_the_functions():
    own = inspect.signature(Database.mine).parameters.keys()
    assert all(
        inspect.signature(each).parameters.keys() <= own for each in (rulelode.mine_rules, rulelode.mine_itemsets)
    )


def test_train_takes_the_options_of_every_learner():
    own = {name for spec in LEARNERS.values() for options in spec.options.values() for name in declared(options)}
    assert own == declared(AnyLearnerOptions).keys()


def test_each_face_spells_an_option_in_its_own_way(cli, customers):
    with pytest.raises(RulelodeError, match="use min_count=") as refusal:
        rulelode.mine_rules(customers, min_support=5)
    assert "--" not in str(pickle.loads(pickle.dumps(refusal.value)))
    assert "use --min-count." in cli("mine customers.csv --min-support 5", 2).stderr


def test_a_users_own_text_is_not_respelt(customers):
    with pytest.raises(RulelodeError, match="No column ' --min-count'"):
        rulelode.mine_rules(customers, target=" --min-count")


def test_none_asks_for_nothing(db, customers):
    assert db.load(customers, name="t", master=None, sheet=None)["rows"] == customers.height


def test_a_comparison_stores_how_it_was_split(db, customers):
    db.compare(customers, target="churned", models="caar", folds=2)
    stored = db.sql("select settings ->> '$.folds', settings ->> '$.repeats', settings ->> '$.seed' from lode.runs")
    assert stored.row(0) == ("2", "1", "0")


def test_a_misspelt_keyword_gets_a_suggestion(customers):
    with pytest.raises(RulelodeError, match="Did you mean 'min_support'"):
        rulelode.mine_rules(customers, min_suport=0.1)
