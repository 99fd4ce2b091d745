-- The stored tables of format 1, which later formats change. Item lists are item ids, which the views decode.
CREATE SCHEMA IF NOT EXISTS lode;

CREATE TABLE lode.stored_runs (
    run VARCHAR NOT NULL, kind VARCHAR NOT NULL, model VARCHAR, task VARCHAR, source VARCHAR, target VARCHAR,
    classes VARCHAR[], n_rows BIGINT, n_rules BIGINT, n_itemsets BIGINT, settings JSON, created_at TIMESTAMP
);
CREATE TABLE lode.stored_columns (
    run VARCHAR NOT NULL, column_id INTEGER, side VARCHAR, name VARCHAR, kind VARCHAR, value_type VARCHAR,
    categories VARCHAR[], cuts DOUBLE[], has_missing BOOLEAN
);
CREATE TABLE lode.stored_items (
    run VARCHAR NOT NULL, item_id INTEGER, column_id INTEGER, label VARCHAR, operator VARCHAR, "values" VARCHAR[],
    lower DOUBLE, upper DOUBLE, count BIGINT, class_counts BIGINT[], predicate VARCHAR,
    minimum DOUBLE, maximum DOUBLE, mean DOUBLE, spread DOUBLE
);
CREATE TABLE lode.stored_rules (
    run VARCHAR NOT NULL, rule_id BIGINT, antecedent_ids INTEGER[], consequent_ids INTEGER[], class VARCHAR,
    count BIGINT, antecedent_count BIGINT, consequent_count BIGINT, n_rows BIGINT, weight DOUBLE,
    group_value VARCHAR, class_counts BIGINT[], probabilities DOUBLE[], improvement DOUBLE, p_value DOUBLE
);
CREATE TABLE lode.stored_itemsets (
    run VARCHAR NOT NULL, itemset_id BIGINT, item_ids INTEGER[], count BIGINT, n_rows BIGINT, weight DOUBLE,
    group_value VARCHAR
);
CREATE TABLE lode.stored_coverage (
    run VARCHAR NOT NULL, step INTEGER, rule_id BIGINT, round INTEGER, antecedent VARCHAR[], class VARCHAR,
    covered BIGINT, class_counts BIGINT[], default_class VARCHAR, total_errors BIGINT
);
CREATE TABLE lode.stored_header (
    run VARCHAR NOT NULL, serial INTEGER, side VARCHAR, item_id INTEGER, count BIGINT, importance DOUBLE
);
CREATE TABLE lode.stored_tree_nodes (
    run VARCHAR NOT NULL, node_id INTEGER, parent_id INTEGER, depth INTEGER, serial INTEGER, rule_id BIGINT
);
CREATE TABLE lode.stored_terms (
    run VARCHAR NOT NULL, term_id INTEGER, term VARCHAR, column_id INTEGER, item_id INTEGER, minimum DOUBLE,
    maximum DOUBLE, median DOUBLE
);
CREATE TABLE lode.stored_coefficients (run VARCHAR NOT NULL, rule_id BIGINT, term_id INTEGER, value DOUBLE);
CREATE TABLE lode.stored_causal_nodes (
    run VARCHAR NOT NULL, node_id INTEGER, parent_id INTEGER, depth INTEGER, label VARCHAR, rule_id BIGINT,
    class VARCHAR, n_rows BIGINT, is_leaf BOOLEAN, noise BIGINT
);
CREATE TABLE lode.stored_degrees (
    run VARCHAR NOT NULL, node_id INTEGER, column_name VARCHAR, degree DOUBLE, entropy DOUBLE, chosen BOOLEAN
);
CREATE TABLE lode.stored_alpha_search (
    run VARCHAR NOT NULL, alpha DOUBLE, accuracy DOUBLE, n_rules DOUBLE, chosen BOOLEAN
);
CREATE TABLE lode.stored_folds (
    run VARCHAR NOT NULL, source VARCHAR, model VARCHAR, sample DOUBLE, repeat INTEGER, fold INTEGER,
    train_rows BIGINT, test_rows BIGINT, accuracy DOUBLE, balanced_accuracy DOUBLE, precision DOUBLE, recall DOUBLE,
    f1 DOUBLE, rmse DOUBLE, mae DOUBLE, r2 DOUBLE, n_rules BIGINT, fit_seconds DOUBLE
);
CREATE TABLE lode.stored_duels (
    run VARCHAR NOT NULL, source VARCHAR, model VARCHAR, other VARCHAR, difference DOUBLE, p_value DOUBLE,
    outcome VARCHAR
);
