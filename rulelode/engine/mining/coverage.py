"""CBA's coverage step: keep each rule that is right about a row that no earlier rule has covered."""

import numpy as np

from rulelode.engine.counting.bitmaps import Bitmaps
from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.runtime.arrays import used_items
from rulelode.engine.runtime.threads import in_threads
from rulelode.messages import progress

_TRIED_IN_TURN = 64
_BLOCK = 32_768


def cover(rows: Rows, ranked: RuleSet, right_or_wrong: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the kept rules, and the rows that each newly covers [kept, classes].

    With `right_or_wrong`, every rule that decides a row is kept.
    A rule that is of no use now is of no use later, so whole blocks of rules are sifted in one count. A few
    survivors are tried in turn; more are sifted again, earlier half first.
    """
    item_ids, antecedents = used_items(ranked.antecedents)
    uncovered = Bitmaps.of(rows, item_ids, removable=True)
    vocabulary = rows.summary.vocabulary
    uncovered.expect(*antecedents.shape)
    few = _TRIED_IN_TURN * uncovered.batch_factor
    kept = [np.zeros(0, np.intp)]
    covered = [np.zeros((0, len(uncovered.class_counts)), np.int64)]

    def useful(block: np.ndarray) -> np.ndarray:
        counts = uncovered.count(antecedents[block])
        return block[counts.any(axis=0) if right_or_wrong else counts[ranked.classes[block], np.arange(len(block))] > 0]

    # The first rules cover the most rows, so blocks start small.
    start = 0
    while start < len(ranked) and uncovered.class_counts.any():
        stop = min(start + min(max(start, few), _BLOCK), len(ranked))
        progress(f"Covering rows with {len(ranked):,} rules: {start / len(ranked):.0%}")
        waiting, start = [np.arange(start, stop)], stop
        while waiting:
            block = waiting.pop()
            block = np.concatenate(
                list(in_threads(useful, np.array_split(block, 1 + len(block) // uncovered.per_thread)))
            )
            if len(block) > few:
                waiting += reversed(np.array_split(block, 2))
            elif len(block):
                classes = None if right_or_wrong else ranked.classes[block]
                removed = uncovered.cover(antecedents[block], classes, vocabulary)
                used = removed.any(axis=1)
                kept.append(block[used])
                covered.append(removed[used])
    return np.concatenate(kept), np.concatenate(covered)


def with_rows(rows: Rows, rules: RuleSet) -> RuleSet:
    """A weighted model's rules, counted in the unweighted rows. A list's default counts only those that reach it."""
    counted = rules.with_rows(Counter(rows))
    if rules.ends_in_default:
        taken = cover(rows, rules.take(np.arange(len(rules) - 1)), right_or_wrong=True)[1].sum(axis=0)
        counted.counts[-1] -= taken[rules.classes[-1]]
        counted.left.set_counts[counted.left.places[-1]] -= taken.sum()
    return counted
