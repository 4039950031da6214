"""The `ModelSpec` of `LinearSVC`."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="LinearSVC",
        package=__package__,
        estimator="estimator:LinearSVC",
        model="model:LinearSVCModel",
        verifier="verify:verify_linear_svc",
        graph="..graph:classifier_graph",
        task="classification",
        option="linear-svm",
        title="Linear support vector machine",
        search="search:SPACE",
        variants={
            "linear-svc": {},
            "linear-svc-l1": {"penalty": "l1"},
            "linear-svc-hinge": {"loss": "hinge"},
        },
    ),
]
