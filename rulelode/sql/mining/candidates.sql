-- Input: frequent, the antecedents one item shorter than $length.
-- A row of candidates is a prefix, with each last item that makes an antecedent whose subsets are all frequent.
CREATE OR REPLACE TABLE candidates AS
WITH joined AS (
    SELECT a.antecedent AS prefix, b.last_item
    FROM frequent a JOIN frequent b ON a.prefix = b.prefix AND a.last_column < b.last_column
),
subsets AS (
    SELECT prefix, last_item, list_append(prefix[:dropped - 1] || prefix[dropped + 1:], last_item) AS antecedent
    FROM joined, range(1, $length) AS positions(dropped)
),
survivors AS (
    SELECT prefix, last_item
    FROM subsets SEMI JOIN frequent USING (antecedent)
    GROUP BY ALL
    HAVING count(*) = $length - 1
)
SELECT (row_number() OVER () - 1) // $prefixes_per_batch AS batch, prefix, list(last_item) AS last_items
FROM survivors
GROUP BY prefix;
DELETE FROM counts;
