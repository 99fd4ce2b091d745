-- Inputs: packed_rows(item, column_id, class_id, block, bytes), class_minimums(class_id, min_count).
-- A row of item_bitmaps has one bit for each source row in one block of one class, set if it has the item.
CREATE TABLE item_bitmaps AS
SELECT item, class_id, block, CAST(bytes AS BIT) AS bits FROM packed_rows;
CREATE TABLE items AS SELECT DISTINCT item, column_id FROM packed_rows;
CREATE TABLE minimums AS FROM class_minimums;
CREATE TABLE rules (antecedent INTEGER[], class_id INTEGER, count BIGINT, antecedent_count BIGINT);
CREATE TABLE counts AS
SELECT [item] AS antecedent, class_id, CAST(sum(bit_count(bits)) AS BIGINT) AS count
FROM item_bitmaps
GROUP BY ALL;
