"""A large X is not copied, and that must change nothing."""

import numpy as np
import pytest

from separatrix import LogisticRegression, verify
from separatrix._models.linear.newton import design
from separatrix._models.linear.newton.implicit import ImplicitMatrix


@pytest.fixture(autouse=True)
def always_large(monkeypatch):
    monkeypatch.setattr(design, "_MIN_IMPLICIT", 0)


@pytest.mark.parametrize("solver", ["auto", "newton", "newton-cg"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("classes", "columns"), [(2, 150), (3, 5), (3, 60), (6, 40)])
def test_the_fit_is_that_of_a_stored_design(classes, columns, fit_intercept, solver, monkeypatch):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(900, columns)) + 2) * rng.uniform(0.1, 10, columns)
    y = (X[:, :classes] / X[:, :classes].std(axis=0) + rng.normal(size=(900, classes))).argmax(1)
    model = LogisticRegression(fit_intercept=fit_intercept, solver=solver, tol=1e-10)
    implicit = model.fit(X, y).certificate_
    assert implicit.status == verify(model, X, y).status == "optimal"
    monkeypatch.undo()
    assert implicit.objective == pytest.approx(model.fit(X, y).certificate_.objective, rel=1e-9)


@pytest.mark.parametrize(("offset", "strength"), [(0, 1.0), (1e3, 1.0), (0, 1e-9)])
def test_a_large_offset_or_a_weak_penalty_gets_a_copy(offset, strength):
    X = np.random.default_rng(0).normal(size=(200, 3)) + offset
    rows = design.standardise(X, True, strength, implicit_on=1).rows
    assert isinstance(rows.dense, ImplicitMatrix) == (offset == 0 and strength == 1)
