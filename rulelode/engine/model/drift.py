"""Each rule of a model on new rows, beside its training figures. All of it counts rows, whatever their weights."""

import numpy as np
import polars as pl

from rulelode.engine.model.model import Model
from rulelode.engine.model.rule_frames import label_lists
from rulelode.engine.model.scoring import Scores

_FALSE_ALARMS = 0.01  # the chance that some rule is flagged where nothing changed


def rule_sums(scores: Scores, truth: np.ndarray) -> np.ndarray:
    """For each rule: the rows that it matches, and of those the ones with its class, or else their errors and squares.

    Then the rows that it decides, and the ones among them with its class.
    """
    model, n_rules = scores.model, len(scores.model.rules)
    sums, rules = np.zeros((5, n_rules)), scores.rules[scores.rules >= 0]
    sums[3] = np.bincount(rules, minlength=n_rules)
    if model.lines is None:
        sums[:2] = scores.matches.counts(truth, model.rules.classes)
        sums[4] = np.bincount(rules, truth[scores.rules >= 0] == model.rules.classes[rules], n_rules)
    else:
        errors = truth - scores.values
        sums[:3] = scores.matches.totals(np.column_stack([np.ones(len(truth)), errors, errors**2])).T
    return sums


def rule_results(model: Model, sums: np.ndarray, n_rows: int) -> pl.DataFrame:
    """A rule has `drifted` if its share of the rows or its confidence moved, or its errors lean one way.

    Each is a z-test, with Bonferroni's correction for the number of rules.
    """
    from statistics import NormalDist

    rules, (matched, own, squares, decided, decided_right) = model.rules, sums
    columns = {"rule_id": np.arange(1, len(rules) + 1), "antecedent": label_lists(model.vocabulary, rules.antecedents)}
    with np.errstate(divide="ignore", invalid="ignore"):
        moves = [_z_of_shares(rules.antecedent_counts, model.summary.n_rows, matched, n_rows)]
        if model.lines is None:
            columns["class"] = pl.Series(model.vocabulary.classes, dtype=pl.String).gather(rules.classes)
        columns |= {
            "rows": matched.astype(np.int64),
            "trained_coverage": rules.antecedent_counts / model.summary.n_rows,
        }
        columns["coverage"] = matched / n_rows
        if model.lines is None:
            columns |= {"trained_confidence": rules.counts / rules.antecedent_counts, "confidence": own / matched}
            moves.append(_z_of_shares(rules.counts, rules.antecedent_counts, own, matched))
        else:
            columns |= {"mean_error": own / matched, "rmse": np.sqrt(squares / matched)}
            moves.append(np.abs(own) / np.sqrt(squares))
        if not model.is_additive:
            columns["decided"] = decided.astype(np.int64)
            if model.lines is None:
                columns["decided_right"] = decided_right.astype(np.int64)
    z = np.nan_to_num(moves).max(axis=0)
    bar = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (4 * len(rules)))
    return pl.DataFrame({**columns, "z": z, "drifted": z > bar}).fill_nan(None)


def _z_of_shares(
    part: np.ndarray, whole: np.ndarray | int, new_part: np.ndarray, new_whole: np.ndarray | int
) -> np.ndarray:
    """The root of the likelihood-ratio statistic, which unlike Pearson's stays calm where a cell is nearly empty."""
    cells = np.array([[part, whole - part], [new_part, new_whole - new_part]], float)
    expected = cells.sum(axis=0) * cells.sum(axis=1, keepdims=True) / cells.sum(axis=(0, 1))
    return np.sqrt(np.maximum(2 * np.nansum(cells * np.log(cells / expected), axis=(0, 1)), 0))
