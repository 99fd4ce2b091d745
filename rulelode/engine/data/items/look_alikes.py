"""Telling the user of values that were probably meant to be one, or to be missing."""

import unicodedata
from collections.abc import Sequence

from rulelode.engine.sources.cells import MISSING_NUMBER
from rulelode.messages import listing, note


def note_missing_words(name: str, labels: Sequence[str], role: str) -> None:
    """R writes NA for a missing value, and a database NULL. In a column of text, either can also be a real value."""
    for word in sorted(set(MISSING_NUMBER).intersection(labels)):
        note(f"{word!r} in {name!r} was taken as {role}. If it means that there is none, add --missing-value={word!r}.")


def note_look_alikes(name: str, labels: Sequence[str]) -> None:
    """Values that differ only in case, in the width of their letters, or in a last full stop."""
    keys = unicodedata.normalize("NFKC", "\0".join(labels) + "\0").casefold().replace(".\0", "\0").split("\0")[:-1]
    if len(set(keys)) == len(keys) or len(keys) != len(labels):
        return
    groups: dict[str, list[str]] = {}
    for key, label in zip(keys, labels, strict=True):
        groups.setdefault(key, []).append(label)
    alike = sorted(sorted(group) for group in groups.values() if len(group) > 1)
    more = f", and {len(alike) - 1:,} more such" if len(alike) > 1 else ""
    is_case = len({label.lower() for label in alike[0]}) < len(alike[0])
    fault, remedy = (
        ("only in case", "--merge-case=True merges them") if is_case else ("very little", "Correct any that is a slip")
    )
    note(f"{name!r} has values that differ {fault}, and are kept apart: {listing(alike[0])}{more}. {remedy}.")
