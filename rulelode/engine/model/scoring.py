"""Applying a model to a table."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rulelode.engine.items import values
from rulelode.engine.items.columns import Column
from rulelode.engine.model.model import Model
from rulelode.engine.model.rule_frames import label_lists
from rulelode.engine.rows.encoding import encode_like
from rulelode.engine.sources.table import Table
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import counted, listing, note, progress


def read_needed(model: Model, table: Table, also: Sequence[str] = ()) -> dict[str, pl.Series]:
    """The columns that the rules test. Text stays as written, to be read as each column's stored kind."""
    names = [model.vocabulary.columns[column_id].name for column_id in model.matcher.column_ids]
    names = [*names, *also] or [table.column_names[0]]  # a model with no rules still needs the row count
    return table.read(names, as_written=set(names))


def deciding_rules(model: Model, series: Mapping[str, pl.Series]) -> np.ndarray:
    """The position of the rule that decides each row."""
    n_rows = len(next(iter(series.values())))
    progress(f"Scoring {counted(n_rows, 'row')}")
    columns = {column_id: model.vocabulary.columns[column_id] for column_id in model.matcher.column_ids}
    slots = dict(zip(columns, _slots(list(columns.values()), series, n_rows), strict=True))
    _note_unseen(columns, slots, n_rows)
    return model.matcher.first_match(slots.__getitem__, n_rows)


def _slots(columns: Sequence[Column], series: Mapping[str, pl.Series], n_rows: int) -> list[np.ndarray]:
    baskets = encode_like([column for column in columns if column.kind == "basket"], series)
    basket_slots = {(encoded.name, *encoded.labels): encoded.codes for encoded in baskets}

    def sort(column: Column) -> np.ndarray:
        if column.kind == "basket":
            return basket_slots[column.name, *column.categories]
        if column.is_binned:
            return column.slots_of_numbers(values.as_doubles(series[column.name], column.kind))
        return encode_like([column], series)[0].slots(column)

    return list(in_threads(sort, columns, n_rows > THREADED_ROWS))


def _note_unseen(columns: Mapping[int, Column], slots: Mapping[int, np.ndarray], n_rows: int) -> None:
    affected, names = np.zeros(n_rows, bool), []
    for column_id, column in columns.items():
        if column.kind == "category" and (unseen := slots[column_id] == column.unseen_slot).any():
            affected |= unseen
            names.append(column.name)
    if names:
        note(f"Found a category that training never saw in {counted(int(affected.sum()), 'row')}, in {listing(names)}.")


def scores_frame(model: Model, deciding: np.ndarray, explain: bool = False) -> pl.DataFrame:
    target = model.vocabulary.target
    per_rule = {
        "prediction": values.restored(list(target.categories), target.value_type).gather(model.rules.classes),
        "rule_id": pl.Series(np.arange(1, len(model.rules) + 1)),
    }
    for label, probabilities in zip(target.categories, model.probabilities.T, strict=True):
        per_rule[f"probability_{label}"] = pl.Series(probabilities)
    if explain:
        antecedents = label_lists(model.vocabulary, model.rules.antecedents)
        outcomes = [model.vocabulary.label(len(model.vocabulary.items) + c) for c in model.rules.classes.tolist()]
        per_rule["antecedent"] = antecedents
        per_rule["explanation"] = pl.Series(map(rule_text, antecedents.to_list(), outcomes), dtype=pl.String)
    return pl.DataFrame(per_rule)[deciding]


def rule_text(conditions: Sequence[str], outcome: str) -> str:
    """
    >>> rule_text(["age>30.5", "sex=Male"], "income=high"), rule_text([], "income=low")
    ('IF age>30.5 AND sex=Male THEN income=high', 'OTHERWISE income=low')
    """
    return f"IF {' AND '.join(conditions)} THEN {outcome}" if conditions else f"OTHERWISE {outcome}"
