"""Progress, notes and errors on standard error."""

import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.status import Status

from rulelode.messages import Note, RulelodeError, UsageError, on_the_command_line
from rulelode.terminal.grids import plain
from rulelode.terminal.interrupts import ending_on_interrupt

_SECONDS_BETWEEN_LINES = 3.0


class Reporter(logging.Handler):
    """A spinner on a terminal. Elsewhere, a line now and then, so that quick commands stay quiet."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        self._console = Console(stderr=True, soft_wrap=True)
        self._spinner: Status | None = None
        self._last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        message = plain(record.getMessage())
        if record.levelno >= logging.WARNING:
            self.say(record.getMessage())
        elif self._console.is_terminal:
            self._spinner = self._spinner or self._console.status(message)
            self._spinner.update(message)
            self._spinner.start()
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._console.print(message)
            self._last_line = time.monotonic()

    def stop(self) -> None:
        if self._spinner:
            self._spinner.stop()

    def note(self, message: object, *_origin: object, **_more: object) -> None:
        self.notes.append(_spelt(message))
        self.say(f"Note: {_spelt(message)}", "yellow")

    def say(self, message: str, style: str = "dim") -> None:
        self._console.print(plain(message, style))


def _spelt(message: object) -> str:
    return on_the_command_line(message.message) if isinstance(message, RulelodeError | Note) else str(message)


@contextmanager
def reporting() -> Iterator[Reporter]:
    reporter, logger = Reporter(), logging.getLogger("rulelode")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # whatever the locale, as files are
    logger.addHandler(reporter)
    logger.setLevel(logging.INFO)
    with ending_on_interrupt() as interruption:
        try:
            with warnings.catch_warnings(action="default", category=Note):
                warnings.showwarning = reporter.note
                yield reporter
                sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (Exception, KeyboardInterrupt) as error:
            # A library that is interrupted may report that as a fault of its own.
            if interruption.signal or isinstance(error, KeyboardInterrupt):
                reporter.say(interruption.message)
                raise typer.Exit(interruption.exit_code) from None
            if isinstance(error, MemoryError):
                error = RulelodeError("Out of memory. Give a lower --memory-limit, or raise --min-support.")
            if not isinstance(error, RulelodeError | OSError):
                raise
            reporter.say(f"Error: {_spelt(error)}", "red")
            raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
        finally:
            reporter.stop()
            logger.removeHandler(reporter)
