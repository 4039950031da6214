"""The `ModelSpec` of `LeastSquaresClassifier`."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="LeastSquaresClassifier",
        package=__package__,
        estimator="estimator:LeastSquaresClassifier",
        model="model:LeastSquaresModel",
        verifier="verify:verify_least_squares",
        graph="..graph:classifier_graph",
        task="classification",
        option="least-squares",
        title="Least squares",
        search="search:SPACE",
        variants={"least-squares": {}, "least-squares-ridge": {"alpha": 1.0}},
    ),
]
