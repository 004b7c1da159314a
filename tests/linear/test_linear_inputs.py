"""Data as users hold it, awkward data and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem

PROBLEM = make_linear_problem(40, 3, signal_std=2, random_state=0)
# Multiples of a sixteenth are the same numbers in every dtype.
X, y = np.round(PROBLEM.data * 16) / 16, np.round(PROBLEM.target * 16) / 16


def quick(**parameters):
    return LinearEarlyStopAnalyzer(**{"n_draws": 100, "random_state": 0} | parameters)


def figures(analyzer):
    law = analyzer.stopping_law_
    return np.hstack(
        [
            analyzer.coef_path_.ravel(),
            analyzer.arc_length_,
            analyzer.coef_val_,
            analyzer.coef_stop_,
            analyzer.best_time_,
            analyzer.plane_.normal,
            law.cdf,
            law.excess_risk,
            law.approx_density,
            law.approx_survival,
        ]
    )


@pytest.fixture(scope="module")
def plain():
    return quick().fit(X, y)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize(
    ("X_held", "y_held"),
    [
        (X.tolist(), y.tolist()),
        (X.astype(np.float32), y.astype(np.float32)),
        (X.astype(object), y.astype(object)),
        (read_only(X), read_only(y)),
        (np.asfortranarray(X), y[:, None]),
        (csr_array(X), y),
        (pd.DataFrame(X, index=np.arange(40)[::-1]), pd.Series(y)),
        (pd.DataFrame(X, dtype="Float64"), pd.DataFrame(y, dtype="Float64")),
    ],
)
def test_any_container_gives_the_result_of_the_clean_array(plain, X_held, y_held):
    held = quick().fit(X_held, y_held)
    assert_allclose(figures(held), figures(plain), atol=1e-12)
    assert held.score(X_held, y_held) == pytest.approx(plain.score(X, y))


@pytest.mark.filterwarnings("ignore:The validation rows contradict")
def test_parameters_may_be_numpy_scalars_and_lists():
    held = quick(noise_std=np.float32(2**70), n_times=np.int8(9), true_coef=[1, 0, 2])
    clean = quick(noise_std=2.0**70, n_times=9, true_coef=np.array([1.0, 0, 2]))
    assert_allclose(figures(held.fit(X, y)), figures(clean.fit(X, y)))


AWKWARD = {
    "wide": (np.random.default_rng(0).normal(size=(40, 90)), y),
    "collinear": (np.column_stack([X, X[:, 0] - X[:, 1], X[:, 2]]), y),
    "constant column": (np.column_stack([X, np.full(40, 0.1)]), y),
    "zero column": (np.column_stack([X, np.zeros(40)]), y),
    "constant target": (X, np.full(40, 0.1)),
    "zero target": (X, np.zeros(40)),
    "no noise": (X, X @ [1.0, 2.0, 3.0]),
    "scales apart": (X * [1e-3, 1, 1e3], y),
    "far from zero": (X + 1e9, y + 1e9),
    "three rows": (X[:3], y[:3]),
}


@pytest.mark.parametrize(
    "parameters", [{}, {"alpha": 1.0, "fit_intercept": False}], ids=["plain", "decay"]
)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_give_finite_results(name, parameters):
    analyzer = quick(**parameters).fit(*AWKWARD[name])
    assert np.isfinite(figures(analyzer)).all()
    assert analyzer.stop_time_ >= 0
    assert "nan" not in analyzer.summary()


@pytest.mark.parametrize("value", [0.1, 2019.7])
def test_constant_column_changes_nothing(plain, value):
    padded = quick().fit(np.column_stack([X, np.full(40, value)]), y)
    assert padded.ellipsoid_.kind == "degenerate"
    assert_allclose(padded.coef_path_[:, :3], plain.coef_path_)
    assert_allclose(padded.coef_path_[:, 3], 0, atol=1e-12)
    assert padded.stop_time_ == pytest.approx(plain.stop_time_)
    assert padded.best_time_ == pytest.approx(plain.best_time_)


def test_scales_a_million_apart_keep_every_weight(plain):
    units = np.array([1e-3, 1, 1e3])
    scaled = quick().fit(X * units, y)
    assert_allclose(scaled.coef_train_ * units, plain.coef_train_, rtol=1e-8)
    assert_allclose(scaled.coef_val_ * units, plain.coef_val_, rtol=1e-8)


def test_constant_target_never_starts():
    analyzer = quick().fit(*AWKWARD["constant target"])
    assert analyzer.stop_time_ == 0
    assert analyzer.stopping_law_.prob_no_start == 1
    assert "never starts" in analyzer.summary()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("validation_fraction", 0),
        ("validation_fraction", 0.99),
        ("shuffle", "no"),
        ("alpha", -1),
        ("alpha", np.nan),
        ("fit_intercept", None),
        ("initial_coef", [1, 2]),
        ("initial_coef", [1, 2, np.inf]),
        ("true_coef", np.ones((3, 1))),
        ("true_coef", ["a", "b", "c"]),
        ("noise_std", -1),
        ("input_covariance", np.ones(3)),
        ("input_covariance", np.zeros((3, 3))),
        ("input_covariance", -np.eye(3)),
        ("input_covariance", np.triu(np.ones((3, 3)))),
        ("input_covariance", [[1e12, 0, 0], [0, 1, 2], [0, 2, 1]]),
        ("n_times", 1),
        ("n_times", 10**9),
        ("n_draws", True),
        ("transform_mode", "project"),
    ],
)
def test_bad_parameter_is_refused_by_name_and_leaves_no_fit(name, value):
    analyzer = quick(**{name: value})
    with pytest.raises(ValueError, match=name):
        analyzer.fit(X, y)
    assert not hasattr(analyzer, "n_features_in_")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": np.ones((40, 3))}, "Every column of X is constant"),
        ({"X": X * [1e-9, 1, 1e9]}, "Standardize"),
        ({"X": X * 1e100}, "Rescale X"),
        ({"y": y * 1e-100}, "Rescale y"),
        ({"y": np.column_stack([y, y])}, "1d array"),
        ({"y": ["a"] * 40}, "y must be numeric"),
        ({"y": np.ma.masked_less(np.arange(40.0), 1)}, "y has masked"),
        ({"X": np.ma.masked_less(np.arange(40.0)[:, None], 1)}, "X has masked"),
        ({"y": [None] * 40}, "y contains NaN"),
        ({"y": np.arange(40).astype("datetime64[D]")}, "dates"),
        ({"X_val": X}, "both X_val and y_val"),
        ({"X_val": X[:, :2], "y_val": y}, "X_val.*2 features"),
        ({"X_val": X, "y_val": y[:5]}, "y_val.*inconsistent"),
    ],
)
def test_bad_data_are_refused_by_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        quick().fit(**{"X": X, "y": y} | arguments)


def test_validation_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match=r"X_val.*feature names"):
        quick().fit(frame, y, X_val=frame[list("cba")], y_val=y)


def test_bad_arguments_of_methods_are_refused_by_name(plain):
    with pytest.raises(ValueError, match="coef must have shape"):
        plain.plane([0, 0])
    with pytest.raises(ValueError, match="coef must have 3 weights"):
        plain.ellipsoid_.evaluate([0])
    with pytest.raises(ValueError, match="n_validation"):
        plain.stopping_law(0.2)


def test_generated_rows_follow_the_stated_truth():
    problem = make_linear_problem(
        100_000,
        3,
        noise_std=0.5,
        signal_std=2,
        correlation=-0.6,
        scales=[1, 2, 3],
        random_state=0,
    )
    signal = problem.data @ problem.true_coef
    assert problem.input_covariance[0, 2] == pytest.approx(3 * 0.6**2)
    assert_allclose(np.cov(problem.data.T), problem.input_covariance, rtol=0.04)
    assert signal.std() == pytest.approx(2, rel=0.02)
    assert np.std(problem.target - signal) == pytest.approx(0.5, rel=0.02)


def test_more_generated_rows_extend_the_same_problem():
    longer = make_linear_problem(90, 3, signal_std=2, random_state=0)
    assert_array_equal(longer.data[:40], PROBLEM.data)
    assert_allclose(longer.target[:40], PROBLEM.target)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_samples", 0),
        ("n_features", 10**7),
        ("noise_std", -1),
        ("correlation", 1),
        ("scales", [1, 2]),
        ("scales", np.zeros(10)),
    ],
)
def test_generator_refuses_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        make_linear_problem(**{name: value})
