"""Where the parts of `Ridge` and `RidgeCV` are."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="Ridge",
        package=__package__,
        estimator="estimator:Ridge",
        model="model:RidgeModel",
        verifier="verify:verify_ridge",
        graph="..graph:regressor_graph",
        task="regression",
        option="ridge",
        title="Ridge regression",
        search="search:SPACE",
        variants={"ridge": {}, "ridge-unpenalised": {"alpha": 0.0}},
    ),
    ModelSpec(
        name="RidgeCV",
        package=__package__,
        estimator="cross_validated:RidgeCV",
        model="model:RidgeCVModel",
        verifier="verify:verify_ridge",
        graph="..graph:regressor_graph",
        variants={"ridge-cv": {}},
    ),
]
