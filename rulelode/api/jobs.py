"""A call that reads sources: what it may use, and how its files are read."""

from collections.abc import Iterator
from contextlib import contextmanager

from rulelode import forks
from rulelode.engine.runtime import commits
from rulelode.engine.runtime.limits import limits
from rulelode.engine.sources.plan import SEPARATOR_NAMES, ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.spark import Cluster
from rulelode.engine.store.file import Store
from rulelode.messages import UsageError, noting_once
from rulelode.options.declaring import names_of
from rulelode.options.groups import ReadOptions

_MARKS = {".": "point", ",": "comma"}


@contextmanager
def job(options: ReadOptions, store: Store | None = None) -> Iterator[Reader]:
    """Holds the limits for as long as it lasts, and gives the reader of its sources."""
    forks.require_threads()
    is_on_spark, master = getattr(options, "engine", None) == "spark", getattr(options, "master", None)
    if master is not None and not is_on_spark:
        raise UsageError("--master needs --engine=spark.")
    with limits(options.threads, options.memory_limit), noting_once(), commits.recording():
        yield Reader(_plan(options), store, Cluster(master) if is_on_spark else None)


def _plan(options: ReadOptions) -> ReadPlan:
    columns, header = names_of(options.columns), False if options.no_header else options.header
    return ReadPlan(
        encoding=options.encoding,
        separator=None if options.separator is None else SEPARATOR_NAMES.get(options.separator, str(options.separator)),
        skip_lines=options.skip_lines,
        header=None if header is None else bool(header),
        columns=[name.strip() for name in (columns[0].split(",") if len(columns) == 1 else columns)],
        sheet=None if options.sheet is None else str(options.sheet),
        decimal=options.decimal and _MARKS.get(options.decimal, options.decimal),
        date_order=options.date_order,
        missing_value=[word.strip() for word in names_of(options.missing_value)],
        merge_case=bool(options.merge_case),
        numeric=names_of(options.numeric),
    )
