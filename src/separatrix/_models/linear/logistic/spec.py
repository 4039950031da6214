"""Where the parts of `LogisticRegression` and `LogisticRegressionCV` are."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="LogisticRegression",
        package=__package__,
        estimator="estimator:LogisticRegression",
        model="model:LogisticModel",
        verifier="verify:verify_logistic",
        graph="..graph:classifier_graph",
        task="classification",
        option="logistic",
        title="Logistic regression",
        search="search:SPACE",
        variants={"logistic": {}, "logistic-l1": {"l1_ratio": 1}},
    ),
    ModelSpec(
        name="LogisticRegressionCV",
        package=__package__,
        estimator="cross_validated:LogisticRegressionCV",
        model="model:LogisticCVModel",
        verifier="verify:verify_logistic_cv",
        graph="..graph:classifier_graph",
        variants={"logistic-cv": {"Cs": (0.1, 1.0), "cv": 2}},
    ),
]
