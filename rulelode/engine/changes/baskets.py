"""The items and rules whose support or lift changed by more than chance."""

from dataclasses import replace
from operator import methodcaller
from typing import Any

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


def explain(before: Transactions, after: Transactions, options: ChangeOptions) -> tuple[dict[str, Any], pl.DataFrame]:
    """What is tested is chosen by counts on both sides together, which say nothing of a change."""
    items, sides = _in_shared_terms(before, after)
    parts = [part for side in sides for part in side.parts]
    pooled = Transactions(items, LocalPartitions([Baskets.joined(parts)] if len(parts) == 2 else parts))
    constraint, sizes = constraint_of(options, items), np.array([[len(side)] for side in sides])
    item_ids = np.flatnonzero(pooled.item_counts >= _LEAST_COUNT)
    item_ids = item_ids[constraint.admits(item_ids, np.arange(len(item_ids))[:, None])]
    item_counts = np.array([side.item_counts[item_ids] for side in sides])
    chosen: dict[str, Any] = {name: getattr(options, name) for name in ("require", "allow", "bar")}
    chosen |= {"min_count": _LEAST_COUNT, "min_confidence": 0, "max_conditions": options.max_conditions or 1}
    with quietly(), without_notes():
        (rules,) = Search(top_k=_TESTED_RULES, **chosen).search(pooled, EngineChoice())
    if len(rules) == _TESTED_RULES:
        note(f"Tested the {_TESTED_RULES:,} commonest rules, which are in {rules.counts.min():,} baskets or more.")
    # Of the rules with the same items, the most confident stands for all.
    rules = rules.take(
        np.sort(
            np.unique(
                distinct_rows(ascending(np.hstack([rules.antecedents, rules.right.ids()])))[1], return_index=True
            )[1]
        )
    )
    of_sides = [rules.recounted(Counter(side)) for side in sides]
    counts = np.array([own.counts for own in of_sides])
    expected = np.array([own.antecedent_counts * (own.right.counts() / own.total) for own in of_sides])
    with np.errstate(divide="ignore", invalid="ignore"):
        lifts = counts / expected

    tests = [_p_values(item_counts, sizes, sizes), _p_values(counts, sizes, sizes), _p_values(counts, expected)]
    of_items, of_support, of_lift = np.split(
        testing.holm(np.concatenate([p for p, _ in tests])), np.cumsum([len(item_ids), len(rules)])
    )
    is_rule = (np.nan_to_num(lifts) >= _LEAST_LIFT).any(axis=0)
    of_rules, rule_z = (
        np.minimum(of_lift, np.where(is_rule, of_support, 1)),
        np.maximum(tests[2][1], tests[1][1] * is_rule),
    )
    none = Side.of(np.full((len(item_ids), 1), -1), item_ids)
    as_rules = RuleSet(Side.of(item_ids[:, None], item_ids), none, item_ids, 0)
    frames = [
        _frame(
            as_rules, items, item_counts, sizes, np.full(item_counts.shape, np.nan), of_items, tests[0][1], options.top
        ),
        _frame(rules, items, counts, sizes, lifts, of_rules, rule_z, options.top),
    ]
    frame = pl.concat(frames).with_row_index("rule_id", 1).cast({"rule_id": pl.Int64}).fill_nan(None)
    if not frame.height:
        note("No item or rule changed by more than chance.")
    return {"rows_before": len(before), "rows_after": len(after)}, frame


def _in_shared_terms(before: Transactions, after: Transactions) -> tuple[BasketItems, list[Transactions]]:
    assert isinstance(before.items, BasketItems)
    labels = pl.concat([before.items.labels, after.items.labels]).unique().sort()
    items, known = replace(before.items, values=labels), pl.Enum(labels)
    recodings = (side.items.labels.cast(known).to_physical().to_numpy() for side in (before, after))
    return items, [
        side.mapped(methodcaller("recoded", new_ids, len(labels)), items)
        for side, new_ids in zip((before, after), recodings, strict=True)
    ]


def _p_values(
    counts: np.ndarray, expected: np.ndarray, sizes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """That counts [2, n] are in proportion to `expected`, and each one's z. Given the `sizes`, absences count too."""
    from scipy.special import bdtr

    if sizes is not None:  # an item that most baskets have is tested by those that lack it
        counts = np.where(2 * counts.sum(axis=0) > sizes.sum(), sizes - counts, counts)
    n, share = counts.sum(axis=0), expected[1] / np.maximum(expected.sum(axis=0), 1e-300)
    tails = np.minimum(bdtr(counts[1], n, share), bdtr(counts[0], n, 1 - share))
    return np.minimum(2 * tails, 1), np.abs(counts[1] - n * share) / np.sqrt(
        np.maximum(n * share * (1 - share), 1e-300)
    )


def _frame(
    rules: RuleSet,
    items: BasketItems,
    counts: np.ndarray,
    sizes: np.ndarray,
    lifts: np.ndarray,
    p_values: np.ndarray,
    z: np.ndarray,
    top: int,
) -> pl.DataFrame:
    """The surest changes."""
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
