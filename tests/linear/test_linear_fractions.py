"""The advice on how many rows to hold out, against brute force."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import train_test_split

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem


def errors_at_the_stop(X, y, n_train, truth, alpha, start):
    """Train on the first rows of each stacked table, and stop by the others."""
    x_mean, y_mean = X[:, :n_train].mean(axis=1), y[:, :n_train].mean(axis=1)
    X, y = X - x_mean[:, None], (y - y_mean[:, None])[..., None]
    train = X[:, :n_train].swapaxes(1, 2)
    rates, modes = np.linalg.eigh(train @ X[:, :n_train] + alpha * np.eye(len(start)))
    end = modes.swapaxes(1, 2) @ train @ y[:, :n_train] / rates[..., None]
    left = np.exp(-rates[..., None] * np.append(0, np.geomspace(1e-4, 20, 150)))
    path = modes @ (end + left * ((start @ modes)[..., None] - end))
    validation = np.sum((X[:, n_train:] @ path - y[:, n_train:]) ** 2, axis=1)
    rises = np.diff(validation, append=np.inf) > 0
    coef = path[np.arange(len(X)), :, rises.argmax(axis=1)]
    miss, bias = coef - truth.true_coef, y_mean - np.sum(x_mean * coef, axis=1)
    return np.sum(miss @ truth.input_covariance * miss, axis=1) + bias**2 + 1


@pytest.mark.parametrize(
    ("n_rows", "n_features", "alpha", "start"), [(60, 5, 1e-6, 0.0), (20, 24, 2.0, 0.2)]
)
def test_curve_is_the_mean_error_of_real_splits(n_rows, n_features, alpha, start):
    truth = make_linear_problem(
        300 * n_rows, n_features, correlation=0.5, signal_std=1.5, random_state=0
    )
    X = truth.pop("data").reshape(300, n_rows, n_features)
    y, start = truth.pop("target").reshape(300, n_rows), np.full(n_features, start)
    analyzer = LinearEarlyStopAnalyzer(
        alpha=alpha, initial_coef=start, n_draws=2000, random_state=0, **truth
    ).fit(X[0], y[0])
    curve = analyzer.validation_fraction_curve()
    for fraction in (0.05, 0.2, 0.5):
        (index,) = np.flatnonzero(curve.fractions == fraction)
        n_train = n_rows - curve.n_validation[index]
        errors = errors_at_the_stop(X, y, n_train, truth, alpha, start)
        margin = 5 * stats.sem(errors)
        assert curve.risk[index] == pytest.approx(errors.mean(), abs=margin)
    assert analyzer.best_validation_fraction() == curve.fractions[curve.risk.argmin()]
    assert np.all(curve.best_risk <= curve.risk)


def test_error_at_the_end_is_that_of_least_squares():
    truth = make_linear_problem(40, 8, correlation=0.5, random_state=0)
    X, y = truth.pop("data"), truth.pop("target")
    analyzer = LinearEarlyStopAnalyzer(random_state=0, **truth).fit(X, y)
    curve = analyzer.validation_fraction_curve()
    expected = (1 + 1 / 40) * (40 - 2) / (40 - 8 - 2)
    assert curve.end_risk_all_rows == pytest.approx(expected, rel=0.03)


def test_pure_noise_asks_for_more_validation_rows_than_a_strong_signal():
    def advice(signal_std):
        problem = make_linear_problem(100, 10, signal_std=signal_std, random_state=0)
        analyzer = LinearEarlyStopAnalyzer(n_draws=500, random_state=0)
        return analyzer.fit(problem.data, problem.target).best_validation_fraction()

    assert advice(0) > advice(2)


def test_all_the_rows_count_however_they_were_split():
    problem = make_linear_problem(47, 3, random_state=0)
    X, y = problem.data + 5, problem.target
    analyzer = LinearEarlyStopAnalyzer(n_draws=100, random_state=0)
    curve = analyzer.fit(X, y).validation_fraction_curve()
    analyzer.fit(X[:10], y[:10], X_val=X[10:], y_val=y[10:])
    other = analyzer.validation_fraction_curve()
    assert other.n_rows == 47
    assert_allclose(other.best_risk_all_rows, curve.best_risk_all_rows, rtol=0.05)
    held_out = [len(train_test_split(y, test_size=each)[1]) for each in curve.fractions]
    assert_array_equal(curve.n_validation, held_out)


def test_curve_is_repeatable_and_the_callers_own():
    problem = make_linear_problem(30, 3, random_state=0)
    analyzer = LinearEarlyStopAnalyzer(n_draws=50).fit(problem.data, problem.target)
    stored = pickle.loads(pickle.dumps(analyzer))
    analyzer.validation_fraction_curve().risk[:] = 0
    assert_array_equal(
        analyzer.validation_fraction_curve().risk,
        stored.validation_fraction_curve().risk,
    )
