-- From format 2 to 3: how a run read and counted its source, the rows that reach a list's default, a regressor's
-- errors, a model's baseline, segments, changes, and how trained models differ.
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
CREATE TABLE lode.stored_changes (
    run VARCHAR NOT NULL, rule_id BIGINT, antecedent VARCHAR[], consequent VARCHAR[], rows_before BIGINT,
    rows_after BIGINT, "before" DOUBLE, "after" DOUBLE, contribution DOUBLE, rate_effect DOUBLE, mix_effect DOUBLE,
    lift_before DOUBLE, lift_after DOUBLE, p_value DOUBLE, predicate VARCHAR
);
CREATE TABLE lode.stored_baseline (
    run VARCHAR NOT NULL, column_id BIGINT, cuts DOUBLE[], codes BIGINT[], counts BIGINT[], singles BIGINT
);
CREATE TABLE lode.stored_disagreements (
    run VARCHAR NOT NULL, model VARCHAR, other VARCHAR, rule_id BIGINT, antecedent VARCHAR[], "rows" BIGINT,
    mean DOUBLE, overall DOUBLE, covered DOUBLE, p_value DOUBLE, predicate VARCHAR, prediction VARCHAR,
    other_prediction VARCHAR
);
CREATE TABLE lode.stored_rule_matches (
    run VARCHAR NOT NULL, model VARCHAR, other VARCHAR, rule_id BIGINT, text VARCHAR, "rows" BIGINT,
    other_rule_id BIGINT, other_text VARCHAR, overlap DOUBLE
);
