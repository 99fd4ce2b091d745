"""A row's or basket's id and group. They make no items, and travel with it from part to part."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from rulelode.engine.items.values import as_labels
from rulelode.messages import RulelodeError

ID, GROUP = "basket", "group_value"


@dataclass(frozen=True)
class Tagging:
    """The source's columns that hold them."""

    basket: str | None = None
    group: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.basket, self.group) if name]

    def of(self, series: Mapping[str, pl.Series]) -> pl.DataFrame | None:
        if self.group and (dtype := series[self.group].dtype).is_nested():
            raise RulelodeError(f"--group-by needs one value in each row, and {self.group!r} holds {dtype} values.")
        columns = [series[self.basket].alias(ID)] if self.basket else []
        columns += [as_labels(series[self.group]).alias(GROUP)] if self.group else []
        return pl.DataFrame(columns) if columns else None


UNTAGGED = Tagging()
