"""What the user has said about how their files are written. Whatever they leave out is worked out from the file."""

import codecs
from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass

from rulelode.messages import UsageError, require_choice, require_whole, setting

DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    encoding: str | None = None
    separator: str | None = None
    skip_lines: int | None = None
    header: bool | None = None
    columns: Sequence[str] = ()
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing_value: Sequence[str] = ()
    merge_case: bool = False
    spellings: Sequence[str] = ()  # that merged values take, so that they match a stored run

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise UsageError(f"No encoding {self.encoding!r}. Try cp1252, latin-1 or utf-16.") from None
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise UsageError(f"--separator must be one character, or tab, not {self.separator!r}.")
        require_whole("skip_lines", self.skip_lines, least=0)
        if self.decimal is not None:
            require_choice("decimal", self.decimal, ("point", "comma"))
        if self.date_order is not None:
            require_choice("date_order", self.date_order, DATE_ORDERS)


_dialect: ContextVar[Dialect] = ContextVar("dialect", default=Dialect())  # noqa: B039


def current_dialect() -> Dialect:
    return _dialect.get()


def using(dialect: Dialect) -> AbstractContextManager[None]:
    return setting(_dialect, dialect)
