"""The path, the stop and the geometry, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem


class Case:
    """A random split and its analyzer, with the paper's matrices built plainly."""

    def __init__(self, seed, n_train=25, n_val=12, n_features=None):
        rng = np.random.default_rng(seed)
        size = n_features or int(rng.integers(1, 7))
        problem = make_linear_problem(
            n_train + n_val,
            size,
            signal_std=rng.choice([0.2, 1.0]),
            correlation=rng.uniform(0, 0.8),
            random_state=seed,
        )
        X, y = problem.data + rng.normal(size=size) / 2, problem.target + 0.5
        self.alpha = rng.choice([0.0, 3.0])
        self.start = rng.choice([0.0, 0.5]) * rng.normal(size=size)
        intercept = bool(rng.integers(2))
        self.analyzer = LinearEarlyStopAnalyzer(
            alpha=self.alpha,
            fit_intercept=intercept,
            initial_coef=self.start,
            noise_std=1.0,  # spares the check of the law on rows left out
            n_draws=1,
        ).fit(X[:n_train], y[:n_train], X_val=X[n_train:], y_val=y[n_train:])
        if intercept:
            X, y = X - X[:n_train].mean(axis=0), y - y[:n_train].mean()
        self.Xt, self.Xv = np.split(X, [n_train])
        self.yt, self.yv = np.split(y, [n_train])
        self.Mt = self.Xt.T @ self.Xt + self.alpha * np.eye(size)
        self.Mv = self.Xv.T @ self.Xv

    @property
    def stops_on_the_way(self):
        return 0 < self.analyzer.stop_time_ < np.inf

    def velocity(self, coef):
        return self.Xt.T @ self.yt - self.Mt @ coef

    def gradient_product(self, coef):
        return self.velocity(coef) @ self.Xv.T @ (self.yv - self.Xv @ coef)


@pytest.fixture(scope="module")
def tall():
    return [Case(seed) for seed in range(60)]


@pytest.fixture(scope="module")
def wide():
    return [Case(seed, n_train=8, n_val=4, n_features=20) for seed in range(20)]


@pytest.fixture(params=["tall", "wide"])
def cases(request):
    return request.getfixturevalue(request.param)


def test_cases_cover_every_outcome_and_surface(tall, wide):
    for group in (tall, wide):
        times = np.array([case.analyzer.stop_time_ for case in group])
        assert set(np.sign(times) + np.isinf(times)) == {0, 1, 2}
    kinds = {case.analyzer.ellipsoid_.kind for case in tall}
    assert kinds == {"ellipsoid", "hyperboloid"}
    assert {case.analyzer.ellipsoid_.kind for case in wide} == {"degenerate"}


def test_path_solves_the_differential_equation(cases):
    for case in cases:
        analyzer, size = case.analyzer, len(case.start)
        system = np.zeros((size + 1, size + 1))
        system[:size] = np.column_stack([-case.Mt, case.Xt.T @ case.yt])
        for index in (0, 1, 70, 140, -1):
            expected = expm(system * analyzer.times_[index]) @ np.append(case.start, 1)
            assert_allclose(analyzer.coef_path_[index], expected[:size], atol=1e-9)
        assert_allclose(analyzer.coef_path_[-1], analyzer.coef_train_, atol=1e-7)
        chords = np.linalg.norm(np.diff(analyzer.coef_path_, axis=0), axis=1)
        assert_allclose(analyzer.arc_length_, np.append(0, chords.cumsum()), rtol=1e-3)


def test_validation_weights_are_the_shortest_least_squares(cases):
    for case in cases:
        expected = np.linalg.pinv(case.Xv) @ case.yv
        assert_allclose(case.analyzer.coef_val_, expected, atol=1e-9)


def test_small_steps_of_gradient_descent_stop_at_the_same_point(cases):
    for case in cases[:20]:
        analyzer, coef, time = case.analyzer, case.start, 0.0
        unit = 1 / np.linalg.norm(case.Mt, 2)
        while case.gradient_product(coef) > 0 and time < analyzer.times_[-1]:
            # Once the fast modes have died, longer steps are as accurate.
            step = min(0.002 * (unit + time), unit / 2)
            coef, time = coef + step * case.velocity(coef), time + step
        assert_allclose(coef, analyzer.coef_stop_, atol=0.005)
        if np.isinf(analyzer.stop_time_):
            assert time >= analyzer.times_[-1]
        else:
            assert time == pytest.approx(analyzer.stop_time_, rel=0.02, abs=unit / 200)


def test_stop_is_a_root_whatever_the_reported_grid():
    problem = make_linear_problem(40, 8, signal_std=0.7, random_state=0)
    coarse, fine = (
        LinearEarlyStopAnalyzer(n_times=n_times, n_draws=1, random_state=0).fit(
            problem.data, problem.target
        )
        for n_times in (2, 500)
    )
    assert 0 < coarse.stop_time_ < np.inf
    assert coarse.stop_time_ == pytest.approx(fine.stop_time_, rel=1e-12)
    assert coarse.best_time_ == pytest.approx(fine.best_time_, rel=1e-12)


def test_both_weights_and_the_stop_lie_on_the_surface(cases):
    for case in cases:
        analyzer, surface = case.analyzer, case.analyzer.ellipsoid_
        points = [analyzer.coef_train_, analyzer.coef_val_]
        points += [analyzer.coef_stop_] * case.stops_on_the_way
        assert_allclose([case.gradient_product(w) for w in points], 0, atol=1e-8)
        assert_allclose(surface.evaluate(points), 0, atol=1e-8)
        if surface.kind != "degenerate":
            standard = (points - surface.center) @ surface.axes / surface.semi_axes
            assert_allclose(standard**2 @ surface.signs, 1, rtol=1e-7)


def test_surface_is_the_product_of_the_gradients(cases):
    for case in cases:
        surface, product = case.analyzer.ellipsoid_, case.Mt @ case.Mv
        assert_allclose(surface.matrix, (product + product.T) / 2, atol=1e-9)
        point = case.start + 1
        assert surface.evaluate(point) == pytest.approx(case.gradient_product(point))


def test_centre_and_level_are_the_papers(tall):
    for case in tall:
        analyzer, surface = case.analyzer, case.analyzer.ellipsoid_
        M = case.Mt @ case.Mv
        Mb, skew = (M + M.T) / 2, M - M.T
        gap = analyzer.coef_train_ - analyzer.coef_val_
        middle = (analyzer.coef_train_ + analyzer.coef_val_) / 2
        center = middle - np.linalg.solve(Mb, skew @ gap) / 4
        level = gap @ (Mb + skew.T @ np.linalg.solve(Mb, skew) / 4) @ gap / 4
        assert_allclose(surface.center, center, rtol=1e-7)
        assert surface.level == pytest.approx(level)
        assert (surface.kind == "ellipsoid") == (np.linalg.eigvalsh(Mb)[0] > 0)


def test_degenerate_surface_has_no_centre(wide):
    surface = wide[0].analyzer.ellipsoid_
    for name in ("center", "level", "axes", "semi_axes", "signs"):
        assert getattr(surface, name) is None


def test_validation_weights_lie_on_the_plane_at_the_stop(cases):
    for case in cases:
        analyzer, plane = case.analyzer, case.analyzer.plane_
        assert np.linalg.norm(plane.normal) == pytest.approx(1)
        height = plane.normal @ analyzer.coef_val_ - plane.offset
        if case.stops_on_the_way:
            assert height == pytest.approx(0, abs=1e-9)
        else:
            assert (height > 0) == np.isinf(analyzer.stop_time_)
        assert_allclose(
            analyzer.plane(analyzer.coef_stop_).normal, plane.normal, atol=1e-6
        )


def test_plane_at_any_candidate(cases):
    for case in cases:
        point = case.start - 1
        normal = case.Mv @ case.velocity(point)
        normal /= np.linalg.norm(normal)
        plane = case.analyzer.plane(point)
        assert_allclose(plane.normal, normal, atol=1e-9)
        assert plane.offset == pytest.approx(normal @ point)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("n_rows", [50, 12_000])
def test_own_split_is_train_test_split_and_ends_at_ridge(shuffle, n_rows):
    problem = make_linear_problem(n_rows, 4, random_state=0)
    X, y = problem.data + 5, problem.target - 3
    Xt, Xv, yt, yv = train_test_split(
        X, y, test_size=0.3, shuffle=shuffle, random_state=1
    )
    analyzer = LinearEarlyStopAnalyzer(
        validation_fraction=0.3, shuffle=shuffle, alpha=2.0, n_draws=50, random_state=1
    )
    own = analyzer.fit(X, y).coef_stop_
    assert_allclose(analyzer.coef_train_, Ridge(alpha=2.0).fit(Xt, yt).coef_)
    assert_allclose(own, analyzer.fit(Xt, yt, X_val=Xv, y_val=yv).coef_stop_)
    assert analyzer.stopping_law_.n_validation == len(yv)


@pytest.mark.parametrize("seed", range(12))
def test_best_time_is_the_global_minimum_of_the_true_error(seed):
    problem = make_linear_problem(
        25, 5, correlation=0.6, scales=np.geomspace(1, 300, 5), random_state=seed
    )
    X, y = problem.pop("data"), problem.pop("target")
    analyzer = LinearEarlyStopAnalyzer(
        fit_intercept=False, n_times=2000, n_draws=1, random_state=0, **problem
    ).fit(X, y)
    miss = np.vstack([analyzer.coef_best_, analyzer.coef_path_]) - problem.true_coef
    errors = np.sum(miss @ problem.input_covariance * miss, axis=1)
    assert errors[0] <= errors[1:].min() + 1e-9
    assert errors[0] == pytest.approx(errors[1:].min(), rel=1e-3)
