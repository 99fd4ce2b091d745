"""Mined itemsets and rules as frames: with labels for Python callers, or with ids for the store."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.data.items.basket_items import Catalog
from rulelode.engine.mining.counts import Part
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.ranking import Ranked
from rulelode.engine.model.rule_frames import with_measures
from rulelode.engine.runtime.arrays import decoded, lists_at, to_lists
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.threads import in_pieces, in_threads

Spell = Callable[[np.ndarray], pl.Series]  # what to put in a list for each of these item ids


def itemsets_frame(parts: Partitions[Part], catalog: Catalog, is_grouped: bool) -> pl.DataFrame:
    spell = _labels(catalog, [part.results.item_ids for part in parts])

    def piece(part: Part, rows: slice) -> pl.DataFrame:
        own = part.results.span(rows)
        columns = {"items": _item_lists(own, spell), "length": np.diff(own.offsets), **_counts(part, rows)}
        return pl.DataFrame({**columns, "support": own.counts / part.denominator.total})

    return pl.concat(_pieces(parts, piece, is_grouped), rechunk=False)


def rules_frame(
    parts: Partitions[Part], catalog: Catalog, is_grouped: bool, measures: Sequence[str], predicate: bool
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


def stored_itemsets(parts: Partitions[Part]) -> Iterator[pl.DataFrame]:
    def piece(part: Part, rows: slice) -> pl.DataFrame:
        n_baskets, total, weight_scale = part.denominator
        frame = pl.DataFrame({"item_ids": _item_lists(part.results.span(rows), _ids), **_counts(part, rows)})
        total_weight = None if part.rows is None else total / weight_scale.scale
        return frame.with_columns(n_rows=n_baskets, total_weight=pl.lit(total_weight, pl.Float64))

    return _numbered(_pieces(parts, piece, is_grouped=True), "itemset_id")


def stored_rules(parts: Partitions[Part], catalog: Catalog) -> Iterator[pl.DataFrame]:
    vocabulary = catalog.summary.vocabulary if catalog.summary else None
    for frame in _rules(parts, _ids, True, None):
        if vocabulary is not None and vocabulary.class_items:
            classes = pl.Series("class", vocabulary.classes).gather(
                frame["consequent"].list.first() - len(vocabulary.items)
            )
            frame = frame.with_columns(classes)
        yield frame.rename({"antecedent": "antecedent_ids", "consequent": "consequent_ids"})


def _rules(
    parts: Partitions[Part], spell: Spell, is_grouped: bool, measures: Sequence[str] | None
) -> Iterator[pl.DataFrame]:
    def piece(part: Part, rows: slice) -> pl.DataFrame:
        rules: Ranked = part.results
        lattice, spelt = rules.source.lattice, spell(rules.item_ids)
        left, right = rules.sides(rows)
        antecedents = rules.antecedents[rows].astype(np.intp)
        counts = [
            rules.counts[rows],
            lattice.counts.take(antecedents),
            rules.source.consequent_set_counts.take(rules.consequents[rows].astype(np.intp)),
        ]
        columns: dict[str, Any] = {
            "antecedent": to_lists(left, spelt, lattice.lengths.take(antecedents)),
            "consequent": to_lists(right, spelt),
        }
        columns |= part.denominator.rule_columns(counts, None if part.rows is None else part.rows[:, rows])
        frame = pl.DataFrame(columns) if measures is None else with_measures(pl.DataFrame(columns), measures)
        return frame.hstack([pl.Series(name, column[rows]) for name, column in rules.extras.items()])

    return _numbered(_pieces(parts, piece, is_grouped), "rule_id")


def _numbered(frames: Iterator[pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    first = 1
    for frame in frames:
        yield frame.insert_column(0, pl.Series(name, np.arange(first, first + frame.height)))
        first += frame.height


def _counts(part: Part, rows: slice) -> dict[str, np.ndarray]:
    counts = part.results.counts[rows]
    if part.rows is None:
        return {"count": counts}
    return {"count": part.rows[rows], "weight": counts / part.denominator.weight_scale.scale}


def _pieces(
    parts: Partitions[Part], piece: Callable[[Part, slice], pl.DataFrame], is_grouped: bool
) -> Iterator[pl.DataFrame]:
    """Large parts are cut into pieces, for the threads and for storing a batch at a time."""

    def build(part: Part, rows: slice) -> pl.DataFrame:
        frame = piece(part, rows)
        return frame.with_columns(group_value=pl.lit(part.group, pl.String)) if is_grouped else frame

    return chain.from_iterable(in_threads(partial(build, part), in_pieces(len(part.results))) for part in parts)


def _item_lists(itemsets: Itemsets, spell: Spell) -> pl.Series:
    return lists_at(itemsets.codes, itemsets.offsets, spell(itemsets.item_ids))


def _ids(item_ids: np.ndarray) -> pl.Series:
    return pl.Series(item_ids, dtype=pl.Int32)


def _labels(catalog: Catalog, used: Sequence[np.ndarray]) -> Spell:
    """One enum for all the parts."""
    item_ids = np.unique(np.concatenate(used))
    labels = catalog.enum_of(item_ids)
    return lambda own: labels if len(own) == len(item_ids) else labels.gather(np.searchsorted(item_ids, own))
