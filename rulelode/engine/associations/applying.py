"""Mined rules on new baskets: which rules held, and what to recommend."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.arrays import from_lists, offsets_of, spans, to_lists
from rulelode.engine.associations.frames import rule_counts
from rulelode.engine.associations.mined_run import MinedRun
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.found import Found
from rulelode.engine.baskets.spread import AnyBaskets
from rulelode.engine.baskets.walk import Hits, Walk, count_itemsets
from rulelode.engine.items.values import code_type
from rulelode.engine.model.rule_frames import with_measures
from rulelode.messages import counted, note, progress
from rulelode.sql.measures import COUNTS, MAIN_MEASURES, WEIGHTS


def recount(run: MinedRun, found: Found) -> dict[str, Any]:
    """A summary, whose `results` have each rule or itemset as mined and in these baskets.

    A rule held if it still meets the run's confidence, and is NULL if its antecedent never occurs. An itemset held
    if it still meets the run's support.
    """
    results = run.results
    progress(f"Counting {results.height:,} {run.facts['kind']} in {counted(len(found.baskets), 'basket')}")
    frame = (_itemsets_again if run.facts["kind"] == "itemsets" else _rules_again)(run, found)
    held = frame["held"]
    return {
        "rows": len(found.baskets),
        "unit": "row" if run.summary else "basket",
        run.facts["kind"]: frame.height,
        **{"held": int(held.sum()), "failed": int((~held).sum()), "untested": held.null_count()},
        "results": frame if found.groups is None else frame.with_columns(results["group_value"]),
    }


def _itemsets_again(run: MinedRun, found: Found) -> pl.DataFrame:
    results = run.results
    settings = run.facts["settings"]
    sets = from_lists(run.results["item_ids"])
    counts = np.zeros(results.height, np.int64)
    supports = np.full(results.height, np.nan)
    for rows, _, baskets in _by_group(run, found):
        counts[rows] = count_itemsets(baskets.unweighted(), sets[rows])
        supports[rows] = (
            counts[rows] if not baskets.is_weighted else count_itemsets(baskets, sets[rows])
        ) / baskets.total
    then = results.select(pl.coalesce("weight", "count") / pl.coalesce("total_weight", "n_rows")).to_series()
    least = settings["min_support"] or pl.lit(then).min().over(results["group_value"])  # as top-k found it
    if settings["min_count"] and not results["weight"].count():
        least = pl.Series(settings["min_count"] / results["n_rows"].to_numpy())
    columns: dict[str, Any] = {
        "items": _labelled(run, sets),
        "mined_support": then,
        "count": counts,
        "support": pl.Series(supports).fill_nan(None),
    }
    return results.select("itemset_id", **columns).with_columns(held=pl.col("support") >= least)


def _rules_again(run: MinedRun, found: Found) -> pl.DataFrame:
    left, right = (from_lists(run.results[f"{side}_ids"]) for side in ("antecedent", "consequent"))
    counts: dict[str, np.ndarray] = {name: np.zeros(len(left), np.int64) for name in COUNTS}
    counts |= {name: np.zeros(len(left)) for name in WEIGHTS if found.baskets.is_weighted}
    for rows, _, baskets in _by_group(run, found):
        for name, figures in rule_counts(baskets, left[rows], right[rows]).items():
            counts[name][rows] = figures
    sides = run.results.select("rule_id", antecedent=_labelled(run, left), consequent=_labelled(run, right))
    frame = sides.hstack(_as_mined(run).select(pl.all().name.prefix("mined_")))
    frame = frame.hstack(with_measures(pl.DataFrame(counts), ()).fill_nan(None))
    return frame.with_columns(held=pl.col("confidence") >= run.facts["settings"]["min_confidence"])


def _as_mined(run: MinedRun) -> pl.DataFrame:
    columns = dict.fromkeys([*COUNTS, *WEIGHTS] if run.results["weight"].count() else COUNTS)
    return with_measures(run.results.select(list(columns)), ()).select(MAIN_MEASURES)


def recommend(run: MinedRun, found: Found, top: int) -> pl.DataFrame:
    """For each basket, the first `top` items that it lacks among the consequents of the rules that it matches."""
    progress(f"Matching {run.results.height:,} rules with {counted(len(found.baskets), 'basket')}")
    antecedents, consequents = (from_lists(run.results[f"{side}_ids"]) for side in ("antecedent", "consequent"))
    parts, n_matched = [np.zeros((4, 0), np.int64)], 0
    for rows, positions, baskets in _by_group(run, found):
        owners, ranks, rules, items = _best_missing(baskets.gathered(), antecedents[rows], consequents[rows], top)
        parts.append(np.array([owners if positions is None else positions[owners], ranks, rows[rules], items]))
        n_matched += len(baskets)
    if found.groups is not None and n_matched < len(found.baskets):
        note(f"The run has no rules for the group of {counted(len(found.baskets) - n_matched, 'basket')}.")
    table = np.hstack(parts)
    owners, ranks, rules, items = table if found.groups is None else table[:, np.argsort(table[0], kind="stable")]
    measures = _as_mined(run).select("confidence", "lift")[rules]
    columns = {
        "basket": pl.Series(owners + 1) if found.ids is None else found.ids.gather(owners),
        **({} if found.groups is None else {"group_value": found.groups.gather(owners)}),
        "rank": ranks,
        "item": run.labels.gather(items),
        "rule_id": run.results["rule_id"].gather(rules),
        "antecedent": _labelled(run, antecedents[rules]),
    }
    return pl.DataFrame(columns).hstack(measures)


def _by_group(run: MinedRun, found: Found) -> Iterator[tuple[np.ndarray, np.ndarray | None, AnyBaskets]]:
    """The results of each group, with the positions of its baskets and those baskets."""
    members = run.results.select("group_value").with_row_index().group_by("group_value").agg("index")
    rows = {group: index.to_numpy() for group, index in zip(members["group_value"], members["index"], strict=True)}
    return ((rows[group], positions, baskets) for group, positions, baskets in found.by_group() if group in rows)


def _labelled(run: MinedRun, sets: np.ndarray) -> pl.Series:
    return to_lists(sets, run.labels.cast(pl.Enum(run.labels.unique(maintain_order=True))))


def _best_missing(baskets: Baskets, antecedents: np.ndarray, consequents: np.ndarray, top: int) -> np.ndarray:
    """Rows of basket, rank, rule and item. An *offer* is one item of one rule, numbered in rule order."""
    offer_rules, places = np.nonzero(consequents >= 0)
    offer_items = consequents[offer_rules, places].astype(np.int64)
    walk = Walk(baskets, antecedents, also=offer_items)
    by_node = np.argsort(walk.trie.ends[offer_rules])
    node_starts = offsets_of(np.bincount(walk.trie.ends[offer_rules], minlength=len(walk.trie.parents)))
    by_item = np.argsort(offer_items.astype(code_type(baskets.n_items)), kind="stable")
    item_order = np.empty_like(by_item)
    item_order[by_item] = np.arange(len(by_item))
    item_order, sorted_items = item_order[by_node], offer_items[by_item]
    offer_codes = walk.codes[offer_items[by_node]].astype(np.int64)

    def first_offers(keys: np.ndarray) -> np.ndarray:
        """Of keys (basket, offer in item order), the first for each basket and item."""
        keys.sort()
        return keys[np.diff(keys >> 32 << 32 | sorted_items.take(keys & 0xFFFFFFFF), prepend=-1) != 0]

    def in_block(start: int, bits: np.ndarray, found: Iterator[Hits]) -> np.ndarray:
        keys = [np.zeros(0, np.int64)]
        for hits in found:
            owners, offers = spans(node_starts.take(hits.nodes), node_starts.take(hits.nodes + 1))
            words = hits.words.take(owners)
            lacking = hits.bits.take(owners) & ~bits.take(offer_codes.take(offers) * bits.shape[1] + words)
            bases = (start + 64 * words) << 32 | item_order.take(offers)
            fresh = [keys[0]]
            while len(left := np.flatnonzero(lacking != 0)):  # one basket of each word at a time
                lacking, bases = lacking.take(left), bases.take(left)
                below = lacking - np.uint64(1)
                fresh.append(bases + (np.bitwise_count(below & ~lacking).astype(np.int64) << 32))
                lacking &= below
            keys.append(first_offers(np.concatenate(fresh)))
        best = first_offers(np.concatenate(keys))
        best = np.sort(best >> 32 << 32 | by_item.take(best & 0xFFFFFFFF))
        owners = best >> 32
        ranks = np.arange(1, len(best) + 1) - np.searchsorted(owners, owners)
        offers = best[ranks <= top] & 0xFFFFFFFF
        return np.array([owners[ranks <= top], ranks[ranks <= top], offer_rules[offers], offer_items[offers]])

    return np.hstack([np.zeros((4, 0), np.int64), *walk.by_block(in_block)])
