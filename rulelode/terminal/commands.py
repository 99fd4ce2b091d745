"""What every command has: the shared options, a database, a printer, and errors as one line and an exit code."""

import atexit
import gc
import inspect
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperCommand, TyperGroup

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


class Program(TyperGroup):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # On Windows, typer would expand "parts/*.csv" and --missing-value "*", quoted or not.
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An option that takes one value would silently keep the last of several."""
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            names = [name for name in (*option.opts, *option.secondary_opts) if name in args] or option.opts
            if len(names) > 1:
                ctx.fail(f"Give {' or '.join(names)}, not both.")
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{names[0]} takes one value, and was given {times} times.")
        return super().parse_args(ctx, args)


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
    numeric: opt.Numeric = None,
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
        return app.command(cls=_Command)(run)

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
            options["cuts"] = _parsed_cuts(options["cuts"])
        body(Call(database, options, views))


def _parsed_cuts(options: list[str]) -> dict[str, list[str]]:
    """A column that is named twice gets the cuts of both."""
    parsed: dict[str, list[str]] = {}
    for option in options:
        name, _, cuts = option.rpartition("=")
        if not name or not cuts:
            raise UsageError(f"--cuts takes a column and its cuts, such as age=30,50, not {option!r}.")
        parsed.setdefault(name, []).extend(cuts.split(","))
    return parsed
