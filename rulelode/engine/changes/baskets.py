"""The items and rules whose support or lift changed by more than chance."""

from collections.abc import Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.mining.constraints import constraint_of
from rulelode.engine.mining.results import predicates
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.mining.searching import Search
from rulelode.engine.runtime.arrays import ascending, distinct_rows, to_lists
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.engine.runtime.partitions import LocalPartitions
from rulelode.engine.segments import testing
from rulelode.messages import note, quietly, without_notes
from rulelode.options.changes import ChangeOptions

_LEAST_COUNT = 10  # on both sides together. With fewer, no change could pass its test
_TESTED_RULES = 50_000
_LEAST_LIFT = 2  # for a rule's change in support to be more than that of its items


class Tested(NamedTuple):
    """Items, as rules with no consequent, or rules. Counts and lifts are [before and after, rules]."""

    rules: RuleSet
    counts: np.ndarray
    lifts: np.ndarray


class Test(NamedTuple):
    p_values: np.ndarray
    z: np.ndarray


def explain(
    before: Transactions, after: Transactions, options: ChangeOptions, merge_case: bool
) -> tuple[dict[str, Any], pl.DataFrame]:
    """What is tested is chosen by counts on both sides together, which say nothing of a change."""
    items, sides = _in_shared_terms((before, after), merge_case)
    parts = [part for side in sides for part in side.parts]
    pooled = Transactions(items, LocalPartitions([Baskets.joined(parts)] if len(parts) == 2 else parts))
    sizes = np.array([[len(side)] for side in sides])
    singles = _items(pooled, sides, options)
    rules, expected = _rules(pooled, sides, options)

    tests = (
        _test_of_support(singles.counts, sizes),
        _test_of_support(rules.counts, sizes),
        _test(rules.counts, expected),
    )
    of_items, of_support, of_lift = _corrected(tests)
    is_rule = (np.nan_to_num(rules.lifts) >= _LEAST_LIFT).any(axis=0)
    of_rules = Test(
        np.minimum(of_lift.p_values, np.where(is_rule, of_support.p_values, 1)),
        np.maximum(of_lift.z, of_support.z * is_rule),
    )
    frames = [_frame(own, test, items, sizes, options.top) for own, test in ((singles, of_items), (rules, of_rules))]
    frame = pl.concat(frames).with_row_index("rule_id", 1).cast({"rule_id": pl.Int64}).fill_nan(None)
    if not frame.height:
        note("No item or rule changed by more than chance.")
    return {"rows_before": len(before), "rows_after": len(after)}, frame


def _items(pooled: Transactions, sides: list[Transactions], options: ChangeOptions) -> Tested:
    ids = np.flatnonzero(pooled.item_counts >= _LEAST_COUNT)
    ids = ids[constraint_of(options, pooled.items).admits(ids, np.arange(len(ids))[:, None])]
    counts = np.array([side.item_counts[ids] for side in sides])
    as_rules = RuleSet(Side.of(ids[:, None], ids), Side.of(np.full((len(ids), 1), -1), ids), ids, 0)
    return Tested(as_rules, counts, np.full(counts.shape, np.nan))


def _rules(pooled: Transactions, sides: list[Transactions], options: ChangeOptions) -> tuple[Tested, np.ndarray]:
    """The commonest rules, and the counts that a lift of 1 would give them."""
    chosen: dict[str, Any] = {name: getattr(options, name) for name in ("require", "allow", "bar")}
    chosen |= {"min_count": _LEAST_COUNT, "min_confidence": 0, "max_conditions": options.max_conditions or 1}
    with quietly(), without_notes():
        (rules,) = Search(top_k=_TESTED_RULES, **chosen).search(pooled, EngineChoice())
    if len(rules) == _TESTED_RULES:
        note(f"Tested the {_TESTED_RULES:,} commonest rules, which are in {rules.counts.min():,} baskets or more.")
    # Of the rules with the same items, the most confident stands for all.
    _, itemset_of_rule = distinct_rows(ascending(np.hstack([rules.antecedents, rules.right.ids()])))
    rules = rules.take(np.sort(np.unique(itemset_of_rule, return_index=True)[1]))
    recounted = [rules.recounted(Counter(side)) for side in sides]
    counts = np.array([own.counts for own in recounted])
    expected = np.array([own.antecedent_counts * (own.right.counts() / own.total) for own in recounted])
    with np.errstate(divide="ignore", invalid="ignore"):
        return Tested(rules, counts, counts / expected), expected


def _in_shared_terms(sides: Sequence[Transactions], merge_case: bool) -> tuple[BasketItems, list[Transactions]]:
    assert isinstance(sides[0].items, BasketItems)
    before, after = (side.items.labels for side in sides)
    if merge_case:  # each side has only merged its own spellings
        earlier = {label.casefold(): label for label in before}
        after = pl.Series([earlier.get(label.casefold(), label) for label in after], dtype=pl.String)
    labels = pl.concat([before, after]).unique().sort()
    items, known = replace(sides[0].items, values=labels), pl.Enum(labels)
    recodings = (own.cast(known).to_physical().to_numpy() for own in (before, after))
    return items, [
        side.mapped(methodcaller("recoded", new_ids, len(labels)), items)
        for side, new_ids in zip(sides, recodings, strict=True)
    ]


def _test(counts: np.ndarray, expected: np.ndarray) -> Test:
    """The binomial test that the counts before and after are in proportion to the expected ones."""
    from scipy.special import bdtr

    n, share = counts.sum(axis=0), expected[1] / np.maximum(expected.sum(axis=0), 1e-300)
    tails = np.minimum(bdtr(counts[1], n, share), bdtr(counts[0], n, 1 - share))
    deviation = np.sqrt(np.maximum(n * share * (1 - share), 1e-300))
    return Test(np.minimum(2 * tails, 1), np.abs(counts[1] - n * share) / deviation)


def _test_of_support(counts: np.ndarray, sizes: np.ndarray) -> Test:
    """What most baskets have is tested by those that lack it."""
    return _test(np.where(2 * counts.sum(axis=0) > sizes.sum(), sizes - counts, counts), sizes)


def _corrected(tests: Sequence[Test]) -> list[Test]:
    """By Holm's method, as one family."""
    p_values = testing.holm(np.concatenate([own.p_values for own in tests]))
    pieces = np.split(p_values, np.cumsum([len(own.z) for own in tests[:-1]]))
    return [Test(piece, own.z) for piece, own in zip(pieces, tests, strict=True)]


def _frame(tested: Tested, test: Test, items: BasketItems, sizes: np.ndarray, top: int) -> pl.DataFrame:
    """The surest changes."""
    (rules, counts, lifts), (p_values, z) = tested, test
    passed = np.flatnonzero(p_values <= testing.LEVEL)
    rows = passed[np.argsort(-z[passed], kind="stable")[:top]]
    if len(passed) > top:
        note(f"{len(passed):,} {'rules' if len(rules.right.item_ids) else 'items'} changed. --top shows more.")
    own, supports = rules.take(rows), counts[:, rows] / sizes
    sides = {"antecedent": own.left, "consequent": own.right}
    lists = {name: to_lists(side.codes(), items.enum_of(side.item_ids)) for name, side in sides.items()}
    columns = {
        **{name: column.cast(pl.List(pl.String)) for name, column in lists.items()},
        **{"rows_before": counts[0, rows], "rows_after": counts[1, rows], "before": supports[0], "after": supports[1]},
        **{"contribution": supports[1] - supports[0], "lift_before": lifts[0, rows], "lift_after": lifts[1, rows]},
    }
    return pl.DataFrame({**columns, "p_value": p_values[rows], "predicate": predicates(own, items)})
