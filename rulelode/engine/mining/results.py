"""Rules and itemsets as frames: with labels for Python callers, or with ids for the store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.items.items import Items
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.runtime.arrays import decoded, lists_at, to_lists
from rulelode.engine.runtime.threads import in_pieces, in_threads
from rulelode.sql.measures import COUNTS, MAIN_MEASURES, WEIGHTS, measures_of

Spell = Callable[[np.ndarray], pl.Series]  # what to put in a list for each of these item ids


class ItemsetResult(NamedTuple):
    """Some of one group's itemsets, with what their supports are shares of."""

    group: str | None
    itemsets: Itemsets
    n_rows: int
    total: int
    scale: float
    rows: np.ndarray | None  # where counts are weights, the baskets behind them

    @classmethod
    def of(cls, group: str | None, itemsets: Itemsets, dataset: Dataset) -> "ItemsetResult":
        rows = None
        if dataset.is_weighted:
            counter, pieces = Counter(dataset.unweighted()), map(itemsets.span, in_pieces(len(itemsets)))
            rows = np.concatenate([counter.sets(decoded(own.padded(), own.item_ids)) for own in pieces])
        return cls(group, itemsets, len(dataset), dataset.total, dataset.weight_scale.scale, rows)

    def columns(self, rows: slice, name: str, spell: Spell) -> dict[str, object]:
        own = self.itemsets.span(rows)
        lists = lists_at(own.codes, own.offsets, spell(own.item_ids))
        if self.rows is None:
            return {name: lists, "count": own.counts}
        return {name: lists, "count": self.rows[rows], "weight": own.counts / self.scale}


Result = TypeVar("Result", ItemsetResult, RuleSet)


def size_of(result: ItemsetResult | RuleSet) -> int:
    return len(result if isinstance(result, RuleSet) else result.itemsets)


def itemsets_frame(results: Iterable[ItemsetResult], items: Items, is_grouped: bool) -> pl.DataFrame:
    spell = _labels(items, [result.itemsets.item_ids for result in results])

    def piece(result: ItemsetResult, rows: slice) -> pl.DataFrame:
        own = result.itemsets.span(rows)
        frame = pl.DataFrame({**result.columns(rows, "items", spell), "support": own.counts / result.total})
        return frame.insert_column(1, pl.Series("length", np.diff(own.offsets)))

    return pl.concat(_pieces(results, piece, is_grouped), rechunk=False)


def stored_itemsets(results: Iterable[ItemsetResult]) -> Iterator[pl.DataFrame]:
    def piece(result: ItemsetResult, rows: slice) -> pl.DataFrame:
        total_weight = pl.lit(None if result.rows is None else result.total / result.scale, pl.Float64)
        frame = pl.DataFrame(result.columns(rows, "item_ids", _ids))
        return frame.with_columns(n_rows=result.n_rows, total_weight=total_weight)

    return _numbered(_pieces(results, piece, is_grouped=True), "itemset_id")


def rules_frame(
    results: Iterable[RuleSet],
    items: Items,
    measures: Sequence[str] = (),
    predicate: bool = False,
    is_grouped: bool = False,
) -> pl.DataFrame:
    """The main columns of `lode.rules`."""
    spell = _labels(items, [side.item_ids for rules in results for side in (rules.left, rules.right)])

    def piece(rules: RuleSet, rows: slice) -> pl.DataFrame:
        sides = {"antecedent": _lists(rules.left, rows, spell), "consequent": _lists(rules.right, rows, spell)}
        frame = with_measures(pl.DataFrame(sides | count_columns(rules, rows)), measures)
        return frame.hstack([pl.Series(name, column[rows]) for name, column in rules.extras.items()])

    frame = pl.concat(_numbered(_pieces(results, piece, is_grouped), "rule_id"), rechunk=False)
    return frame.with_columns(predicate=pl.concat(predicates(own, items) for own in results)) if predicate else frame


def stored_rules(results: Iterable[RuleSet], items: Items, is_grouped: bool = False) -> Iterator[pl.DataFrame]:
    classes = pl.Series(items.class_names, dtype=pl.String)

    def piece(rules: RuleSet, rows: slice) -> pl.DataFrame:
        columns = {"antecedent_ids": _lists(rules.left, rows, _ids), "consequent_ids": _lists(rules.right, rows, _ids)}
        if len(classes):
            columns["class"] = classes.gather(rules.right.ids(rows)[:, 0] - items.n_inputs)
        extras = {name: column[rows] for name, column in rules.extras.items()}
        return pl.DataFrame(columns | count_columns(rules, rows) | extras)

    return _numbered(_pieces(results, piece, is_grouped), "rule_id")


def predicates(rules: RuleSet, items: Items) -> pl.Series:
    """Each antecedent in SQL. A list's default says that no rule before it matches: a CASE can be of any length."""
    texts = items.predicates(rules.left.item_ids)
    lists = to_lists(rules.left.codes(), texts.cast(pl.Enum(texts.unique())))
    joined = lists.cast(pl.List(pl.String)).list.join(" AND ")
    if not rules.ends_in_default:
        return joined.replace("", "true")
    return joined.replace("", f"CASE {' '.join(f'WHEN {own} THEN false' for own in joined[:-1])} ELSE true END")


def count_columns(rules: RuleSet, rows: slice = slice(None)) -> dict[str, np.ndarray]:
    def figures(rules: RuleSet) -> list[np.ndarray]:
        # A full column: Polars divides by a constant through its reciprocal, and 7 / 100 would not be 0.07.
        counts = rules.counts[rows]
        return [counts, rules.left.counts(rows), rules.right.counts(rows), np.full(len(counts), rules.total)]

    columns = dict(zip(COUNTS, figures(rules), strict=False))
    if rules.weighted is None:
        return columns
    weights, scale = figures(rules.weighted), rules.weighted.weight_scale
    return columns | dict(
        zip(WEIGHTS, [*(own / scale.scale for own in weights), weights[-1] / scale.unit], strict=True)
    )


def with_measures(counts: pl.DataFrame, further: Sequence[str]) -> pl.DataFrame:
    """The main measures and the further ones, in place of the totals. Given weights, they are of those."""
    is_weighted = "weight" in counts.columns
    names = dict.fromkeys([*MAIN_MEASURES, *further])
    measured = counts.with_columns(**{name: _measure(name, is_weighted) for name in names})
    return measured.drop("n_rows", *WEIGHTS[1:], strict=False)


@cache
def _measure(name: str, is_weighted: bool) -> pl.Expr:
    measure = pl.sql_expr(measures_of(WEIGHTS if is_weighted else COUNTS)[name])
    return measure if name in MAIN_MEASURES else measure.fill_nan(None)  # a mined rule has no zero count


def _pieces(
    results: Iterable[Result], piece: Callable[[Result, slice], pl.DataFrame], is_grouped: bool
) -> Iterator[pl.DataFrame]:
    """Large results are cut into pieces, for the threads and for storing a batch at a time."""

    def build(result: Result, rows: slice) -> pl.DataFrame:
        frame = piece(result, rows)
        return frame.with_columns(group_value=pl.lit(result.group, pl.String)) if is_grouped else frame

    return chain.from_iterable(in_threads(partial(build, own), in_pieces(size_of(own))) for own in results)


def _numbered(frames: Iterator[pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    first = 1
    for frame in frames:
        yield frame.insert_column(0, pl.Series(name, np.arange(first, first + frame.height)))
        first += frame.height


def _lists(side: Side, rows: slice, spell: Spell) -> pl.Series:
    return to_lists(side.codes(rows), spell(side.item_ids))


def _ids(item_ids: np.ndarray) -> pl.Series:
    return pl.Series(item_ids, dtype=pl.Int32)


def _labels(items: Items, used: Sequence[np.ndarray]) -> Spell:
    """One enum for all the results."""
    item_ids = np.unique(np.concatenate(used))
    labels = items.enum_of(item_ids)
    return lambda own: labels if len(own) == len(item_ids) else labels.gather(np.searchsorted(item_ids, own))
