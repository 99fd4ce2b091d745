"""What every command has: the shared options, a database, a printer, and errors as one line and an exit code."""

import atexit
import gc
import inspect
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import rulelode
from rulelode.messages import flag, on_the_command_line
from rulelode.options.commands import has_own_default
from rulelode.options.declaring import About, Declared, Options, declared, option_class
from rulelode.options.groups import PANELS, RUNNING

if TYPE_CHECKING:
    from rulelode.terminal.views import Views

Body = Callable[["Call"], None]


@dataclass(frozen=True)
class Call:
    db: "rulelode.Database"
    options: dict[str, Any]  # those that were given, as the API's keywords
    show: "Views"
    exit_with: Callable[[int], None]  # once all has been printed

    def part(self, group: type[Options]) -> Options:
        """The options that one class declares, with its defaults."""
        return group(**{name: value for name, value in self.options.items() if name in declared(group)})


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


@option_class
class Shared:
    db: Annotated[str, About("The database.", "FILE", RUNNING)] = "rules.duckdb"
    json: Annotated[bool, About("Print the summary as one JSON object.", "", RUNNING)] = False


def command(app: typer.Typer, *groups: type) -> Callable[[Body], Body]:
    """A command with the options that these classes declare. Its body takes a `Call`."""

    def register(body: Body) -> Body:
        options = {
            name: option if has_own_default(group, name) else replace(option, default=None)
            for group in (*groups, Shared)
            for name, option in declared(group).items()
            if option.about.flags != ""
        }

        def run(**values: Any) -> None:
            _run(body, options, {name: value for name, value in values.items() if value is not None})

        def place(option: Declared) -> tuple[int, bool]:
            """In its panel, a command's own options come before those that it shares."""
            is_shared = not option.is_positional and not any(option.name in group.__annotations__ for group in groups)
            return PANELS.index(option.about.panel), is_shared

        parameters = list(map(_parameter, sorted(options.values(), key=place)))
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(body.__name__, cls=_Command, help=inspect.cleandoc(body.__doc__ or ""))(run)
        return body

    return register


@cache  # most options are in several commands
def _parameter(option: Declared) -> inspect.Parameter:
    """As typer reads it. Its value is None unless it is given, so that defaults stay with their declarations."""
    about, is_required = option.about, option.default is MISSING
    kind: Any = next((each for each in (bool, str, float, int) if each in option.alternatives), str)
    kind = list[kind] if option.is_names or about.repeats else kind
    shown = "" if is_required or not option.default else f" Default: {option.default:{',' * (kind is int)}}."
    described: dict[str, Any] = {"help": on_the_command_line(about.text) + shown, "metavar": about.metavar or " "}
    if option.is_positional:
        typed = typer.Argument(**described)
    else:
        typed = typer.Option(
            about.flags or flag(option.name),
            show_default=False,
            rich_help_panel=about.panel,
            envvar="RULELODE_DB" if option.name == "db" else None,
            **described,
        )
    default = inspect.Parameter.empty if is_required else None
    annotation = Annotated[kind if is_required else kind | None, typed]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _run(body: Body, options: Mapping[str, Declared], given: dict[str, Any]) -> None:
    # The libraries' many objects live as long as the process. Sweeping them takes a tenth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if given.get("threads", 0) > 0:  # Polars sizes its pool once, on import
        os.environ["POLARS_MAX_THREADS"] = str(given["threads"])
    from rulelode.terminal.reporting import reporting

    codes: list[int] = []
    with reporting() as reporter:
        from rulelode.terminal.views import Views

        for name, value in given.items():
            given[name] = parse(value) if (parse := options[name].about.parse) else value
            options[name].check(given[name])
        database = rulelode.connect(given.pop("db", Shared.db))
        body(Call(database, given, Views(database, reporter, given.pop("json", False)), codes.append))
    if codes:
        raise typer.Exit(codes[0])
