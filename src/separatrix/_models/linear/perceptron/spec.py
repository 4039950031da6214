"""The `ModelSpec` of `Perceptron`."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="Perceptron",
        package=__package__,
        estimator="estimator:Perceptron",
        model="model:PerceptronModel",
        verifier="verify:verify_perceptron",
        graph="..graph:classifier_graph",
        task="classification",
        option="perceptron",
        title="Perceptron",
        search="search:SPACE",
        variants={"perceptron": {"max_iter": 30}, "perceptron-lp": {"solver": "lp"}},
    ),
]
