"""The options that every call that reads a source shares: how its files are written, and what it may use."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import Any, TypedDict

from rulelode import forks
from rulelode.api.options import names_of
from rulelode.engine import commits
from rulelode.engine.limits import limits
from rulelode.engine.mining.search import ENGINES
from rulelode.engine.sources.plan import SEPARATOR_NAMES, ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.spark import Cluster
from rulelode.engine.store.file import Store
from rulelode.messages import UsageError, flag, noting_once, require_choice, suggestion


class Shared(TypedDict, total=False):
    encoding: str | None
    separator: str | None
    skip_lines: int | None
    header: bool | None
    no_header: bool
    columns: str | Iterable[str] | None
    sheet: str | int | None
    decimal: str | None
    date_order: str | None
    missing_value: str | Iterable[str] | None
    merge_case: bool
    numeric: str | Iterable[str] | None
    threads: int | None
    memory_limit: str | int | None
    master: str | None


def taken_from(options: MutableMapping[str, Any]) -> dict[str, Any]:
    """The shared options, removed from among the others."""
    return {name: options.pop(name) for name in Shared.__annotations__ if name in options}


@contextmanager
def job(shared: Mapping[str, Any], engine: str | None = None, store: Store | None = None) -> Iterator[Reader]:
    """Holds the limits for as long as it lasts, and gives the reader of its sources."""
    forks.require_threads()
    options = {name: value for name, value in shared.items() if value is not None}
    for name in options.keys() - Shared.__annotations__.keys():
        raise UsageError(f"There is no option {flag(name)} here. {suggestion(name, Shared.__annotations__)}".strip())
    if engine is not None:
        require_choice("engine", engine, ENGINES)
    threads, memory_limit, master = (options.pop(name, None) for name in ("threads", "memory_limit", "master"))
    if master is not None and engine != "spark":
        raise UsageError("--master needs --engine spark.")
    with limits(threads, memory_limit), noting_once(), commits.recording():
        yield Reader(_plan(options), store, Cluster(master) if engine == "spark" else None)


def _plan(options: dict[str, Any]) -> ReadPlan:
    if options.pop("no_header", False):
        if options.get("header"):
            raise UsageError("Give --header or --no-header, not both.")
        options["header"] = False
    columns = names_of(options.pop("columns", None))
    columns = [name.strip() for name in (columns[0].split(",") if len(columns) == 1 else columns)]
    missing = [word.strip() for word in names_of(options.pop("missing_value", None))]
    for name, spellings in (
        ("separator", SEPARATOR_NAMES),
        ("decimal", {".": "point", ",": "comma"}),
        ("sheet", {}),
    ):
        if name in options:
            options[name] = spellings.get(options[name], str(options[name]))
    options |= {name: bool(options[name]) for name in ("header", "merge_case") if name in options}
    return ReadPlan(columns=columns, missing_value=missing, numeric=names_of(options.pop("numeric", None)), **options)
