"""Class rule mining: choose the items, run an engine, rank the rules."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.mining.bitmap_engine import BitmapSearch
from rulelode.engine.mining.rule_set import Rules
from rulelode.engine.mining.thresholds import Thresholds, min_counts, note_classes_without_rules
from rulelode.engine.runtime.engine_choice import Outgrown


def mine_class_rules(
    rows: Rows,
    search: Thresholds,
    *,
    for_coverage: bool = False,
    max_results: int | None = None,
) -> Rules:
    """Every rule that meets the thresholds, in rank order.

    With `for_coverage`, rules that the coverage step can never keep may be left out, and so are those that say
    nothing: with an item that every row has, or for the only class.
    """
    summary = rows.summary
    least = min_counts(search, summary.class_counts, summary.weight_scale)
    usable = (summary.item_counts >= least).any(axis=1)
    if for_coverage:
        usable &= ~summary.in_every_row & (np.count_nonzero(summary.class_counts) > 1)
    item_ids = np.flatnonzero(usable).astype(np.int32)
    bitmaps = rows.bitmaps(item_ids, compiled=search.engine == "bitmap")
    item_columns = summary.vocabulary.item_columns[item_ids]
    eased = replace(search, min_confidence=summary.weight_scale.eased(search.min_confidence))
    rules, counting, n_cells = None, rows.table.counting, len(rows.table) * len(summary.vocabulary.columns)
    if search.engine == "sql" or (counting.may_try_sql(n_cells) and not rows.parts.is_remote):
        from rulelode.engine.mining.sql_engine import sql_rules

        rows.table.require_local("The sql engine runs")
        with suppress(Outgrown):
            rules = sql_rules(bitmaps, item_columns, eased, least, max_results, counting)
    if rules is None:
        engine = BitmapSearch(bitmaps, item_columns, eased, least, undominated=for_coverage)
        rules = engine.rules(summary.item_counts[item_ids].T, max_results)
    classes = summary.vocabulary.target.categories  # none, for a number
    note_classes_without_rules(search, classes, np.bincount(rules.classes, minlength=len(classes)))
    return rules.ranked()
