"""The log-likelihood of an unpenalised linear model, and its sandwich standard errors.

The sandwich is H⁻¹ M H⁻¹. H is the Hessian of the negative log-likelihood, and M sums the outer
products of the gradients: of each row (White), or of each cluster (Liang and Zeger). A weight
counts as that many rows. All of it follows from sums that merge over blocks of rows.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.linear.summary import Estimates

# Beyond this condition number of H, too few digits of its inverse are right.
_MAX_CONDITION = 1e12
# A sparse X of more columns stays sparse, and so is not centred.
_MAX_DENSE_WIDTH = 200


class LikelihoodSums(NamedTuple):
    weight: float
    parts: Floats  # of the log-likelihood: see `_derivatives`
    hessian: Floats
    clusters: Ints | None
    meat: Floats  # M, or if there are `clusters`, the gradient of each

    def merged(self, other: "LikelihoodSums") -> "LikelihoodSums":
        totals = self.weight + other.weight, self.parts + other.parts, self.hessian + other.hessian
        if self.clusters is None or other.clusters is None:
            return LikelihoodSums(*totals, None, self.meat + other.meat)
        keys, gradients = np.append(self.clusters, other.clusters), np.r_[self.meat, other.meat]
        return LikelihoodSums(*totals, *_summed_by(keys, np.ones(len(keys)), gradients))


@dataclass(frozen=True)
class Likelihood:
    """A fit, seen on Z = ((X − centre) / scale, 1), where H is well conditioned."""

    estimates: Estimates
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, estimates: Estimates, sample: Matrix) -> Self:
        """`sample` is some rows of X."""
        X = _dense(sample) if sample.shape[1] <= _MAX_DENSE_WIDTH else sample
        centre = np.zeros(X.shape[1])
        if estimates.has_intercept and not sparse.issparse(X):
            X = X - (centre := X.mean(axis=0))
        sizes = _dense(abs(X).max(axis=0)).ravel()
        return cls(estimates, centre, np.where(sizes > 0, sizes, 1.0))

    def sums(self, X: Matrix, y: Array, weights: Floats, clusters: Ints | None) -> LikelihoodSums:
        """Take a block of rows. A classifier's y is 0 for the reference class."""
        coef, ones = self.estimates.weights, np.ones((len(y), 1))
        scores = X @ coef[:, :-1].T + coef[:, -1]
        parts, residuals, curvature = _derivatives(self.estimates.family, scores, y)
        if sparse.issparse(X) and not self.centre.any():
            Z = sparse.hstack([sparse.csr_array(X) * (1 / self.scale), ones], "csr")
        else:
            Z = np.hstack([(_dense(X) - self.centre) / self.scale, ones])

        def gram(left: Floats, right: Floats) -> Floats:
            return _dense(Z.T @ (Z * (weights * left * right)[:, None]))

        # One row's Hessian is the Kronecker product of this matrix and z zᵀ.
        m, is_softmax = len(coef), self.estimates.family == "logistic"
        hessian = np.block(
            [
                [gram(curvature[c], (c == e) - is_softmax * curvature[e]) for e in range(m)]
                for c in range(m)
            ]
        )
        totals = float(weights.sum()), parts @ weights, hessian
        if clusters is None:
            meat = np.block([[gram(r, s) for s in residuals] for r in residuals])
            return LikelihoodSums(*totals, None, meat)
        keys, gradients = zip(
            *(_summed_by(clusters, weights * r, Z) for r in residuals), strict=True
        )
        return LikelihoodSums(*totals, keys[0], np.hstack(gradients))

    def rank(self, sums: LikelihoodSums) -> int:
        """Return the number of coefficients that the rows determine."""
        if (df := self.estimates.degrees_of_freedom) is not None:
            return round(sums.weight - df)
        return int(np.count_nonzero(self._is_free()))

    def log_likelihood(self, sums: LikelihoodSums) -> float:
        """The variance of least squares is at its maximum. A gamma's dispersion is Pearson's."""
        n, parts = sums.weight, sums.parts
        if self.estimates.family == "gaussian":
            return float(-n / 2 * (np.log(2 * np.pi * parts[0] / n) + 1))
        if self.estimates.family == "gamma":
            shape = (n - self.rank(sums)) / parts[2]
            return float(shape * parts[0] - parts[1] + n * _gamma_constant(shape))
        return float(parts[0])

    def sandwich_errors(self, sums: LikelihoodSums) -> Floats | None:
        """Return standard errors in the shape of the weights, or None if there are none."""
        n, rank, free = sums.weight, self.rank(sums), self._is_free().ravel()
        count = math.inf if sums.clusters is None else len(sums.clusters)
        meat = sums.meat if sums.clusters is None else sums.meat.T @ sums.meat
        H, M = (A[np.ix_(free, free)] for A in (sums.hessian, meat))
        if not (0 < rank < n and count > 1 and np.isfinite([H, M]).all()):
            return None
        lengths = np.sqrt(H.diagonal()) + (H.diagonal() == 0)
        values, vectors = np.linalg.eigh(H / lengths / lengths[:, None])
        # Least squares keeps its collinear columns, so this is a pseudo-inverse.
        values, vectors = values[-rank:], vectors[:, -rank:] / lengths[:, None]
        if values[0] * _MAX_CONDITION < values[-1]:
            return None
        # T maps the weights of Z to those of X, each times its scale.
        T = np.eye(len(self.scale) + 1)
        T[-1, :-1] = -self.centre / self.scale
        shape = self.estimates.weights.shape
        bread = np.kron(np.eye(shape[0]), T)[:, free] @ (vectors / values) @ vectors.T
        variances = np.maximum((bread @ M * bread).sum(axis=1), 0).reshape(shape)
        # The small-sample corrections are those of statsmodels' "cluster" and "HC1".
        if sums.clusters is not None:
            variances *= count / (count - 1) * (n - 1) / (n - rank)
        elif self.estimates.family == "gaussian":
            variances *= n / (n - rank)
        errors = np.sqrt(variances) / np.append(self.scale, 1.0)
        return np.where(np.isnan(self._classical_errors), np.nan, errors)

    @property
    def _classical_errors(self) -> Floats:
        assert self.estimates.errors is not None
        return self.estimates.errors

    def _is_free(self) -> Array:
        """Tell which weights were fitted. One with no standard error may have been held at 0."""
        is_free = ~np.isnan(self._classical_errors) | (self.estimates.weights != 0)
        is_free[:, -1] = self.estimates.has_intercept
        return np.asarray(is_free)


def _derivatives(family: str, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
    """Return parts of the log-likelihood, its gradient in the scores, and the curvature.

    Each has a column for each row. For the softmax, the curvature is the probabilities.
    """
    f = scores.T
    if family == "logistic":
        logs = scipy.special.log_softmax(np.vstack([np.zeros(len(y)), f]), axis=0)
        p, is_own = np.exp(logs[1:]), y == np.arange(1, len(logs))[:, None]
        return logs[y, np.arange(len(y))][None], is_own - p, p
    if family == "poisson":
        mean = np.exp(f)
        return y * f - mean - scipy.special.gammaln(y + 1), y - mean, mean
    if family == "gamma":
        logs = np.log(y) - f
        ratio = np.exp(logs)
        return np.vstack([logs - ratio, np.log(y), (ratio - 1) ** 2]), ratio - 1, ratio
    return (y - f) ** 2, y - f, np.ones_like(f)


def _gamma_constant(shape: float) -> float:
    return float(shape * np.log(shape) - scipy.special.gammaln(shape))


def _summed_by(keys: Ints, factors: Floats, rows: Matrix) -> tuple[Ints, Floats]:
    """Return the distinct keys, and for each the sum of its rows times their factors."""
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, _dense(sparse.csr_array((factors, (index, np.arange(len(keys))))) @ rows)


def _dense(A: Matrix) -> Floats:
    return np.asarray(A.toarray() if sparse.issparse(A) else A)
