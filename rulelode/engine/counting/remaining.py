"""The (item, class) table of the rows that no rule has settled yet."""

import numpy as np

from rulelode.engine.counting.covering import agree_on_kept, of_right_rules
from rulelode.engine.data.crosstab import crosstab, totals
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.rows import Rows

Part = tuple[BinnedRows, np.ndarray]  # with the rows that remain


class Remaining:
    """Rows are counted once more, as they leave, so all rounds together cost one pass."""

    def __init__(self, rows: Rows) -> None:
        summary = rows.summary
        self.item_counts, self.class_counts, self._vocabulary = (
            summary.item_counts,
            summary.class_counts,
            summary.vocabulary,
        )
        self._parts = rows.parts.derive(lambda part: (part, np.arange(len(part), dtype=np.uint32)))
        self._sizes, _, self._item_cells = summary.vocabulary.item_cells

    def cover(self, item_ids: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Going down a list of one-item rules, remove the rows of each that is right about a remaining row.

        Returns the rows that each removed [rules, classes].
        """
        column_ids, wanted = self._vocabulary.item_columns[item_ids], self._vocabulary.item_bin_codes[item_ids]
        n_classes, sizes = len(self.class_counts), self._sizes

        def attempt(part: Part, kept: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            source, rows = part[0], part[1].astype(np.intp)
            counts = np.zeros((len(classes), n_classes), np.int64)
            stays = np.ones(len(rows), bool)
            bin_codes = {column_id: source.columns[column_id].take(rows) for column_id in set(column_ids.tolist())}
            for rule, (column_id, bin_code) in enumerate(zip(column_ids.tolist(), wanted.tolist(), strict=True)):
                matched = np.flatnonzero((bin_codes[column_id] == bin_code) & stays)
                own = rows.take(matched)
                counts[rule] = totals(source.classes.take(own), n_classes, source.weights_of(own))
                if counts[rule, classes[rule]] if kept is None else kept[rule]:
                    stays[matched] = False
            return counts, stays

        def remove(_: int, part: Part) -> tuple[Part, tuple[np.ndarray, np.ndarray]]:
            (source, rows), (counts, stays) = part, attempt(part, kept)
            leaving = rows[~stays].astype(np.intp)
            bin_codes = [column.take(leaving) for column in source.columns.values()]
            cells = crosstab(bin_codes, sizes, source.classes.take(leaving), n_classes, source.weights_of(leaving))
            return (source, rows[stays]), (counts, cells)

        kept = agree_on_kept(self._parts, lambda part, kept: attempt(part, kept)[0], classes)
        self._parts, answers = self._parts.map_partitions(remove)
        counts, cells = (np.sum(same, axis=0) for same in zip(*answers, strict=True))
        removed = of_right_rules(counts, classes)
        self.item_counts = self.item_counts - cells[self._item_cells]
        self.class_counts = self.class_counts - removed.sum(axis=0)
        return removed
