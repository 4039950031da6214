"""The certificate of an `SVC`, from its fitted attributes and the data alone."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.inputs import check_weights, encode_known
from separatrix._models.kernel.kernels import is_convex_on
from separatrix._models.kernel.smo.duality import certify, measure
from separatrix._models.kernel.svc.attributes import machine_of
from separatrix._models.kernel.svc.estimator import SVC
from separatrix._models.kernel.svc.kernel_arguments import kernel_blocks, row_count
from separatrix._models.kernel.svc.decision import Machine
from separatrix._models.kernel.svc.training import bounds, members_of
from separatrix._numerics.rows import centre_of, in_layout, shifted
from separatrix._runtime.threads import thread_count

# The share by which a constraint may be missed through rounding.
_ROUNDING = 1e-9
# The same for two calls of a kernel function, which may work in float32.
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
    classes = np.argsort(model._class_order)[codes]
    members, U = members_of(classes, weights, k), bounds(model.C, weights)

    data, machine = model._training_matrix(X), machine_of(model)
    margins = machine.own_scores(data, classes, thread_count(model.n_jobs))
    alpha = np.zeros((n, k))
    alpha[machine.support] = machine.alpha
    belongs = _vectors_are_rows(machine, data, classes, weights)
    if callable(model.kernel):
        # Its support vectors can be any objects, so only their kernel values can be compared.
        stored = np.vstack(list(kernel_blocks(model.kernel, X, model.support_vectors_)))
        allowed = _KERNEL_ROUNDING * np.abs(stored).max(initial=0)
        belongs &= np.allclose(stored, data[:, model.support_], rtol=0, atol=allowed)

    parts = []
    for pair, (i, j) in enumerate(combinations(range(k), 2)):
        if len(members[i]) == 0 or len(members[j]) == 0:
            continue
        rows = np.concatenate([members[i], members[j]])
        first = classes[rows] == i
        sign, rival = np.where(first, 1.0, -1.0), np.where(first, j, i)
        a = alpha[rows, rival]
        norm, mismatch = _linear_terms(machine, pair, data, rows, sign * a)
        g = sign * (1 - margins[rows, rival])  # The scores hold the intercept already.
        duality = measure(sign, U[rows], sign * a, g, 0.0, bool(np.isinf(model.C)), norm, mismatch)
        convex = machine.kernel.is_positive_semidefinite
        part = certify(duality, is_convex_on(data, rows) if convex is None else convex, model.tol)
        excess = max(-a.min(), (a - U[rows]).max(), abs(sign @ a))
        if not (belongs and excess <= _ROUNDING * np.abs(a).sum()):
            # Without a feasible dual point, all that is known is that the optimum is not negative.
            part = replace(part, status="stopped", gap=None if part.gap is None else 1.0)
        parts.append(part)
    if not parts:
        raise DataError("These rows hold only one class, so they are not the training data.")
    return parts


def _vectors_are_rows(machine: Machine, data: Matrix, classes: Ints, weights: Floats) -> bool:
    """Tell whether the support vectors are the training rows that they claim to be."""
    support = machine.support
    if len(np.unique(support)) < len(support) or not weights[support].all():
        return False
    if not np.array_equal(classes[support], machine.owners):
        return False
    if machine.vectors is None or len(support) == 0:
        return True
    stored = in_layout(machine.vectors, not isinstance(data, np.ndarray))
    # A pipeline's transformers may round differently from one call to the next.
    return bool(
        (abs(data[support] - stored) - 1e-12 * abs(stored)).max() <= 1e-12 * _spread(stored)
    )


def _spread(X: Matrix) -> float:
    return float(abs(shifted(X, centre_of(X))).max())


def _linear_terms(
    machine: Machine, pair: int, data: Matrix, rows: Ints, beta: Floats
) -> tuple[float, float]:
    """Return ‖a‖² and ½‖a − Σ β x‖² for stored weights a, in the form that `measure` takes."""
    if machine.weights is None:
        return -1.0, 0.0
    a = in_layout(machine.weights[[pair]], as_sparse=False)[0]
    vectors = data[rows[beta != 0]]
    difference = a - shifted(vectors, centre_of(vectors)).T @ beta[beta != 0]
    return float(a @ a), float(difference @ difference) / 2
