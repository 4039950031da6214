"""The kernel SVM in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._storage.forms import CLASSES, Estimator, Field, Form, Record, require


def _check_svc(svc: Any, sizes: Mapping[str, int]) -> None:
    k, vectors, kernel = sizes["k"], sizes["s"], svc._kernel
    require(
        k >= 2 and sizes["r"] == k - 1 and sizes["p"] == k * (k - 1) // 2, "the number of pairs"
    )
    require(sizes["h"] == 2, "history")
    require(sizes["q"] in (0, sizes["p"]), "the number of sigmoids")
    require((svc.n_support_ >= 0).all() and svc.n_support_.sum() == vectors, "support_counts")
    require(((svc.support_ >= 0) & (svc.support_ < svc.shape_fit_[0])).all(), "support")
    require(np.array_equal(np.sort(svc._class_order), np.arange(k)), "class_order")
    require(
        kernel.name == svc.kernel and (svc._coef is None) == (kernel.name != "linear"), "kernel"
    )
    if kernel.name == "precomputed":
        require(svc.shape_fit_[0] == sizes["d"], "training_shape")
    else:
        require(svc.support_vectors_.shape == (vectors, sizes["d"]), "the shape of support_vectors")


def _check_kernel(kernel: Any) -> None:
    from separatrix._math.kernels import KINDS

    numbers = (
        0 <= kernel.gamma < np.inf and 0 <= kernel.degree < 2**31 and np.isfinite(kernel.coef0)
    )
    require(kernel.name in KINDS and numbers, "kernel")


FORMS: dict[str, Form] = {
    "Kernel": Record(
        "separatrix._math.kernels:Kernel",
        {"name": str, "gamma": float, "degree": int, "coef0": float},
        _check_kernel,
    ),
    "SVC": Estimator(
        "separatrix._estimators.svc:SVC",
        {
            "classes": CLASSES,
            "class_order": Field("_class_order", "k", "i"),
            "class_weight": Field("class_weight_", "k"),
            "kernel": Field("_kernel"),
            "support": Field("support_", "s", "i"),
            "support_counts": Field("n_support_", "k", "i"),
            "support_vectors": Field("support_vectors_", "* *"),
            "dual_coef": Field("dual_coef_", "r s"),
            "intercept": Field("intercept_", "p"),
            "coef": Field("_coef", "p d", optional=True),
            "sigmoid_a": Field("probA_", "q"),
            "sigmoid_b": Field("probB_", "q"),
            "iterations": Field("n_iter_", "p", "i"),
            "history": Field("_history", "* h", finite=False),
            "fit_status": Field("fit_status_"),
            "training_shape": Field("shape_fit_"),
        },
        _check_svc,
    ),
}
