"""Every quantity against enumeration, and every gradient against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from separatrix._models.boltzmann.compiled import mean_field, softplus_totals
from separatrix._models.boltzmann.float32 import PaddedRBM, copy_parameters
from separatrix._models.boltzmann.restricted import RestrictedMachine
from separatrix._models.boltzmann.solvers.gibbs_steps import GibbsSteps
from separatrix._models.boltzmann.solvers.problem import Problem, exact_loss, objective_and_residual
from separatrix._models.boltzmann.solvers.stochastic import Chains, Schedule
from separatrix._models.boltzmann.unrestricted import UnrestrictedMachine
from tests.models.boltzmann.reference import Enumerated

OBJECTIVES = ("hybrid", "discriminative", "generative")
# Either layer may be the smaller, with labels or without.
SHAPES = [
    (RestrictedMachine, 5, 0, 3),
    (RestrictedMachine, 3, 0, 5),
    (RestrictedMachine, 4, 3, 2),
    (RestrictedMachine, 2, 3, 5),
    (UnrestrictedMachine, 3, 3, 4),
]
LABELLED = [shape for shape in SHAPES if shape[2]]


def random_machine(kind, inputs, labels, hidden, seed=0, scale=1.0):
    machine = kind(inputs, labels, hidden)
    machine.theta[:] = np.random.default_rng(seed).normal(0, scale, machine.theta.shape)
    if kind is UnrestrictedMachine:
        J = np.triu(machine.couplings, 1)
        J[inputs : inputs + labels, inputs : inputs + labels] = 0
        machine.couplings[:] = J + J.T
    return machine


def enumerated(machine):
    if isinstance(machine, UnrestrictedMachine):
        return Enumerated(machine.bias, machine.couplings, machine.inputs, machine.labels)
    parts = machine.visible_bias, machine.hidden_bias, machine.weights
    return Enumerated.of_parts(*parts, machine.labels)


def random_problem(machine, objective, n=9):
    """Some inputs are 0, some 1 and some between."""
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 2, (n, machine.inputs)).clip(0, 1)
    return Problem.of(X, rng.integers(machine.labels or 1, size=n), rng.random(n), objective)


def directional_derivatives(directions, machine, value):
    start, derivatives = machine.theta.copy(), []
    for direction in directions:
        ends = []
        for step in (1e-5, -1e-5):
            machine.theta[:] = start + step * direction
            ends.append(value())
        derivatives.append((ends[0] - ends[1]) / 2e-5)
    machine.theta[:] = start
    return derivatives


@pytest.mark.parametrize("shape", SHAPES)
def test_marginals_and_conditionals(shape):
    machine = random_machine(*shape)
    truth = enumerated(machine)
    assert machine.log_partition() == pytest.approx(truth.log_z, abs=1e-12)
    assert_allclose(
        machine.unnormalised_log_prob(truth.V) - truth.log_z, truth.log_p(truth.V), atol=1e-12
    )
    assert_allclose(machine.posterior(truth.V).means, truth.hidden_means(truth.V), atol=1e-12)
    if isinstance(machine, RestrictedMachine):
        given_hidden = softmax(truth.logs(truth.V), axis=0).T @ truth.V
        assert_allclose(machine.visible_means(truth.H), given_hidden, atol=1e-12)


@pytest.mark.parametrize(
    ("shape", "objective"),
    [
        (s, objective_name)
        for s in SHAPES
        for objective_name in OBJECTIVES
        if s[2] or objective_name == "generative"
    ],
)
def test_objective_and_gradient(shape, objective):
    machine = random_machine(*shape)
    problem, truth = random_problem(machine, objective), enumerated(machine)
    loss, gradient = exact_loss(machine, problem)
    expected = problem.beta * truth.log_p(machine.with_labels(problem.X, problem.codes))
    if problem.alpha:
        expected += truth.log_conditional(problem.X)[np.arange(9), problem.codes]
    assert loss == pytest.approx(-problem.row_weights @ expected, abs=1e-12)
    # As many random directions as parameters span them all.
    directions = np.array([random_machine(*shape, seed).theta for seed in range(len(gradient))])
    derivatives = directional_derivatives(
        directions, machine, lambda: exact_loss(machine, problem)[0]
    )
    assert_allclose(directions @ gradient, derivatives, atol=1e-7)


@pytest.mark.parametrize("shape", [(RestrictedMachine, 12, 0, 3), *LABELLED])
def test_the_residual_is_the_largest_derivative_in_a_predicted_bias(shape):
    machine = random_machine(*shape)
    problem = random_problem(machine, "generative")
    directions = []
    for unit in range(machine.inputs if machine.labels else 0, machine.visible):
        directions.append(machine.zeros_like())
        directions[-1].visible_bias[unit] = 1
    derivatives = directional_derivatives(
        [each.theta for each in directions],
        machine,
        lambda: objective_and_residual(machine, problem, False, 1)[0],
    )
    assert objective_and_residual(machine, problem, False, 1)[1] == pytest.approx(
        np.abs(derivatives).max(), abs=1e-7
    )


def test_the_exact_residual_counts_both_copies_of_a_coupling():
    machine = UnrestrictedMachine(2, 2, 1)
    # At zero only one moment is wrong: both inputs are on in ½ of the rows, not ¼.
    X = np.array([[0.0, 0], [0, 0], [1, 1], [1, 1]])
    problem = Problem.of(X, np.array([0, 1, 0, 1]), np.ones(4), "generative")
    assert objective_and_residual(machine, problem, True, 1)[1] == pytest.approx(1 / 2 - 1 / 4)


def test_mean_field_is_a_close_lower_bound_with_the_right_gradient():
    shape = (UnrestrictedMachine, 2, 2, 11)
    machine = random_machine(*shape, scale=0.3)
    truth = enumerated(machine)
    shortfall = truth.log_p(truth.V) + truth.log_z - machine.unnormalised_log_prob(truth.V)
    assert 0 < shortfall.min() <= shortfall.max() < 0.3
    assert_allclose(machine.posterior(truth.V).means, truth.hidden_means(truth.V), atol=0.02)
    problem = random_problem(machine, "discriminative")
    directions = np.array([random_machine(*shape, seed).theta for seed in range(10)])
    derivatives = directional_derivatives(
        directions, machine, lambda: exact_loss(machine, problem)[0]
    )
    assert_allclose(directions @ exact_loss(machine, problem)[1], derivatives, atol=1e-6)


def test_mean_field_converges_where_parallel_updates_would_oscillate():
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
    machine = random_machine(RestrictedMachine, inputs, 3, hidden, scale=0.2)
    problem, gradients = random_problem(machine, "hybrid", rows), []
    for each in (machine, PaddedRBM.of(machine)):
        X, codes, row_weights = problem.take(problem.rows, each.theta.dtype)
        gradient, V, row_weights = (
            each.zeros_like(),
            each.with_labels(X, codes),
            row_weights.astype(X.dtype),
        )
        each.add_label_gradient(gradient, X, codes, row_weights)
        each.add_moments(gradient, V, each.posterior(V), row_weights)
        assert not gradient.weights[:, hidden:].any()
        gradients.append(machine.zeros_like())
        copy_parameters(gradient, gradients[-1])
    assert_allclose(gradients[1].theta, gradients[0].theta, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("persistent", [True, False])
def test_the_sampled_gradient_tends_to_the_exact_one(shape, persistent):
    machine = random_machine(*shape, scale=0.7)
    problem = random_problem(machine, "generative")
    working = PaddedRBM.of(machine) if isinstance(machine, RestrictedMachine) else machine
    X, codes, row_weights = problem.take(np.tile(problem.rows, 2000), working.theta.dtype)
    V, row_weights = working.with_labels(X, codes), (row_weights / 2000).astype(X.dtype)
    # Persistent chains get there by many short steps, and the others by one long one.
    calls, sweeps = (15, 1) if persistent else (1, 15)
    chains = Chains(
        Schedule(1, len(V), 1.0, persistent, sweeps, False), None, np.random.default_rng(0)
    )
    for _ in range(calls):
        sampled = working.zeros_like()
        chains.add_gradient(working, sampled, V, row_weights)
    if working is not machine:
        padded, sampled = sampled, machine.zeros_like()
        copy_parameters(padded, sampled)
    exact = exact_loss(machine, problem)[1]
    assert np.abs(exact).max() > 0.15
    assert_allclose(sampled.theta, exact, atol=0.015)


@pytest.mark.parametrize("persistent", [True, False])
def test_a_compiled_step_tends_to_the_exact_gradient(persistent):
    machine = random_machine(*SHAPES[0], scale=0.7)
    problem = random_problem(machine, "generative")
    X, _, row_weights = problem.take(np.tile(problem.rows, 2000), np.float32)
    working, stepped = PaddedRBM.of(machine), machine.zeros_like()
    states = np.zeros((15_000, machine.hidden)) if persistent else None
    GibbsSteps(working, states, len(X), 15, 2).run(X, (row_weights / 2000).astype(X.dtype), 0)
    copy_parameters(working, stepped)
    exact = exact_loss(machine, problem)[1]
    assert np.abs(exact).max() > 0.15
    assert_allclose(machine.theta - stepped.theta, exact, atol=0.015)
