"""Tables made of other tables' values, once those have their types."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from rulelode import sql
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.table import Batch, Table, joined, with_constants
from rulelode.engine.store.scratch import fetch, registered, scratch
from rulelode.messages import RulelodeError, UsageError, folded, listing, note


def derived(
    table: Table, added: Sequence[str], change: Callable[[Batch], Batch], as_written: Collection[str] = ()
) -> Table:
    """`change` gets each batch with all its columns. It may drop rows, and gives the `added` columns too."""
    if table.is_remote:
        raise UsageError(f"This runs on one machine, and {table.name} is on Spark. Pass a file or a local frame.")

    def stream(wanted: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        for batch in map(change, table.batches(table.column_names, as_written)):
            yield [batch[name] for name in wanted]

    declared = {name: getattr(table, name) for name in ("categories", "default_target", "default_weight")}
    return Table(table.name, [*table.column_names, *added], stream, least_width=table.least_width, **declared)


def stacked(tables: Mapping[str, Table], marker: str, as_written: Collection[str], ignored: Collection[str]) -> Table:
    """One after another, in the columns that all have. The column `marker` has each one's key."""
    first, name = next(iter(tables.values())), " and ".join(dict.fromkeys(own.name for own in tables.values()))
    shared = [column for column in first.column_names if all(own.has(column) for own in tables.values())]
    known = set(map(folded, shared))
    if not shared:
        raise RulelodeError(f"{name} have no column in common.")
    if odd := [column for own in tables.values() for column in own.column_names if folded(column) not in known]:
        note(f"Left out {listing(odd)}, which only one of the sources has.")
    if not odd and all(own.typing is not None and not own.typed for own in tables.values()):
        return joined(name, [with_constants(own, {marker: key}) for key, own in tables.items()])  # typed as one file

    def batches(table: Table, names: Sequence[str], size: int | None = None) -> Iterator[Batch]:
        if table.is_remote:
            raise UsageError(f"This runs on one machine, and {table.name} is on Spark. Pass a file or a local frame.")
        return table.batches(names, [own for own in names if folded(own) in map(folded, as_written)], size)

    used = [column for column in shared if folded(column) not in map(folded, ignored)] or shared[:1]
    firsts = [next(batches(own, used, None if own.typing else 1_000)) for own in tables.values()]
    types = {column: _shared_type(column, [own[column] for own in firsts]) for column in used}

    def stream(wanted: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
        own = [column for column in wanted if column != marker] or used[:1]
        for key, table in tables.items():
            for batch in batches(table, own):
                keys = pl.repeat(key, len(batch[own[0]]), eager=True)
                yield [keys if column == marker else batch[column].alias("").cast(types[column]) for column in wanted]

    categories = [column for column in shared if column in first.categories]
    table = Table(name, [*shared, marker], stream, None, (), categories, first.default_target, first.default_weight)
    return replace(table, plan=ReadPlan(merge_case=first.plan.merge_case))  # each has only merged its own spellings


def _shared_type(name: str, columns: Sequence[pl.Series]) -> pl.DataType:
    """A column with no values takes the other's type."""
    typed = [own for own in columns if own.count() or own.dtype not in (pl.Null, pl.String)] or columns[:1]
    types = [pl.String() if own.dtype.base_type() in (pl.Categorical, pl.Enum) else own.dtype for own in typed]
    kinds = {
        (own.is_numeric(), own.is_temporal(), own.is_nested(), bool(getattr(own, "time_zone", ""))) for own in types
    }
    if len(kinds) > 1:
        raise RulelodeError(
            f"The column {name!r} holds {types[0]} values in one source, and {types[1]} in the other. "
            f"Convert one or, if it is only an input, add --ignore={name!r}."
        )
    if getattr(types[0], "time_zone", None):
        return pl.Datetime("us", "UTC")
    return pl.concat([pl.DataFrame(schema={"own": own}) for own in types], how="vertical_relaxed").dtypes[0]


def meeting(batch: Batch, condition: str, option: str) -> pl.Series:
    """Whether each row meets the user's own SQL condition, or NULL. `column=value` needs no quotes."""
    column, _, value = (part.strip() for part in condition.partition("="))
    names = {folded(name): name for name in batch}
    if folded(column) in names and batch[names[folded(column)]].dtype == pl.String and folded(value) not in names:
        is_bare = value.replace("-", "").replace("_", "").isalnum()
        condition = f"{sql.identifier(names[folded(column)])} = {sql.text(value)}" if is_bare else condition
    with scratch(f"use {option} {condition!r}") as connection:
        connection.execute("SET TimeZone = 'UTC'")
        with registered(connection, "source", pl.DataFrame([own.alias(name) for name, own in batch.items()])):
            found = fetch(connection, f"SELECT ({condition}\n) FROM source").to_series()
    if found.dtype != pl.Boolean or len(found) != len(next(iter(batch.values()))):
        raise UsageError(f"{option} must be true or false for each row, such as 'month >= 7', not {condition!r}.")
    return found
