"""Where the parts of `OneClassSVM` are."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="OneClassSVM",
        package=__package__,
        estimator="estimator:OneClassSVM",
        model="model:OneClassModel",
        verifier="..verify:verify_svm",
        graph="graph:one_class_graph",
        variants={"one-class": {}},
    ),
]
