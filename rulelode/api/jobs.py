"""The options that every call that reads a source shares: how its files are written, and what it may use."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypedDict

from rulelode.api.options import names_of
from rulelode.engine.limits import limits
from rulelode.engine.mining.search import ENGINES
from rulelode.engine.sources.dialect import Dialect, current_dialect, using
from rulelode.engine.sources.spark import on_spark
from rulelode.messages import UsageError, flag, noting_once, require_choice, suggestion

_REMEMBERED = ("missing_value", "merge_case")  # they say what values mean, so they hold wherever a run is applied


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
    threads: int | None
    memory_limit: str | int | None
    master: str | None


def taken_from(options: MutableMapping[str, Any]) -> dict[str, Any]:
    """The shared options, removed from among the others."""
    return {name: options.pop(name) for name in Shared.__annotations__ if name in options}


@contextmanager
def job(shared: Mapping[str, Any], engine: str | None = None) -> Iterator[None]:
    options = {name: value for name, value in shared.items() if value is not None}
    for name in options.keys() - Shared.__annotations__.keys():
        raise UsageError(f"There is no option {flag(name)} here. {suggestion(name, Shared.__annotations__)}".strip())
    if engine is not None:
        require_choice("engine", engine, ENGINES)
    threads, memory_limit, master = (options.pop(name, None) for name in ("threads", "memory_limit", "master"))
    if master is not None and engine != "spark":
        raise UsageError("--master needs --engine spark.")
    with limits(threads, memory_limit), using(_dialect(options)), on_spark(engine == "spark", master), noting_once():
        yield


def meaning_settings() -> dict[str, Any]:
    return {name: getattr(current_dialect(), name) for name in _REMEMBERED}


@contextmanager
def meaning_of(settings: Mapping[str, Any], labels: Iterable[str]) -> Iterator[None]:
    """Read values as a stored run did."""
    dialect = current_dialect()
    missing = [*dialect.missing_value, *(settings.get("missing_value") or ())]
    merge_case = dialect.merge_case or bool(settings.get("merge_case"))
    with using(
        replace(dialect, missing_value=missing, merge_case=merge_case, spellings=list(labels) if merge_case else ())
    ):
        yield


def _dialect(options: dict[str, Any]) -> Dialect:
    if options.pop("no_header", False):
        options["header"] = False
    columns = names_of(options.pop("columns", None))
    columns = [name.strip() for name in (columns[0].split(",") if len(columns) == 1 else columns)]
    missing = [word.strip() for word in names_of(options.pop("missing_value", None))]
    for name, spellings in (
        ("separator", {"tab": "\t", "\\t": "\t"}),
        ("decimal", {".": "point", ",": "comma"}),
        ("sheet", {}),
    ):
        if name in options:
            options[name] = spellings.get(options[name], str(options[name]))
    return Dialect(columns=columns, missing_value=missing, **options)
