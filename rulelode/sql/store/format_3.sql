-- From format 2 to 3: how a run read and counted its source, the rows that reach a list's default, and a regressor's errors.
ALTER TABLE lode.stored_runs ADD COLUMN read_plan JSON;
ALTER TABLE lode.stored_runs ADD COLUMN engine VARCHAR;
ALTER TABLE lode.stored_rules ADD COLUMN default_predicate VARCHAR;
CREATE TABLE lode.stored_rule_errors (run VARCHAR NOT NULL, rule_id BIGINT, mean_error DOUBLE, rmse DOUBLE);
