"""What the item ids in baskets stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.runtime.arrays import to_lists
from rulelode.messages import RulelodeError, suggestion


@dataclass(frozen=True)
class Catalog:
    """Items in item order: `values` for real baskets, or the items of a table's `summary`."""

    layout: str
    columns: Sequence[str] = ()  # where the items were, unless the columns are the items
    values: pl.Series | None = None
    summary: Summary | None = None
    cell_items: str | None = None  # SQL for the list of items in a cell, where a separator parts them

    def __len__(self) -> int:
        return len(self.labels if self.values is None else self.values)

    @cached_property
    def labels(self) -> pl.Series:
        if self.values is not None:
            return self.values.cast(pl.String)
        assert self.summary is not None
        return self.summary.vocabulary.labels.cast(pl.String)

    def enum_of(self, item_ids: np.ndarray) -> pl.Series:
        """A table's enum has all its items, so that no option changes a result's types. Baskets may have millions."""
        if self.summary is not None:
            return self.summary.vocabulary.labels.gather(item_ids)
        assert self.values is not None
        labels = self.values.gather(item_ids).cast(pl.String)
        return labels.cast(pl.Enum(labels.unique(maintain_order=True)))

    def predicates(self) -> pl.Series:
        """Each item as a SQL condition on a source row; for a long table, on a basket's group of rows."""
        if self.summary is not None:
            return pl.Series(map(self.summary.vocabulary.condition, range(len(self))), dtype=pl.String)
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
        return pl.Series(map(spell, self.labels), dtype=pl.String)

    def predicates_of(self, itemsets: np.ndarray) -> pl.Series:
        predicates = self.predicates()
        spelt = to_lists(itemsets, predicates.cast(pl.Enum(predicates.unique())))
        return spelt.cast(pl.List(pl.String)).list.join(" AND ")

    def named(self, name: str, option: str) -> np.ndarray:
        """For each item: it has that label or, in a table, is on that column."""
        found, columns = (self.labels == name).to_numpy(), []
        if not found.any() and self.summary is not None:
            vocabulary = self.summary.vocabulary
            columns = [column.name for column in (*vocabulary.columns, vocabulary.target) if column.name]
            found = np.array([vocabulary.entry(item_id)[0].name == name for item_id in range(len(self))], bool)
        if not found.any() and name not in columns:
            hint = suggestion(name, [*columns, *self.labels.head(20_000)], "Items are spelt as in the rules.")
            raise RulelodeError(f"{option} names {name!r}, which is no item{' or column' if columns else ''}. {hint}")
        return found
