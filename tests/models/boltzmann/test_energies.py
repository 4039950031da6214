"""Every quantity against enumeration, and every gradient against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from separatrix._models.boltzmann.compiled import mean_field, softplus_totals
from separatrix._models.boltzmann.float32 import Padded, copy_parameters
from separatrix._models.boltzmann.restricted import Restricted
from separatrix._models.boltzmann.solvers.problem import Problem, exact_loss, measure
from separatrix._models.boltzmann.solvers.stochastic import Chains, Plan
from separatrix._models.boltzmann.unrestricted import Unrestricted
from tests.models.boltzmann.reference import Enumerated

OBJECTIVES = ("hybrid", "discriminative", "generative")
# Either layer may be the smaller, with labels or without.
SHAPES = [
    (Restricted, 5, 0, 3),
    (Restricted, 3, 0, 5),
    (Restricted, 4, 3, 2),
    (Restricted, 2, 3, 5),
    (Unrestricted, 3, 3, 4),
]
LABELLED = [shape for shape in SHAPES if shape[2]]


def random_machine(kind, inputs, labels, hidden, seed=0, scale=1.0):
    machine = kind(inputs, labels, hidden)
    machine.theta[:] = np.random.default_rng(seed).normal(0, scale, machine.theta.shape)
    if kind is Unrestricted:
        J = np.triu(machine.couplings, 1)
        J[inputs : inputs + labels, inputs : inputs + labels] = 0
        machine.couplings[:] = J + J.T
    return machine


def enumerated(machine):
    if isinstance(machine, Unrestricted):
        return Enumerated(machine.bias, machine.couplings, machine.inputs, machine.labels)
    parts = machine.visible_bias, machine.hidden_bias, machine.weights
    return Enumerated.of_parts(*parts, machine.labels)


def random_problem(machine, objective, n=9):
    """Some inputs are 0, some 1 and some between."""
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 2, (n, machine.inputs)).clip(0, 1)
    return Problem.of(X, rng.integers(machine.labels or 1, size=n), rng.random(n), objective)


def slopes_along(directions, machine, value):
    start, slopes = machine.theta.copy(), []
    for direction in directions:
        ends = []
        for step in (1e-5, -1e-5):
            machine.theta[:] = start + step * direction
            ends.append(value())
        slopes.append((ends[0] - ends[1]) / 2e-5)
    machine.theta[:] = start
    return slopes


@pytest.mark.parametrize("shape", SHAPES)
def test_marginals_and_conditionals(shape):
    machine = random_machine(*shape)
    truth = enumerated(machine)
    assert machine.log_partition() == pytest.approx(truth.log_z, abs=1e-12)
    assert_allclose(machine.log_weights(truth.V) - truth.log_z, truth.log_p(truth.V), atol=1e-12)
    assert_allclose(machine.posterior(truth.V).means, truth.hidden_means(truth.V), atol=1e-12)
    if isinstance(machine, Restricted):
        given_hidden = softmax(truth.logs(truth.V), axis=0).T @ truth.V
        assert_allclose(machine.visible_means(truth.H), given_hidden, atol=1e-12)


@pytest.mark.parametrize(
    ("shape", "objective"),
    [(s, aim) for s in SHAPES for aim in OBJECTIVES if s[2] or aim == "generative"],
)
def test_objective_and_gradient(shape, objective):
    machine = random_machine(*shape)
    problem, truth = random_problem(machine, objective), enumerated(machine)
    loss, gradient = exact_loss(machine, problem)
    expected = problem.beta * truth.log_p(machine.joined(problem.X, problem.codes))
    if problem.alpha:
        expected += truth.log_conditional(problem.X)[np.arange(9), problem.codes]
    assert loss == pytest.approx(-problem.shares @ expected, abs=1e-12)
    # As many random directions as parameters span them all.
    directions = np.array([random_machine(*shape, seed).theta for seed in range(len(gradient))])
    slopes = slopes_along(directions, machine, lambda: exact_loss(machine, problem)[0])
    assert_allclose(directions @ gradient, slopes, atol=1e-7)


@pytest.mark.parametrize("shape", [(Restricted, 12, 0, 3), *LABELLED])
def test_the_residual_is_the_largest_slope_in_a_predicted_bias(shape):
    machine = random_machine(*shape)
    problem = random_problem(machine, "generative")
    directions = []
    for unit in range(machine.inputs if machine.labels else 0, machine.visible):
        directions.append(machine.blank())
        directions[-1].visible_bias[unit] = 1
    slopes = slopes_along(
        [each.theta for each in directions], machine, lambda: measure(machine, problem, False, 1)[0]
    )
    assert measure(machine, problem, False, 1)[1] == pytest.approx(np.abs(slopes).max(), abs=1e-7)


def test_the_exact_residual_counts_both_copies_of_a_coupling():
    machine = Unrestricted(2, 2, 1)
    # At zero only one moment is wrong: both inputs are on in ½ of the rows, not ¼.
    X = np.array([[0.0, 0], [0, 0], [1, 1], [1, 1]])
    problem = Problem.of(X, np.array([0, 1, 0, 1]), np.ones(4), "generative")
    assert measure(machine, problem, True, 1)[1] == pytest.approx(1 / 2 - 1 / 4)


def test_mean_field_is_a_close_lower_bound_with_the_right_gradient():
    shape = (Unrestricted, 2, 2, 11)
    machine = random_machine(*shape, scale=0.3)
    truth = enumerated(machine)
    shortfall = truth.log_p(truth.V) + truth.log_z - machine.log_weights(truth.V)
    assert 0 < shortfall.min() <= shortfall.max() < 0.3
    assert_allclose(machine.posterior(truth.V).means, truth.hidden_means(truth.V), atol=0.02)
    problem = random_problem(machine, "discriminative")
    directions = np.array([random_machine(*shape, seed).theta for seed in range(10)])
    slopes = slopes_along(directions, machine, lambda: exact_loss(machine, problem)[0])
    assert_allclose(directions @ exact_loss(machine, problem)[1], slopes, atol=1e-6)


def test_mean_field_settles_where_parallel_updates_would_swing():
    J, Z = np.array([[0.0, -20.0], [-20.0, 0.0]]), np.array([[10.0, 10.0]])
    means = mean_field(Z, J, 50, 1e-7)
    assert_allclose(means, expit(Z + means @ J), atol=1e-6)


@pytest.mark.parametrize("width", [1, 6, 3001])
@pytest.mark.parametrize("scale", [0.0, 1.0, 1e4])
def test_softplus_sums(width, scale):
    Z, shifts = scale * np.random.default_rng(0).normal(size=(2, 3, width))
    expected = np.logaddexp(0, Z[:, None] + shifts).sum(axis=2)
    assert_allclose(softplus_totals(Z, shifts), expected, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize(("rows", "inputs", "hidden"), [(1, 1, 1), (70, 130, 65), (300, 260, 64)])
def test_the_float32_machine_has_the_same_gradients(rows, inputs, hidden):
    machine = random_machine(Restricted, inputs, 3, hidden, scale=0.2)
    problem, gradients = random_problem(machine, "hybrid", rows), []
    for each in (machine, Padded.of(machine)):
        X, codes, shares = problem.take(problem.rows, each.theta.dtype)
        gradient, V, shares = each.blank(), each.joined(X, codes), shares.astype(X.dtype)
        each.add_label_gradient(gradient, X, codes, shares)
        each.add_moments(gradient, V, each.posterior(V), shares)
        assert not gradient.weights[:, hidden:].any()
        gradients.append(machine.blank())
        copy_parameters(gradient, gradients[-1])
    assert_allclose(gradients[1].theta, gradients[0].theta, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("persistent", [True, False])
def test_the_sampled_gradient_tends_to_the_exact_one(shape, persistent):
    machine = random_machine(*shape, scale=0.7)
    problem = random_problem(machine, "generative")
    working = Padded.of(machine) if isinstance(machine, Restricted) else machine
    X, codes, shares = problem.take(np.tile(problem.rows, 2000), working.theta.dtype)
    V, shares = working.joined(X, codes), (shares / 2000).astype(X.dtype)
    # Persistent chains get there by many short steps, and the others by one long one.
    calls, sweeps = (15, 1) if persistent else (1, 15)
    chains = Chains(Plan(1, len(V), 1.0, persistent, sweeps, False), None, np.random.default_rng(0))
    for _ in range(calls):
        sampled = working.blank()
        chains.add_gradient(working, sampled, V, shares)
    if working is not machine:
        padded, sampled = sampled, machine.blank()
        copy_parameters(padded, sampled)
    exact = exact_loss(machine, problem)[1]
    assert np.abs(exact).max() > 0.15
    assert_allclose(sampled.theta, exact, atol=0.015)
