"""The `ModelSpec` of `LogisticRegression`."""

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
]
