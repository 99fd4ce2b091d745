"""How a source is read: what the user said of it, and what was then worked out. A run stores its plan."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from rulelode.engine.sources import notations
from rulelode.engine.sources.notations import DATE_ORDERS, MARKS, Notation
from rulelode.messages import UsageError, require_choice, require_whole

LAYOUT = ("encoding", "separator", "skip_lines", "header", "columns", "sheet")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class ReadPlan:
    """None leaves a choice to be worked out from the source."""

    # Where a file's cells are.
    encoding: str | None = None
    separator: str | None = None
    skip_lines: int | None = None
    header: bool | None = None
    columns: Sequence[str] = ()
    sheet: str | None = None
    # What its values mean.
    decimal: str | None = None
    date_order: str | None = None
    missing_value: Sequence[str] = ()
    merge_case: bool = False
    numeric: Sequence[str] = ()
    # Known once it has been read.
    notations: Mapping[str, Notation] = field(default_factory=dict)  # for the columns whose type does not say it all
    inputs: Sequence[str] = ()  # of a model, used or not: the columns that data without names is taken to have
    has_names: bool = True

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise UsageError(f"No encoding {self.encoding!r}. Try cp1252, latin-1 or utf-16.") from None
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise UsageError(f"--separator must be one character, or tab, not {self.separator!r}.")
        require_whole("skip_lines", self.skip_lines, least=0)
        if self.decimal is not None:
            require_choice("decimal", self.decimal, MARKS)
        if self.date_order is not None:
            require_choice("date_order", self.date_order, DATE_ORDERS)

    def laid_out_as(self, other: "ReadPlan") -> "ReadPlan":
        """With the other's choices of where the cells are, in place of those left open here."""
        return replace(self, **{name: getattr(other, name) for name in LAYOUT if name not in self.stated_layout})

    @property
    def stated_layout(self) -> list[str]:
        return [name for name in LAYOUT if getattr(self, name) not in (None, (), [])]

    @property
    def stated_order(self) -> str | None:
        """Unlike an order that was worked out, it holds for dates with dots too."""
        return notations.MONTH_FIRST_WITH_DOTS if self.date_order == "month-first" else self.date_order

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The missing values that are numbers, and what a 32-bit float makes of each."""
        words = pl.Series(list(self.missing_value), dtype=pl.String)
        found = notations.plain_numbers(words).drop_nulls().drop_nans()
        return sorted({*found, *found.cast(pl.Float32).filter(found.abs() < np.finfo(np.float32).max)})

    @cached_property
    def missing_moments(self) -> list[int]:
        """The missing values that are dates, in microseconds since 1970."""
        words = pl.Series(list(self.missing_value), dtype=pl.String)
        return notations.moments(words, self.stated_order).drop_nulls().dt.epoch("us").to_list()
