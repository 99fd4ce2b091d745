"""CBA: classification based on associations (Liu, Hsu and Ma 1998)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.learners import screening
from rulelode.engine.learners.rule_lists import Steps
from rulelode.engine.mining import ranking
from rulelode.engine.mining.class_rules import rules_to_cover_with
from rulelode.engine.mining.coverage import cover
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.model.model import Model, with_default
from rulelode.engine.model.rule_list import RuleList
from rulelode.options.learners import CBAOptions


def fit(table: EncodedTable, options: CBAOptions) -> Model:
    rows = Rows.binned(table, options, screening.without_ids(table))
    screening.note_giveaways(rows.summary)
    ranked = rules_to_cover_with(rows, options)
    return build_classifier(rows, ranked, "Try a lower --min-support or --min-confidence.")


@dataclass(frozen=True)
class CBAFromRules:
    """The classifier of rules mined earlier, recounted on new rows."""

    vocabulary: Vocabulary
    rules: RuleSet
    ignore: Sequence[str]

    def fit(self, table: EncodedTable) -> Model:
        rows, rules = Rows.of_items(table, self.vocabulary), self.rules
        usable = {histogram.name for histogram in screening.without_ids(table)}.difference(self.ignore)
        is_barred = np.array([column.name not in usable for column in self.vocabulary.columns], bool)
        screening.note_giveaways(rows.summary, left_out={column.name for column in self.vocabulary.columns} - usable)
        barred = rows.summary.in_every_row | is_barred[self.vocabulary.item_columns]
        rules = rules.take(np.flatnonzero(~np.append(barred, False)[rules.antecedents].any(axis=1))).in_item_order()
        recounted = RuleSet.counted(
            rows.summary, rules.antecedents, rules.classes, Counter(rows).by_class(rules.antecedents)
        )
        return build_classifier(rows, ranking.ranked(recounted), "Choose more rules with --where.")


def build_classifier(rows: Rows, ranked: RuleSet, remedy: str) -> Model:
    """Builder M1: cover the rows, cut the list where it errs least, and end it with a default."""
    summary = rows.summary
    if np.count_nonzero(summary.class_counts) < 2:
        ranked = RuleSet.empty(summary)
    positions, covered = cover(rows, ranked)
    steps = Steps(summary, ranked.take(positions), covered)
    if len(positions):
        last = _cut(steps, summary.class_counts)
        n_kept = last + 1
        default = int(steps.defaults[last])
        reaching_default = steps.uncovered[last]
    else:
        screening.note_default_only(summary, remedy)
        n_kept = 0
        default = int(summary.class_counts.argmax())
        reaching_default = summary.class_counts
    kept = ranked.take(positions[:n_kept])
    evidence = np.vstack([Counter(rows).by_class(kept.antecedents), reaching_default])
    coverage = steps.table(n_kept, rounds=np.ones(len(positions), np.int32))
    return RuleList.of(summary, with_default(kept, default, reaching_default), evidence, {"coverage": coverage})


def _cut(steps: Steps, class_counts: np.ndarray) -> int:
    """The first step with the fewest errors, preferring one whose default is a commonest class.

    Otherwise a list can end in "everything else is fraud", and raise an alert on every unseen value.
    """
    fewest = steps.total_errors == steps.total_errors.min()
    safe = fewest & (class_counts[steps.defaults] == class_counts.max())
    return int(np.argmax(safe if safe.any() else fewest))
