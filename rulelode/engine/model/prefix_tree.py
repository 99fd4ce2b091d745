"""A rule base compiled to a header table and a prefix tree."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.data.crosstab import summed_by_key
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.runtime.trie import Trie


@dataclass(frozen=True)
class PrefixTree:
    header: pl.DataFrame  # serial, side, item_id, count, importance
    nodes: pl.DataFrame  # node_id, parent_id, depth, serial, rule_id; level by level, the root first

    @classmethod
    def of(cls, rules: RuleSet, n_items: int) -> "PrefixTree":
        header = _header(rules, n_items)
        return cls(header, _nodes(rules, header))


def _header(rules: RuleSet, n_items: int) -> pl.DataFrame:
    """Input items, then output items, each by the rules that hold them and then by importance."""
    items, outputs, together = _pairs(rules)
    input_counts, output_counts = np.bincount(items, together), np.bincount(rules.classes[rules.lengths > 0])
    # Each pair's p(I, O) / (p(I) p(O)), with p taken over the rule base.
    lifts = together * output_counts.sum() / input_counts[items] / output_counts[outputs]
    item_ids, places = np.unique(np.append(items, outputs + n_items), return_inverse=True)
    counts = np.append(input_counts[input_counts > 0], output_counts[output_counts > 0]).astype(np.int64)
    importance, is_output = np.bincount(places, np.tile(lifts, 2)).astype(float).round(9), item_ids >= n_items
    order = np.lexsort((-importance, -counts, is_output))
    columns = {
        "serial": np.arange(1, len(order) + 1, dtype=np.uint32),
        "item_id": item_ids[order],
        "side": pl.Series(np.where(is_output[order], "output", "input").tolist(), dtype=pl.String),
        "count": counts[order].astype(np.uint32),
        "importance": importance[order],
    }
    return pl.DataFrame(columns)


def _pairs(rules: RuleSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item and class that share a rule, in order, and how many they share."""
    inputs = rules.antecedents
    keys = inputs[inputs >= 0].astype(np.int64) << 32 | rules.classes.repeat(rules.lengths)
    keys, counts = (column.to_numpy() for column in summed_by_key(keys, None))
    order = np.argsort(keys)
    return keys[order] >> 32, keys[order] & 0xFFFFFFFF, counts[order].astype(np.float64)


def _nodes(rules: RuleSet, header: pl.DataFrame) -> pl.DataFrame:
    """Every rule's items are inserted in serial order. The first rule to end at a node owns it."""
    serial_of = np.full(header["item_id"].to_numpy().max(initial=0) + 2, -1)
    serial_of[header["item_id"].to_numpy()] = header["serial"].to_numpy()
    trie = Trie.of(serial_of[rules.antecedents])
    rule_ids = np.full(len(trie.parents), -1)
    ends, first_rules = np.unique(trie.ends, return_index=True)
    rule_ids[ends] = first_rules + 1
    columns = {"parent_id": trie.parents, "depth": trie.depths, "serial": trie.codes, "rule_id": rule_ids}
    return pl.DataFrame(columns).select(pl.when(pl.all() >= 0).then(pl.all())).with_row_index("node_id")
