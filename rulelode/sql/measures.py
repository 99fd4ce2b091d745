"""Each measure of a rule, defined once from its counts. DuckDB's views and Polars' frames both run this text.

Division follows IEEE 754 in both, so x / 0 is infinite. 0 / 0 is NaN, which each then turns into NULL.
"""

_COUNTS = {
    "both": "count",
    "left": "antecedent_count",
    "right": "consequent_count",
    "all": "n_rows",
    "only_left": "antecedent_count - count",
    "only_right": "consequent_count - count",
    "neither": "n_rows - antecedent_count - consequent_count + count",
}
_EXCESS = "({both} * {all} - {left} * {right})"  # over what independence would give, times all rows

_FORMULAS = {
    "support": "{both} / {all}",
    "confidence": "{both} / {left}",
    "lift": "{both} * {all} / ({left} * {right})",
    "coverage": "{left} / {all}",
    "leverage": _EXCESS + " / ({all} * {all})",
    "conviction": "{left} * ({all} - {right}) / ({only_left} * {all})",
    "jaccard": "{both} / ({left} + {only_right})",
    "cosine": "{both} / SQRT({left} * {right})",
    "kulczynski": "({both} / {left} + {both} / {right}) / 2",
    "odds_ratio": "{both} * {neither} / ({only_left} * {only_right})",
    "certainty": _EXCESS + " / ({left} * ({all} - {right}))",
    "zhang": _EXCESS + " / GREATEST({both} * ({all} - {left}), {left} * {only_right})",
    "chi_squared": "{all} * "
    + f"{_EXCESS} * {_EXCESS}"
    + " / ({left} * {right} * ({all} - {left}) * ({all} - {right}))",
}

MEASURES = {
    name: formula.format_map({count: f"CAST({text} AS DOUBLE)" for count, text in _COUNTS.items()})
    for name, formula in _FORMULAS.items()
}
MAIN_MEASURES = ("support", "confidence", "lift")
