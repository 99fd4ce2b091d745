"""Applying a model to rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import polars as pl

from rulelode.engine.data.items.columns import category_names
from rulelode.engine.model.model import Model
from rulelode.engine.model.scores import Inputs, Scores, Unseen
from rulelode.engine.sources.table import Batch, Table, written
from rulelode.messages import counted, note, progress

Answer = TypeVar("Answer")


def with_room_for_scores(table: Table, model: Model) -> Table:
    """In shorter batches where each row gets very many probabilities."""
    return replace(table, least_width=max(table.least_width, model.vocabulary.target.n_values))


@dataclass(frozen=True)
class Scoring(Generic[Answer]):
    """What `answer` makes of each batch's scores, and of its columns `also`, which stay as written."""

    model: Model
    table: Table
    answer: Callable[[Scores, Batch], Answer]
    also: Sequence[str] = ()

    @property
    def is_remote(self) -> bool:
        return self.table.is_remote

    def in_order(self) -> Iterator[Answer]:
        unseen, n_rows = Unseen(), 0
        for found, own_unseen, size in with_room_for_scores(self.table, self.model).map(*self._work()):
            unseen, n_rows = unseen + own_unseen, n_rows + size
            progress(f"Scored {counted(n_rows, 'row')}")
            yield found
        unseen.note()

    def on_cluster(self) -> Any:
        """For answers that are frames: a Spark DataFrame of them."""
        (names, of_batch, _), table = self._work(), with_room_for_scores(self.table, self.model)
        return table.mapped(names, lambda series: of_batch(series)[0])  # type: ignore[attr-defined]

    def _work(self) -> tuple[list[str], Callable[[Batch], tuple[Answer, Unseen, int]], set[str]]:
        model = self.model
        answer = self.answer
        columns = model.needed_columns()

        def of_batch(series: Batch) -> tuple[Answer, Unseen, int]:
            scores = model.scores(Inputs.of_series(columns, series))
            return answer(scores, series), scores.unseen, scores.n_rows

        # A kept column is asked for by a name of its own, since the model may need it as a number.
        names = [*(column.name for column in columns.values()), *map(written, self.also)]
        names = names or [written(self.table.column_names[0])]  # any column gives the row count
        return names, of_batch, category_names(columns.values())


def score_frames(model: Model, table: Table, keep: Sequence[str], explain: bool) -> Scoring[pl.DataFrame]:
    """The kept columns, then the scores."""

    def frame(scores: Scores, series: Batch) -> pl.DataFrame:
        outputs = scores.frame(explain)
        names = names_beside(keep, outputs.columns)
        return pl.DataFrame(
            [*(series[written(own)].alias(name) for own, name in zip(keep, names, strict=True)), *outputs]
        )

    keep = list(dict.fromkeys(keep))
    return Scoring(model, table, frame, keep)


def names_beside(kept: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """A kept column gives way if its name is an output's."""
    taken, names = {name.lower() for name in outputs}, list(kept)
    used = taken | {name.lower() for name in kept}
    for place, name in enumerate(kept):
        if name.lower() in taken:
            while names[place].lower() in used:
                names[place] = f"source_{names[place]}"
            note(f"Kept {name!r} as {names[place]!r}, since the scores have a column of that name.")
    return names
