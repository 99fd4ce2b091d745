"""Mined itemsets and rules as frames: with labels for Python callers, or with ids for the store."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.arrays import decoded, lists_at, to_lists
from rulelode.engine.associations.ranking import Ranked
from rulelode.engine.associations.search import Part
from rulelode.engine.baskets.catalog import Catalog
from rulelode.engine.baskets.itemsets import Itemsets
from rulelode.engine.baskets.spread import AnyBaskets
from rulelode.engine.baskets.walk import count_itemsets
from rulelode.engine.model.rule_frames import with_measures
from rulelode.engine.threads import in_pieces, in_threads
from rulelode.sql.measures import COUNTS, WEIGHTS

Spell = Callable[[np.ndarray], pl.Series]  # what to put in a list for each of these item ids


def itemsets_frame(parts: Sequence[Part], catalog: Catalog, is_grouped: bool) -> pl.DataFrame:
    spell = _labels(catalog, [part.results.item_ids for part in parts])

    def piece(part: Part, rows: slice) -> pl.DataFrame:
        offsets = part.results.offsets[rows.start : rows.stop + 1]
        columns = {"items": _item_lists(part.results, rows, spell), "length": np.diff(offsets), **_counts(part, rows)}
        return pl.DataFrame({**columns, "support": part.results.counts[rows] / part.baskets.total})

    return pl.concat(_pieces(parts, piece, is_grouped), rechunk=False)


def rules_frame(
    parts: Sequence[Part], catalog: Catalog, is_grouped: bool, measures: Sequence[str], predicate: bool
) -> pl.DataFrame:
    spell = _labels(catalog, [part.results.item_ids for part in parts])
    frame = pl.concat(_rules(parts, spell, is_grouped, measures), rechunk=False)
    if not predicate:
        return frame
    spelt = [
        catalog.predicates_of(decoded(r.source.lattice.sets[r.antecedents], r.item_ids))
        for r in (p.results for p in parts)
    ]
    return frame.with_columns(predicate=pl.concat(spelt))


def stored_itemsets(parts: Sequence[Part]) -> Iterator[pl.DataFrame]:
    def piece(part: Part, rows: slice) -> pl.DataFrame:
        frame = pl.DataFrame({"item_ids": _item_lists(part.results, rows, _ids), **_counts(part, rows)})
        total = part.baskets.total / part.baskets.weighing.scale if "weight" in frame.columns else None
        return frame.with_columns(n_rows=len(part.baskets), total_weight=pl.lit(total, pl.Float64))

    return _numbered(_pieces(parts, piece, is_grouped=True), "itemset_id")


def stored_rules(parts: Sequence[Part], catalog: Catalog) -> Iterator[pl.DataFrame]:
    vocabulary = catalog.summary.vocabulary if catalog.summary else None
    for frame in _rules(parts, _ids, True, None):
        if vocabulary is not None and vocabulary.class_items:
            classes = pl.Series("class", vocabulary.classes).gather(
                frame["consequent"].list.first() - len(vocabulary.items)
            )
            frame = frame.with_columns(classes)
        yield frame.rename({"antecedent": "antecedent_ids", "consequent": "consequent_ids"})


def _rules(
    parts: Sequence[Part], spell: Spell, is_grouped: bool, measures: Sequence[str] | None
) -> Iterator[pl.DataFrame]:
    def piece(part: Part, rows: slice) -> pl.DataFrame:
        rules: Ranked = part.results
        lattice, spelt = rules.source.lattice, spell(rules.item_ids)
        antecedents = rules.antecedents[rows].astype(np.intp)
        consequents = rules.consequents[rows].astype(np.intp)
        left = lattice.sets.take(antecedents, axis=0)
        right = rules.source.consequent_sets.take(consequents, axis=0)
        counts = [
            rules.counts[rows],
            lattice.counts.take(antecedents),
            rules.source.consequent_set_counts.take(consequents),
        ]
        columns: dict[str, Any] = {
            "antecedent": to_lists(left, spelt, lattice.lengths.take(antecedents)),
            "consequent": to_lists(right, spelt),
        }
        if not part.baskets.is_weighted:
            columns |= zip(COUNTS, [*counts, np.full(len(left), len(part.baskets))], strict=False)
        else:
            sides = decoded(left, rules.item_ids), decoded(right, rules.item_ids)
            columns |= rule_counts(part.baskets, *sides, weights=counts)
        frame = pl.DataFrame(columns) if measures is None else with_measures(pl.DataFrame(columns), measures)
        return frame.hstack([pl.Series(name, column[rows]) for name, column in rules.extras.items()])

    return _numbered(_pieces(parts, piece, is_grouped), "rule_id")


def _numbered(frames: Iterator[pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    first = 1
    for frame in frames:
        yield frame.insert_column(0, pl.Series(name, np.arange(first, first + frame.height)))
        first += frame.height


def rule_counts(
    baskets: AnyBaskets, left: np.ndarray, right: np.ndarray, weights: list[np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """The count columns of rules whose sides are these item ids. `weights` saves counting those again."""
    sets = [np.hstack([left, right]), left, right]
    rows = [count_itemsets(baskets.unweighted(), padded) for padded in sets]
    columns = dict(zip(COUNTS, [*rows, np.full(len(left), len(baskets))], strict=False))
    if not baskets.is_weighted:
        return columns
    sums = [*(weights or [count_itemsets(baskets, padded) for padded in sets]), np.full(len(left), baskets.total)]
    figures = [*(each / baskets.weighing.scale for each in sums), sums[-1] / baskets.weighing.unit]
    return columns | dict(zip(WEIGHTS, figures, strict=True))


def _counts(part: Part, rows: slice) -> dict[str, np.ndarray]:
    itemsets, baskets = part.results, part.baskets
    if not baskets.is_weighted:
        return {"count": itemsets.counts[rows]}
    offsets = itemsets.offsets[rows.start : rows.stop + 1]
    own = Itemsets(
        itemsets.item_ids, itemsets.codes[offsets[0] : offsets[-1]], offsets - offsets[0], itemsets.counts[rows]
    )
    counts = count_itemsets(baskets.unweighted(), decoded(own.padded(), own.item_ids))
    return {"count": counts, "weight": own.counts / baskets.weighing.scale}


def _pieces(
    parts: Sequence[Part], piece: Callable[[Part, slice], pl.DataFrame], is_grouped: bool
) -> Iterator[pl.DataFrame]:
    """Large parts are cut into pieces, for the threads and for storing a batch at a time."""
    tasks = [(part, rows) for part in parts for rows in in_pieces(len(part.results))]

    def build(task: tuple[Part, slice]) -> pl.DataFrame:
        frame = piece(*task)
        return frame.with_columns(group_value=pl.lit(task[0].group, pl.String)) if is_grouped else frame

    return in_threads(build, tasks)


def _item_lists(itemsets: Itemsets, rows: slice, spell: Spell) -> pl.Series:
    offsets = itemsets.offsets[rows.start : rows.stop + 1]
    return lists_at(itemsets.codes[offsets[0] : offsets[-1]], offsets - offsets[0], spell(itemsets.item_ids))


def _ids(item_ids: np.ndarray) -> pl.Series:
    return pl.Series(item_ids, dtype=pl.Int32)


def _labels(catalog: Catalog, used: Sequence[np.ndarray]) -> Spell:
    """One enum for all the parts."""
    item_ids = np.unique(np.concatenate(used))
    labels = catalog.enum_of(item_ids)
    return lambda own: labels if len(own) == len(item_ids) else labels.gather(np.searchsorted(item_ids, own))
