-- Inputs: packed_rows(item, column_id, class_id, block, bit_weight, bytes),
-- class_minimums(class_id, min_count, base_rate).
-- A row of item_bitmaps has one bit for each source row in one block of one class, set if it has the item.
-- Each bit counts `bit_weight`: 1, or with weights a part of its row's weight.
CREATE TABLE item_bitmaps AS
SELECT item::INTEGER AS item, column_id, class_id, block, bit_weight, CAST(bytes AS BIT) AS bits FROM packed_rows;
CREATE TABLE items AS SELECT DISTINCT item, column_id FROM item_bitmaps;
CREATE TABLE minimums AS FROM class_minimums;
CREATE TABLE rules (antecedent INTEGER[], class_id INTEGER, count BIGINT, antecedent_count BIGINT, best_shorter DOUBLE);
CREATE TABLE compared AS
SELECT []::INTEGER[] AS antecedent, class_id, base_rate AS confidence, base_rate AS best_shorter FROM minimums;
CREATE TABLE counts AS
SELECT [item] AS antecedent, class_id, CAST(sum(bit_count(bits) * bit_weight) AS BIGINT) AS count
FROM item_bitmaps
GROUP BY ALL;
