"""Opening a text file, gzipped or not."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rulelode.engine.sources.dialect import current_dialect
from rulelode.messages import RulelodeError

csv.field_size_limit(2**31 - 1)  # a long cell is no fault


def format_of(path: Path) -> str:
    """The suffix that says what a file holds, whether or not it is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened(path: Path, name: str | None = None) -> Iterator[IO[str]]:
    encoding, name = current_dialect().encoding, name or str(path)
    try:
        with (gzip.open if is_gzipped(path) else open)(
            path, "rt", encoding=encoding or "utf-8-sig", newline=""
        ) as file:
            yield file
    except UnicodeError:
        raise not_decoded(name) from None
    except csv.Error as error:
        raise RulelodeError(f"Cannot read {name}: {error}. Look for a quote that is not closed.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise RulelodeError(f"Cannot read {name}: {error}.") from None


def not_decoded(name: str) -> RulelodeError:
    encoding = current_dialect().encoding or "UTF-8"
    return RulelodeError(
        f"Cannot read {name}: it is not {encoding} text. Say what it is with --encoding, such as cp1252 or utf-16."
    )
