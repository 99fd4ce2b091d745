"""What every command has: the shared options, a database, a printer, and errors as one line and an exit code."""

import atexit
import gc
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import typer

import rulelode
from rulelode.messages import UsageError
from rulelode.terminal import options as opt

if TYPE_CHECKING:
    from rulelode.terminal.views import Views

Body = Callable[..., None]


@dataclass(frozen=True)
class Call:
    db: "rulelode.Database"
    options: dict[str, Any]  # all that were parsed, as the API's keywords
    show: "Views"


def _for_all(db: opt.Db = opt.DB, as_json: opt.Json = False) -> None: ...


def _for_reading(
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    skip_lines: opt.SkipLines = None,
    header: opt.HasHeader = None,
    columns: opt.Columns = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
    date_order: opt.DateOrder = None,
    missing_value: opt.MissingValue = None,
    merge_case: opt.MergeCase = False,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
) -> None: ...


def command(app: typer.Typer, reads: bool = False) -> Callable[[Body], Body]:
    """The body takes a `Call` and its own options. One that `reads` a source also gets the options for that."""

    def register(body: Body) -> Body:
        own = list(inspect.signature(body).parameters.values())[1:]
        holders: list[Body] = [_for_reading, _for_all] if reads else [_for_all]
        shared = [each for holder in holders for each in inspect.signature(holder).parameters.values()]

        @wraps(body)
        def run(**arguments: Any) -> None:
            _run(lambda call: body(call, **{each.name: arguments[each.name] for each in own}), dict(arguments))

        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return app.command()(run)

    return register


def _run(body: Callable[[Call], None], options: dict[str, Any]) -> None:
    # The libraries' many objects live as long as the process. Sweeping them takes a tenth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if (options.get("threads") or 0) > 0:  # Polars sizes its pool once, on import
        os.environ["POLARS_MAX_THREADS"] = str(options["threads"])
    from rulelode.terminal.reporting import reporting

    with reporting() as reporter:
        from rulelode.terminal.views import Views

        database = rulelode.connect(options.pop("db"))
        views = Views(database, reporter, options.pop("as_json"))
        if options.get("cuts"):
            options["cuts"] = dict(map(_parsed_cuts, options["cuts"]))
        body(Call(database, options, views))


def _parsed_cuts(option: str) -> tuple[str, list[str]]:
    name, _, cuts = option.rpartition("=")
    if not name or not cuts:
        raise UsageError(f"--cuts takes a column and its cuts, such as age=30,50, not {option!r}.")
    return name, cuts.split(",")
