"""CBA's coverage step: keep each rule that is right about a row that no earlier rule has covered."""

import numpy as np

from rulelode.engine.mining.rules import Rules, used_items
from rulelode.engine.rows.rows import Rows
from rulelode.engine.threads import in_threads
from rulelode.messages import progress

_BLOCK = 32_768
_RULES_PER_THREAD = 2_048


def cover(rows: Rows, ranked: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the kept rules, and the rows that each newly covers [kept, classes].

    A rule that is of no use now is of no use later, so whole blocks of rules are sifted in one count. The first
    survivor is kept, and the others are sifted again, earlier half first.
    """
    item_ids, antecedents = used_items(ranked.antecedents)
    uncovered = rows.bitmaps(item_ids)
    uncovered.expect(*antecedents.shape)
    kept, covered = [], []

    def useful(block: np.ndarray) -> np.ndarray:
        counts = uncovered.count(antecedents[block])
        return block[counts[ranked.classes[block], np.arange(len(block))] > 0]

    def sift(block: np.ndarray) -> None:
        if len(block) > 2 * _RULES_PER_THREAD:
            block = np.concatenate(list(in_threads(useful, np.array_split(block, len(block) // _RULES_PER_THREAD))))
        elif len(block):
            block = useful(block)
        if len(block):
            kept.append(block[0])
            covered.append(uncovered.remove(antecedents[block[0]]))
            sift(block[1 : len(block) // 2 + 1])
            sift(block[len(block) // 2 + 1 :])

    # The first rules cover the most rows, so blocks start small.
    start = 0
    while start < len(ranked) and uncovered.class_counts.any():
        stop = min(start + min(max(start, 64), _BLOCK), len(ranked))
        progress(f"Covering rows with {len(ranked):,} rules: {start / len(ranked):.0%}")
        sift(np.arange(start, stop))
        start = stop
    return np.array(kept, np.intp), np.array(covered, np.int64).reshape(len(kept), len(uncovered.class_counts))


def class_counts_of(rows: Rows, antecedents: np.ndarray) -> np.ndarray:
    """All the rows that meet each antecedent [antecedents, classes]."""
    item_ids, positions = used_items(antecedents)
    bitmaps = rows.bitmaps(item_ids)
    bitmaps.expect(*positions.shape)
    batches = np.array_split(positions, 1 + len(positions) // _RULES_PER_THREAD)
    return np.hstack(list(in_threads(bitmaps.count, batches))).T
