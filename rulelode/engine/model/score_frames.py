"""Scores as the frame that `score` and `explain` return."""

import numpy as np
import polars as pl

from rulelode.engine.arrays import lists_of
from rulelode.engine.items import values
from rulelode.engine.model.rule_frames import label_lists
from rulelode.engine.model.scoring import Scores
from rulelode.engine.model.sentences import rule_texts

_FUZZY = "No rule matched, so the fuzzy rules were weighed"


def scores_frame(scores: Scores, explain: bool = False) -> pl.DataFrame:
    model, target = scores.model, scores.model.vocabulary.target
    rules = pl.Series(scores.rules).scatter(scores.unmatched, None)
    columns: dict[str, pl.Series | np.ndarray]
    if model.lines is None:
        labels = values.restored(list(target.categories), target.value_type)
        columns = {"prediction": labels.gather(scores.classes), "rule_id": rules + 1}
        for label, probabilities in zip(target.categories, scores.probabilities.T, strict=True):
            columns[f"probability_{label}"] = probabilities
    else:
        columns = {"prediction": scores.values, "rule_id": rules + 1}
        columns["interval_lower"] = model.output_intervals["minimum"].take(scores.classes)
        columns["interval_upper"] = model.output_intervals["maximum"].take(scores.classes)
        columns["outside_range"] = scores.outside_range
    if model.fuzzy is not None or model.lines is not None:
        columns["fuzzy"] = scores.rules < 0
    if explain:
        columns["antecedent"] = label_lists(model.vocabulary, model.rules.antecedents).gather(rules)
        columns["explanation"] = pl.Series(rule_texts(model)).gather(rules).fill_null(_FUZZY)
        if model.lines is not None:
            columns["terms"] = _terms(scores)
        if model.fuzzy is not None:
            columns["fuzzy_weights"] = _fuzzy_weights(scores)
    return pl.DataFrame(columns)


def _terms(scores: Scores) -> pl.Series:
    """Each row's sum, term by term. The values add up to the prediction."""
    used, ones = scores.model.used_terms, np.ones(scores.n_rows)
    names = ["intercept", *(term.name(scores.model.vocabulary) for _, term in used), "clipped to the training range"]
    by_place = [scores.coefficients(0), *(scores.coefficients(place) for place, _ in used), scores.values - scores.sums]
    coefficients = np.column_stack(by_place)
    inputs = np.column_stack([ones, *(scores.inputs(term) for _, term in used), ones])
    is_item = np.array([False, *(term.item_id is not None for _, term in used), False])
    shown = (coefficients != 0) & ~(is_item & (inputs == 0))
    flat = pl.DataFrame(
        {
            "term": pl.Series(names).gather(np.nonzero(shown)[1]),
            "coefficient": coefficients[shown],
            "input": inputs[shown],
            "value": coefficients[shown] * inputs[shown],
        }
    )
    return lists_of(flat.to_struct(), shown.sum(axis=1))


def _fuzzy_weights(scores: Scores) -> pl.Series:
    """Empty for a row that matched a rule."""
    assert scores.model.fuzzy is not None
    rule_ids = scores.model.fuzzy.rules + 1
    flat = pl.DataFrame({"rule_id": np.tile(rule_ids, len(scores.unmatched)), "weight": scores.fuzzy_weights.ravel()})
    return lists_of(flat.to_struct(), (scores.rules < 0) * len(rule_ids))
