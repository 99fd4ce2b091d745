"""CAAR: classification by atomic association rules, easy cases first (Xu, Han and Min 2004)."""

from fractions import Fraction

import numpy as np

from rulelode.engine.counting.remaining import Remaining
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.learners import screening
from rulelode.engine.learners.rule_lists import Steps, majority
from rulelode.engine.mining import ranking
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.mining.thresholds import least_count
from rulelode.engine.model.model import Model, with_default
from rulelode.engine.model.rule_list import RuleList
from rulelode.messages import progress
from rulelode.options.learners import CAAROptions


def fit(table: EncodedTable, options: CAAROptions) -> Model:
    rows = Rows.binned(table, options, screening.with_codes_as_categories(screening.without_ids(table), options))
    summary, remaining = rows.summary, Remaining(rows)
    screening.note_giveaways(summary)
    informative = ~summary.in_every_row[:, None]
    parts: list[tuple[RuleSet, np.ndarray, np.ndarray]] = []

    def play_round(ranked: RuleSet, counts: np.ndarray) -> None:
        """`counts` are the (item, class) counts that the rules were ranked on."""
        covered = remaining.cover(ranked.antecedents[:, 0], ranked.classes)
        kept = ranked.take(np.flatnonzero(covered.any(axis=1)))
        parts.append((kept, counts[kept.antecedents[:, 0]], covered[covered.any(axis=1)]))

    while np.count_nonzero(remaining.class_counts) > 1:
        n_remaining = int(remaining.class_counts.sum())
        progress(f"Round {len(parts) + 1}: {n_remaining / summary.n_rows:.1%} of the rows remain")
        whole = n_remaining if options.dynamic_support else summary.n_rows
        weight_scale = summary.weight_scale
        least = (
            weight_scale.least(options.min_count)
            if options.min_count
            else least_count(weight_scale.eased(options.min_support), whole)
        )
        counts = remaining.item_counts
        strong = _strong(_atomic_rules(summary, counts, (counts >= least) & informative), options.k)
        if not len(strong):
            break
        play_round(strong, counts)

    default = int(majority(remaining.class_counts, summary.class_counts))
    if not remaining.class_counts.any():
        default = int(parts[-1][0].classes[-1])
    # With two classes, a list must not end in "everything else is the rare one" if rules can say it instead.
    commoner = int(summary.class_counts.argmax())
    counts = summary.item_counts
    is_rarer = summary.class_counts[default] < summary.class_counts[commoner]
    if np.count_nonzero(summary.class_counts) == 2 and is_rarer and not remaining.class_counts[commoner]:
        favouring = (2 * counts > counts.sum(axis=1, keepdims=True)) & (remaining.item_counts > 0)
        play_round(_atomic_rules(summary, counts, favouring), counts)
        default = default if remaining.class_counts.any() else commoner

    rules = RuleSet.joined([RuleSet.empty(summary), *(rules for rules, _, _ in parts)])
    if not len(rules):
        screening.note_default_only(summary, "Try a lower --min-support.")
    evidence = np.vstack([*(counts for _, counts, _ in parts), remaining.class_counts])
    covered = np.vstack([evidence[:0], *(covered for _, _, covered in parts)])
    rounds = np.repeat(np.arange(1, len(parts) + 1), [len(rules) for rules, _, _ in parts])
    overall = RuleSet.counted(summary, rules.antecedents, rules.classes, summary.item_counts[rules.antecedents[:, 0]])
    coverage = Steps(summary, overall, covered).table(len(rules), rounds)
    return RuleList.of(
        summary, with_default(overall, default, remaining.class_counts), evidence, {"coverage": coverage}
    )


def _strong(ranked: RuleSet, k: float) -> RuleSet:
    """Those near the best confidence, one for each item."""
    if not len(ranked):
        return ranked
    bar = float(Fraction(str(k)) * Fraction(int(ranked.counts[0]), int(ranked.antecedent_counts[0])))
    strong = ranked.antecedents[ranked.counts / ranked.antecedent_counts >= bar, 0]
    return ranked.take(np.sort(np.unique(strong, return_index=True)[1]))


def _atomic_rules(summary: Summary, counts: np.ndarray, allowed: np.ndarray) -> RuleSet:
    """The allowed (item, class) cells as ranked rules."""
    items, classes = np.nonzero(allowed)
    every_item = np.arange(len(counts), dtype=np.int32)
    left, right = Side(every_item, every_item[:, None], counts.sum(axis=1), items), Side.of_classes(summary, classes)
    return ranking.ranked(
        RuleSet(left, right, counts[items, classes], summary.n_rows, weight_scale=summary.weight_scale)
    )
