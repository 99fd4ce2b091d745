"""Gives a function the keywords that a command's class declares: typed, documented and checked."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from rulelode.messages import UsageError, suggestion
from rulelode.options.commands import Command, has_own_default
from rulelode.options.declaring import checked, declared, documented, names_of

Arguments = TypeVar("Arguments", bound=Command)
Keywords = ParamSpec("Keywords")
Owner = TypeVar("Owner")
Result = TypeVar("Result")


def function_of(
    command: Callable[Keywords, Arguments],
) -> Callable[[Callable[[Arguments], Result]], Callable[Keywords, Result]]:
    """The body takes one object of the command's class. Its callers give that class's arguments."""
    return lambda body: _with_keywords(body, command, n_before=0)


def method_of(
    command: Callable[Keywords, Arguments],
) -> Callable[[Callable[[Owner, Arguments], Result]], Callable[Concatenate[Owner, Keywords], Result]]:
    return lambda body: _with_keywords(body, command, n_before=1)


def _with_keywords(body: Callable[..., Any], command: Any, n_before: int) -> Any:
    options = [
        option if has_own_default(command, name) else replace(option, type=option.type | None, default=None)
        for name, option in declared(command).items()
    ]
    parameters = [
        inspect.Parameter(
            option.name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD if option.is_positional else inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if option.default is MISSING else option.default,
            annotation=option.type,
        )
        for option in options
    ]
    own, keywords = inspect.signature(body), inspect.Signature(parameters)

    @wraps(body)
    def call(*positional: Any, **named: Any) -> Any:
        for name in named.keys() - keywords.parameters.keys():
            if named.pop(name) is not None:  # which asks for nothing, so one dict of options can serve every call
                hint = suggestion(name, keywords.parameters)
                raise UsageError(f"{body.__name__} has no keyword {name!r}. {hint}".strip())
        return body(
            *positional[:n_before], _arguments(command, keywords.bind(*positional[n_before:], **named).arguments)
        )

    call.__signature__ = own.replace(parameters=[*list(own.parameters.values())[:n_before], *parameters])  # type: ignore[attr-defined]
    call.__annotations__ = {option.name: option.type for option in options} | {"return": own.return_annotation}
    call.__doc__ = documented(body.__doc__, options)
    return call


def _arguments(command: Any, values: dict[str, Any]) -> Command:
    """None asks for an option's default, one name stands for a list of it, and a column's number for its name."""
    options = declared(command)
    given = {
        name: names_of(value)
        if options[name].is_names
        else str(value)
        if options[name].about.metavar == "COL"
        else value
        for name, value in values.items()
        if value is not None or options[name].default is MISSING
    }
    if "min_support" in given and "min_count" in given:
        raise UsageError("Give --min-support or --min-count, not both.")
    arguments: Command = command(**given)
    arguments.given = frozenset(given)
    return checked(arguments)
