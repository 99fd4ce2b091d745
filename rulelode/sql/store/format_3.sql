-- From format 2 to 3: how a run read and counted its source, the rows that reach a list's default, a regressor's
-- errors, and segments.
ALTER TABLE lode.stored_runs ADD COLUMN read_plan JSON;
ALTER TABLE lode.stored_runs ADD COLUMN engine VARCHAR;
ALTER TABLE lode.stored_rules ADD COLUMN default_predicate VARCHAR;
CREATE TABLE lode.stored_rule_errors (run VARCHAR NOT NULL, rule_id BIGINT, mean_error DOUBLE, rmse DOUBLE);
CREATE TABLE lode.stored_segments (
    run VARCHAR NOT NULL, rule_id BIGINT, antecedent_ids INTEGER[], class VARCHAR, "rows" BIGINT, mean DOUBLE,
    overall DOUBLE, new_rows BIGINT, new_mean DOUBLE, covered DOUBLE, covered_rows DOUBLE, quality DOUBLE,
    holdout_mean DOUBLE, lower DOUBLE, upper DOUBLE, p_value DOUBLE, predicate VARCHAR, n_rows BIGINT, weight DOUBLE,
    group_value VARCHAR
);
