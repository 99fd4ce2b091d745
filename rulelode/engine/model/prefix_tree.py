"""A rule base compiled to a header table and a prefix tree."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.mining.rules import Rules
from rulelode.engine.rows.tally import summed_by_key
from rulelode.engine.threads import in_pieces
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
    inputs, classes = rules.antecedents, rules.classes[:, None]
    n_classes = int(classes.max(initial=0)) + 1
    keys = (
        (inputs[rows].astype(np.int64) * n_classes + classes[rows])[inputs[rows] >= 0] for rows in in_pieces(len(rules))
    )
    pairs = pl.concat(summed_by_key(own, None).cast(pl.Int64) for own in keys).group_by("key").sum().sort("key")
    items, outputs = np.divmod(pairs["key"].to_numpy(), n_classes)
    input_counts = np.bincount(items, pairs["count"].to_numpy())
    output_counts = np.bincount(rules.classes[rules.lengths > 0])
    # Each pair's p(I, O) / (p(I) p(O)), with p taken over the rule base.
    lifts = pairs["count"].to_numpy() * output_counts.sum() / input_counts[items] / output_counts[outputs]
    sides = []
    for side, ids, counts, first in (("input", items, input_counts, 0), ("output", outputs, output_counts, n_items)):
        used = np.flatnonzero(counts)
        columns = {
            "count": counts[used].astype(np.uint32),
            "importance": np.bincount(ids, lifts)[used].astype(float).round(9),
        }
        sides.append(pl.DataFrame({"item_id": used + first, "side": pl.repeat(side, len(used), eager=True), **columns}))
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
