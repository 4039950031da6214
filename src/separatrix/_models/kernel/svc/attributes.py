"""Between a `Machine` and the fitted attributes of scikit-learn's SVC.

There, classes are sorted. `dual_coef_` has K − 1 rows: a support vector's column holds its
multiplier against each *other* class, positive where its own class is the earlier of the two.
With two classes every sign is flipped, so that positive means the second class.

The attributes are the model: scores and `verify` read them afresh, and hold no copy.
"""

from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.inputs import as_scikit_learn_sparse
from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.svc.decision import Machine
from separatrix._models.matrices import canonical


def _layout(owners: Ints, k: int) -> tuple[Array, Floats, float]:
    """Return which (vector, class) cells `dual_coef_` holds, their signs, and the pairs' sign."""
    flip = -1.0 if k == 2 else 1.0
    later = np.arange(k) - owners[:, None]
    return later != 0, flip * np.sign(later), flip


def publish(svc: Any, machine: Machine) -> None:
    """Set the attributes from a machine whose classes are in sorted order."""
    k = len(machine.counts)
    held, signs, flip = _layout(machine.owners, k)
    svc.dual_coef_ = np.ascontiguousarray((machine.alpha * signs)[held].reshape(-1, k - 1).T) + 0.0
    svc.intercept_ = flip * machine.intercepts
    svc.support_ = machine.support.astype(np.int32)
    svc.n_support_ = machine.counts.astype(np.int32)
    svc.support_vectors_ = np.empty((0, 0)) if machine.vectors is None else machine.vectors
    svc._coef = None if machine.weights is None else flip * machine.weights
    if sparse.issparse(machine.vectors):
        svc.support_vectors_ = as_scikit_learn_sparse(machine.vectors)
        svc.dual_coef_ = as_scikit_learn_sparse(svc.dual_coef_)


def machine_of(svc: Any) -> Machine:
    """Return the machine that the attributes describe, its classes in order of first appearance."""
    k, counts, coefficients = len(svc.classes_), np.asarray(svc.n_support_), svc.dual_coef_
    held, signs, flip = _layout(np.repeat(np.arange(k), counts), k)
    alpha = np.zeros(held.shape)
    alpha[held] = np.ravel(
        (coefficients.toarray() if sparse.issparse(coefficients) else coefficients).T
    )
    kernel: Kernel = svc._kernel
    vectors = None
    if kernel.name != "precomputed":
        vectors = canonical(svc.support_vectors_)
        if vectors.shape != (len(alpha), svc.n_features_in_):
            raise ValueError("The internal representation of SVC was altered.")
    weights = None if svc._coef is None else flip * svc._coef
    intercepts = flip * np.asarray(svc.intercept_, dtype=float)
    machine = Machine(kernel, svc.support_, vectors, counts, alpha * signs, intercepts, weights)
    return machine.renumbered(svc._class_order)
