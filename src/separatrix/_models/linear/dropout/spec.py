"""The `ModelSpec` of `DropoutRegressor`."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="DropoutRegressor",
        package=__package__,
        estimator="estimator:DropoutRegressor",
        model="model:DropoutModel",
        verifier="verify:verify_dropout",
        graph="..graph:regressor_graph",
        variants={"dropout": {}, "dropout-steps": {"solver": "incremental", "tol": 1e-3}},
    ),
]
