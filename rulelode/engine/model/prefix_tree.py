"""A rule base compiled to a header table and a prefix tree."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.mining.rules import Rules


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
    """Insert every rule's items in serial order, one depth at a time. The first rule to end at a node owns it."""
    past_last = header.height + 1
    serial_of = np.full(max(header["item_id"].to_numpy().max(initial=0), 0) + 2, past_last, np.int64)
    serial_of[header["item_id"].to_numpy()] = header["serial"].to_numpy()
    paths = np.sort(serial_of[rules.antecedents], axis=1)

    node_of_rule = np.zeros(len(rules), np.int64)
    levels, n_nodes = [np.array([[-1], [0], [-1]])], 1
    for depth, serials in enumerate(paths.T, start=1):
        going_on = serials < past_last
        steps, step_of_rule = np.unique(node_of_rule[going_on] * past_last + serials[going_on], return_inverse=True)
        node_of_rule[going_on] = n_nodes + step_of_rule
        levels.append(np.array([steps // past_last, np.full(len(steps), depth), steps % past_last]))
        n_nodes += len(steps)
    rule_ids = np.full(n_nodes, -1)
    ends, first_rules = np.unique(node_of_rule, return_index=True)
    rule_ids[ends] = first_rules + 1
    columns = dict(zip(("parent_id", "depth", "serial"), np.hstack(levels), strict=True), rule_id=rule_ids)
    return pl.DataFrame(columns).select(pl.when(pl.all() >= 0).then(pl.all())).with_row_index("node_id")
