import random

import pytest
from polars.testing import assert_frame_equal

from rulelode import Note, RulelodeError, mine_itemsets, mine_rules
from rulelode.engine.mining.itemsets import finding

import generated
from oracles import baskets as oracle

ENGINES = ["auto", "sql", "bitmap"]


@pytest.fixture(autouse=True)
def auto_stays_level_by_level(monkeypatch):
    """Once any test has loaded the kernels, `auto` would always use them."""
    monkeypatch.setattr(finding, "_DEPTH_FIRST", "never loaded")


def listed(frame):
    return [(tuple(items), count) for items, count in frame["items", "count"].rows()]


@pytest.mark.parametrize("kind", ["frequent", "closed", "maximal"])
@pytest.mark.parametrize("seed", range(60))
def test_engines_equal_brute_force_and_each_other(seed, kind):
    rng, baskets = random.Random(seed), generated.baskets(seed)
    options = {"min_count": rng.choice([1, 2, 3, 8]), "kind": kind, "max_length": rng.choice([None, None, 1, 2, 4])}
    found = mine_itemsets(baskets, engine="bitmap", threads=1 + seed % 3, **options)
    expected = oracle.itemsets(baskets, **options)
    assert (sorted(listed(found)), found["length"].sum()) == (
        sorted(expected),
        sum(len(items) for items, _ in expected),
    )
    assert kind == "frequent" or listed(found) == expected
    shuffled = [rng.sample(basket, len(basket)) for basket in rng.sample(baskets, len(baskets))]
    assert_frame_equal(
        mine_itemsets(shuffled, engine="sql" if seed % 4 == 0 else "auto", **options), found, check_exact=True
    )


@pytest.mark.parametrize("seed", range(40))
def test_constraints_equal_filtering(seed):
    rng, baskets = random.Random(seed), generated.baskets(seed)
    items = rng.sample(sorted({item for basket in baskets for item in basket}), 4)
    wishes = {
        "require": items[: rng.randint(0, 2)],
        "bar": items[3:] * rng.randint(0, 1),
        "allow": items[2:3] * (seed % 3 == 0),
    }
    kind = rng.choice(["frequent", "closed", "maximal"])
    usable = [
        [
            i
            for i in basket
            if oracle.admits([i], bar=wishes["bar"], allow=wishes["allow"] and wishes["allow"] + wishes["require"])
        ]
        for basket in baskets
    ]
    expected = [entry for entry in oracle.itemsets(usable, 2, kind) if oracle.admits(entry[0], **wishes)]
    assert sorted(
        listed(mine_itemsets(baskets, min_count=2, kind=kind, engine=ENGINES[seed % 2 * 2], **wishes))
    ) == sorted(expected)


@pytest.mark.parametrize("seed", range(40))
def test_top_k_is_exact(seed):
    baskets, top_k, kind = generated.baskets(seed), [1, 5, 40, 300][seed % 4], "closed" if seed % 3 == 0 else "frequent"
    found = mine_itemsets(baskets, top_k=top_k, kind=kind, engine="sql" if seed < 2 else ENGINES[seed % 2 * 2])
    assert listed(found) == oracle.itemsets(baskets, 1, kind)[:top_k]


LONG = [[f"i{number:03}" for number in range(100)]] * 2 + [["i099"]]


def test_with_no_support_the_top_thousand_survive_astronomical_ties():
    with pytest.warns(Note, match="1,000 most frequent"):
        found = listed(mine_itemsets(LONG, engine="bitmap"))
    assert found == oracle.sorted_pairs(LONG)[:1000]


def test_closed_sets_are_found_without_listing_subsets():
    assert listed(mine_itemsets(LONG, min_count=1, kind="closed", engine="bitmap")) == [
        (("i099",), 3),
        (tuple(LONG[0]), 2),
    ]
    assert listed(mine_itemsets(LONG, min_count=1, kind="maximal")) == [(tuple(LONG[0]), 2)]


def test_the_sql_engine_refuses_to_list_too_many(monkeypatch):
    monkeypatch.setattr(finding, "_MOST_LISTED", 1000)
    with pytest.raises(RulelodeError, match="engine='bitmap'"):
        mine_itemsets(LONG, min_count=1, kind="closed", engine="sql")


@pytest.mark.parametrize("engine", ENGINES)
def test_too_many_results_is_an_error_with_a_threshold(engine):
    with pytest.raises(RulelodeError, match=r"More than 3,000 itemsets.*min_count=3 gives 1\."):
        mine_itemsets(LONG, min_count=1, engine=engine, max_results=3000)
    assert mine_itemsets([list("abcde")], min_count=1, engine=engine, max_results=31).height == 31
    with pytest.raises(RulelodeError, match="More than 30"):
        mine_itemsets([list("abcde")], min_count=1, engine=engine, max_results=30)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("baskets", "options", "expected"),
    [
        (
            [["tea", "lemon"]] * 7 + [["salt"]] * 93,
            {"min_support": 0.07},
            {"salt": 93, "tea": 7, "lemon": 7, "lemon tea": 7},
        ),
        ([["a"]] * 3 + [[item] for item in "bcdefgh"], {"min_support": 0.3}, {"a": 3}),
        ([["milk", "milk", "bun"], ["milk"], ["bun", "bun"]], {"min_count": 1}, {"milk": 2, "bun": 2, "bun milk": 1}),
        ({"a": [3, 0, 1], "b": [2, 1, 0]}, {"min_count": 1}, {"a": 2, "b": 2, "a b": 1}),
        ([["a", "", None, " "], [None]], {"min_support": 0.5}, {"a": 1}),
        (
            {"shirt": ["red", "blue"], "hat": ["blue", "red"]},
            {"min_count": 1, "max_length": 1},
            dict.fromkeys(["shirt=red", "shirt=blue", "hat=red", "hat=blue"], 1),
        ),
        ([list("xy"), list("xz"), list("xz"), ["z"]], {"min_count": 1, "kind": "maximal"}, {"x y": 1, "x z": 2}),
        ([[10, 9, -1], [10, 9]], {"min_count": 2}, {"9": 2, "10": 2, "9 10": 2}),
    ],
)
def test_known_pitfalls(engine, baskets, options, expected):
    assert {
        " ".join(items): count for items, count in listed(mine_itemsets(baskets, engine=engine, **options))
    } == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_nothing_found_keeps_the_columns_and_suggests_a_threshold(engine):
    with pytest.warns(Note, match="min_count=2 would find some"):
        found = mine_itemsets([["a"], ["a"], ["b"]], min_count=3, engine=engine)
    assert (found.height, found.columns) == (0, ["items", "length", "count", "support"])


@pytest.mark.parametrize("seed", range(20))
def test_top_k_is_exact_when_trials_overflow(seed, monkeypatch):
    monkeypatch.setattr("rulelode.engine.mining.top_k._TRIAL_LIMIT", 1)
    monkeypatch.setattr("rulelode.engine.mining.top_k._TRIAL_RESULTS_PER_WANTED", 1)
    baskets, top_k = generated.baskets(seed), 3 + 5 * seed
    assert listed(mine_itemsets(baskets, top_k=top_k, engine="bitmap")) == oracle.itemsets(baskets, 1)[:top_k]
    found = mine_rules(baskets, top_k=top_k, min_confidence=0.9, engine="bitmap")
    expected = oracle.ranked(oracle.rules(baskets, 1, 0.9)[:top_k])
    assert [(tuple(left), tuple(right)) for left, right in found["antecedent", "consequent"].rows()] == [
        r[:2] for r in expected
    ]
