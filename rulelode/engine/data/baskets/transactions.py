"""A source's baskets, as a `Dataset`."""

from collections.abc import Callable, Iterator
from functools import cached_property
from operator import add, attrgetter
from typing import Any, Self

import numpy as np

from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.items.items import Items
from rulelode.engine.data.weights import UNWEIGHTED, Extent, WeightScale
from rulelode.engine.runtime.partitions import LocalPartitions, Partitions


class Transactions(Dataset[Baskets]):
    def __init__(
        self,
        items: Items,
        parts: Partitions[Any],
        make: Callable[[Any], Baskets] = lambda part: part,
        weight_scale: WeightScale = UNWEIGHTED,
    ) -> None:
        """Each partition is measured as it is made, since another visit would cost a Spark job."""
        is_remote = parts.is_remote

        def measured(_: int, part: Any) -> tuple[Baskets, tuple]:
            own = make(part)
            sums = len(own), len(own.items), own.total, own.item_counts if is_remote else 0
            return own, (*sums, int(own.lengths.max(initial=0)), own.weights is not None)

        self.parts, (figures,) = parts.map_partitions(measured, _merged)
        self._n_baskets, self.n_lines, self.total, self._item_counts, self.longest, self.is_weighted = figures
        self.items, self.weight_scale = items, weight_scale if self.is_weighted else UNWEIGHTED

    @classmethod
    def of_whole(cls, baskets: Baskets, items: Items, weight: str | None, weights: np.ndarray | None) -> Self:
        """From all of a source's baskets, with the values of its column `weight`, if any."""
        if weight is None or weights is None:
            return cls(items, LocalPartitions([baskets]))
        scale = WeightScale.fitting(weight, [Extent.of(weights)])
        baskets = baskets.weighed(weights, scale)
        return cls(items, LocalPartitions([baskets]), weight_scale=scale.of_mean_one(baskets.total, len(baskets)))

    def __len__(self) -> int:
        return self._n_baskets

    @cached_property
    def item_counts(self) -> np.ndarray:
        return self._item_counts if self.parts.is_remote else self.parts.total(attrgetter("item_counts"))

    def as_baskets(self) -> Self:
        return self

    def unweighted(self) -> Self:
        return self.mapped(Baskets.unweighted) if self.is_weighted else self

    def of_parts(self, parts: Partitions[Baskets]) -> Self:
        return type(self)(self.items, parts, weight_scale=self.weight_scale)

    def mapped(self, change: Callable[[Baskets], Baskets], items: Items | None = None) -> Self:
        """With `items`, the changed baskets are in terms of those."""
        changed = type(self)(items or self.items, self.parts, change, self.weight_scale)
        changed.origin = self.origin
        return changed

    def in_batches(self, size: int) -> Iterator[Baskets]:
        """In order, and at least one."""
        for part in self.parts:
            starts = range(0, len(part), size)
            yield from (
                [part] if len(part) <= size else (part.take(np.arange(i, min(i + size, len(part)))) for i in starts)
            )


def _merged(one: tuple, other: tuple) -> tuple:
    return *map(add, one[:4], other[:4]), *map(max, one[4:], other[4:])
