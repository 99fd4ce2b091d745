from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import rulelode

ESTIMATORS = [getattr(rulelode, name)() for name in rulelode.__all__ if name.endswith(("Classifier", "Regressor"))]


def expected_failures(estimator):
    if not isinstance(estimator, rulelode.CausalTreeClassifier):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "the alpha search puts copies of a row in different folds"}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_in_other_processes(customers):
    search = GridSearchCV(
        make_pipeline(rulelode.CBAClassifier()), {"cbaclassifier__max_conditions": [1, 2]}, cv=2, n_jobs=2
    )
    search.fit(customers.drop("churned", "customer_id"), customers["churned"])
    assert search.best_params_ == {"cbaclassifier__max_conditions": 2}
