"""A column as a run knows it, and the items that are conditions on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from rulelode.engine.items.aliases import Aliases
from rulelode.engine.items.values import Kind, ValueType, code_type

Operator = Literal["in", "not in", "range", "missing"]
Key = tuple[str, str | None]  # a column's name, and for a list column one of its items


class Item(NamedTuple):
    """A condition on one column. A range is `lower < value <= upper`, and None leaves that end open.

    Only `missing` holds for a missing value, so `not in` with no values means that there is one.
    """

    column_id: int
    operator: Operator
    values: tuple[str, ...] = ()
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Column:
    """Sorts every possible value into a *slot*: one per bin or category, then missing, then unseen.

    A list column is known as one `basket` column per item, whose one category is that item.
    """

    name: str
    kind: Kind
    value_type: ValueType
    categories: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    has_missing: bool = False

    @property
    def key(self) -> Key:
        return self.name, self.categories[0] if self.kind == "basket" else None

    @property
    def is_binned(self) -> bool:
        return self.kind in ("number", "date")

    @property
    def n_values(self) -> int:
        """Bins or categories."""
        return len(self.cuts) + 1 if self.is_binned else len(self.categories)

    @property
    def missing_slot(self) -> int:
        return self.n_values

    @property
    def unseen_slot(self) -> int:
        return self.missing_slot + 1

    @property
    def n_items(self) -> int:
        """In its partition."""
        return self.n_values + self.has_missing if self.cuts or self.has_missing or not self.is_binned else 0

    def slots_meeting(self, item: Item) -> np.ndarray:
        return np.flatnonzero(self.meets(item, np.arange(self.unseen_slot + 1)))

    def partition(self, column_id: int) -> list[Item]:
        """One item per slot that training rows can be in, in slot order."""
        if not self.is_binned:
            items = [Item(column_id, "in", (category,)) for category in self.categories]
        elif self.cuts or self.has_missing:
            bounds = zip((None, *self.cuts), (*self.cuts, None), strict=True)
            items = [Item(column_id, "range", (), lower, upper) for lower, upper in bounds]
        else:
            return []
        lacking = Item(column_id, "not in", self.categories) if self.kind == "basket" else Item(column_id, "missing")
        return [*items, lacking] if self.has_missing else items

    def slots_of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        if len(self.cuts) * 400 < len(numbers) and len(self.cuts) < 64:
            # A few passes of comparisons beat a binary search's mispredicted branches.
            slots = np.zeros(len(numbers), np.uint8)
            for cut in self.cuts:
                slots += numbers > cut
        else:
            slots = np.searchsorted(self.cuts, numbers).astype(code_type(self.unseen_slot))
        slots[np.isnan(numbers)] = self.missing_slot
        return slots

    def slots_of_labels(self, labels: Sequence[str], value_type: ValueType) -> np.ndarray:
        """The slot of each label, followed by the missing slot, to be indexed by the labels' codes."""
        exact = self._category_slots
        others = [label for label in labels if label not in exact]
        respelt = iter(self.aliases.places(others, value_type, self.missing_slot, self.unseen_slot) if others else ())
        slots = [exact[label] if label in exact else next(respelt) for label in labels]
        return np.array([*slots, self.missing_slot], code_type(self.unseen_slot))

    def meets(self, item: Item, slots: np.ndarray) -> np.ndarray:
        """Which of the slots satisfy the item."""
        if item.operator == "missing":
            return slots == self.missing_slot
        if item.operator == "range":
            first = 0 if item.lower is None else self.cuts.index(item.lower) + 1
            last = len(self.cuts) if item.upper is None else self.cuts.index(item.upper)
            return slots == first if first == last else (slots >= first) & (slots <= last)
        listed = np.zeros(len(slots), bool)
        for value in item.values:
            listed |= slots == self._category_slots[value]
        if item.operator == "in":
            return listed
        return ~listed if self.kind == "basket" else ~listed & (slots != self.missing_slot)

    @cached_property
    def _category_slots(self) -> dict[str, int]:
        return {category: slot for slot, category in enumerate(self.categories)}

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.categories, self.value_type)


def category_names(columns: Iterable[Column]) -> set[str]:
    """The columns that a text file must give as written."""
    return {column.name for column in columns if not column.is_binned}
