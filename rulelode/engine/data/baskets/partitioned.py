"""Baskets in parts: on Spark, or on disk where they are too many for memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.runtime.partitions import Answer, Partitions


@dataclass(frozen=True)
class PartitionedBaskets:
    """It answers what a search asks of `Baskets`, by adding up its parts' answers."""

    parts: Partitions[Baskets]
    n_baskets: int
    n_lines: int
    total: int
    item_counts: np.ndarray
    longest: int
    weight_scale: WeightScale
    is_weighted: bool

    @classmethod
    def of(cls, parts: Partitions[Any], make: Callable[[int, Any], Baskets]) -> "PartitionedBaskets":
        def step(number: int, part: Any) -> tuple[Baskets, tuple]:
            own = make(number, part)
            return own, (
                len(own),
                own.n_lines,
                own.total,
                own.item_counts,
                own.longest,
                own.weight_scale,
                own.is_weighted,
            )

        def merge(one: tuple, other: tuple) -> tuple:
            return *map(add, one[:4], other[:4]), max(one[4], other[4]), *one[5:]

        made, (figures,) = parts.map_partitions(step, merge)
        return cls(made, *figures)

    def __len__(self) -> int:
        return self.n_baskets

    @property
    def n_items(self) -> int:
        return len(self.item_counts)

    def summed(self, question: Callable[[Any], Answer]) -> Answer:
        return self.parts.total(question)

    def mapped(self, change: Callable[[Baskets], Baskets]) -> "PartitionedBaskets":
        changed = PartitionedBaskets.of(self.parts, lambda _, part: change(part))
        return replace(changed, weight_scale=self.weight_scale) if changed.is_weighted else changed

    def unweighted(self) -> "PartitionedBaskets":
        return self.mapped(Baskets.unweighted) if self.is_weighted else self

    def in_batches(self, size: int) -> Iterator[Baskets]:
        return (batch for part in self.parts for batch in part.in_batches(size))


AnyBaskets = Baskets | PartitionedBaskets
