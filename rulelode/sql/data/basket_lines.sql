-- Input: given, a row for each line of a basket. The same rows come back, with each basket's together and in order.
SELECT * REPLACE ($typed_keys) FROM given ORDER BY $ordering;
