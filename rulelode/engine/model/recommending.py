"""The best items to add to each basket."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rulelode.engine.counting.walk import Hits, Walk
from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.baskets.reshaping import key_columns
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.values import code_type
from rulelode.engine.data.row_keys import ID, members
from rulelode.engine.model.mined_run import MinedRun
from rulelode.engine.model.scoring import names_beside
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import from_lists, offsets_of, spans
from rulelode.messages import counted, note, progress

_CELLS_PER_OFFER = 10


def recommend(run: MinedRun, found: Transactions, top: int) -> Iterator[pl.DataFrame]:
    """For each basket, the first `top` items that it lacks among the consequents of the rules that it matches."""
    antecedents, consequents = (from_lists(run.results[f"{side}_ids"]) for side in ("antecedent", "consequent"))
    measures = run.measures().select("confidence", "lift")
    n_done = n_matched = 0
    for batch in found.in_batches(memory.batch_rows(_CELLS_PER_OFFER * min(top, len(run.labels)))):
        progress(f"Matching {run.results.height:,} rules with {len(found):,} baskets: {n_done:,} done")
        offers = [np.zeros((4, 0), np.int64)]
        for group, positions in members(batch.row_keys) if found.origin.is_grouped else [(None, np.arange(len(batch)))]:
            if (rows := run.by_group.get(group)) is not None:
                own = batch.take(positions) if found.origin.is_grouped else batch
                owners, ranks, rules, items = _best_missing(own, antecedents[rows], consequents[rows], top)
                offers.append(np.array([positions[owners], ranks, rows[rules], items]))
                n_matched += len(own)
        table = np.hstack(offers)
        owners, ranks, rules, items = (
            table[:, np.argsort(table[0], kind="stable")] if found.origin.is_grouped else table
        )
        columns = {
            ID: n_done + owners + 1,  # unless the row keys have ids
            **({} if batch.row_keys is None else batch.row_keys[owners].to_dict()),
            "rank": ranks,
            "item": run.labels.gather(items),
            "rule_id": run.results["rule_id"].gather(rules),
            "antecedent": run.labelled(antecedents[rules]),
        }
        if found.origin.key:
            ids = columns.pop(ID)
            columns = key_columns(ids, names_beside(found.origin.key, [*columns, *measures.columns])) | columns
        yield pl.DataFrame(columns).hstack(measures[rules])
        n_done += len(batch)
    if found.origin.is_grouped and n_matched < n_done:
        note(f"The run has no rules for the group of {counted(n_done - n_matched, 'basket')}.")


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
