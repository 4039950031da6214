"""Where the parts of `LearnedKernelClassifier` and `LearnedKernelRegressor` are."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="LearnedKernelClassifier",
        package=__package__,
        estimator="estimator:LearnedKernelClassifier",
        model="model:LearnedKernelClassifierModel",
        verifier="verify:verify_learned_kernel",
        graph="graph:classifier_graph",
        task="classification",
        option="kernel",
        title="Learned kernel",
        search="search:SPACE",
        variants={
            "learned-kernel": {"max_iter": 5},
            "learned-kernel-centres": {"max_iter": 5, "centres": 40},
        },
    ),
    ModelSpec(
        name="LearnedKernelRegressor",
        package=__package__,
        estimator="estimator:LearnedKernelRegressor",
        model="model:LearnedKernelRegressorModel",
        verifier="verify:verify_learned_kernel",
        graph="graph:regressor_graph",
        task="regression",
        option="kernel",
        title="Learned kernel",
        search="search:SPACE",
        variants={"learned-kernel-regressor": {"max_iter": 5}},
    ),
]
