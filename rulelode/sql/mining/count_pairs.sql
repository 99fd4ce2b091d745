-- Input: basket_lines(basket, item). Most pairs of items never meet, so for baskets this replaces their candidates.
-- A row of counts is the number of baskets that hold a pair.
CREATE OR REPLACE TABLE counts AS
WITH lines AS (SELECT DISTINCT basket, item FROM basket_lines)
SELECT [a.item, b.item] AS antecedent, 0 AS class_id, count(*) AS count
FROM lines a JOIN lines b ON a.basket = b.basket AND a.item < b.item
GROUP BY a.item, b.item;
