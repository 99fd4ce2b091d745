-- Input: given(value, ...), each partition's counts of a column's values. A row is one value, with its counts over all.
SELECT value, CAST(sum(COLUMNS(* EXCLUDE (value))) AS BIGINT) FROM given GROUP BY value $ordering;
