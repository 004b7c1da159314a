"""Private functions against closed forms that no public call can show."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import (
    FunctionTransformer,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

from skbootstop._oob import _dependence, _noise
from skbootstop._oob._intervals import tabulate_warps
from skbootstop._oob._noise import Cases, fit_noise
from skbootstop._tables._imputation import fit_gaussian
from skbootstop._tasks import Survival
from skbootstop._tasks._censoring import RiskSets, log_likelihood
from skbootstop._tasks._losses import ErrorRate, LogLoss, SquaredError


def test_the_stand_ins_errors_are_those_of_refitting_without_each_fold():
    rng = np.random.default_rng(0)
    X, y = _dependence.standardize(rng.normal(size=(12, 2))), rng.normal(size=(12, 1))
    folds, kernel = np.arange(12).reshape(3, 4), 1 + X @ X.T / 2
    _, errors, *_ = _dependence._held_out_errors(X, y, folds)
    for penalty, found in zip(_dependence._PENALTIES, errors, strict=False):
        for fold in folds:
            rest = np.setdiff1d(np.arange(12), fold)
            system = kernel[np.ix_(rest, rest)] + penalty * np.eye(8)
            predicted = kernel[np.ix_(fold, rest)] @ np.linalg.solve(system, y[rest])
            assert_allclose(found[fold], y[fold] - predicted, rtol=1e-5)


@pytest.mark.parametrize("kind", [SquaredError, LogLoss, ErrorRate])
def test_no_information_loss_is_the_mean_over_all_pairs(kind):
    rng = np.random.RandomState(0)
    shares, response = rng.dirichlet(np.ones(20)), rng.dirichlet(np.ones(3), 20)
    y, classes = rng.randint(3, size=20), np.arange(3)
    if kind is SquaredError:
        y, classes = rng.randn(20, 3), None
    if kind is ErrorRate:
        response = np.eye(3)[response.argmax(axis=1)]
    loss = kind() if classes is None else kind(classes)
    pairs = np.array([loss.per_row(np.tile(row, (20, 1)), y) for row in response])
    assert_allclose(loss.no_information(response, y, shares), shares @ pairs @ shares)


def random_cases(rng, n_rows):
    prediction, inputs = rng.randn(n_rows), rng.randn(n_rows, 3)
    residuals = rng.uniform(-1, 1, n_rows) * np.exp(0.5 * prediction)
    return Cases(prediction, rng.rand(n_rows), np.full(n_rows, 4), inputs), residuals


def best_coefficients(design, sizes, penalties):
    def cost(coef):
        logs = design @ coef
        return np.sum(logs + sizes * np.exp(-logs)) + penalties @ coef**2 / 2

    return optimize.minimize(cost, np.zeros(len(penalties))).x


def test_the_fit_is_the_optimum_and_each_ratio_is_as_if_its_row_were_left_out():
    cases, residuals = random_cases(np.random.RandomState(0), 60)
    model, ratios, _ = fit_noise(cases, residuals, np.ones(60), np.arange(60))
    design = np.column_stack((model.features.apply(cases), np.sign(residuals)))
    sizes, penalties = np.abs(residuals), _noise._penalties(3)
    assert_allclose(model.coef, best_coefficients(design, sizes, penalties), atol=2e-3)
    rows, exact = sizes.argsort()[-6:], []
    for row in rows:
        others = np.arange(60) != row
        coef = best_coefficients(design[others], sizes[others], penalties)
        exact.append(sizes[row] / np.exp(design[row] @ coef))
    in_sample = sizes[rows] / np.exp(design[rows] @ model.coef)
    assert np.abs(ratios[rows] - exact).sum() < np.abs(in_sample - exact).sum() / 3


def test_copies_of_a_row_in_one_unit_count_once():
    cases, residuals = random_cases(np.random.RandomState(0), 41)
    units = np.arange(41).repeat(5)
    once = fit_noise(cases, residuals, np.ones(41), np.arange(41))
    copied = Cases(*(each[units] for each in cases))
    _, ratios, n_effective = fit_noise(copied, residuals[units], np.ones(205), units)
    assert_allclose(ratios, once[1][units], rtol=1e-6)
    assert_allclose(n_effective, 41)


@pytest.mark.parametrize(
    "transformer",
    [
        FunctionTransformer(np.log1p, np.expm1),
        FunctionTransformer(np.sqrt, np.square),
        FunctionTransformer(np.reciprocal, np.reciprocal),
        PowerTransformer("box-cox"),
        PowerTransformer(),
        QuantileTransformer(n_quantiles=20),
        StandardScaler(),
    ],
    ids=["log", "root", "reciprocal", "box-cox", "yeo-johnson", "quantile", "affine"],
)
def test_a_warp_follows_its_transform_and_is_invertible_everywhere(transformer):
    y = np.random.RandomState(0).lognormal(0, 0.7, (100, 2))
    warps = tabulate_warps(TransformedTargetRegressor(transformer=transformer), y)
    far = np.linspace(-50, 50, 101)
    for warp, plain, true in zip(
        warps, y.T, transformer.fit_transform(y).T, strict=True
    ):
        assert abs(np.corrcoef(warp.forward(plain), true)[0, 1]) > 0.9995
        assert (np.diff(warp.backward(far)) > 0).all()
        assert_allclose(warp.forward(warp.backward(far)), far, atol=1e-6)


def censored(n_rows):
    rng = np.random.default_rng(0)
    y = np.empty(n_rows, [("event", bool), ("time", float)])
    y["event"], y["time"] = rng.random(n_rows) < 0.7, rng.integers(8, size=n_rows)
    return rng.normal(size=(n_rows, 2)), y


def test_without_ties_the_likelihood_is_coxs():
    X, y = censored(30)
    y["time"] += np.linspace(0, 1e-3, 30)
    weights, sets = np.exp(X[:, 1]), RiskSets(y["time"])

    def by_rows(risks):
        sums = (y["time"] >= y["time"][:, None]) @ (weights * np.exp(risks))
        return (weights * y["event"]) @ (risks - np.log(sums))

    values = log_likelihood(X[:, :2].T, y["event"], weights, sets)[0]
    assert np.diff(values) == pytest.approx(by_rows(X[:, 1]) - by_rows(X[:, 0]))


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_the_slopes_of_the_likelihood(jitter):
    X, y = censored(30)
    y["time"] = np.ceil(y["time"]) + np.linspace(0, jitter, 30)
    y["event"][y["time"] == y["time"].max()] = False
    given, shifts = (
        (y["event"], np.exp(X[:, 1]), RiskSets(y["time"])),
        1e-5 * np.eye(30),
    )
    above, below = (log_likelihood(X[:, 0] + h, *given)[0] for h in (shifts, -shifts))
    slopes = log_likelihood(X[:, 0], *given)[1]
    assert_allclose(slopes, (above - below) / 2e-5, atol=1e-5)


def test_the_loss_of_every_response_against_every_outcome():
    X, y = censored(30)
    loss, shares = Survival.learn(y, np.ones(30)).default_loss(), np.arange(30) / 435
    response, targets = X[:, :1], loss.encode(y)
    pairs = [loss.per_row(np.tile(each, (30, 1)), targets) for each in response]
    expected = shares @ pairs @ shares
    assert loss.no_information(response, targets, shares) == pytest.approx(expected)
    assert np.min(pairs) >= 0


@pytest.mark.parametrize("shape", [(60, 5), (20, 50)])
def test_the_gaussian_agrees_with_the_whole_covariance(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    X += rng.normal(size=shape)
    gaussian, _ = fit_gaussian(X, np.arange(len(X)))
    Z, own, rest = (
        gaussian.standardize(X),
        np.array([1, 3]),
        [0, 2, *range(4, shape[1])],
    )
    full = gaussian.covariance(np.arange(shape[1]))
    shrinkage = 1 - full[0, 1] / np.cov(Z.T)[0, 1]
    assert_allclose(full, (1 - shrinkage) * np.cov(Z.T) + shrinkage * np.eye(shape[1]))
    assert_allclose(gaussian.pulls(Z), Z @ np.linalg.inv(full), atol=1e-5)
    slopes = np.linalg.solve(full[np.ix_(rest, rest)], full[np.ix_(rest, own)])
    mean, directions, variances = gaussian.given_rest(Z, own)
    assert_allclose(mean, Z[:, rest] @ slopes, atol=1e-5)
    left = full[np.ix_(own, own)] - full[np.ix_(own, rest)] @ slopes
    assert_allclose(directions.T * variances @ directions, left, atol=1e-5)


def test_held_out_distances_are_those_from_the_other_units():
    rng = np.random.default_rng(0)
    X, units = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 3)), np.arange(30) // 5
    gaussian, distances = fit_gaussian(X, units)
    Z, full = gaussian.standardize(X), gaussian.covariance(np.arange(3))
    share = full[0, 1] / (Z.T @ Z)[0, 1]
    expected = [
        z @ np.linalg.solve(full - share * Z[units == u].T @ Z[units == u], z)
        for z, u in zip(Z, units, strict=True)
    ]
    assert_allclose(np.sort(distances), np.sort(expected), rtol=1e-4)
