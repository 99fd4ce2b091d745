"""The counts behind mined results, kept so that their baskets need not be."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulelode.engine.counting.walk import count_itemsets
from rulelode.engine.data.baskets.partitioned import AnyBaskets
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.mining.itemsets.itemsets import Itemsets
from rulelode.engine.mining.ranking import Ranked
from rulelode.engine.runtime.arrays import decoded
from rulelode.engine.runtime.threads import in_pieces
from rulelode.sql.measures import COUNTS, WEIGHTS


class Denominator(NamedTuple):
    n_baskets: int
    total: int
    weight_scale: WeightScale

    @classmethod
    def of(cls, baskets: AnyBaskets) -> "Denominator":
        return cls(len(baskets), baskets.total, baskets.weight_scale)

    def rule_columns(self, counts: np.ndarray | list, rows: np.ndarray | None) -> dict[str, np.ndarray]:
        """From the counts of rules, antecedents and consequents. If those are weights, `rows` are the baskets."""
        size = len(counts[0])
        columns = dict(zip(COUNTS, [*(counts if rows is None else rows), np.full(size, self.n_baskets)], strict=False))
        if rows is None:
            return columns
        total = np.full(size, self.total)
        figures = [*(each / self.weight_scale.scale for each in (*counts, total)), total / self.weight_scale.unit]
        return columns | dict(zip(WEIGHTS, figures, strict=True))


@dataclass(frozen=True)
class Part:
    """Some of one group's results."""

    group: str | None
    results: Any  # Itemsets, or Ranked rules
    denominator: Denominator
    rows: np.ndarray | None  # where counts are weights, the baskets behind them [itemsets], or [3, rules]

    @classmethod
    def of(cls, group: str | None, results: Itemsets | Ranked, baskets: AnyBaskets) -> "Part":
        rows = None
        if baskets.is_weighted:
            unweighted = baskets.unweighted()
            rows = np.concatenate([_counted(results, own, unweighted) for own in in_pieces(len(results))], axis=-1)
        return cls(group, results, Denominator.of(baskets), rows)


def count_rules(baskets: AnyBaskets, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The counts [3, rules] of rules whose sides are these item ids, of their antecedents and their consequents."""
    return np.array([count_itemsets(baskets, sets) for sets in (np.hstack([left, right]), left, right)])


def _counted(results: Itemsets | Ranked, rows: slice, baskets: AnyBaskets) -> np.ndarray:
    if isinstance(results, Itemsets):
        return count_itemsets(baskets, decoded(results.span(rows).padded(), results.item_ids))
    return count_rules(baskets, *(decoded(side, results.item_ids) for side in results.sides(rows)))
