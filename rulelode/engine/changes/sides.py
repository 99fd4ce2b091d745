"""The rows before and after a change, and the columns that merely tell them apart."""

from collections.abc import Collection

import numpy as np

from rulelode.engine.data.crosstab import crosstab
from rulelode.engine.data.row_keys import GROUP
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.encoded import EncodedRows
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.sources import derived
from rulelode.engine.sources.table import Batch, Table
from rulelode.messages import listing, note

SIDE, BEFORE, AFTER = "rulelode side", "before", "after"
_APART = 0.8  # of each side's rows, that are in bins which the other never has
_CALENDAR_APART = 0.5  # of either side's


def split_by(table: Table, condition: str, as_written: Collection[str], only: str | None = None) -> Table:
    """With the column `SIDE`, or `only` one side's rows and without it. The rows that meet the condition are after."""

    def change(batch: Batch) -> Batch:
        sides = derived.meeting(batch, condition, "--split").replace_strict({False: BEFORE, True: AFTER}, default=None)
        if sides.has_nulls():
            note("Left out the rows for which --split is NULL.")
        is_kept = sides.is_not_null() if only is None else (sides == only).fill_null(False)
        batch = {**batch, SIDE: sides}
        return batch if is_kept.all() else {name: own.alias("").filter(is_kept) for name, own in batch.items()}

    return derived.derived(table, [] if only else [SIDE], change, as_written)


def telling_apart(rows: Rows) -> list[int]:
    """The columns, such as the date, whose values on one side hardly meet those on the other."""
    vocabulary = rows.summary.vocabulary
    column_ids, (sizes, _, _) = np.unique(vocabulary.item_columns).tolist(), vocabulary.item_cells
    columns = [vocabulary.columns[column_id] for column_id in column_ids]

    def by_side(part: BinnedRows) -> np.ndarray:
        assert part.numbers is not None
        return crosstab([*part.columns.values()], sizes, part.numbers[:, 2].astype(np.uint8), 2)

    def extents(part: EncodedRows) -> np.ndarray:
        """[binned columns, sides, least and greatest]"""
        assert part.row_keys is not None
        is_after, found = (part.row_keys[GROUP] == AFTER).to_numpy(), np.full((len(columns), 2, 2), np.nan)
        for own, column in (
            (own, part.columns[column.key]) for own, column in zip(found, columns, strict=True) if column.is_binned
        ):
            for side, codes in enumerate((column.codes[~is_after], column.codes[is_after])):
                if len(codes := codes[codes < column.n_codes - 1]):
                    own[side] = column.numbers_of_codes()[[codes.min(), codes.max()]]
        return found

    of_parts, found = np.array(list(rows.table.parts.map(extents))), []
    lows, highs = np.fmin.reduce(of_parts[..., 0]), np.fmax.reduce(of_parts[..., 1])
    for place, counts in enumerate(np.split(rows.parts.total(by_side), np.cumsum(sizes))[:-1]):
        alone = (counts * (counts[:, ::-1] == 0)).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        is_apart = alone.max() > _CALENDAR_APART if columns[place].is_calendar else alone.min() >= _APART
        is_sequel = (highs[place] <= lows[place, ::-1]).any() and (lows[place] < highs[place]).all()
        if is_apart or is_sequel or (highs[place] < lows[place, ::-1]).any():
            found.append(place)
        for side, own, other in zip((BEFORE, AFTER), counts.T, counts.T[::-1], strict=True):
            gap = columns[place].missing_bin_code
            if own[gap] == own.sum() and other[gap] < other.sum() and not columns[place].is_calendar:
                note(f"{columns[place].name!r} is missing in every row {side} the change.")
    if found:
        names = (f"{own.kind}({own.name})" if own.is_calendar else own.name for own in map(columns.__getitem__, found))
        note(f"Left out what only tells before from after: {listing(list(names))}.")
    return [column_ids[place] for place in found]
