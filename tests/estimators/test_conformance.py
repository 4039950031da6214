"""scikit-learn's own checks. Every estimator joins the list."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from separatrix import SVC

ESTIMATORS = [
    SVC(),
    SVC(kernel="linear"),
    SVC(kernel="precomputed"),
    SVC(kernel="laplacian"),
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_check(estimator, check):
    check(estimator)
