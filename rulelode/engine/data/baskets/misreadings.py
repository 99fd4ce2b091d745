"""Readings that are allowed but plainly odd. Each gets a note that names the option for another reading."""

from collections.abc import Sequence

import polars as pl

from rulelode.engine.data.baskets import layouts
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items import look_alikes
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.sources import cells
from rulelode.engine.sources.table import Batch
from rulelode.messages import listing, note

_SAMPLED_ROWS = 2_000
_NEARLY_ONE = 1.2  # items in a basket
_FEWEST_IDS = 5  # fewer quantities may all differ by chance


def note_table(series: Batch, names: Sequence[str]) -> None:
    """For a source that is about to be mined as column=value items, though nothing said that it is a table."""
    sample = {name: series[name].alias("").head(_SAMPLED_ROWS) for name in names}
    texts = {name: own.cast(pl.String).drop_nulls() for name, own in sample.items() if _is_plain_text(own)}
    remedy = "For order lines, give --basket and --item; "
    remedy += "for an item in each cell, --layout=wide, or in each column, --layout=one-hot."
    if 2 * len(flags := [name for name, own in texts.items() if layouts.holds_presence(own)]) > len(names):
        others = [name for name in names if name not in flags and not layouts.holds_quantities(sample[name])]
        remedy = "If each column is an item, and only its presence counts, add --layout=one-hot"
        remedy += f", and --ignore for {listing(others)}." if others else "."
    elif len(names) == 1 and texts and _separator_in(texts[names[0]], " "):
        remedy = "Its one column is full of spaces. If they part the items or the cells, add --separator=' '."
    else:
        for name, own in texts.items():
            if separator := _separator_in(own, ",;|"):
                options = f"--item={name!r} --item-separator={separator!r}"
                remedy = f"If {name!r} lists a basket's items, add {options}."
    note(f"Took each row as a basket of column=value items. {remedy}")


def note_ids(series: Batch, names: Sequence[str]) -> None:
    """For columns that are about to be taken as items' quantities."""
    for name in names[:3]:
        own = series[name].alias("").head(_SAMPLED_ROWS)
        if own.dtype.is_numeric() and own.drop_nulls().n_unique() == len(own) >= _FEWEST_IDS:
            note(
                f"{name!r} was taken as an item, but differs in every row. "
                f"If it is the baskets' id, add --basket={name!r}."
            )


def note_items(found: Transactions, items: BasketItems) -> None:
    if items.values.dtype != pl.String:
        return
    name, labels = ", ".join(items.columns) or found.origin.name, items.values.to_list()
    look_alikes.note_look_alikes(name, labels)
    look_alikes.note_missing_words(name, labels, "an item")
    is_single = found.n_lines < _NEARLY_ONE * len(found)
    if is_single and (separator := _separator_in(items.values.head(_SAMPLED_ROWS), ",;| ")):
        option = "--item-separator" if items.layout == "long" else "--separator"
        note(f"Hardly any basket has two items. If {separator!r} parts them, add {option}={separator!r}.")


def _is_plain_text(column: pl.Series) -> bool:
    return column.dtype != pl.List and cells.is_text(column)


def _separator_in(texts: pl.Series, separators: str) -> str | None:
    """One that many texts hold, between parts that come back in other texts."""
    distinct = texts.unique()
    for separator in separators:
        if 3 * distinct.str.contains(separator, literal=True).sum() > len(distinct):
            parts = distinct.str.split(separator).explode().str.strip_chars(" []{}'\"")
            if 2 * parts.is_duplicated().sum() > len(parts):
                return separator
    return None
