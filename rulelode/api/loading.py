"""Copying a source into a table, and saying how each column was read."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from rulelode.engine.data.items import values
from rulelode.engine.data.items.look_alikes import note_look_alikes
from rulelode.engine.runtime.threads import THREADED_ROWS, in_threads
from rulelode.engine.sources.table import Table
from rulelode.engine.store import user_tables
from rulelode.engine.store.file import Store
from rulelode.engine.store.plain import with_infinite_dates_as_text
from rulelode.messages import RulelodeError

_MOST_DISTINCT = 100_000  # that are carried from batch to batch


def load(store: Store, table: Table, name: str, categorical: Sequence[str], replace: bool) -> dict[str, Any]:
    profiles = [_Profile(column) for column in table.column_names]

    def frames() -> Iterator[pl.DataFrame]:
        for batch in table.batches(table.column_names, as_written=categorical):
            columns = [values.as_labels(own) if own.name in categorical else own for own in batch.values()]
            list(
                in_threads(
                    lambda pair: pair[0].add(pair[1]),
                    list(zip(profiles, columns, strict=True)),
                    len(columns[0]) > THREADED_ROWS,
                )
            )
            yield pl.DataFrame(columns)

    user_tables.save_table(store, name, frames(), replace)
    return {"table": name, "rows": profiles[0].n_rows, "columns": [profile.description() for profile in profiles]}


class _Profile:
    def __init__(self, name: str) -> None:
        self._name, self.n_rows, self._n_missing, self._kind = name, 0, 0, ""
        self._example: str | None = None
        self._distinct: list[pl.Series] | None = []

    def add(self, column: pl.Series) -> None:
        present = column.alias("").drop_nulls()
        present = present.drop_nans() if column.dtype.is_float() else present
        self.n_rows = self.n_rows + len(column)
        self._n_missing = self._n_missing + len(column) - len(present)
        if self._example is None and len(present):
            self._example = str(with_infinite_dates_as_text(present.head(1).to_frame()).to_series().to_list()[0])
        if self._distinct is not None:
            is_too_many = bool(self._distinct) and len(self._distinct[0]) > _MOST_DISTINCT
            self._distinct = None if is_too_many else [pl.concat([*self._distinct, present]).unique()]
        try:
            self._kind = "basket" if column.dtype == pl.List else values.kind_of(values.value_type_of("", column.dtype))
        except RulelodeError:
            self._kind = "other"

    def description(self) -> dict[str, object]:
        """`distinct` is None where a long source has very many."""
        distinct = self._distinct[0] if self._distinct else None
        if distinct is not None and distinct.dtype == pl.String:
            note_look_alikes(self._name, distinct.to_list())
        counts = {"missing": self._n_missing, "distinct": None if distinct is None else len(distinct)}
        return {"column": self._name, "kind": self._kind, **counts, "example": self._example}
