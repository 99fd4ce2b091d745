"""The items of baskets, each of which is the condition that a basket holds it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.data.items.items import Items


@dataclass(frozen=True)
class BasketItems(Items):
    layout: str
    values: pl.Series  # in item order
    columns: Sequence[str] = ()  # where the items were, unless the columns are the items
    cell_items: str | None = None  # SQL for the list of items in a cell, where a separator parts them

    @property
    def n_inputs(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> pl.Series:
        return self.values.cast(pl.String)

    def enum_of(self, item_ids: np.ndarray) -> pl.Series:
        """Of these alone, since there may be millions."""
        labels = self.values.gather(item_ids).cast(pl.String)
        return labels.cast(pl.Enum(labels.unique(maintain_order=True)))

    def predicates(self, item_ids: np.ndarray) -> pl.Series:
        """For a long table, they are conditions on a basket's group of rows."""
        column = ", ".join(map(sql.identifier, self.columns))
        cells = ", ".join(f"CAST({sql.identifier(name)} AS VARCHAR)" for name in self.columns)
        spell = {
            "long": lambda label: f"bool_or({column} = {sql.text(label)})",
            "baskets": lambda label: f"list_contains({column}, {sql.text(label)})",
            "wide": lambda label: f"{sql.text(label)} IN ({cells})",
            "one-hot": lambda label: f"nullif(TRY_CAST({sql.identifier(label)} AS DOUBLE), 'NaN') > 0",
        }[self.layout]
        if self.cell_items:
            test = "bool_or(list_contains({}, {}))" if self.layout == "long" else "list_contains({}, {})"
            spell = lambda label: test.format(self.cell_items, sql.text(label))  # noqa: E731
        return pl.Series(map(spell, self.labels.gather(item_ids)), dtype=pl.String)
