"""The `ModelSpec` of `SVC`."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="SVC",
        package=__package__,
        estimator="estimator:SVC",
        model="model:SVCModel",
        verifier="verify:verify_svc",
        graph="graph:svc_graph",
        task="classification",
        option="svm",
        title="Support vector machine",
        search="search:SPACE",
        variants={
            "svc": {},
            "svc-linear": {"kernel": "linear"},
            "svc-poly": {"kernel": "poly"},
            "svc-laplacian": {"kernel": "laplacian"},
        },
    ),
]
