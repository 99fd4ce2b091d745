"""The other spellings that a column's categories get from other tools: 1.0 for 1, true for yes, a time in another zone.

Scoring and exported SQL both match by these tables. A spelling that two categories share stands for neither.
"""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import polars as pl

from rulelode.engine.data.items.values import ValueType
from rulelode.engine.sources import notations
from rulelode.engine.sources.cells import MISSING, MISSING_NUMBER

Key = TypeVar("Key", bound=Hashable)

EXACT_INTEGERS = 2**53
NO_NUMBER = (*MISSING, *MISSING_NUMBER, "nan", "NaN")
_TRUTHS = {"true": ("t", "y", "yes"), "false": ("f", "n", "no")}
_DIGITS = {"true": "1", "false": "0"}
_WHOLE_DECIMAL = re.compile(r"-?\d+(\.0+)?")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?")


def shortened(label: str) -> str:
    """Without the zeros that end a fraction.

    >>> shortened("10.00"), shortened("100"), shortened("09:30:00.500")
    ('10', '100', '09:30:00.5')
    """
    return label.rstrip("0").rstrip(".") if "." in label else label


@dataclass(frozen=True)
class Aliases:
    """Each table gives a category's place."""

    categories: Sequence[str]
    value_type: ValueType

    @cached_property
    def unpadded(self) -> dict[str, int]:
        """By its text without spaces at the end, which a CHAR column adds."""
        return _unshared((category.rstrip(" "), place) for place, category in enumerate(self.categories))

    @cached_property
    def truths(self) -> dict[str, int]:
        """By a word for true or false, in lower case."""
        meanings = {word: truth for truth, words in _TRUTHS.items() for word in (truth, *words)}
        own = ((meanings.get(category.lower()), place) for place, category in enumerate(self.categories))
        found = _unshared((truth, place) for truth, place in own if truth)
        if self.value_type == "boolean":
            return {word: found[truth] for word, truth in meanings.items() if truth in found}
        digits = {truth: self.numbers[int(digit)] for truth, digit in _DIGITS.items() if int(digit) in self.numbers}
        return digits | found if self.is_numeric or len(self.categories) <= 2 else found

    @cached_property
    def short(self) -> dict[str, int]:
        """By `shortened` text: whole numbers, times of day, and 1 and 0 for true and false."""
        pairs = []
        for place, category in enumerate(self.categories):
            if _WHOLE_DECIMAL.fullmatch(category):
                pairs.append((shortened(category), place))
            elif clock := _CLOCK.fullmatch(category):
                pairs.append((shortened(f"{clock[1]:0>2}:{clock[2]}{clock[3] or ':00'}"), place))
        if pairs or len(self.categories) > 2:
            return _unshared(pairs)
        return {digit: self.truths[truth] for truth, digit in _DIGITS.items() if truth in self.truths}

    @cached_property
    def numbers(self) -> dict[float, int]:
        """By value, where the categories or the source are numbers. Between texts, '007' is not '7'."""
        values = ((_number(category), place) for place, category in enumerate(self.categories))
        return _unshared((value, place) for value, place in values if abs(value) < EXACT_INTEGERS)

    @cached_property
    def moments(self) -> dict[int, int]:
        """By microseconds since 1970, where every category is an ISO date or time."""
        if not (self.categories and re.match(notations.ISO_MOMENT, self.categories[0])):
            return {}
        found = _moments(self.categories)
        return {} if None in found else _unshared(zip(found, range(len(found)), strict=True))

    @property
    def is_numeric(self) -> bool:
        return self.value_type in ("integer", "float")

    def places(self, labels: Sequence[str], value_type: ValueType, missing: int, unseen: int) -> list[int]:
        """For labels that are no category as they stand. `value_type` is that of their column."""
        by_value = self.is_numeric or value_type in ("integer", "float")

        def place_of(label: str, moment: int | None) -> int:
            if self.is_numeric and label.strip() in NO_NUMBER:
                return missing
            label = label.rstrip(" ")
            found = (
                self.unpadded.get(label),
                self.truths.get(label.lower()),
                self.short.get(shortened(label)),
                self.numbers.get(_number(label)) if by_value else None,
                None if moment is None else self.moments.get(moment),
            )
            return next((place for place in found if place is not None), unseen)

        return list(map(place_of, labels, _moments(labels) if self.moments else [None] * len(labels)))


def _unshared(pairs: Iterable[tuple[Key, int]]) -> dict[Key, int]:
    places: dict[Key, int | None] = {}
    for key, place in pairs:
        places[key] = None if key in places else place
    return {key: place for key, place in places.items() if place is not None}


def _number(label: str) -> float:
    with suppress(ValueError):
        return float(label)
    return math.nan


def _moments(labels: Sequence[str]) -> list[int]:
    """None for a label that is no ISO date or time."""
    texts = pl.Series(labels, dtype=pl.String).str.strip_chars_end(" ")
    return notations.moments(texts.set(~texts.str.contains(notations.ISO_MOMENT), None)).dt.epoch("us").to_list()
