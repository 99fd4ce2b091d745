"""Gathering each basket's lines, where they are too many for memory. DuckDB sorts them."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from rulelode import sql
from rulelode.engine.data.baskets import layouts
from rulelode.engine.data.items.values import as_labels
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.partitions import LocalPartitions
from rulelode.engine.sources.table import LIST_WIDTH, Batch, Table
from rulelode.engine.store.scratch import queried
from rulelode.messages import progress


def as_lists(table: Table, keys: Sequence[str], listed: Sequence[str], in_order: bool) -> Table:
    """A row for each basket, with its items and distinct weights as lists. `keys` are its id and perhaps its group."""
    names = [*listed, *keys]
    places = [f"c{place}" for place in range(len(names))]  # Polars could take a name for a pattern
    item, weights, key_places = places[0], places[1 : len(listed)], places[len(listed) :]

    sorted_by = key_places[::-1] if in_order else key_places[:1]  # the id alone brings a basket's lines together

    # Items travel as codes. The dictionary lasts as long as some series has it.
    coded = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
    is_text, not_numbers = False, set[str]()

    def frame(batch: Batch) -> pl.DataFrame:
        nonlocal is_text
        lines = pl.DataFrame(batch[name].alias(place) for place, name in zip(places, names, strict=True))
        lines = lines.with_columns(as_labels(lines[own]) for own in places[:1] + key_places if not _is_word(lines[own]))
        texts = (key for key in key_places if key not in not_numbers)
        not_numbers.update(
            [key for key in texts if lines[key].dtype != pl.String or not layouts.spells_whole_numbers(lines[key])]
        )
        is_text = lines[item].dtype == pl.String
        return lines.with_columns(pl.col(item).cast(coded.dtype).to_physical()) if is_text else lines

    def query() -> str:
        """In the order of `layouts.coded`, where text that is all whole numbers sorts as numbers."""
        typed = (f"{key if key in not_numbers else f'CAST({key} AS BIGINT)'} AS {key}" for key in key_places)
        ordering = ", ".join(f"{key} NULLS FIRST" for key in sorted_by)
        return sql.statement("data/basket_lines", typed_keys=", ".join(typed), ordering=ordering)

    def stream(wanted: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
        for part in lists:
            columns = part.select(places).get_columns()
            if is_text:
                columns[0] = columns[0].list.eval(pl.element().cat.to(coded.dtype))
            yield [columns[names.index(name)] for name in wanted]

    frames = table.map(names, frame, as_written=[listed[0], *keys])
    lines = queried("gather each basket's lines", frames, query, size := memory.batch_rows(len(names)))
    lists = LocalPartitions(
        whole.group_by(key_places, maintain_order=True).agg(item, *(pl.col(weight).unique() for weight in weights))
        for whole in _whole_baskets(lines, sorted_by, size)
    )
    return Table(table.name, names, stream, least_width=LIST_WIDTH)


def _is_word(column: pl.Series) -> bool:
    """Whether it holds whole numbers of at most 64 bits, which DuckDB takes as they are."""
    return column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128)


def _whole_baskets(batches: Iterable[pl.DataFrame], keys: Sequence[str], size: int) -> Iterator[pl.DataFrame]:
    """Sorted lines, in batches of about `size` that end where a basket does."""
    waiting: list[pl.DataFrame] = []
    n_lines = 0
    for batch in batches:
        waiting.append(batch)
        progress(f"Gathering each basket's lines: {(n_lines := n_lines + batch.height):,} done")
        if sum(map(len, waiting)) >= size:
            lines = pl.concat(waiting)
            n_last = lines.select(pl.all_horizontal(pl.col(keys).eq_missing(pl.col(keys).last())).sum()).item()
            waiting = [lines.tail(n_last)]
            if n_last < lines.height:
                yield lines.head(lines.height - n_last)
    yield pl.concat(waiting)
