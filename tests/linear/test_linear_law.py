"""The stopping law, against brute force and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem


def fit_with_truth(n_features, n_val, n_sets=1, *, seed=0, scales=None, **parameters):
    """Fit on 20 rows; also return those rows and many stacked validation sets."""
    problem = make_linear_problem(
        20 + n_sets * n_val,
        n_features,
        correlation=0.5,
        scales=scales,
        random_state=seed,
    )
    X, y = problem.pop("data"), problem.pop("target")
    X_val, y_val = X[20:].reshape(n_sets, n_val, -1), y[20:].reshape(n_sets, n_val)
    analyzer = LinearEarlyStopAnalyzer(
        fit_intercept=False, random_state=0, **(problem | parameters)
    ).fit(X[:20], y[:20], X_val=X_val[0], y_val=y_val[0])
    return analyzer, X[:20], X_val, y_val


def velocities(analyzer, X_train):
    hessian = X_train.T @ X_train + analyzer.alpha * np.eye(X_train.shape[1])
    return (analyzer.coef_train_ - analyzer.coef_path_) @ hessian


def true_errors(analyzer, coef):
    miss = coef - analyzer.true_coef
    excess = np.sum(miss @ analyzer.input_covariance * miss, axis=-1)
    return excess + analyzer.noise_std**2


@pytest.mark.parametrize(
    ("n_features", "n_val", "parameters"),
    [(size, n_val, {}) for size in (2, 5, 10) for n_val in (5, 20)]
    + [
        (30, 5, {}),
        (3, 1, {}),
        (3, 5, {"scales": [1, 5, 25]}),
        (4, 5, {"alpha": 5.0, "initial_coef": [1, 0, -1, 0.5]}),
    ],
)
def test_law_matches_real_validation_sets(n_features, n_val, parameters):
    analyzer, X_train, X_val, y_val = fit_with_truth(
        n_features, n_val, 6000, n_draws=10_000, **parameters
    )
    path, velocity = analyzer.coef_path_, velocities(analyzer, X_train)
    # velocity' X' (y - X coef), for each set and each time.
    products = (X_val.swapaxes(1, 2) @ X_val).reshape(len(X_val), -1)
    pairs = np.einsum("ti,tj->ijt", velocity, path).reshape(-1, len(path))
    descent = np.einsum("sri,sr->si", X_val, y_val) @ velocity.T - products @ pairs
    stopped = np.logical_or.accumulate(descent <= 0, axis=1)
    law = analyzer.stopping_law_
    # Two samples of these sizes differ by more once in 5,000 times.
    assert_allclose(law.cdf, stopped.mean(axis=0), atol=0.035)
    assert law.prob_no_start == law.cdf[0]
    assert law.prob_no_stop == pytest.approx(1 - law.cdf[-1])

    errors = true_errors(analyzer, path)
    first = np.minimum(np.sum(~stopped, axis=1), len(path) - 1)
    earlier = np.maximum(first - stopped[:, -1], 0)
    excess = (errors[first] + errors[earlier]) / 2 - errors.min()
    assert law.best_risk == pytest.approx(errors.min(), rel=1e-3)
    margin = 5 * stats.sem(excess)
    assert law.excess_risk == pytest.approx(excess.mean(), abs=margin)


def test_no_start_in_one_dimension_is_a_t_probability():
    analyzer, *_ = fit_with_truth(1, 3, n_draws=50_000)
    signal = analyzer.true_coef[0] * np.sign(analyzer.coef_train_[0])
    expected = stats.t.cdf(-signal * np.sqrt(3), df=3)
    assert analyzer.stopping_law_.prob_no_start == pytest.approx(expected, abs=0.005)


def test_approximations_are_the_papers_formulas():
    analyzer, X_train, *_ = fit_with_truth(
        4, 15, scales=[1, 2, 3, 4], noise_std=1.5, n_draws=10
    )
    normals = velocities(analyzer, X_train) @ analyzer.input_covariance
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    spread = 1.5**2 * np.linalg.inv(15 * analyzer.input_covariance)
    deviation = np.sqrt(np.sum(normals @ spread * normals, axis=1))
    gap = np.sum(normals * (analyzer.true_coef - analyzer.coef_path_), axis=1)
    law = analyzer.stopping_law_
    assert_allclose(law.approx_density, stats.norm.pdf(gap, 0, deviation), rtol=1e-4)
    assert_allclose(law.approx_survival, stats.norm.cdf(gap, 0, deviation), atol=1e-5)


def test_more_rows_gather_the_stops_at_the_best_point():
    analyzer, *_ = fit_with_truth(10, 20, seed=1, n_times=1000, n_draws=2000)
    errors = true_errors(analyzer, analyzer.coef_path_)
    assert np.sum(np.diff(np.diff(errors) > 0)) == 1, "needs a path with one minimum"
    laws = [analyzer.stopping_law(size) for size in (10, 100, 1000, 10**5)]
    ranges = np.array([np.interp([0.1, 0.9], law.cdf, analyzer.times_) for law in laws])
    assert np.all(np.diff(ranges[:, 0]) > 0)
    assert np.all(np.diff(ranges[1:, 1]) < 0)
    assert_allclose(ranges[-1], analyzer.best_time_, rtol=0.05)
    excess = [law.excess_risk for law in laws]
    assert np.all(np.diff(excess) < 0)
    assert excess[-1] < 1e-4


def test_law_for_the_fitted_size_is_repeatable():
    problem = make_linear_problem(50, 4, random_state=0)
    analyzer = LinearEarlyStopAnalyzer(n_draws=200).fit(problem.data, problem.target)
    assert_array_equal(analyzer.stopping_law(10).cdf, analyzer.stopping_law_.cdf)


@pytest.mark.parametrize(("n_train", "n_features"), [(80, 8), (50, 200)])
@pytest.mark.slow
def test_ranks_of_actual_stops_are_uniform_with_the_truth_estimated(
    n_train, n_features
):
    rng, ranks = np.random.default_rng(0), []
    for seed in range(200):
        problem = make_linear_problem(
            n_train + 20,
            n_features,
            signal_std=np.exp(rng.uniform(np.log(0.5), np.log(4))),
            correlation=rng.uniform(0, 0.8),
            random_state=seed,
        )
        analyzer = LinearEarlyStopAnalyzer(
            validation_fraction=19.5 / (n_train + 20),
            n_times=40,
            n_draws=100,
            random_state=seed,
        ).fit(problem.data + 3, problem.target + 3)
        edges = np.concatenate([[0], analyzer.stopping_law_.cdf, [1]])
        index = np.searchsorted(analyzer.times_, analyzer.stop_time_)
        ranks.append(rng.uniform(edges[index], edges[index + 1]))
    # Uniform ranks exceed this once in 4,000 times.
    assert stats.kstest(ranks, "uniform").statistic < 0.15


def test_estimated_truth_tends_to_the_given_truth():
    problem = make_linear_problem(
        5000, 3, noise_std=2.0, correlation=0.5, scales=[1, 2, 4], random_state=0
    )
    X, y = problem.pop("data"), problem.pop("target")

    def law(*given):
        truth = {name: problem[name] for name in given}
        analyzer = LinearEarlyStopAnalyzer(random_state=0, **truth)
        return analyzer.fit(X, y).stopping_law(5)

    known = law(*problem)
    for estimated in (law(), law("true_coef"), law("noise_std")):
        assert estimated.best_risk == pytest.approx(4.0, rel=0.08)
        assert estimated.prob_no_start == pytest.approx(known.prob_no_start, abs=0.04)
        assert estimated.excess_risk == pytest.approx(known.excess_risk, rel=0.2)


@pytest.mark.parametrize("intercept", [False, True])
def test_best_risk_counts_the_doubt_about_weight_and_intercept(intercept):
    # A strong signal swamps the prior, so the weight's error is that of least squares.
    # Half of the time the truth is on the path, and that error can be avoided.
    problem = make_linear_problem(10, 1, signal_std=50, random_state=0)
    X, y = problem.data, problem.target
    analyzer = LinearEarlyStopAnalyzer(
        fit_intercept=intercept, noise_std=1.0, n_draws=20_000, random_state=0
    )
    with pytest.warns(UserWarning, match="Only 10 of the 20 rows are distinct"):
        analyzer.fit(X, y, X_val=X, y_val=y)
    expected = (1 + 0.5 / (10 - intercept)) * (1 + intercept / 10)
    assert analyzer.stopping_law_.best_risk == pytest.approx(expected, abs=0.02)


def test_law_does_not_depend_on_the_units():
    problem = make_linear_problem(60, 5, random_state=0)
    plain, rescaled = (
        LinearEarlyStopAnalyzer(random_state=0).fit(
            problem.data * x_unit, problem.target * y_unit
        )
        for x_unit, y_unit in [(1, 1), (2.0**-40, 2.0**30)]
    )
    assert_allclose(rescaled.times_, plain.times_ * 2.0**80)
    assert_allclose(rescaled.stopping_law_.cdf, plain.stopping_law_.cdf, atol=0.05)
    excess = rescaled.stopping_law_.excess_risk / 2.0**60
    assert excess == pytest.approx(plain.stopping_law_.excess_risk, rel=0.2)


def test_best_risk_on_wide_data_counts_the_signal_that_no_row_sees():
    ratios = []
    for seed in range(15):
        problem = make_linear_problem(50, 150, signal_std=4, random_state=seed)
        analyzer = LinearEarlyStopAnalyzer(noise_std=1.0, n_draws=100, random_state=0)
        analyzer.fit(problem.data, problem.target)
        errors = 1 + np.sum((analyzer.coef_path_ - problem.true_coef) ** 2, axis=1)
        ratios.append(analyzer.stopping_law_.best_risk / errors.min())
    assert np.mean(ratios) == pytest.approx(1, abs=0.25)
