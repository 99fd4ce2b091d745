"""A rule base compiled to a header table and a prefix tree."""

from dataclasses import dataclass

import numpy as np
import polars as pl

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
    rules_with, lift = pl.col("rules_with"), pl.col("lift")
    # Each pair's p(I, O) / (p(I) p(O)), with p taken over the rules that have a condition.
    pairs = _pairs(rules, n_items).with_columns(
        lift=rules_with
        * pl.col("firsts").sum()
        / rules_with.sum().over("input")
        / pl.col("firsts").sum().over("output")
    )
    sides = (
        pairs.group_by(item_id=side).agg(side=pl.lit(side), count=pl.col(count).sum(), importance=lift.sum().round(9))
        for side, count in (("input", "rules_with"), ("output", "firsts"))
    )
    header = pl.concat(sides).sort("side", "count", "importance", "item_id", descending=[False, True, True, False])
    return header.cast({"item_id": pl.Int64, "count": pl.UInt32}).with_row_index("serial", 1).collect()


def _pairs(rules: RuleSet, n_items: int) -> pl.LazyFrame:
    """Each item and class that share a rule: in how many, and in how many the item comes first."""
    antecedents, width = rules.antecedents, rules.antecedents.shape[1]
    cells = {
        "input": antecedents.ravel(),
        "output": (rules.classes + n_items).astype(np.int32).repeat(width),
        "is_first": np.tile(np.arange(width) == 0, len(rules)),
    }
    pairs = pl.LazyFrame(cells).filter(pl.col("input") >= 0).group_by("input", "output")
    return pairs.agg(rules_with=pl.len().cast(pl.Int64), firsts=pl.col("is_first").sum().cast(pl.Int64))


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
