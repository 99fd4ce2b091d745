"""Opening a text file, gzipped or not."""

import csv
import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rulelode.messages import RulelodeError

PARQUET_SUFFIXES = (".parquet", ".pq")
SEPARATORS = ",\t;|"


def format_of(path: Path) -> str:
    """The suffix that says what a file holds, whether or not it is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path) -> Iterator[IO[str]]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", newline=""
        ) as file:
            yield file
    except UnicodeDecodeError:
        raise RulelodeError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8 CSV, or as Parquet.") from None
    except csv.Error as error:
        raise RulelodeError(f"Cannot read {path}: {error}. Look for a quote that is not closed.") from None
    except (OSError, EOFError) as error:
        raise RulelodeError(f"Cannot read {path}: {error}.") from None
