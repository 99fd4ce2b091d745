-- Input: counts(antecedent, class_id, count) for antecedents of length $length.
-- A row of supported is an antecedent and a class that are frequent together.
CREATE OR REPLACE TABLE supported AS
SELECT antecedent, class_id, count, CAST(sum(count) OVER (PARTITION BY antecedent) AS BIGINT) AS antecedent_count
FROM counts JOIN minimums USING (class_id)
QUALIFY count >= min_count;
CREATE OR REPLACE TABLE frequent AS
SELECT DISTINCT antecedent, antecedent[:-2] AS prefix, item AS last_item, column_id AS last_column
FROM supported JOIN items ON item = antecedent[-1];
