"""What learners check before they learn: id columns, coded numbers, and columns that give the target away."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelode.engine.items.bins import Binning
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.rows.rows import Summary
from rulelode.messages import listing, note

_MOST_CODES = 10
_ID_VALUES = 20
_ID_SINGLES = 0.9


def id_columns(table: EncodedTable, histograms: Sequence[np.ndarray]) -> set[int]:
    """Text columns whose values nearly all occur once. On a small table, nearly every rule would be an id."""
    found = set()
    for column_id, (column, histogram) in enumerate(zip(table.columns, histograms, strict=True)):
        if column.value_type == "text" and column.n_codes > _ID_VALUES and column.name not in table.categorical:
            counts = histogram[:-1].sum(axis=1)
            n_values = np.count_nonzero(counts)
            if n_values >= _ID_VALUES and np.count_nonzero(counts == 1) > _ID_SINGLES * n_values:
                found.add(column_id)
    if found:
        names = [table.columns[column_id].name for column_id in sorted(found)]
        note(f"Left out {listing(names)}: nearly every value occurs once, like an id. --categorical keeps a column.")
    return found


def without_ids(table: EncodedTable) -> tuple[EncodedTable, list[np.ndarray]]:
    """The table without its id columns, and the histograms of the rest."""
    histograms = table.histograms()
    ids = id_columns(table, histograms)
    kept = [column_id for column_id in range(len(histograms)) if column_id not in ids]
    return replace(table, columns=[table.columns[i] for i in kept]), [histograms[i] for i in kept]


def with_codes_as_categories(table: EncodedTable, histograms: Sequence[np.ndarray], binning: Binning) -> EncodedTable:
    """For the learners that work value by value: numbers with few values, such as legs or grades, are not binned."""
    columns = list(table.columns)
    for column_id, (column, histogram) in enumerate(zip(columns, histograms, strict=True)):
        is_few = np.count_nonzero(histogram[:-1].any(axis=1)) <= _MOST_CODES
        if column.kind == "number" and is_few and column.name not in (binning.cuts or ()):
            columns[column_id] = column.as_categories()
    return replace(table, columns=columns)


def note_giveaways(summary: Summary) -> None:
    if np.count_nonzero(summary.class_counts) < 2:
        return
    vocabulary = summary.vocabulary
    settled = np.bincount(vocabulary.item_columns, summary.item_counts.max(axis=1), len(vocabulary.columns))
    names = [vocabulary.columns[column_id].name for column_id in np.flatnonzero(settled == summary.n_rows)]
    if names:
        note(
            f"The target can be read straight from {listing(names)}. "
            "If that will not be known when you predict, leave it out with --ignore."
        )


def note_default_only(summary: Summary, remedy: str) -> None:
    vocabulary, is_constant = summary.vocabulary, np.count_nonzero(summary.class_counts) < 2
    commonest = vocabulary.classes[int(summary.class_counts.argmax())]
    outcome = "is one plain line" if vocabulary.target.is_binned else f"always predicts {commonest!r}"
    if is_constant:
        note(f"The target has one {'interval' if vocabulary.target.is_binned else 'class'}, so the model {outcome}.")
    else:
        note(f"No rule qualifies, so the model {outcome}. {remedy}")
