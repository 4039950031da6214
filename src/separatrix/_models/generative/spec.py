"""The `ModelSpec` of `GenerativeClassifier`."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="GenerativeClassifier",
        package=__package__,
        estimator="estimator:GenerativeClassifier",
        model="model:GenerativeModel",
        verifier="verify:verify_generative",
        graph="graph:generative_graph",
        graph_inputs="graph:graph_inputs",
        task="classification",
        option="generative",
        title="Generative model",
        search="search:SPACE",
        variants={
            "generative": {},
            "generative-per-class": {"covariance": "per-class", "shrinkage": "auto"},
            "generative-diagonal": {"diagonal": True},
            "generative-categorical": {"family": "categorical"},
        },
    ),
]
