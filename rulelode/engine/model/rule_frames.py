"""Rules as the frames that Python callers get. Labels stay enum codes, so no string is made per rule."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl

from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.mining.rule_set import Rules, used_items
from rulelode.engine.runtime.arrays import to_lists
from rulelode.sql.measures import COUNTS, MAIN_MEASURES, WEIGHTS, measures_of


def rules_frame(summary: Summary, rules: Rules, measures: Sequence[str] = (), predicate: bool = False) -> pl.DataFrame:
    """The main columns of `lode.rules`."""
    vocabulary = summary.vocabulary
    frame = pl.DataFrame(
        {
            "rule_id": np.arange(1, len(rules) + 1),
            "antecedent": to_lists(rules.antecedents, vocabulary.labels),
            "consequent": to_lists(consequent_ids(summary, rules), vocabulary.labels),
            **count_columns(summary, rules),
        }
    )
    frame = with_measures(frame, measures)
    if predicate:
        frame = frame.with_columns(
            predicate=_predicates(vocabulary, rules).replace("", default_predicate(summary, rules) or "true")
        )
    return frame


def default_predicate(summary: Summary, rules: Rules) -> str | None:
    """For a list's default: that no rule before it matches. Unlike a chain of ORs, a CASE can be of any length."""
    if not rules.ends_in_default(summary.n_rows):
        return None
    whens = (f"WHEN {earlier} THEN false" for earlier in _predicates(summary.vocabulary, rules)[:-1])
    return f"CASE {' '.join(whens)} ELSE true END"


def _predicates(vocabulary: Vocabulary, rules: Rules) -> pl.Series:
    return _spelt_lists(vocabulary.condition, rules.antecedents).cast(pl.List(pl.String)).list.join(" AND ")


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


def consequent_ids(summary: Summary, rules: Rules) -> np.ndarray:
    return (rules.classes[:, None] + len(summary.vocabulary.items)).astype(np.int32)


def count_columns(summary: Summary, rules: Rules) -> dict[str, np.ndarray]:
    def figures(summary: Summary, rules: Rules) -> list[np.ndarray]:
        # Full columns: Polars divides by a constant through its reciprocal, and 7 / 100 would not be 0.07.
        total = np.full(len(rules), summary.class_counts.sum())
        return [rules.counts, rules.antecedent_counts, summary.class_counts[rules.classes], total]

    columns = dict(zip(COUNTS, figures(summary, rules), strict=False))
    if summary.weighted is None or rules.weighted is None:
        return columns
    weights = figures(summary.weighted, rules.weighted)
    weight_scale = summary.weighted.weight_scale
    return columns | dict(zip(WEIGHTS, [*weights, weights[-1] * weight_scale.scale / weight_scale.unit], strict=True))


def label_lists(vocabulary: Vocabulary, item_ids: np.ndarray) -> pl.Series:
    return _spelt_lists(vocabulary.label, item_ids)


def _spelt_lists(spell: Callable[[int], str], item_ids: np.ndarray) -> pl.Series:
    n_ids = int(item_ids.max(initial=-1)) + 1
    # For a long list, spelling a few unused items costs less than finding out which are used.
    used, positions = (np.arange(n_ids), item_ids) if 100 * n_ids < item_ids.size else used_items(item_ids)
    texts = [spell(item_id) for item_id in used.tolist()]
    # Two items can read alike: column a with value b=c, and column a=b with value c.
    return to_lists(positions, pl.Series(texts, dtype=pl.Enum(list(dict.fromkeys(texts)))))
