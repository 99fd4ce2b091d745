-- Inputs: candidates, item_bitmaps, and a batch number. Runs once per batch, which bounds the bitmaps in memory.
-- A row of counts is the number of source rows that have an antecedent and a class.
INSERT INTO counts
WITH prefix_items AS (
    SELECT prefix, last_items, unnest(prefix) AS item FROM candidates WHERE batch = ?
),
prefix_bitmaps AS (
    SELECT prefix, any_value(last_items) AS last_items, class_id, block, bit_and(bits) AS prefix_bits
    FROM prefix_items JOIN item_bitmaps USING (item)
    GROUP BY prefix, class_id, block
),
extensions AS (
    SELECT prefix, unnest(last_items) AS item, class_id, block, prefix_bits FROM prefix_bitmaps
)
SELECT list_append(prefix, item), class_id, sum(bit_count(prefix_bits & bits) * bit_weight)
FROM extensions JOIN item_bitmaps USING (item, class_id, block)
GROUP BY prefix, item, class_id;
