"""The estimated covariance, and the check of the law against the validation rows."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.covariance import oas
from sklearn.datasets import load_diabetes

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop._utils.numbers import shrink_spectrum
from skbootstop.datasets import make_linear_problem

pytestmark = pytest.mark.filterwarnings("error")


def fit(X, y, n_train=100, n_validation=40, **parameters):
    held_out = slice(n_train, n_train + n_validation)
    return LinearEarlyStopAnalyzer(n_draws=200, random_state=0, **parameters).fit(
        X[:n_train], y[:n_train], X_val=X[held_out], y_val=y[held_out]
    )


@cache
def spectra(n_features):
    """Columns whose variances span ten decades, with signal in the faint directions."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2000, n_features))
    rotation = stats.ortho_group.rvs(n_features, random_state=0)
    X = (factors * np.geomspace(1, 1e-5, n_features)) @ rotation
    return X, factors[:, :: n_features // 5].sum(axis=1) + 0.5 * rng.normal(size=2000)


def claimed_over_real(analyzer, X, y):
    error = (1 - analyzer.score(X[140:], y[140:])) * y[140:].var()
    return analyzer.stopping_law_.best_risk / error


@pytest.mark.parametrize("n_features", [20, 60, 120])
def test_best_risk_is_the_held_out_error_on_collinear_columns(n_features):
    X, y = spectra(n_features)
    assert 0.6 < claimed_over_real(fit(X, y), X, y) < 1.5


def test_columns_that_sum_to_a_constant_add_no_error():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(4)[rng.integers(4, size=2000)] for _ in range(3)])
    y = X @ rng.normal(size=12) + 0.01 * rng.normal(size=2000)
    assert 0.6 < claimed_over_real(fit(X, y), X, y) < 1.5


@pytest.mark.parametrize("shape", [(30, 6), (12, 20)])
def test_shrinkage_maximizes_the_likelihood_of_rows_left_out(shape):
    X = make_linear_problem(*shape, correlation=0.8, random_state=0).data
    X /= np.sqrt(np.mean(X**2, axis=0))
    n_rows, size = shape

    others = np.array([np.delete(X, row, axis=0) for row in range(n_rows)])
    moments = others.swapaxes(1, 2) @ others / (n_rows - 1)

    def likelihood(share):
        shrunk = (1 - share) * moments + share * np.eye(size)
        distances = X[:, None] @ np.linalg.solve(shrunk, X[..., None])
        return -np.linalg.slogdet(shrunk)[1].sum() - distances.sum()

    best = max(np.geomspace(0.01, 0.9, 40), key=likelihood)
    _, singular, directions = np.linalg.svd(X, full_matrices=False)
    variances, _ = shrink_spectrum(singular, X @ directions.T, size, n_rows, n_rows)
    assert_allclose(variances, (1 - best) * singular**2 / n_rows + best, rtol=0.15)


def test_a_covariance_that_lifts_the_faint_directions_is_contradicted():
    X, y = spectra(20)
    with pytest.warns(UserWarning, match="contradict.*a wrong input_covariance"):
        analyzer = fit(X, y, input_covariance=oas(X[:100])[0])
    assert "Warning: The validation rows contradict" in analyzer.summary()


@pytest.mark.parametrize(("row", "where"), [(5, "training"), (105, "validation")])
def test_a_wild_target_is_blamed_on_its_own_set(row, where):
    X, y = load_diabetes(return_X_y=True)
    y[row] = -9999
    with pytest.warns(UserWarning, match=f"wild values in the {where} rows"):
        fit(X, y)


@pytest.mark.parametrize("n_validation", [1, 5, 100])
def test_heavy_tails_alone_are_no_contradiction(n_validation):
    rng = np.random.default_rng(0)
    for _ in range(10):
        X = rng.standard_t(5, size=(140, 4))
        fit(X, X[:, 0] + rng.standard_t(5, size=140), 40, n_validation, n_times=5)


def test_copied_rows_do_not_pass_for_a_lack_of_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 50))
    y = X @ rng.normal(size=50) / 7 + rng.normal(size=2000)
    clean = fit(X, y, 40, 10)
    rows = np.r_[:40, :3, 40:50, 7]
    copied = fit(X[rows], y[rows], 43, 11)
    assert "Only 50 of the 54 rows are distinct" in copied.summary()
    assert copied.score(X[140:], y[140:]) == pytest.approx(
        clean.score(X[140:], y[140:]), abs=0.03
    )
    law, expected = copied.stopping_law_, clean.stopping_law_
    assert law.best_risk == pytest.approx(expected.best_risk, rel=0.05)
    assert_allclose(
        copied.validation_fraction_curve().risk, clean.validation_fraction_curve().risk
    )


def test_a_validation_set_of_copies_is_named():
    X, y = load_diabetes(return_X_y=True)
    rows = np.r_[:100, :40]
    with pytest.warns(UserWarning, match="Only 100 of the 140 rows are distinct"):
        assert fit(X[rows], y[rows]).validation_fraction_curve().n_rows == 100


def test_rows_that_agree_by_chance_or_seldom_all_count():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(140, 3))
    coarse = fit(X, X[:, 0] + rng.integers(3, size=140))
    X, y = load_diabetes(return_X_y=True)
    rows = np.r_[:137, :3]
    for analyzer in (coarse, fit(X[rows], y[rows])):
        assert analyzer.validation_fraction_curve().n_rows == 140


@pytest.mark.parametrize(
    ("n_train", "noise", "is_advised"),
    [(24, 1, False), (24, 0.5, True), (100, 1, True)],
)
def test_with_few_rows_to_spare_the_end_must_win_by_far(n_train, noise, is_advised):
    analyzer = fit(*spectra(20), n_train, 10, noise_std=noise)
    curve, text = analyzer.validation_fraction_curve(), analyzer.summary()
    assert curve.end_risk_all_rows < 0.9 * curve.risk.min()
    assert text.startswith("Advice: train on all") == is_advised
    assert ("cross-validate" in text) == (n_train == 24)


@pytest.mark.slow
def test_the_advised_fraction_hardly_moves_with_the_seed():
    X, y = (each[:80] for each in spectra(20))
    analyzer = LinearEarlyStopAnalyzer(n_draws=300, n_times=5)
    curves = [
        analyzer.set_params(random_state=seed).fit(X, y).validation_fraction_curve()
        for seed in range(8)
    ]
    assert np.ptp([curve.best_fraction for curve in curves]) < 0.11
