"""A rule base compiled to a header table and a prefix tree."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.mining.rules import Rules
from rulelode.engine.trie import Trie


@dataclass(frozen=True)
class PrefixTree:
    header: pl.DataFrame  # serial, side, item_id, count, importance
    nodes: pl.DataFrame  # node_id, parent_id, depth, serial, rule_id; level by level, the root first

    @classmethod
    def of(cls, rules: Rules, n_items: int) -> "PrefixTree":
        header = _header(rules, n_items)
        return cls(header, _nodes(rules, header))


def _header(rules: Rules, n_items: int) -> pl.DataFrame:
    """Input items, then output items, each by the rules that hold them and then by importance."""
    rule, position = np.nonzero(rules.antecedents >= 0)
    pairs = pl.DataFrame(
        {
            "rule": rule,
            "input": rules.antecedents[rule, position].astype(np.int64),
            "output": rules.classes[rule] + n_items,
        }
    )
    # A pair's share of p(I, O) / (p(I) p(O)), with p taken over the rule base.
    pairs = pairs.with_columns(
        input_count=pl.len().over("input"), output_count=pl.col("rule").n_unique().over("output")
    ).with_columns(lift=pl.col("rule").n_unique() / pl.col("input_count") / pl.col("output_count"))
    sides = [
        pairs.group_by(item_id=side).agg(
            side=pl.lit(side), count=pl.first(f"{side}_count"), importance=pl.sum("lift").round(9)
        )
        for side in ("input", "output")
    ]
    ordered = pl.concat(sides).sort("side", "count", "importance", "item_id", descending=[False, True, True, False])
    return ordered.with_row_index("serial", offset=1)


def _nodes(rules: Rules, header: pl.DataFrame) -> pl.DataFrame:
    """Every rule's items are inserted in serial order. The first rule to end at a node owns it."""
    serial_of = np.full(header["item_id"].to_numpy().max(initial=0) + 2, -1)
    serial_of[header["item_id"].to_numpy()] = header["serial"].to_numpy()
    trie = Trie.of(serial_of[rules.antecedents])
    rule_ids = np.full(len(trie.parents), -1)
    ends, first_rules = np.unique(trie.ends, return_index=True)
    rule_ids[ends] = first_rules + 1
    columns = {"parent_id": trie.parents, "depth": trie.depths, "serial": trie.codes, "rule_id": rule_ids}
    return pl.DataFrame(columns).select(pl.when(pl.all() >= 0).then(pl.all())).with_row_index("node_id")
