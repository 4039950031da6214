"""Where the parts of `SVR` are."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="SVR",
        package=__package__,
        estimator="estimator:SVR",
        model="model:SVRModel",
        verifier="..verify:verify_svm",
        graph="graph:svr_graph",
        task="regression",
        option="svm",
        title="Support vector regression",
        search="search:SPACE",
        variants={"svr": {}, "svr-linear": {"kernel": "linear"}},
    ),
]
