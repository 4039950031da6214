"""The kernel SVM in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._formats.model_file.forms import (
    CLASSES,
    EITHER,
    HISTORY,
    INTEGERS,
    Estimator,
    Field,
    Form,
    Record,
    Value,
)
from separatrix._formats.model_file.patterns import is_count, is_finite, require


def _is_shape(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and all(map(is_count, value))


def _check_svc(svc: Any, sizes: Mapping[str, int]) -> None:
    k, d, vectors, kernel = sizes["k"], sizes["d"], sizes["s"], svc._kernel
    require(sizes["r"] == k - 1 and sizes["p"] == k * (k - 1) // 2, "the number of pairs")
    require(sizes["q"] in (0, sizes["p"]), "the number of sigmoids")
    counts = svc.n_support_.tolist()  # Python's sum cannot wrap round.
    require(min(counts) >= 0 and sum(counts) == vectors, "support_counts")
    require(((svc.support_ >= 0) & (svc.support_ < svc.shape_fit_[0])).all(), "support")
    require(np.array_equal(np.sort(svc._class_order), np.arange(k)), "class_order")
    require((svc.class_weight_ >= 0).all(), "class_weight")
    require(
        kernel.name == svc.kernel and (svc._coef is None) == (kernel.name != "linear"), "kernel"
    )
    precomputed = kernel.name == "precomputed"
    require(svc.shape_fit_ == (d if precomputed else svc.shape_fit_[0], d), "training_shape")
    shape = (0, 0) if precomputed else (vectors, d)
    require(svc.support_vectors_.shape == shape, "the shape of support_vectors")


def _check_kernel(kernel: Any) -> None:
    from separatrix._models.kernel.kernels import KINDS

    require(kernel.name in KINDS and kernel.gamma >= 0 and kernel.degree < 2**31, "kernel")


FORMS: dict[str, Form] = {
    "Kernel": Record(
        "separatrix._models.kernel.kernels:Kernel",
        {"name": str, "gamma": is_finite, "degree": is_count, "coef0": is_finite},
        _check_kernel,
    ),
    "SVC": Estimator(
        "separatrix._models.kernel.svc.estimator:SVC",
        {
            "classes": CLASSES,
            "class_order": Field("_class_order", "k", INTEGERS),
            "class_weight": Field("class_weight_", "k"),
            "kernel": Value("_kernel", "Kernel"),
            "support": Field("support_", "s", INTEGERS),
            "support_counts": Field("n_support_", "k", INTEGERS),
            "support_vectors": Field("support_vectors_", "* *", layouts=EITHER),
            "dual_coef": Field("dual_coef_", "r s", layouts=EITHER),
            "intercept": Field("intercept_", "p"),
            "coef": Field("_coef", "p d", optional=True, layouts=EITHER),
            "sigmoid_a": Field("probA_", "q"),
            "sigmoid_b": Field("probB_", "q"),
            "iterations": Field("n_iter_", "p", INTEGERS),
            "history": HISTORY,
            "fit_status": Value("fit_status_", lambda v: is_count(v) and v <= 1),
            "training_shape": Value("shape_fit_", _is_shape),
        },
        _check_svc,
    ),
}
