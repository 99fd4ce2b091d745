-- What users query. The remark after a view's name or a column becomes its comment in the database.

CREATE OR REPLACE VIEW lode.runs AS  -- A mining run, segments, a change, a model or a comparison
SELECT
    run,  -- The name of the run
    kind,  -- rules, itemsets, segments, changes, model or comparison
    model,  -- The learner, for a model
    task,  -- classification or regression
    source,  -- The file or table that was read
    target,  -- The column that rules predict
    classes,  -- The classes, in the order of every class_counts and probabilities list
    n_rows,  -- Rows or baskets used
    n_rules,  -- Rules or segments, not counting a default; for a causal tree, its leaves
    n_itemsets,  -- Itemsets, in a run of itemsets
    CASE WHEN kind = 'model' THEN coalesce(combiner, 'first match') END AS combiner,  -- How rules decide: first match, or sum
    positive,  -- The class of interest, if one was named or a threshold set
    threshold,  -- A row gets the positive class if its probability is at least this
    settings,  -- The options, as JSON
    created_at,  -- When the run was stored, in UTC
    read_plan,  -- How the source was read, as JSON
    engine,  -- The engine that counted: sql, bitmap or spark
FROM lode.stored_runs;

CREATE OR REPLACE VIEW lode.columns AS  -- A source column as a run read it, with its bins or categories
SELECT
    run,  -- The name of the run
    name AS column_name,  -- The name in the source
    side,  -- input, or output for the target
    kind,  -- number, date, category or basket; or the hour, weekday or month of a date
    cuts,  -- The edges between bins; dates are microseconds since 1970
    categories,  -- The categories seen in training
    has_missing,  -- Whether a training row lacked a value
FROM lode.stored_columns;

CREATE OR REPLACE VIEW lode.items AS  -- A condition on one column, or a class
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
    list_sum(class_weights) AS weight,  -- Their summed weight, in a weighted run on a table
    predicate,  -- The item as a SQL condition on the source table
    minimum,  -- In a CRQAR model, the least training value in a range
    maximum,  -- The greatest one
    mean,  -- Their mean
    spread,  -- Their standard deviation, and at least 0.05 of the whole column's
FROM lode.stored_items JOIN lode.stored_columns USING (run, column_id);

CREATE OR REPLACE VIEW lode.atomic_rules AS  -- An input item with a class, whatever the thresholds
WITH pairs AS (
    SELECT
        run, item_id, label, n_rows, i.count AS antecedent_count, unnest(classes) AS class,
        unnest(i.class_counts) AS count, unnest(class_weights) AS weight, list_sum(class_weights) AS antecedent_weight,
        (SELECT sum(list_sum(o.class_weights)) FROM lode.stored_items o JOIN lode.stored_columns c USING (run, column_id)
         WHERE o.run = i.run AND c.side = 'output') AS total_weight
    FROM lode.stored_items i
    JOIN lode.stored_columns USING (run, column_id)
    JOIN lode.stored_runs USING (run)
    WHERE side = 'input' AND target IS NOT NULL
)
SELECT
    run,  -- The name of the run
    item_id,  -- The item
    label,  -- How the item reads
    class,  -- The class
    count,  -- Rows with both
    $support AS support,  -- count as a share of all rows
    $confidence AS confidence,  -- count as a share of the rows with the item
    weight,  -- The summed weight of the rows in count, if any; the shares are then of weights
FROM pairs;

-- One row, so that DuckDB treats its lists as constants. Joining each run's list would copy it for every rule.
CREATE OR REPLACE VIEW lode.item_lookup AS  -- Internal: the items of all runs in one list, for decoding ids
SELECT
    (SELECT list(label ORDER BY run, item_id) FROM lode.stored_items) AS labels,  -- Every label
    (SELECT list(predicate ORDER BY run, item_id) FROM lode.stored_items) AS predicates,  -- Every predicate
    map(list(run), list(first)) AS firsts,  -- Where in those lists each run starts
FROM (
    SELECT run, CAST(sum(count(*)) OVER (ORDER BY run) - count(*) + 1 AS BIGINT) AS first
    FROM lode.stored_items GROUP BY run
);

CREATE OR REPLACE VIEW lode.rules AS  -- A rule. The default of a model is its last rule, with an empty antecedent. In a list, it counts the rows that reach it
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
    $coverage AS coverage,  -- antecedent_count as a share of all rows
    $leverage AS leverage,  -- Support minus what independence would give
    $conviction AS conviction,  -- How much more often independence would make it wrong; infinite if it never is
    $jaccard AS jaccard,  -- Rows with both sides over rows with either
    $cosine AS cosine,  -- The geometric mean of the confidences in the two directions
    $kulczynski AS kulczynski,  -- The mean of the confidences in the two directions
    $odds_ratio AS odds_ratio,  -- The odds of the consequent with the antecedent over those without
    $certainty AS certainty,  -- The share of the way from the base rate to 1 that confidence goes
    $zhang AS zhang,  -- Zhang's metric: from -1 for exclusion, through 0 for independence, to 1
    $chi_squared AS chi_squared,  -- Pearson's statistic for the 2x2 table, with no continuity correction
    improvement,  -- With --min-improvement, confidence minus that of the best sub-rule
    p_value,  -- With --max-p-value, Fisher's exact test after the correction
    n_rows,  -- All rows of the run, or of the group
    coalesce(nullif(array_to_string(list_select(predicates, lefts), ' AND '), ''), default_predicate, 'true') AS predicate,  -- The rows in antecedent_count, as a SQL condition on the source table
    class_counts,  -- In a model, the rows that the probabilities rest on, by class
    probabilities,  -- In a model, what the rule gives each class
    points,  -- In an additive model, what the rule adds to each class
    weight,  -- The summed weight of the rows in count, if rows have weights; the measures are then of weights
    antecedent_weight,  -- Of the rows in antecedent_count
    consequent_weight,  -- Of the rows in consequent_count
    total_weight,  -- Of the rows in n_rows
    group_value,  -- The group that the rule was mined in, if any
FROM positioned;

CREATE OR REPLACE VIEW lode.itemsets AS  -- A set of items that occur together
WITH placed AS (
    SELECT *, firsts[run] AS first FROM lode.stored_itemsets, lode.item_lookup
),
positioned AS (
    SELECT *, list_transform(item_ids, lambda id: id + first) AS places FROM placed
)
SELECT
    run,  -- The name of the run
    itemset_id,  -- Its place in the result, from 1
    list_select(labels, places) AS items,  -- The items, in item order
    len(item_ids) AS length,  -- How many there are
    count,  -- Baskets that hold them all
    $support AS support,  -- count as a share of all baskets
    n_rows,  -- All baskets of the run, or of the group
    array_to_string(list_select(predicates, places), ' AND ') AS predicate,  -- The itemset as a SQL condition on the source table
    weight,  -- The summed weight of the baskets in count, if they have weights; support is then of weights
    total_weight,  -- Of the baskets in n_rows
    group_value,  -- The group that it was mined in, if any
FROM positioned;

CREATE OR REPLACE VIEW lode.segments AS  -- Rows in which the rate of a class or the mean of a number stands out
WITH placed AS (
    SELECT *, firsts[run] AS first FROM lode.stored_segments, lode.item_lookup
)
SELECT
    run,  -- The name of the run
    rule_id,  -- Its place in the list, from 1
    list_select(labels, list_transform(antecedent_ids, lambda id: id + first)) AS antecedent,  -- The conditions
    class,  -- The class whose rate is measured; NULL for a number
    "rows",  -- Source rows that meet the conditions
    mean,  -- Their mean or rate
    overall,  -- That of all the rows of the run, or of the group
    new_rows,  -- Those of its rows that no earlier segment of its class and group matches
    new_mean,  -- Their mean or rate
    covered,  -- The share of the class, or of the sum of the values above 0, that the list holds down to here
    covered_rows,  -- The share of the rows that it holds down to here
    quality,  -- What the search maximised, on the rows that it saw
    holdout_mean,  -- The mean or rate of its held-out rows
    lower,  -- The lower end of the 95% interval of that
    upper,  -- Its upper end
    p_value,  -- From the held-out rows, corrected for the number of segments
    predicate,  -- Its rows as a SQL condition on the source table, where the target is not missing
    n_rows,  -- All rows of the run, or of the group
    weight,  -- The summed weight of its rows, if they have weights; means and shares are then weighted
    group_value,  -- The group that it was found in, if any
FROM placed;

CREATE OR REPLACE VIEW lode.changes AS  -- A part of a change: a segment, everything else, or a basket's item or rule
SELECT
    run,  -- The name of the run
    rule_id,  -- Its place in the list, from 1. The first segment that a row matches takes it
    antecedent,  -- The conditions or items; empty for everything else
    consequent,  -- For baskets, what follows; empty for an item
    rows_before,  -- Its rows or baskets before
    rows_after,  -- And after
    "before",  -- Its mean, sum, ratio, share of rows or support before
    "after",  -- And after
    contribution,  -- Its part of the change
    rate_effect,  -- The part of that from its own mean moving
    mix_effect,  -- The part from there being more or fewer such rows
    lift_before,  -- For a basket rule, its lift before
    lift_after,  -- And after
    p_value,  -- Corrected for the number of tests
    predicate,  -- Its rows as a SQL condition on either source; for baskets, those with the antecedent
FROM lode.stored_changes;

CREATE OR REPLACE VIEW lode.baseline AS  -- How the score or an input of a model was spread in its training rows
SELECT
    run,  -- The name of the run
    name AS column_name,  -- The input; NULL for the score
    b.cuts AS cuts,  -- For numbers, the upper edges of the bins. An input's first and last enclose its range
    list_transform(codes, lambda code: coalesce(categories, classes)[code + 1]) AS categories,  -- Those that have a bin
    counts,  -- Sampled rows in each bin, then with any other category, then missing
FROM lode.stored_baseline b JOIN lode.stored_runs USING (run) LEFT JOIN lode.stored_columns USING (run, column_id);

CREATE OR REPLACE VIEW lode.coverage AS  -- A step in building a rule list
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

CREATE OR REPLACE VIEW lode.header AS  -- An item of a model, in the order that the prefix tree tests them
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
    minimum,  -- The least training value in an interval
    maximum,  -- The greatest training value in an interval
    mean,  -- The mean of an interval, for fuzzy inference
    spread,  -- The standard deviation of an interval, for fuzzy inference
FROM lode.stored_header h JOIN lode.stored_items USING (run, item_id);

CREATE OR REPLACE VIEW lode.tree_nodes AS  -- A node of the prefix tree of a model
SELECT
    run,  -- The name of the run
    node_id,  -- Numbered level by level; the root is 0
    parent_id,  -- NULL at the root
    depth,  -- Conditions on the path from the root
    serial,  -- The header entry that it tests; NULL at the root
    rule_id,  -- The rule that ends here, if any
FROM lode.stored_tree_nodes;

CREATE OR REPLACE VIEW lode.coefficients AS  -- A term of what a rule gives. A term with no row has the coefficient 0
WITH pointed AS (
    SELECT run, rule_id, unnest(classes) AS term, unnest(points) AS value
    FROM lode.stored_rules JOIN lode.stored_runs USING (run) WHERE points IS NOT NULL
),
terms AS (
    FROM lode.stored_coefficients JOIN lode.stored_terms USING (run, term_id)
    UNION ALL BY NAME FROM pointed WHERE value <> 0
)
SELECT
    run,  -- The name of the run
    rule_id,  -- The rule; NULL for the plain line through all training rows
    term,  -- intercept, a numeric column, an item that counts as 1 where it holds, or a class that gets points
    value,  -- The coefficient, in the units of the columns
    minimum,  -- A smaller number is raised to this
    maximum,  -- A larger number is lowered to this
    median,  -- A missing number is taken as this
FROM terms;

CREATE OR REPLACE VIEW lode.rule_errors AS  -- How a regressor does on the training rows that match a rule
SELECT
    run,  -- The name of the run
    rule_id,  -- The rule
    mean_error,  -- The mean of actual minus predicted
    rmse,  -- The root of the mean squared error
FROM lode.stored_rule_errors;

CREATE OR REPLACE VIEW lode.causal_nodes AS  -- A node of a causal tree
SELECT
    run,  -- The name of the run
    node_id,  -- Numbered level by level; the root is 0
    parent_id,  -- NULL at the root
    depth,  -- Conditions on the path from the root
    label,  -- The item that leads here from the parent
    rule_id,  -- The rule for a leaf, or for unseen values at an inner node
    class,  -- The majority class
    n_rows,  -- Training rows that reach it
    is_leaf,  -- Whether it has no children
    noise,  -- At a determining value, the minority rows that were set aside
FROM lode.stored_causal_nodes;

CREATE OR REPLACE VIEW lode.noise AS  -- The training rows that a leaf of a causal tree set aside
SELECT
    run,  -- The name of the run
    node_id,  -- The leaf
    rule_id,  -- Its rule
    noise AS n_rows,  -- How many rows
    r.predicate || ' AND NOT (' || i.predicate || ')' AS predicate,  -- A SQL condition that selects them from the source table
FROM lode.stored_causal_nodes
JOIN lode.rules r USING (run, rule_id)
JOIN (SELECT run, predicate, "values"[1] AS label FROM lode.items WHERE side = 'output') i USING (run)
WHERE noise > 0 AND i.label = r.class;

CREATE OR REPLACE VIEW lode.degrees AS  -- A column that could split an inner node of a causal tree
SELECT
    run,  -- The name of the run
    node_id,  -- The node
    column_name,  -- The column
    degree,  -- The share of the rows that are majority rows of its determining values
    entropy,  -- The class entropy left after splitting on it, in bits
    chosen,  -- Whether the node was split on it
FROM lode.stored_degrees;

CREATE OR REPLACE VIEW lode.alpha_search AS  -- A value of alpha, cross-validated inside the training rows
SELECT
    run,  -- The name of the run
    alpha,  -- The majority share that a determining value must exceed
    accuracy,  -- Over all held-out rows
    n_rules,  -- Leaves, as the mean of the folds
    chosen,  -- Whether the model uses it
FROM lode.stored_alpha_search;

CREATE OR REPLACE VIEW lode.size_search AS  -- A size of an additive model, cross-validated inside the training rows
SELECT
    run,  -- The name of the run
    n_rules,  -- Rules besides the base
    loss,  -- On held-out rows: the Brier score, or the mean squared error
    chosen,  -- Whether the model has this size
FROM lode.stored_size_search;

CREATE OR REPLACE VIEW lode.folds AS  -- One model of a comparison, on one fold
SELECT
    run,  -- The name of the run
    source,  -- The file or table
    model,  -- The model with its settings, or a baseline
    sample,  -- The fraction or number of the training rows that was asked for; NULL for all
    repeat,  -- Which shuffle, from 1
    fold,  -- Which fold, from 1
    train_rows,  -- Rows that it was trained on
    test_rows,  -- Rows that it was measured on
    accuracy,  -- The share of rows that are right
    balanced_accuracy,  -- The mean recall of the classes that occur
    precision,  -- The mean over classes
    recall,  -- The mean over classes
    f1,  -- The mean over classes
    roc_auc,  -- Of the positive class, or the mean over classes
    average_precision,  -- Of the positive class, or the mean over classes
    log_loss,  -- The mean of minus the logarithm of the probability of the true class
    rmse,  -- The root of the mean squared error
    mae,  -- The mean absolute error
    r2,  -- The share of the variance that is explained
    n_rules,  -- Rules, not counting a default
    fit_seconds,  -- Time to learn the bins and the model
FROM lode.stored_folds;

CREATE OR REPLACE VIEW lode.duels AS  -- One model of a comparison against another, on one source
SELECT
    run,  -- The name of the run
    source,  -- The file or table
    model,  -- The model
    other,  -- Its opponent
    difference,  -- Its score minus that of the opponent
    p_value,  -- From a paired t-test, corrected for overlapping folds
    outcome,  -- win, tie or loss, at 0.95
FROM lode.stored_duels;

CREATE OR REPLACE VIEW lode.disagreements AS  -- A segment in which two trained models disagree more than elsewhere
SELECT
    run,  -- The name of the run
    model,  -- The first model
    other,  -- The other one
    rule_id,  -- Its place in the list, from 1
    antecedent,  -- The conditions
    "rows",  -- Rows that meet them
    mean,  -- The share of those with different classes, or the mean distance between the predictions
    overall,  -- That of all the rows
    covered,  -- The share of all the disagreement that the list holds down to here
    p_value,  -- From held-out rows
    predicate,  -- Its rows as a SQL condition on the source table
    prediction,  -- The first model's mean there, or its class in the commonest disagreement
    other_prediction,  -- The other's
FROM lode.stored_disagreements;

CREATE OR REPLACE VIEW lode.rule_matches AS  -- A rule of a trained model, with the rule of another that is most like it
SELECT
    run,  -- The name of the run
    model,  -- The model
    other,  -- The other one
    rule_id,  -- The rule
    text,  -- It as a sentence
    "rows",  -- Rows that meet its conditions
    other_rule_id,  -- The rule of the other that shares most of them; NULL if none shares any
    other_text,  -- That as a sentence
    overlap,  -- Rows that meet both over rows that meet either
FROM lode.stored_rule_matches;
