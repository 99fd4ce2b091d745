"""Additive rules: a base plus what every matching rule adds. They are found by gradient boosting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rulelode.engine.items.bins import Binning
from rulelode.engine.learners import screening
from rulelode.engine.mining.coverage import class_counts_of
from rulelode.engine.mining.rules import Rules
from rulelode.engine.model.model import Lines, Model
from rulelode.engine.model.prefix_tree import PrefixTree
from rulelode.engine.rows import splitting
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.rows.moments import Design, ridge
from rulelode.engine.rows.rows import Rows
from rulelode.engine.rows.targets import rarer_of_two
from rulelode.messages import UsageError, require_whole

if TYPE_CHECKING:
    from rulelode.engine.boosting.grid import Grid

MOST_BINS = 255
MAX_RULES = 100_000
_POINT_DECIMALS = 3  # so that a scorecard can be added up by hand


@dataclass(frozen=True, kw_only=True)
class AdditiveRules(Binning):
    max_rules: int | None = None  # None leaves the size to cross-validation
    max_conditions: int = 4
    bins: str = "fine"
    n_bins: int | None = None  # type: ignore[assignment]  # None gives a longer table more
    seed: int = 0

    def __post_init__(self) -> None:
        Binning(bins=self.bins, n_bins=self.n_bins or MOST_BINS, cuts=self.cuts)
        require_whole("n_bins", self.n_bins, least=2)
        require_whole("max_rules", self.max_rules)
        require_whole("max_conditions", self.max_conditions or 0)
        splitting.check_seed(self.seed)
        if (self.max_rules or 0) > MAX_RULES:
            raise UsageError(f"--max-rules can be at most {MAX_RULES:,}, not {self.max_rules:,}.")

    def fit(self, table: EncodedTable) -> Model:
        table.require_local("Additive rules train")
        is_numbers = table.task == "regression"
        if is_numbers:
            self.refuse_mdl()
        n_rows = table.class_counts.sum() / (table.weighing.unit if table.weighing else 1)
        n_bins = self.n_bins or (MOST_BINS if is_numbers else int(np.clip(2 * n_rows**0.5, 16, MOST_BINS)))
        rows = Rows.binned(table, replace(self, n_bins=n_bins), screening.without_ids(table), True, is_numbers)
        return self._of_numbers(rows) if is_numbers else self._of_classes(rows)

    def _of_classes(self, rows: Rows) -> Model:
        from rulelode.engine.boosting.points import PointsGrower

        screening.note_giveaways(rows.summary)
        class_counts = rows.table.class_rows

        def finish(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if len(class_counts) == 2:  # only the rarer class gets points, which are then its log odds
                points = points - points[:, [1 - rarer_of_two(class_counts)]]
            points = points.round(_POINT_DECIMALS) + 0.0
            return points, points.argmax(axis=1), np.ptp(points, axis=1)

        return self._grown(rows, None, partial(PointsGrower, n_classes=len(class_counts)), finish)[0]

    def _of_numbers(self, rows: Rows) -> Model:
        from rulelode.engine.boosting.lines import LinesGrower

        def finish(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            return lines, np.zeros(len(lines), np.int64), np.linalg.norm(lines, axis=1)

        design = Design.of(rows, with_categories=False)
        model, grid = self._grown(rows, design, partial(LinesGrower, max_rules=self.max_rules), finish)
        assert rows.summary.intervals is not None
        products = reduce(add, (block.by_term() @ (block.by_term() * block.weights()).T for block in grid.blocks))
        plain = design.in_own_units(ridge(products)[None])[0]
        lines = Lines(design.terms, design.in_own_units(model.outputs, centred=model.rules.lengths == 0), plain)
        intervals = np.full(len(model.vocabulary.items) + 1, np.nan, rows.summary.intervals.dtype)
        intervals[-1] = rows.summary.intervals[-1]
        return replace(
            model, summary=replace(model.summary, intervals=intervals), outputs=model.outputs[:, :0], lines=lines
        )

    def _grown(
        self, rows: Rows, design: Design | None, kind: Callable[..., Any], finish: Callable
    ) -> tuple[Model, "Grid"]:
        """The rules that matter most come first, and the base last."""
        from rulelode.engine.boosting import growth
        from rulelode.engine.boosting.conditions import as_antecedents
        from rulelode.engine.boosting.grid import Grid

        grid, details = Grid.of(rows, design, self.seed, 1 if self.max_rules else 1 + growth.N_FOLDS), {}

        def grower_for(fold: int | None) -> growth.Grower:
            return kind(grid, rows.summary.vocabulary.columns, fold, self.max_conditions, self.seed)

        whole = grower_for(None)
        if not grid.column_ids or (design is None and len(rows.summary.class_counts) < 2):
            found = whole.merged(whole.outputs())
        elif self.max_rules is None:
            found, search = growth.grown_by_folds(whole, grower_for)
            details["size_search"] = pl.DataFrame(search)
        else:
            found = growth.grown_to(whole, self.max_rules)
        outputs, classes, sizes = finish(found.outputs)
        kept = [*(1 + np.flatnonzero(sizes[1:])).tolist(), 0]
        vocabulary, antecedents = as_antecedents([found.rules[rule] for rule in kept], rows.summary.vocabulary)
        rows = Rows.of_items(rows.table, vocabulary)
        summary, counts = rows.summary, class_counts_of(rows, antecedents)
        shares = counts.sum(axis=1) / summary.n_rows
        order = np.argsort(-sizes[kept] * np.sqrt(shares * (1 - shares)), kind="stable")
        rules = Rules.counted(antecedents, classes[kept], counts).take(order)
        if len(rules) == 1 and design is None:
            remedy = "No rule did better on held-out rows; --max-rules N adds some anyway."
            screening.note_default_only(summary, remedy if details else "No column tells the classes apart.")
        evidence = summary.weighing.in_rows(counts[order])
        tree = PrefixTree.of(rules, len(vocabulary.items))
        model = Model(
            summary, rules, len(rules) - 1, evidence, outputs[kept][order], tree, is_additive=True, details=details
        )
        return model, grid
