-- The stored tables, format $version. Item lists are item ids, which the views decode.
CREATE SCHEMA IF NOT EXISTS lode;
CREATE TABLE lode.format AS SELECT $version AS version;

CREATE TABLE lode.stored_runs (
    run VARCHAR NOT NULL, kind VARCHAR NOT NULL, model VARCHAR, source VARCHAR, target VARCHAR, classes VARCHAR[],
    n_rows BIGINT, n_rules BIGINT, settings JSON, created_at TIMESTAMP
);
CREATE TABLE lode.stored_columns (
    run VARCHAR NOT NULL, column_id INTEGER, side VARCHAR, name VARCHAR, kind VARCHAR, value_type VARCHAR,
    categories VARCHAR[], cuts DOUBLE[], has_missing BOOLEAN
);
CREATE TABLE lode.stored_items (
    run VARCHAR NOT NULL, item_id INTEGER, column_id INTEGER, label VARCHAR, operator VARCHAR, "values" VARCHAR[],
    lower DOUBLE, upper DOUBLE, count BIGINT, class_counts BIGINT[], predicate VARCHAR
);
CREATE TABLE lode.stored_rules (
    run VARCHAR NOT NULL, rule_id BIGINT, antecedent_ids INTEGER[], consequent_ids INTEGER[], class VARCHAR,
    count BIGINT, antecedent_count BIGINT, consequent_count BIGINT, n_rows BIGINT, weight DOUBLE,
    group_value VARCHAR, class_counts BIGINT[], probabilities DOUBLE[]
);
CREATE TABLE lode.stored_coverage (
    run VARCHAR NOT NULL, step INTEGER, rule_id BIGINT, round INTEGER, antecedent VARCHAR[], class VARCHAR,
    covered BIGINT, class_counts BIGINT[], default_class VARCHAR, total_errors BIGINT
);
CREATE TABLE lode.stored_header (
    run VARCHAR NOT NULL, serial INTEGER, side VARCHAR, item_id INTEGER, count BIGINT, importance DOUBLE,
    mean DOUBLE, spread DOUBLE
);
CREATE TABLE lode.stored_tree_nodes (
    run VARCHAR NOT NULL, node_id INTEGER, parent_id INTEGER, depth INTEGER, serial INTEGER, rule_id BIGINT
);
