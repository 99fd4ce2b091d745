"""What rulelode says to its user: errors, notes and progress."""

import os
import re
import sys
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any


class _Message(Exception):
    """Its text names options as `--min-count`, or with a value as `--min-count=5`. Each front end spells those."""

    def __init__(self, message: str = "") -> None:
        self.message = abridged(message)
        super().__init__(in_python(self.message))

    def __reduce__(self) -> tuple:
        return type(self), (self.message,)


class RulelodeError(_Message, ValueError):
    """A fault in the input. The message gives the cause and the remedy."""


class UsageError(RulelodeError):
    """An option that is out of range, or that contradicts another."""


class Note(_Message, UserWarning):
    """Something rulelode assumed or left out, which the user should know."""


_LONGEST_MESSAGE = 1_000
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A user's text is in quotes, and is passed over.
_OPTION = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|(?<![^\s(])--(?P<name>[a-z][\w-]*)(?:=(?P<value>{_QUOTED}|\w(?:[\w.,-]*\w)?))?"
)
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)
_is_muted: ContextVar[bool] = ContextVar("is_muted", default=False)
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)


def note(message: str) -> None:
    """Warn with a `Note` that points at the caller's own line."""
    if _is_muted.get():
        return
    if (said := _said.get()) is not None:
        if message in said:
            return
        said.add(message)
    package = os.path.dirname(__file__)  # noqa: PTH120
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(Note(message), stacklevel=level)


def in_python(message: str) -> str:
    """
    >>> in_python("Add --min-count=1,200 --layout=one-hot --replace=True, or raise --top-k for '--text'.")
    "Add min_count=1200 layout='one-hot' replace=True, or raise top_k= for '--text'."
    """

    def spelt(found: re.Match[str]) -> str:
        if not (name := found["name"]):
            return found[0]
        value = found["value"] or ""
        if value[:1].isdigit():
            value = value.replace(",", "")
        elif value[:1].islower():
            value = repr(value)
        return "the path given to connect()" if name == "db" and not value else f"{name.replace('-', '_')}={value}"

    return _OPTION.sub(spelt, message)


def on_the_command_line(message: str) -> str:
    """
    >>> on_the_command_line("Add --min-count=5 --ignore='id' --separator=' ' --replace=True.")
    "Add --min-count 5 --ignore id --separator ' ' --replace."
    """

    def spelt(found: re.Match[str]) -> str:
        if not (value := found["value"]):
            return found[0]
        plain = re.fullmatch(r"'(\w[\w.-]*)'", value)
        return f"--{found['name']}" + ("" if value == "True" else f" {plain[1] if plain else value}")

    return _OPTION.sub(spelt, message)


def abridged(message: str) -> str:
    """A message may quote a value of any length. The cause is at its start, and the remedy at its end."""
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:400]} [...] {message[-300:]}"


def progress(message: str) -> None:
    """Say what long work is doing now, at INFO level on the `rulelode` logger."""
    import logging

    if not _quiet.get():
        logging.getLogger("rulelode").info(message)


def noting_once() -> AbstractContextManager[None]:
    """For work that repeats, such as folds."""
    return setting(_said, set())


def without_notes() -> AbstractContextManager[None]:
    """For a step whose options the user did not choose, so that its advice would mislead."""
    return setting(_is_muted, True)


def quietly() -> AbstractContextManager[None]:
    """For a step whose own progress would drown that of the whole."""
    return setting(_quiet, True)


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def folded(name: str) -> str:
    """What stays of a name when case, padding and Unicode form do not count."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the closest known name.

    >>> suggestion("chruned", ["age", "Churned"])
    "Did you mean 'Churned'?"
    """
    from difflib import get_close_matches

    spellings = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), spellings, n=1)
    return f"Did you mean {spellings[close[0]]!r}?" if close else otherwise


def listing(names: Collection[object], most: int = 6) -> str:
    """
    >>> listing(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(repr(name) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def require_choice(keyword: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{flag(keyword)} must be one of {', '.join(choices)}, not {value!r}.")


def require_whole(keyword: str, value: object, least: int = 1) -> None:
    """Check an optional whole number."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise UsageError(f"{flag(keyword)} must be a whole number of at least {least}, not {value!r}.")


def require_fraction(keyword: str, value: object, *, zero: bool = False, remedy: str = "") -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1 and (zero or value != 0)):
        bounds = "from 0 to 1" if zero else "above 0 and at most 1"
        raise UsageError(f"{flag(keyword)} must be a fraction {bounds}, not {value!r}. {remedy}".strip())
