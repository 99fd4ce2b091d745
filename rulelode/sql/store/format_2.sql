-- From format 1 to 2: weights, additive models, thresholds and ranking scores.
ALTER TABLE lode.stored_runs ADD COLUMN combiner VARCHAR;
ALTER TABLE lode.stored_runs ADD COLUMN positive VARCHAR;
ALTER TABLE lode.stored_runs ADD COLUMN threshold DOUBLE;

ALTER TABLE lode.stored_items ADD COLUMN class_weights DOUBLE[];

ALTER TABLE lode.stored_rules ADD COLUMN points DOUBLE[];
ALTER TABLE lode.stored_rules ADD COLUMN antecedent_weight DOUBLE;
ALTER TABLE lode.stored_rules ADD COLUMN consequent_weight DOUBLE;
ALTER TABLE lode.stored_rules ADD COLUMN total_weight DOUBLE;
ALTER TABLE lode.stored_rules ADD COLUMN effective_rows DOUBLE;

ALTER TABLE lode.stored_itemsets ADD COLUMN total_weight DOUBLE;

ALTER TABLE lode.stored_folds ADD COLUMN roc_auc DOUBLE;
ALTER TABLE lode.stored_folds ADD COLUMN average_precision DOUBLE;
ALTER TABLE lode.stored_folds ADD COLUMN log_loss DOUBLE;

CREATE TABLE lode.stored_size_search (run VARCHAR NOT NULL, n_rules BIGINT, loss DOUBLE, chosen BOOLEAN);
