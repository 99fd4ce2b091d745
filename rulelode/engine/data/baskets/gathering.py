"""Gathering each basket's lines, where they are too many for memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import polars as pl

from rulelode.engine.data.baskets import layouts
from rulelode.engine.data.items.values import as_labels
from rulelode.engine.runtime.arrays import dealt
from rulelode.engine.runtime.partitions import LocalPartitions, Partitions
from rulelode.engine.sources.table import LIST_WIDTH, Batch, Table
from rulelode.messages import progress


def as_lists(table: Table, keys: Sequence[str], listed: Sequence[str], in_order: bool) -> Table:
    """A row for each basket, with its items and distinct weights as lists. `keys` are its id and perhaps its group."""
    names = [*listed, *keys]
    places = list(map(str, range(len(names))))  # Polars could take a name for a pattern
    weights, key_places = places[1 : len(listed)], places[len(listed) :]

    # Items travel as codes. The dictionary lasts as long as some series has it.
    coded = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
    is_text = False

    def frame(batch: Batch) -> pl.DataFrame:
        nonlocal is_text
        lines = pl.DataFrame(batch[name].alias(place) for place, name in zip(places, names, strict=True))
        lines = lines.with_columns(as_labels(lines[key]) for key in key_places if not lines[key].dtype.is_integer())
        lines = lines.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
        is_text = lines["0"].dtype == pl.String
        return lines.with_columns(pl.col("0").cast(coded.dtype).to_physical()) if is_text else lines

    def stream(wanted: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
        for part in lists:
            columns = part.select(places).get_columns()
            if is_text:
                columns[0] = columns[0].list.eval(pl.element().cat.to(coded.dtype))
            yield [columns[names.index(name)] for name in wanted]

    parts = LocalPartitions(table.map(names, frame, as_written=[listed[0], *keys]))
    lists = _dealt_out(
        "Gathering each basket's lines",
        parts,
        lambda lines: lines.select(key_places).hash_rows() % len(parts),
        lambda lines: lines.group_by(key_places).agg("0", *(pl.col(weight).unique() for weight in weights)),
    )
    if in_order:
        lists = _sorted(lists, key_places[::-1])
    return Table(table.name, names, stream, least_width=LIST_WIDTH)


def _sorted(parts: Partitions[pl.DataFrame], keys: Sequence[str]) -> Partitions[pl.DataFrame]:
    """In the order of `layouts.coded`. The parts were dealt by hash, so any one shows how the keys are spread."""

    def is_numbers(key: str) -> bool:
        return all(parts.map(lambda part: part[key].dtype == pl.String and layouts.spells_whole_numbers(part[key])))

    types = {key: pl.Int64 for key in keys if is_numbers(key)}

    def keys_of(part: pl.DataFrame) -> pl.Series:
        return part.select(keys).cast(types).to_struct()  # type: ignore[arg-type]

    sample = keys_of(max(parts, key=len)).sort()
    edges = sample.gather([number * len(sample) // len(parts) for number in range(1, len(parts))])
    return _dealt_out(
        "Sorting the baskets",
        parts,
        lambda part: edges.search_sorted(keys_of(part)),
        lambda part: part.cast(types).sort(keys),  # type: ignore[arg-type]
    )


def _dealt_out(
    doing: str,
    parts: Partitions[pl.DataFrame],
    owners: Callable[[pl.DataFrame], pl.Series],
    finish: Callable[[pl.DataFrame], pl.DataFrame],
) -> Partitions[pl.DataFrame]:
    """As many new parts, each finished from the rows that it owns."""

    def split(part: pl.DataFrame) -> Iterator[pl.DataFrame]:
        part = part.rechunk()
        return (part[rows] for rows in dealt(owners(part).to_numpy(), len(parts)))

    def work(number: int, pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
        progress(f"{doing}: {number / len(parts):.0%}")
        return finish(pl.concat(pieces, rechunk=True))

    return LocalPartitions(parts.shuffle(split, work, len(parts)))
