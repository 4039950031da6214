"""Where the parts of `AdditiveClassifier` and `AdditiveRegressor` are."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name=f"Additive{kind.title()}",
        package=__package__,
        estimator=f"estimator:Additive{kind.title()}",
        model=f"model:Additive{kind.title()}Model",
        verifier="verify:verify_additive",
        graph=f"graph:{kind}_graph",
        task=task,
        option="additive",
        title="Additive model",
        search="search:SPACE",
        variants={f"additive-{kind}": {}},
    )
    for kind, task in (("classifier", "classification"), ("regressor", "regression"))
]
