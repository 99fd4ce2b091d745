"""Opening a text file, gzipped or not."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.precedent import Precedent
from rulelode.messages import RulelodeError

csv.field_size_limit(2**31 - 1)  # a long cell is no fault
_NOT_TEXT = {  # by a file's first bytes
    b"SQLite format 3\0": "a SQLite database. Export the table to CSV or Parquet",
    b"DUCK": "a DuckDB database. Name it with --db, and give one of its tables as the source",
    b"PAR1": "a Parquet file. End its name with .parquet",
    b"PK\3\4": "a zip archive. Unpack it, or if it is a workbook, end its name with .xlsx",
    b"\x1f\x8b": "gzipped. End its name with .gz",
}


def format_of(path: Path) -> str:
    """The suffix that says what a file holds, whether or not it is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class SourceFile:
    """A file, with the name by which messages call it, and how to read it."""

    path: Path
    name: str
    plan: ReadPlan
    precedent: Precedent | None = None

    @property
    def is_gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @contextmanager
    def opened(self) -> Iterator[IO[str]]:
        try:
            with (gzip.open if self.is_gzipped else open)(
                self.path, "rt", encoding=self.plan.encoding or "utf-8-sig", newline=""
            ) as file:
                yield file
        except UnicodeError:
            raise self.not_decoded() from None
        except csv.Error as error:
            raise RulelodeError(f"Cannot read {self.name}: {error}. Look for a quote that is not closed.") from None
        except (OSError, EOFError, zlib.error) as error:
            raise RulelodeError(f"Cannot read {self.name}: {error}.") from None

    def not_decoded(self) -> RulelodeError:
        with (gzip.open if self.is_gzipped else open)(self.path, "rb") as file:
            start = file.read(16)
        for signature, what in _NOT_TEXT.items():
            if signature in start:
                return RulelodeError(f"Cannot read {self.name}: it is {what}.")
        return RulelodeError(
            f"Cannot read {self.name}: it is not {self.plan.encoding or 'UTF-8'} text. "
            "Say what it is with --encoding, such as cp1252 or utf-16."
        )
