"""A few strong rules that differ from each other, to show first."""

from collections.abc import Iterable

import numpy as np

from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.runtime.arrays import lengths_of, stacked, used_items
from rulelode.engine.runtime.partitions import LocalPartitions

_SHOWN = 5
_CANDIDATES = 4_000
_SAMPLED_ROWS = 8_192
_MOST_OVERLAP = 0.5  # Jaccard's
_PER_CONDITION = 0.9  # what a further condition leaves of a rule's appeal, and
_PER_REPEAT = 0.5  # a consequent that has been shown


def highlights(dataset: Dataset, results: Iterable[RuleSet]) -> list[int]:
    """Rule ids. Strength is leverage. Two rules are alike if they share most of a sample's rows, or all items."""
    found, first = [], 1
    for number, rules in enumerate(results):
        leverage = (rules if rules.weighted is None else rules.weighted).strength("leverage")
        appeal = leverage * (_PER_CONDITION ** np.arange(rules.left.sets.shape[1] + 1)).take(
            lengths_of(rules.left.sets).take(rules.left.places)
        )
        best = _highest(appeal)
        own = rules.take(best)
        found.append((appeal[best], first + best, np.full(len(best), number), own.antecedents, own.right.ids()))
        first += len(rules)
    if first == 1:
        return []
    appeals, rule_ids, groups, lefts, rights = zip(*found, strict=True)
    best = _highest(np.concatenate(appeals))
    appeal, ids, group = (np.concatenate(each)[best] for each in (appeals, rule_ids, groups))
    left, right = stacked(list(lefts))[best], stacked(list(rights))[best]
    item_ids, places = used_items(np.hstack([left, right]))
    sample = _sample(dataset).only(item_ids)
    bits = sample.bits(0, len(sample))
    bits = np.vstack([bits, ~np.zeros_like(bits[:1])])  # for the padding
    matching = np.bitwise_and.reduce(bits[places[:, : left.shape[1]].T])
    sides = matching, matching & np.bitwise_and.reduce(bits[places[:, left.shape[1] :].T])
    places.sort(axis=1)

    shown, is_open = list[int](), appeal > 0 if appeal[0] > 0 else np.ones(len(best), bool)
    while len(shown) < _SHOWN and is_open.any():
        chosen = int(np.argmax(np.where(is_open, appeal, -np.inf)))
        shown.append(int(ids[chosen]))
        is_alike = (places == places[chosen]).all(axis=1)
        for rows in sides:
            both, either = (np.bitwise_count(own).sum(axis=1) for own in (rows & rows[chosen], rows | rows[chosen]))
            is_alike |= both > _MOST_OVERLAP * either
        is_open &= ~(is_alike & (group == group[chosen]))
        appeal[(right == right[chosen]).all(axis=1)] *= _PER_REPEAT
    return shown


def _highest(appeal: np.ndarray) -> np.ndarray:
    best = np.argpartition(-appeal, _CANDIDATES)[:_CANDIDATES] if len(appeal) > _CANDIDATES else np.arange(len(appeal))
    return best[np.lexsort((best, -appeal[best]))]


def _sample(dataset: Dataset) -> Baskets:
    step = 1 + len(dataset) // _SAMPLED_ROWS
    pieces = list(dataset.parts.map(lambda part: part.take(np.arange(0, len(part), step))))
    return next(iter(dataset.of_parts(LocalPartitions([pieces[0].joined(pieces)])).as_baskets().parts))
