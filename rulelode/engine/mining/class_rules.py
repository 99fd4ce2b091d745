"""The search for a table's class rules, which counts every class at once."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelode.engine.counting.bitmaps import Bitmaps
from rulelode.engine.data.rows.encoded import not_on_spark
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.mining.bitmap_engine import BitmapSearch
from rulelode.engine.mining.ranking import ranked
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.mining.thresholds import LevelSearch, min_counts, note_classes_without_rules
from rulelode.engine.runtime.engine_choice import EngineChoice, Outgrown
from rulelode.options.groups import SearchOptions


def frequent_items(rows: Rows, least: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The allowed items that have the `least` count in some class."""
    return np.flatnonzero((rows.summary.item_counts >= least).any(axis=1) & allowed).astype(np.int32)


def class_rules(rows: Rows, item_ids: np.ndarray, search: LevelSearch, engine: str, choice: EngineChoice) -> RuleSet:
    """Those made of these items, in item order."""
    summary, rules = rows.summary, None
    bitmaps = Bitmaps.of(rows, item_ids, compiled=engine == "bitmap")
    item_columns = summary.vocabulary.item_columns[item_ids]
    n_cells = len(rows) * len(summary.vocabulary.columns)
    if engine == "sql" or (choice.may_try_sql(n_cells) and not rows.parts.is_remote):
        from rulelode.engine.mining.sql_engine import sql_rules

        if rows.parts.is_remote:
            raise not_on_spark("The sql engine runs")
        with suppress(Outgrown):
            rules = sql_rules(bitmaps, item_columns, search, choice)
    if rules is None:
        rules = BitmapSearch(bitmaps, item_columns, search).rules(summary.item_counts[item_ids].T)
    return replace(rules, weight_scale=rows.weight_scale)


def rules_to_cover_with(rows: Rows, options: SearchOptions) -> RuleSet:
    """A learner's candidates, ranked. Those that the coverage step can never keep may be left out, and so are those
    that say nothing: with an item that every row has, or for the only class.
    """
    summary = rows.summary
    least = min_counts(options, summary.class_counts, rows.weight_scale)
    item_ids = frequent_items(rows, least, ~summary.in_every_row & (np.count_nonzero(summary.class_counts) > 1))
    min_confidence = rows.weight_scale.eased(options.min_confidence)
    search = LevelSearch(Side.of_classes(summary), least, min_confidence, options.max_conditions, undominated=True)
    rules = class_rules(rows, item_ids, search, options.engine, rows.table.choice)
    classes = summary.vocabulary.target.categories  # none, for a number
    note_classes_without_rules(options, classes, np.bincount(rules.classes, minlength=len(classes)))
    return ranked(rules)
