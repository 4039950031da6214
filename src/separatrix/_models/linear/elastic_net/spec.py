"""Where the parts of `Lasso`, `ElasticNet` and `LassoCV` are."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="Lasso",
        package=__package__,
        estimator="estimator:Lasso",
        model="model:LassoModel",
        verifier="verify:verify_elastic_net",
        graph="..graph:regressor_graph",
        task="regression",
        option="lasso",
        title="Lasso",
        search="search:SPACE",
        variants={"lasso": {"alpha": 0.01}},
    ),
    ModelSpec(
        name="ElasticNet",
        package=__package__,
        estimator="estimator:ElasticNet",
        model="model:ElasticNetModel",
        verifier="verify:verify_elastic_net",
        graph="..graph:regressor_graph",
        variants={"elastic-net": {"alpha": 0.01}},
    ),
    ModelSpec(
        name="LassoCV",
        package=__package__,
        estimator="cross_validated:LassoCV",
        model="model:LassoCVModel",
        verifier="verify:verify_elastic_net",
        graph="..graph:regressor_graph",
        variants={"lasso-cv": {"alphas": 10, "cv": 3}},
    ),
]
