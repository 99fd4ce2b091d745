-- Input: frequent. The one row says how many pairs the self-join would make, so a hopeless one is never run.
WITH per_column AS (SELECT prefix, count(*) AS size FROM frequent GROUP BY prefix, last_column),
per_prefix AS (SELECT (sum(size) * sum(size) - sum(size * size)) // 2 AS pairs FROM per_column GROUP BY prefix)
SELECT coalesce(sum(pairs), 0) FROM per_prefix;
