"""Additive rules: a base plus what every matching rule adds. They are found by gradient boosting."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rulelode.engine.counting.counter import Counter
from rulelode.engine.counting.moments import Design, ridge
from rulelode.engine.data.items.bins import refuse_mdl
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.data.rows.targets import rarer_of_two
from rulelode.engine.learners import screening
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.model.additive import LinearSum, Scorecard
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import LinearConsequents
from rulelode.options.learners import AdditiveOptions

if TYPE_CHECKING:
    from rulelode.engine.learners.additive.binned_matrix import BinnedMatrix

MOST_BINS = 255
_POINT_DECIMALS = 3  # so that a scorecard can be added up by hand


def fit(table: EncodedTable, options: AdditiveOptions) -> Model:
    is_numbers = table.task == "regression"
    if is_numbers:
        refuse_mdl(options)
    n_rows = table.class_counts.sum() / (table.weight_scale.unit if table.weight_scale else 1)
    n_bins = options.n_bins or (MOST_BINS if is_numbers else int(np.clip(2 * n_rows**0.5, 16, MOST_BINS)))
    rows = Rows.binned(table, replace(options, n_bins=n_bins), screening.without_ids(table), True, is_numbers)
    return (_of_numbers if is_numbers else _of_classes)(rows, options)


def _of_classes(rows: Rows, options: AdditiveOptions) -> Model:
    from rulelode.engine.learners.additive.points import PointsGrower

    screening.note_giveaways(rows.summary)
    class_counts = rows.table.class_rows

    def finish(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if len(class_counts) == 2:  # only the rarer class gets points, which are then its log odds
            points = points - points[:, [1 - rarer_of_two(class_counts)]]
        points = points.round(_POINT_DECIMALS) + 0.0
        return points, points.argmax(axis=1), np.ptp(points, axis=1)

    found, points, _ = _grown(rows, None, partial(PointsGrower, n_classes=len(class_counts)), finish, options)
    return Scorecard(points=points, **found)


def _of_numbers(rows: Rows, options: AdditiveOptions) -> Model:
    from rulelode.engine.learners.additive.lines import LinesGrower

    def finish(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return lines, np.zeros(len(lines), np.int64), np.linalg.norm(lines, axis=1)

    design = Design.of(rows, with_categories=False)
    found, outputs, binned = _grown(rows, design, partial(LinesGrower, max_rules=options.max_rules), finish, options)
    assert rows.summary.intervals is not None
    products = reduce(add, (block.by_term() @ (block.by_term() * block.weights()).T for block in binned.blocks))
    plain = design.in_own_units(ridge(products)[None])[0]
    lines = design.in_own_units(outputs, centred=found["rules"].lengths == 0)
    intervals = np.full(len(found["summary"].vocabulary.items) + 1, np.nan, rows.summary.intervals.dtype)
    intervals[-1] = rows.summary.intervals[-1]
    found["summary"] = replace(found["summary"], intervals=intervals)
    return LinearSum(lines=LinearConsequents(design.terms, lines, plain), **found)


def _grown(
    rows: Rows, design: Design | None, kind: Callable[..., Any], finish: Callable, options: AdditiveOptions
) -> tuple[dict[str, Any], np.ndarray, "BinnedMatrix"]:
    """The fields that any model has, and what each rule adds. The weightiest come first, and the base last."""
    from rulelode.engine.learners.additive import growth
    from rulelode.engine.learners.additive.binned_matrix import BinnedMatrix
    from rulelode.engine.learners.additive.conditions import as_antecedents

    binned, details = BinnedMatrix.of(rows, design, options.seed, 1 if options.max_rules else 1 + growth.N_FOLDS), {}

    def grower_for(fold: int | None) -> growth.Grower:
        return kind(binned, rows.summary.vocabulary.columns, fold, options.max_conditions, options.seed)

    whole = grower_for(None)
    if not binned.column_ids or (design is None and len(rows.summary.class_counts) < 2):
        found = whole.merged(whole.outputs())
    elif options.max_rules is None:
        found, search = growth.grown_by_folds(whole, grower_for)
        details["size_search"] = pl.DataFrame(search)
    else:
        found = growth.grown_to(whole, options.max_rules)
    outputs, classes, sizes = finish(found.outputs)
    kept = [*(1 + np.flatnonzero(sizes[1:])).tolist(), 0]
    vocabulary, antecedents = as_antecedents([found.rules[rule] for rule in kept], rows.summary.vocabulary)
    rows = Rows.of_items(rows.table, vocabulary)
    summary, counts = rows.summary, Counter(rows).by_class(antecedents)
    shares = counts.sum(axis=1) / summary.n_rows
    order = np.argsort(-sizes[kept] * np.sqrt(shares * (1 - shares)), kind="stable")
    rules = RuleSet.counted(summary, antecedents, classes[kept], counts).take(order)
    if len(rules) == 1 and design is None:
        remedy = "No rule did better on held-out rows; --max-rules=N adds some anyway."
        screening.note_default_only(summary, remedy if details else "No column tells the classes apart.")
    evidence = summary.weight_scale.in_rows(counts[order])
    fields = {"summary": summary, "rules": rules, "n_rules": len(rules) - 1, "evidence": evidence, "details": details}
    return fields, outputs[kept][order], binned
