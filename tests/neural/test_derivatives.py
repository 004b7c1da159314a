"""The network's derivatives and linear solves, against finite differences."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import log_softmax

from skbootstop._learners import _inputs, _method
from skbootstop._learners._inputs import stack_inputs
from skbootstop._tasks._losses import LogLoss, PoissonDeviance, SquaredError
from skbootstop.neural import _systems
from skbootstop.neural._core import Descent
from skbootstop.neural._network import Jacobian, Network, fit_unskewing_map

ALPHA = 0.3
FORMS = [_systems.RowSystem, _systems.WeightSystem, _systems.MatrixFreeSystem]


@pytest.mark.filterwarnings("error")
def test_tanh_holds_at_any_drive():
    sizes = np.append(np.logspace(-20, 300, 999), [0, np.inf, np.nan])
    drive = np.concatenate([-sizes, sizes, np.linspace(-25, 25, 999)])
    found = np.empty_like(drive)
    Network(1, 1, 1, "tanh").activate(drive.copy(), found)
    assert_allclose(found, np.tanh(drive), rtol=0, atol=5e-16)


def differences(function, point, step=1e-5):
    columns = [
        (function(point + shift) - function(point - shift)) / (2 * step)
        for shift in step * np.eye(len(point))
    ]
    return np.stack(columns, axis=-1)


@pytest.fixture(
    params=[
        ("squared", 1, "tanh", np.asarray),
        ("squared", 2, "squareplus", sparse.csr_array),
        ("poisson", 2, "tanh", np.asarray),
        ("log", 1, "squareplus", np.asarray),
        ("log", 3, "tanh", np.asarray),
        ("log", 3, "tanh", sparse.csr_array),
    ]
)
def case(request, monkeypatch):
    kind, n_outputs, activation, container = request.param
    monkeypatch.setattr(_inputs, "_CACHE_ENTRIES", 1)  # several chunks, one ragged
    monkeypatch.setattr(_systems, "_RESIDUAL_SHARE", 1e-10)
    monkeypatch.setattr(_method, "MAX_PRODUCTS", 200)
    rng = np.random.RandomState(0)
    X = rng.randn(37, 3) * (rng.rand(37, 3) < 0.7)
    counts = rng.uniform(0.5, 3, 37)
    X[:, 2] **= 2
    mapping = fit_unskewing_map(X, counts, np.zeros((1, 37)))
    Z = mapping.apply(X)
    inputs = stack_inputs([mapping], [container(X)])
    network = Network(Z.shape[1], 4, n_outputs, activation)
    weights = rng.randn(network.n_weights) / 2
    if kind == "squared":
        targets = rng.randn(n_outputs, 37)
        loss = SquaredError()
    elif kind == "poisson":
        targets = rng.poisson(1, (n_outputs, 37))
        loss = PoissonDeviance()
    else:
        n_classes = max(2, n_outputs)
        targets = np.eye(n_classes)[-n_outputs:, rng.randint(n_classes, size=37)]
        loss = LogLoss(np.arange(2))

    def outputs(w, Z=Z):
        first, second = network.layers(w)
        z = Z @ first[:, :-1].T + first[:, -1]
        hidden = np.tanh(z) if activation == "tanh" else (z + np.hypot(z, 1)) / 2
        return (hidden @ second[:, :-1].T + second[:, -1]).T

    def half_loss(out):
        if kind == "squared":
            return np.sum(counts * (out - targets) ** 2) / 2
        if kind == "poisson":
            fitted, best = (
                stats.poisson.logpmf(targets, m) for m in (np.exp(out), targets)
            )
            return np.sum(counts * (best - fitted))
        if n_outputs == 1:
            return np.sum(counts * (np.log1p(np.exp(out)) - targets * out))
        return -np.sum(counts * targets * log_softmax(out, axis=0))

    def half_cost(w):
        return half_loss(outputs(w)) + ALPHA * w @ w / 2

    start, rows = outputs(weights), (targets[None], counts[None, None])
    J = differences(outputs, weights).reshape(-1, len(weights))
    along = J.T @ differences(
        lambda out: loss.curvature(
            out.reshape(1, *start.shape), *rows
        ).gradient.ravel(),
        start.ravel(),
    )
    hidden = network.forward(weights[None], inputs).hidden
    jacobian = Jacobian(network, weights[None], inputs, hidden)
    return SimpleNamespace(
        **locals(),
        matrix=along @ J,
        gradient=differences(half_cost, weights),
        system=lambda form, is_rough=False: form(
            jacobian,
            loss.curvature(start[None], *rows),
            ALPHA * weights[None],
            is_rough,
        ),
    )


def test_forward_pass_and_cost(case):
    assert_allclose(
        case.network.forward(case.weights[None], case.inputs).outputs[0], case.start
    )
    assert_allclose(
        case.loss.cost(case.start[None], *case.rows),
        2 * case.half_loss(case.start),
    )


def test_gradient(case):
    assert_allclose(
        case.system(_systems.System).gradient()[0], case.gradient, atol=1e-6
    )


def test_diagonal(case):
    diagonal = case.system(_systems.System).diagonal()[0]
    assert_allclose(diagonal, np.diag(case.matrix), rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_solves_the_same_system(case, form):
    ridge = np.full(len(case.weights), 2.0)
    case.network.layers(ridge)[0][:, :3] = [0.5, 4.0, 9.0]
    expected = np.linalg.solve(case.matrix + np.diag(ridge), case.gradient)
    assert_allclose(case.system(form).solve(ridge[None])[0], expected, atol=1e-6)


def test_input_sensitivity(case):
    slopes = differences(
        lambda shift: case.outputs(case.weights, case.Z + shift), 0 * case.Z[0]
    )
    expected = np.einsum("knj,n->j", slopes**2, case.counts)
    assert_allclose(
        case.jacobian.input_sensitivity(case.rows[1])[0], expected, rtol=1e-6
    )


def test_plain_gauss_newton_step_starts_at_the_summed_weights(case):
    problem = case.network, case.inputs, case.loss, *case.rows
    descent = Descent(*problem, ALPHA, len(case.counts), case.weights[None], np.ones(1))
    descent.gauss_newton(0.75, by_relevance=False)
    damped = case.matrix + (ALPHA + case.counts.sum()) * np.eye(len(case.weights))
    expected = case.weights - np.linalg.solve(damped, case.gradient)
    assert_allclose(descent.weights[0], expected, atol=1e-7)
    assert descent.damping == 0.75


@pytest.mark.parametrize(
    ("n_features", "n_outputs", "n_rows", "form"),
    [(20, 1, 200, 0), (5, 1, 200_000, 1), (1000, 1, 10_000, 2), (7, 8, 200, 2)],
)
def test_each_shape_gets_its_form(n_features, n_outputs, n_rows, form):
    network = Network(n_features, 16, n_outputs, "tanh")
    assert (
        _systems.choose_system(network, int(0.63 * n_rows), n_rows, 1e-9) is FORMS[form]
    )


@pytest.mark.parametrize("form", FORMS[1:])
def test_a_sample_of_rows_gives_the_matrix_on_average(case, form, monkeypatch):
    monkeypatch.setattr(_systems, "_SAMPLED_ROWS", 30)
    monkeypatch.setattr(_systems, "_SAMPLED_PER_WEIGHT", 0)
    diagonals = []
    for iteration in range(100):
        system = case.system(form)
        system.approximate(iteration)
        diagonals.append(system.diagonal()[0])
    assert np.ptp(diagonals, axis=0).min() > 0
    assert_allclose(np.mean(diagonals, axis=0), np.diag(case.matrix), rtol=0.05)
    assert_allclose(system.gradient()[0], case.gradient, atol=1e-6)
    assert system.solve(np.full((1, len(case.weights)), 2.0))[0] @ case.gradient > 0


def test_a_rough_step_leaves_a_fifth_of_the_gradient_at_most(case):
    left = []
    for is_rough in (False, True):
        system = case.system(_systems.MatrixFreeSystem, is_rough)
        system.approximate(0)
        (step,) = system.solve(np.full((1, len(case.weights)), 2.0))
        residual = case.matrix @ step + 2 * step - case.gradient
        left.append(np.linalg.norm(residual) / np.linalg.norm(case.gradient))
    assert left[0] < 1e-4 < left[1] <= 0.2
