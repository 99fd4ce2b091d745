"""Each measure of a rule, defined once from its counts. DuckDB's views and Polars' frames both run this text."""

MEASURES = {
    "support": "CAST(count AS DOUBLE) / n_rows",
    "confidence": "CAST(count AS DOUBLE) / NULLIF(antecedent_count, 0)",
    "lift": "CAST(count AS DOUBLE) * n_rows / NULLIF(CAST(antecedent_count AS DOUBLE) * consequent_count, 0)",
}
