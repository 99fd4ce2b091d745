"""The end of a weighted job: its rules get their rows counted, and keep their weights beside them."""

from dataclasses import replace

import numpy as np

from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.mining.coverage import class_counts_of, cover
from rulelode.engine.mining.rule_set import Rules


def with_row_counts(table: EncodedTable, summary: Summary, rules: Rules) -> tuple[Summary, Rules]:
    if table.weight_scale is None:
        return summary, rules
    rows, scale = unweighted_rows(table, summary), table.weight_scale.scale
    counts = class_counts_of(rows, rules.antecedents)
    if rules.ends_in_default(summary.n_rows):
        counts[-1] -= cover(rows, rules.take(np.arange(len(rules) - 1)), right_or_wrong=True)[1].sum(axis=0)
    counted = Rules.counted(rules.antecedents, rules.classes, counts)
    weighted = replace(rules, counts=rules.counts / scale, antecedent_counts=rules.antecedent_counts / scale)
    return rows.summary, replace(counted, weighted=weighted)


def unweighted_rows(table: EncodedTable, summary: Summary) -> Rows:
    """The same rows and items, whose summary has the weights beside the counts."""
    vocabulary, table = summary.vocabulary, table.unweighted()
    rows = Rows.of_items(
        table.with_target_cuts(vocabulary.target.cuts) if table.target.is_binned else table, vocabulary
    )
    scale = summary.weight_scale.scale
    weighted = replace(summary, item_counts=summary.item_counts / scale, class_counts=summary.class_counts / scale)
    rows.summary = replace(rows.summary, intervals=summary.intervals, weighted=weighted)
    return rows
