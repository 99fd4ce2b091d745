-- What users query. The remark after a view's name or a column becomes its comment in the database.

CREATE VIEW lode.runs AS  -- A mining run or a model
SELECT
    run,  -- The name of the run
    kind,  -- rules or model
    model,  -- The learner, for a model
    source,  -- The file or table that was read
    target,  -- The column that rules predict
    classes,  -- The classes, in the order of every class_counts and probabilities list
    n_rows,  -- Rows used
    n_rules,  -- Rules, not counting a default
    settings,  -- The options, as JSON
    created_at,  -- When the run was stored, in UTC
FROM lode.stored_runs;

CREATE VIEW lode.columns AS  -- A source column as a run read it, with its bins or categories
SELECT
    run,  -- The name of the run
    name AS column_name,  -- The name in the source
    side,  -- input, or output for the target
    kind,  -- number, date, category or basket
    cuts,  -- The edges between bins; dates are microseconds since 1970
    categories,  -- The categories seen in training
    has_missing,  -- Whether a training row lacked a value
FROM lode.stored_columns;

CREATE VIEW lode.items AS  -- A condition on one column, or a class
SELECT
    run,  -- The name of the run
    item_id,  -- Its place in item order, from 0
    label,  -- How it reads in rules
    name AS column_name,  -- The column it tests
    side,  -- input, or output for a class
    operator,  -- in, not in, range or missing
    "values",  -- The categories that in and not in list
    lower,  -- A range holds values above this; NULL is open
    upper,  -- A range holds values up to and including this; NULL is open
    count,  -- Rows that meet it
    predicate,  -- The item as a SQL condition on the source table
FROM lode.stored_items JOIN lode.stored_columns USING (run, column_id);

CREATE VIEW lode.atomic_rules AS  -- An input item with a class, whatever the thresholds
WITH pairs AS (
    SELECT
        run, item_id, label, n_rows, i.count AS antecedent_count, unnest(classes) AS class,
        unnest(i.class_counts) AS count
    FROM lode.stored_items i
    JOIN lode.stored_columns USING (run, column_id)
    JOIN lode.stored_runs USING (run)
    WHERE side = 'input'
)
SELECT
    run,  -- The name of the run
    item_id,  -- The item
    label,  -- How the item reads
    class,  -- The class
    count,  -- Rows with both
    $support AS support,  -- count as a share of all rows
    $confidence AS confidence,  -- count as a share of the rows with the item
FROM pairs;

-- One row, so that DuckDB treats its lists as constants. Joining each run's list would copy it for every rule.
CREATE VIEW lode.item_lookup AS  -- Internal: the items of all runs in one list, for decoding ids
SELECT
    (SELECT list(label ORDER BY run, item_id) FROM lode.stored_items) AS labels,  -- Every label
    (SELECT list(predicate ORDER BY run, item_id) FROM lode.stored_items) AS predicates,  -- Every predicate
    map(list(run), list(first)) AS firsts,  -- Where in those lists each run starts
FROM (
    SELECT run, CAST(sum(count(*)) OVER (ORDER BY run) - count(*) + 1 AS BIGINT) AS first
    FROM lode.stored_items GROUP BY run
);

CREATE VIEW lode.rules AS  -- A rule. The default of a model is its last rule, with an empty antecedent
WITH placed AS (
    SELECT *, firsts[run] AS first FROM lode.stored_rules, lode.item_lookup
),
positioned AS (
    SELECT
        *,
        list_transform(antecedent_ids, lambda id: id + first) AS lefts,
        list_transform(consequent_ids, lambda id: id + first) AS rights
    FROM placed
)
SELECT
    run,  -- The name of the run
    rule_id,  -- Its place in rule order, from 1
    list_select(labels, lefts) AS antecedent,  -- The conditions
    list_select(labels, rights) AS consequent,  -- What follows
    class,  -- The class it predicts
    count,  -- Rows with the antecedent and the consequent
    antecedent_count,  -- Rows with the antecedent
    consequent_count,  -- Rows with the consequent
    $support AS support,  -- count as a share of all rows
    $confidence AS confidence,  -- count as a share of antecedent_count
    $lift AS lift,  -- Confidence over the share of rows with the consequent
    coalesce(nullif(array_to_string(list_select(predicates, lefts), ' AND '), ''), 'true') AS predicate,  -- The antecedent as a SQL condition on the source table
    probabilities,  -- In a model, what the rule gives each class
    weight,  -- The summed weight of the rows in count, if rows have weights
    group_value,  -- The group that the rule was mined in, if any
FROM positioned;

CREATE VIEW lode.coverage AS  -- A step in building a rule list
SELECT
    run,  -- The name of the run
    step,  -- Its place in the list, from 1
    rule_id,  -- The rule in the model; NULL for a step past the cut
    round,  -- The pass over the rows that chose it
    antecedent,  -- The conditions
    class,  -- The class it predicts
    covered,  -- Rows that it is the first to match
    class_counts,  -- Those rows by class
    default_class,  -- The default if the list ended here
    total_errors,  -- Training errors if the list ended here
FROM lode.stored_coverage;

CREATE VIEW lode.header AS  -- An item of a model, in the order that the prefix tree tests them
SELECT
    run,  -- The name of the run
    serial,  -- Its place in the header table, from 1
    side,  -- input or output
    item_id,  -- The item
    label,  -- How the item reads
    h.count AS count,  -- Rules that hold it
    importance,  -- Its summed lift with the items of the other side, over the rules
    lower,  -- The lower edge of an interval
    upper,  -- The upper edge of an interval
    mean,  -- The mean of an interval, for fuzzy inference
    spread,  -- The standard deviation of an interval, for fuzzy inference
FROM lode.stored_header h JOIN lode.stored_items USING (run, item_id);

CREATE VIEW lode.tree_nodes AS  -- A node of the prefix tree of a model
SELECT
    run,  -- The name of the run
    node_id,  -- Numbered level by level; the root is 0
    parent_id,  -- NULL at the root
    depth,  -- Conditions on the path from the root
    serial,  -- The header entry that it tests; NULL at the root
    rule_id,  -- The rule that ends here, if any
FROM lode.stored_tree_nodes;
