"""The `ModelSpec` of `MinimumNormRegressor`."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="MinimumNormRegressor",
        package=__package__,
        estimator="estimator:MinimumNormRegressor",
        model="model:MinimumNormModel",
        verifier="verify:verify_minimum_norm",
        graph="..graph:regressor_graph",
        variants={
            "minimum-norm": {},
            "minimum-norm-steps": {"solver": "incremental", "fit_intercept": True},
        },
    ),
]
