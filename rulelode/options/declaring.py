"""An option is a dataclass field whose type is annotated with an `About`."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, dataclass_transform, get_args, get_origin

from rulelode.messages import UsageError, flag, in_python, require_choice

Options = TypeVar("Options")
Check = Callable[[str, Any], None]  # from an option's name and value


@dataclass(frozen=True)
class About:
    text: str
    metavar: str = ""  # on the command line; a switch has none
    panel: str | None = None  # under which --help lists it
    check: Check | None = None  # by default, that a `Literal` has the value
    flags: str | None = None  # where they are not the name with dashes; "" for an option of Python only
    repeats: bool = False  # on the command line, though its type is no plain `Sequence[str]`
    parse: Callable[[Any], Any] | None = None  # from what the command line gives


@dataclass(frozen=True)
class Declared:
    name: str
    type: Any
    about: About
    default: Any  # `MISSING` if it must be given
    is_positional: bool

    @cached_property
    def alternatives(self) -> tuple[Any, ...]:
        return get_args(self.type) if get_origin(self.type) in (Union, UnionType) else (self.type,)

    @cached_property
    def choices(self) -> tuple[str, ...]:
        return tuple(value for each in self.alternatives if get_origin(each) is Literal for value in get_args(each))

    @cached_property
    def is_names(self) -> bool:
        """It takes one name or several."""
        return Sequence[str] in self.alternatives

    @cached_property
    def takes_mapping(self) -> bool:
        return any(get_origin(each) is Mapping for each in self.alternatives)

    def check(self, value: Any) -> None:
        if value is None and NoneType in self.alternatives:
            return
        if self.about.check and value is None:
            raise UsageError(f"{flag(self.name)} needs a value.")
        if self.about.check:
            self.about.check(self.name, value)
        elif self.choices and not (isinstance(value, Mapping) and self.takes_mapping):
            require_choice(self.name, value, self.choices)
        elif bool in self.alternatives and value not in (True, False):
            raise UsageError(f"{flag(self.name)} is true or false, not {value!r}.")


@dataclass_transform(kw_only_default=True, eq_default=False)
def option_class(cls: type[Options]) -> type[Options]:
    """Making one checks nothing, and it can be changed, as scikit-learn asks of an estimator. See `checked`."""
    cls.__doc__ = cls.__doc__ or cls.__name__
    cls.__init__ = _initialise  # type: ignore[method-assign]
    # Having dataclasses write a constructor and a docstring for each class would add a fifth to the time of --help.
    return dataclass(kw_only=True, init=False, eq=False, repr=False)(cls)


def _initialise(self: object, **given: Any) -> None:
    options = declared(type(self))
    if unknown := given.keys() - options.keys():
        raise TypeError(f"{type(self).__name__} has no option {min(unknown)!r}")
    vars(self).update({name: option.default for name, option in options.items()}, **given)


def declared(cls: type) -> dict[str, Declared]:
    """A class's options by name, the positional ones first."""
    return _declared(cls)


@cache
def _declared(cls: Any) -> dict[str, Declared]:
    found = (
        Declared(field.name, get_args(field.type)[0], get_args(field.type)[1], field.default, not field.kw_only)
        for field in fields(cls)
    )
    return {option.name: option for option in sorted(found, key=lambda option: not option.is_positional)}


def checked(options: Options) -> Options:
    """Each value on its own, and then together, by every `_check` of the class and its bases."""
    for name, option in declared(type(options)).items():
        option.check(getattr(options, name))
    for cls in reversed(type(options).__mro__):
        if check := vars(cls).get("_check"):
            check(options)
    return options


def values_of(options: object, group: type | None = None) -> dict[str, Any]:
    """By name: all of them, or those of one of the class's bases."""
    return {name: getattr(options, name) for name in declared(group or type(options))}


def names_of(columns: str | Iterable[object] | None) -> list[str]:
    """For an option that takes one name or several."""
    if isinstance(columns, Iterable) and not isinstance(columns, str):
        return [str(name) for name in columns]
    return [] if columns is None else [str(columns)]


def documented(docstring: str | None, options: Iterable[Declared]) -> str:
    """The docstring, with a section on the options before any example."""
    lines = ["Parameters", "----------"]
    for option in options:
        choices = f" : {{{', '.join(map(repr, option.choices))}}}" if option.choices else ""
        default = (
            "" if option.default in (MISSING, None, ()) else f"{', ' if choices else ' : '}default {option.default!r}"
        )
        lines += [f"{option.name}{choices}{default}", textwrap.indent(in_python(option.about.text), "    ")]
    about, prompt, examples = inspect.cleandoc(docstring or "").partition(">>> ")
    return "\n".join([about.rstrip(), "", *lines, *(["", "Examples", "--------", prompt + examples] if prompt else [])])
