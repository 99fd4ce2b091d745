"""Columns with very many categories, such as ids."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from rulelode.engine.data.crosstab import totals
from rulelode.engine.data.items.columns import Key
from rulelode.engine.data.items.values import code_type
from rulelode.engine.data.rows import histograms
from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable, Heading
from rulelode.messages import note

MANY = 100_000
_NONE = pl.lit(False)


class Survey(NamedTuple):
    n_values: int
    n_singles: int  # values that only one row has
    common: pl.Series


def may_have_many(heading: Heading) -> bool:
    return not heading.has_numbers and heading.key[1] is None and heading.n_codes > MANY


def survey(table: EncodedTable, heading: Heading, is_common: pl.Expr = _NONE) -> Survey:
    """`is_common` judges a `value` by its `rows` and its `count`, which is their weight."""
    key = heading.key

    def counts(part: EncodedRows) -> pl.DataFrame:
        column = part.columns[key]
        rows, counts = (totals(column.codes, column.n_codes, weights)[:-1] for weights in (None, part.weights))
        return pl.DataFrame({"value": pl.Series(column.labels, dtype=pl.String), "rows": rows, "count": counts}).filter(
            rows > 0
        )

    n_values, n_singles, common = 0, 0, list[str]()
    for found in histograms.summed_in_duckdb(key[0], table.parts.derive(counts), in_order=False):
        n_values, n_singles = n_values + found.height, n_singles + int((found["rows"] == 1).sum())
        common.extend(found.filter(is_common)["value"])  # a few of Polars' own strings would keep all the rest
        histograms.require_room_for_categories(key[0], len(common))
    return Survey(n_values, n_singles, pl.Series(common, dtype=pl.String))


def without_rare(table: EncodedTable, least: int | None, named: Collection[str]) -> EncodedTable:
    """In a column of very many categories, those under the count that a result needs make no items.

    Where the `least` count is not known, those of one row make none. Items with a `named` label stay.
    """
    is_common = pl.col("rows") > 1 if least is None else pl.col("count") >= least
    for place, heading in enumerate(table.headings):
        if least != 1 and may_have_many(heading):
            name = heading.key[0]
            own = pl.Series([label.removeprefix(f"{name}=") for label in named], dtype=pl.String)
            n_values, _, common = survey(table, heading, is_common | pl.col("value").is_in(own.implode()))
            if n_values > max(MANY, len(common)):
                rare = f"{n_values - len(common):,} of the {n_values:,} values of {name!r}"
                note(
                    f"{rare} occur once, like ids, so they make no items. --min-count=1 keeps them."
                    if least is None
                    else f"{rare} are too rare for any result, so they make no items."
                )
                parts, sizes = table.parts.map_partitions(partial(_with_only, key=heading.key, kept=common))
                headings = [*table.headings[:place], replace(heading, n_codes=sum(sizes)), *table.headings[place + 1 :]]
                table = replace(table, parts=parts, headings=headings)
    return table


def _with_only(_: int, part: EncodedRows, key: Key, kept: pl.Series) -> tuple[EncodedRows, int]:
    column = part.columns[key]
    labels = pl.Series(column.labels, dtype=pl.String)
    is_kept = labels.is_in(kept.implode()).to_numpy()
    own = [*labels.filter(is_kept), histograms.RARE]
    codes = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, len(own) - 1), len(own)).astype(code_type(len(own)))
    column = replace(column, labels=own, codes=codes.take(column.codes))
    return replace(part, columns={**part.columns, key: column}), column.n_codes
