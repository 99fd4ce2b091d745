"""What learners check before they learn: id columns, coded numbers, and columns that give the target away."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from rulelode.engine.data.items.aliases import EXACT_INTEGERS
from rulelode.engine.data.items.bins import given_cuts
from rulelode.engine.data.items.values import differ_by_rounding
from rulelode.engine.data.rows.encoded import EncodedTable, Heading
from rulelode.engine.data.rows.histograms import Histogram
from rulelode.engine.data.rows.many_values import may_have_many, survey
from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.sources import notations
from rulelode.messages import listing, note
from rulelode.options.groups import Binning

_MOST_CODES = 10
_ID_VALUES = 20
_ID_SINGLES = 0.9


def without_ids(table: EncodedTable) -> Iterator[Histogram]:
    """The histograms, but for text columns whose values nearly all occur once. Nearly every rule would be an id."""
    texts = {h.key: h for h in table.headings if h.value_type == "text" and h.key[0] not in table.categorical}
    ids = {key for key, own in texts.items() if may_have_many(own) and _are_ids(*survey(table, own)[:2])}
    for histogram in replace(table, headings=[own for own in table.headings if own.key not in ids]).histograms():
        n_values = histogram.n_present if histogram.key in texts else 0
        if n_values and _are_ids(n_values, np.count_nonzero(histogram.rows[:-1] == 1)):
            ids.add(histogram.key)
        else:
            if n_values > _MOST_CODES and histogram.labels[0][:1].isdigit():
                _note_unread(histogram)
            yield histogram
    if names := [key[0] for key in texts if key in ids]:
        note(f"Left out {listing(names)}: nearly every value occurs once, like an id. --categorical keeps a column.")


def headings_without_ids(table: EncodedTable) -> list[Heading]:
    suspects = [own for own in table.headings if own.value_type == "text" and own.n_codes > _ID_VALUES]
    ids = {own.key for own in suspects} - {own.key for own in without_ids(replace(table, headings=suspects))}
    return [own for own in table.headings if own.key not in ids]


def _are_ids(n_values: int, n_singles: int | np.intp) -> bool:
    return bool(n_values >= _ID_VALUES and n_singles > _ID_SINGLES * n_values)


def _note_unread(histogram: Histogram) -> None:
    """A frame's or a table's text is taken as it is, even where a file's would have been given a type."""
    labels = pl.Series(histogram.labels[:1_000], dtype=pl.String)
    is_decimals = 2 * (notations.plain_numbers(labels) % 1 > 0).sum() > len(labels)
    if is_decimals or (
        labels.str.contains(notations.LIKE_A_DATE).all() and notations.moments(labels, "day-first").count()
    ):
        kind, remedy = (
            ("numbers", f"Add --numeric={histogram.name!r}") if is_decimals else ("dates", "Convert it first")
        )
        note(f"{histogram.name!r} holds {kind} as text, so they are categories with no order. {remedy}.")


def with_codes_as_categories(
    histograms: Iterable[Histogram], binning: Binning, most: int = _MOST_CODES
) -> Iterator[Histogram]:
    """For the learners that work value by value: numbers with few values, such as legs or grades, are not binned."""
    for histogram in histograms:
        is_codes = histogram.kind == "number" and histogram.n_present <= most
        if is_codes and histogram.n_present > 1:
            ends = histogram.occurring()[0][[0, -1]].tolist()
            is_exact = histogram.value_type != "integer" or max(map(abs, ends)) < EXACT_INTEGERS
            is_codes = is_exact and not differ_by_rounding(*ends)
        yield histogram.as_categories() if is_codes and given_cuts(binning, histogram.name) is None else histogram


def note_giveaways(summary: Summary, left_out: Collection[str] = ()) -> None:
    if np.count_nonzero(summary.class_counts) < 2:
        return
    vocabulary = summary.vocabulary
    settled = np.bincount(vocabulary.item_columns, summary.item_counts.max(axis=1), len(vocabulary.columns))
    settling = (vocabulary.columns[column_id] for column_id in np.flatnonzero(settled == summary.n_rows))
    most_cuts = _MOST_CODES * len(summary.class_counts)  # more would part the classes by chance
    names = [column.name for column in settling if len(column.cuts) < most_cuts and column.name not in left_out]
    if names:
        note(
            f"The target can be read straight from {listing(list(dict.fromkeys(names)))}. "
            "If that will not be known when you predict, leave it out with --ignore."
        )


def note_default_only(summary: Summary, remedy: str) -> None:
    vocabulary = summary.vocabulary
    is_constant = np.count_nonzero(summary.class_counts) < 2
    commonest = vocabulary.classes[int(summary.class_counts.argmax())]
    outcome = "is one plain line" if vocabulary.target.is_binned else f"always predicts {commonest!r}"
    if is_constant:
        note(f"The target has one {'interval' if vocabulary.target.is_binned else 'class'}, so the model {outcome}.")
    else:
        note(f"No rule qualifies, so the model {outcome}. {remedy}")
