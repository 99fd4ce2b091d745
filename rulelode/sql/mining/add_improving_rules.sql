-- Inputs: supported, with antecedents of length $length; and compared, with those one item shorter.
-- A row of compared has its own confidence, and the best of any shorter rule inside it. To be a rule, it must beat that.
CREATE OR REPLACE TABLE compared AS
WITH subsets AS (
    SELECT * EXCLUDE (dropped), antecedent[:dropped - 1] || antecedent[dropped + 1:] AS subset
    FROM supported, range(1, $length + 1) AS positions(dropped)
)
SELECT
    s.* EXCLUDE (subset), CAST(s.count AS DOUBLE) / s.antecedent_count AS confidence,
    max(greatest(shorter.confidence, shorter.best_shorter)) AS best_shorter
FROM subsets s JOIN compared shorter ON shorter.antecedent = s.subset AND shorter.class_id = s.class_id
GROUP BY ALL;
INSERT INTO rules BY NAME
SELECT * EXCLUDE (confidence) FROM compared WHERE confidence >= $min_confidence AND confidence > best_shorter;
