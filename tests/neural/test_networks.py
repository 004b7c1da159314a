import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

from skbootstop import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    FeedForwardClassifier,
    FeedForwardRegressor,
)
from skbootstop._learners._inputs import fit_column_map
from skbootstop.neural._network import fit_unskewing_map


def network(**params):
    return FeedForwardRegressor(random_state=0, **params)


@pytest.mark.parametrize(
    "params", [{}, {"solver": "pseudo-newton", "n_warmup": 3}, {"n_warmup": 2}]
)
def test_fit_is_a_loop_of_partial_fit_that_lowers_the_cost(regression, params):
    X, y = regression
    stepped = network(**params)
    for _ in range(8):
        stepped.partial_fit(X, y)
    whole = network(max_iter=8, **params).fit(X, y)
    assert_array_equal(whole.predict(X), stepped.predict(X))
    assert whole.n_iter_ == stepped.n_iter_ == 8
    assert (np.diff(whole.loss_curve_) < 0).all()


def test_the_papers_network_is_its_formula(regression):
    X, y = regression
    net = network(activation="tanh", unskew=False, alpha=0.5).fit(X, y)
    (first, second), (first_bias, second_bias) = net.coefs_, net.intercepts_
    output = (np.tanh(stats.zscore(X) @ first + first_bias) @ second + second_bias)[
        :, 0
    ]
    assert_allclose(net.predict(X), y.mean() + y.std() * output)
    penalty = sum(np.sum(w**2) for w in net.coefs_ + net.intercepts_)
    cost = np.sum((output - stats.zscore(y)) ** 2) + 0.5 * penalty
    assert_allclose(net.loss_curve_[-1], cost / len(y))


def test_units_do_not_matter(regression):
    X, y = regression
    raw = X * [1e-200, 1, 1e6, 1e200] + [0, 1e4, -1e7, 0]
    predicted = network().fit(raw, 1e9 * y + 5).predict(raw)
    assert_allclose((predicted - 5) / 1e9, network().fit(X, y).predict(X), atol=1e-7)


def test_global_scaling_keeps_the_columns_proportions(regression):
    X = regression[0] * [1, 10, 100, 0] + 3
    scaled = fit_column_map(X, np.ones(60), "global").apply(X)
    assert_allclose(scaled, (X - X.mean(0)) / np.sqrt(X.var(0).mean()), atol=1e-12)
    assert_array_equal(fit_column_map(X, np.ones(60), None).apply(X), X)


def test_either_tail_is_drawn_in_unless_its_effect_is_straight():
    rng = np.random.RandomState(0)
    X = np.column_stack([rng.lognormal(size=(300, 3)) * [1, -1, 1], rng.rand(300)])
    y = np.log(X[:, 0]) + X[:, 2] + 0.1 * rng.randn(300)
    scaled = fit_unskewing_map(X, np.ones(300), y[None]).apply(X)
    assert (np.abs(stats.skew(scaled) / stats.skew(X))[:2] < 0.5).all()
    assert_array_equal(scaled.argsort(axis=0), X.argsort(axis=0))
    narrowed = 6 * (X[:, 2] - X[:, 2].mean()) / np.ptp(X[:, 2])
    assert_allclose(scaled[:, 2:], np.c_[narrowed, stats.zscore(X[:, 3])], atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*never out of bag")  # few members are quick
def test_bends_do_not_stand_in_for_a_floor_on_the_target():
    errors = np.zeros(2)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        income, other = rng.lognormal(0, 0.6, 500), rng.gamma(6, 0.3, 500)
        X = np.c_[income, 1.5 * income + other]
        y = np.maximum(X @ [-1, 1] - 1.8, 0) + rng.normal(0, 0.03, 500)
        for k, unskew in enumerate([True, False]):
            model = BootstrapEarlyStoppingRegressor(network(unskew=unskew))
            model.set_params(n_estimators=5, random_state=seed).fit(X[:200], y[:200])
            errors[k] += 1 - model.score(X[200:], y[200:])
    assert errors[0] < 1.1 * errors[1]


def test_a_constant_column_is_ignored_and_a_constant_target_kept(regression):
    X, y = regression
    X[:, 3] = 0.1
    net = network().fit(X, y)
    assert_array_equal(net.predict(X + np.eye(4)[3] * 1e6), net.predict(X))
    assert_array_equal(network().fit(X, np.full(60, 0.3)).predict(X), 0.3)


def test_later_calls_say_what_the_first_one_fixed(regression):
    X, y = regression
    with pytest.warns(UserWarning, match=r"Columns \[3\] were constant"):
        network().partial_fit(X * [1, 1, 1, 0], y).partial_fit(X, y)
    with pytest.raises(ValueError, match="target was constant"):
        network().partial_fit(X, 0 * y).partial_fit(X, y)
    with pytest.raises(ValueError, match="cannot change"):
        network().partial_fit(X, y).set_params(n_hidden=3).partial_fit(X, y)
    with pytest.raises(ValueError, match="classes_ lacks"):
        FeedForwardClassifier().partial_fit(X, y > 0).partial_fit(X, 2 * (y > 0))


@pytest.mark.parametrize("scaling", ["standard", "global", None])
def test_sparse_input_gives_the_dense_result(regression, scaling):
    X, y = regression
    X[:, :3] *= np.abs(X[:, :3]) > 0.7
    stored = sparse.csr_array(X)
    twice = sparse.csr_array(
        (np.repeat(stored.data / 2, 2), np.repeat(stored.indices, 2), 2 * stored.indptr)
    )
    expected = network(scaling=scaling).fit(X, y).predict(X)
    for table in (stored, twice):
        net = network(scaling=scaling).fit(table, y)
        assert_allclose(net.predict(table), expected, atol=1e-8)


@pytest.mark.parametrize(
    "params",
    [
        {"n_hidden": 0},
        {"n_hidden": True},
        {"alpha": -1},
        {"alpha": np.nan},
        {"solver": "adam"},
        {"n_warmup": 1.5},
        {"scaling": "robust"},
        {"activation": "relu"},
        {"damping_decay": 1},
        {"unskew": "no"},
        {"max_iter": 0},
    ],
    ids=str,
)
def test_invalid_parameters_are_named(regression, params):
    for model in (
        network(**params),
        BootstrapEarlyStoppingRegressor(network(**params)),
    ):
        with pytest.raises(ValueError, match=next(iter(params))):
            model.fit(*regression)


def test_no_decay_survives_a_long_run(regression):
    X, y = regression
    assert network(n_hidden=16, alpha=0, max_iter=300).fit(X, y).score(X, y) > 0.999


@pytest.mark.filterwarnings("ignore:.*never out of bag")  # few members are quick
@pytest.mark.parametrize("solver", ["gauss-newton", "pseudo-newton"])
@pytest.mark.parametrize("task", ["one", "two", "binary", "multiclass", "many rows"])
def test_a_member_is_a_plain_fit_on_its_repeated_rows(task, solver):
    rng = np.random.RandomState(0)
    X = rng.randn(400 if task in ("many rows", "multiclass") else 50, 5)
    signal = X[:, 0] + rng.randn(len(X))
    y = {
        "two": np.column_stack([signal, X[:, 1] ** 2]),
        "binary": signal > 0,
        "multiclass": np.digitize(signal, [-1, 0, 1]),
    }.get(task, signal)
    wrap, base, ask = BootstrapEarlyStoppingRegressor, FeedForwardRegressor, "predict"
    if task in ("binary", "multiclass"):
        wrap, base = BootstrapEarlyStoppingClassifier, FeedForwardClassifier
        ask = "predict_proba"
    weights = rng.uniform(0.5, 2, len(X))
    model = wrap(base(solver=solver), n_estimators=3, n_iter_no_change=4, tol=0.01)
    model.set_params(random_state=0).fit(X, y, sample_weight=weights)
    assert model.best_iter_ > 1
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        plain = clone(member).fit(X[rows], y[rows], weights[rows])
        assert_allclose(member.loss_curve_, plain.loss_curve_, rtol=1e-6)
        assert_allclose(getattr(member, ask)(X), getattr(plain, ask)(X), atol=1e-6)


class Narrow(FeedForwardRegressor):
    def __init__(self, random_state=None):
        super().__init__(n_hidden=3, random_state=random_state)


class Floored(FeedForwardRegressor):
    def predict(self, X):
        return np.maximum(super().predict(X), -1)


def test_a_subclass_that_only_sets_parameters_trains_as_its_parent(regression):
    own, parent = (
        BootstrapEarlyStoppingRegressor(base, random_state=0).fit(*regression)
        for base in (Narrow(), FeedForwardRegressor(n_hidden=3))
    )
    assert_array_equal(own.gamma_curve_, parent.gamma_curve_)


@pytest.mark.filterwarnings("ignore:.*never out of bag")
def test_a_subclass_is_stopped_on_its_own_predictions(regression, check_members):
    model = BootstrapEarlyStoppingRegressor(Floored(), n_estimators=3, random_state=0)
    model.set_params(n_iter_no_change=2).fit(*regression)
    check_members(model, *regression)
    assert model.predict(regression[0]).min() == -1
