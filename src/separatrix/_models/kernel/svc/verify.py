"""The certificate of an `SVC`, from its fitted attributes and the data alone."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.inputs import check_weights, encode_known
from separatrix._models.kernel.matrix import is_convex_on
from separatrix._models.kernel.smo.duality import certify
from separatrix._models.kernel.svc.decision import OneVsOneSVM
from separatrix._models.kernel.svc.estimator import SVC
from separatrix._models.kernel.arguments import kernel_blocks, row_count
from separatrix._models.kernel.svc.problems import measure_margin
from separatrix._models.kernel.svc.training import per_sample_C, rows_by_class
from separatrix._numerics.rows import centre_of, shifted, to_dense_or_csr
from separatrix._runtime.threads import thread_count

# The fraction by which a constraint may be missed through rounding.
_ROUNDING = 1e-9
# The tolerance between two evaluations of a callable kernel, which may work in float32.
_KERNEL_ROUNDING = 1e-5


def verify_svc(model: SVC, X: Any, y: Any, sample_weight: Any) -> list[Certificate]:
    """Return one certificate for each pair of classes."""
    X = model._checked(X, fitting=False)
    n, k = row_count(X), len(model.classes_)
    if n != model.shape_fit_[0]:
        raise DataError(
            f"The model was fitted on {model.shape_fit_[0]} rows, and X has {n}."
            " A certificate is about the training data: pass that, in the same order."
        )
    codes = encode_known(y, n, model.classes_)
    weights = check_weights(sample_weight, n) * model.class_weight_[codes]
    classes = np.argsort(model._model.class_order)[codes]
    members, C = rows_by_class(classes, weights, k), per_sample_C(model.C, weights)

    data, svm = model._training_matrix(X), model._model.one_vs_one()
    margins = svm.margins(data, classes, thread_count(model.n_jobs))
    alpha = np.zeros((n, k))
    alpha[svm.support] = svm.alpha
    vectors_match = _vectors_are_rows(svm, data, classes, weights)
    if callable(model.kernel):
        # Its support vectors can be any objects, so only their kernel values can be compared.
        stored = np.vstack(list(kernel_blocks(model.kernel, X, model.support_vectors_)))
        allowed = _KERNEL_ROUNDING * np.abs(stored).max(initial=0)
        vectors_match &= np.allclose(stored, data[:, model.support_], rtol=0, atol=allowed)

    parts = []
    for pair, (i, j) in enumerate(combinations(range(k), 2)):
        if len(members[i]) == 0 or len(members[j]) == 0:
            continue
        rows = np.concatenate([members[i], members[j]])
        first = classes[rows] == i
        sign, other = np.where(first, 1.0, -1.0), np.where(first, j, i)
        a = alpha[rows, other]
        norm, mismatch = _linear_terms(svm, pair, data, rows, sign * a)
        gradient = sign * (margins[rows, other] - 1)  # It includes the intercept.
        penalties = None if np.isinf(model.C) else C[rows]
        duality = measure_margin(sign, penalties, sign * a, gradient, 0.0, norm, mismatch)
        convex = svm.kernel.function.is_positive_semidefinite
        part = certify(duality, is_convex_on(data, rows) if convex is None else convex, model.tol)
        excess = max(-a.min(), (a - C[rows]).max(), abs(sign @ a))
        if not (vectors_match and excess <= _ROUNDING * np.abs(a).sum()):
            # Without a feasible dual point, all that is known is that the optimum is not negative.
            part = replace(part, status="stopped", gap=None if part.gap is None else 1.0)
        parts.append(part)
    if not parts:
        raise DataError("These rows hold only one class, so they are not the training data.")
    return parts


def _vectors_are_rows(svm: OneVsOneSVM, data: Matrix, classes: Ints, weights: Floats) -> bool:
    """Tell whether the support vectors are the training rows that they claim to be."""
    support = svm.support
    if len(np.unique(support)) < len(support) or not weights[support].all():
        return False
    if not np.array_equal(classes[support], svm.vector_classes):
        return False
    if svm.vectors is None or len(support) == 0:
        return True
    stored = to_dense_or_csr(svm.vectors, not isinstance(data, np.ndarray))
    # A pipeline's transformers may round differently from one call to the next.
    return bool(
        (abs(data[support] - stored) - 1e-12 * abs(stored)).max() <= 1e-12 * _spread(stored)
    )


def _spread(X: Matrix) -> float:
    return float(abs(shifted(X, centre_of(X))).max())


def _linear_terms(
    svm: OneVsOneSVM, pair: int, data: Matrix, rows: Ints, beta: Floats
) -> tuple[float, float]:
    """Return ‖w‖² and ½‖w − Σ β x‖² for stored weights w, as `measure_margin` takes them."""
    if svm.weights is None:
        return -1.0, 0.0
    w = to_dense_or_csr(svm.weights[[pair]], as_sparse=False)[0]
    vectors = data[rows[beta != 0]]
    difference = w - shifted(vectors, centre_of(vectors)).T @ beta[beta != 0]
    return float(w @ w), float(difference @ difference) / 2
