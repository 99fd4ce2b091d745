"""The SQL that rulelode runs, and the one place that quotes values and fills statements."""

from functools import cache
from importlib.resources import files
from string import Template


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text(value: str) -> str:
    # DuckDB's parser ends a statement at a NUL, so that one character is spelt as a call.
    quoted = "'" + value.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted


def double(value: float) -> str:
    """A literal that reads back as the same double. Without an exponent it would be a DECIMAL.

    >>> double(41.5), double(1e-07)
    ('41.5e0', '1e-07')
    """
    digits = repr(float(value)).removesuffix(".0")
    return digits if "e" in digits else f"{digits}e0"


@cache
def _template(name: str) -> Template:
    return Template(files(__name__).joinpath(f"{name}.sql").read_text(encoding="utf-8"))


def statement(file: str, /, **fragments: object) -> str:
    """The text of `<file>.sql` with each `$name` filled. Fragments are numbers, or SQL quoted by this module."""
    return _template(file).substitute(fragments)
