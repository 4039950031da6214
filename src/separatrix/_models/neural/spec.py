"""The `ModelSpec` of `MLPClassifier` and `MLPRegressor`."""

from separatrix._models.spec import ModelSpec

_SMOOTH = {"hidden_layer_sizes": 3, "activation": "tanh", "alpha": 1.0}
_QUICK = {"hidden_layer_sizes": 20, "learning_rate_init": 0.02, "max_iter": 60}
_EMBEDDED = {**_QUICK, "embedding_size": 2, "average": True}

SPECS = [
    ModelSpec(
        name="MLPClassifier",
        package=__package__,
        estimator="estimators:MLPClassifier",
        model="model:MLPClassifierModel",
        verifier="verify:verify_network",
        graph="graph:classifier_graph",
        task="classification",
        option="mlp",
        title="Neural network",
        search="search:CLASSIFIER_SPACE",
        variants={
            "mlp": _QUICK,
            "mlp-embedded": _EMBEDDED,
            "mlp-newton": {"solver": "newton", "max_iter": 20, **_SMOOTH},
        },
    ),
    ModelSpec(
        name="MLPRegressor",
        package=__package__,
        estimator="estimators:MLPRegressor",
        model="model:MLPRegressorModel",
        verifier="verify:verify_network",
        graph="graph:regressor_graph",
        task="regression",
        option="mlp",
        title="Neural network",
        search="search:REGRESSOR_SPACE",
        variants={
            "mlp-regressor": _QUICK,
            "mlp-regressor-lbfgs": {"solver": "lbfgs", "max_iter": 30, **_SMOOTH},
        },
    ),
]
