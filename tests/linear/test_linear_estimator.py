"""The analyzer as a scikit-learn transformer, and its summary."""

import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from sklearn import config_context
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem
from skbootstop.plot import ExcessRiskDisplay, GeometryDisplay, StoppingLawDisplay


def quick(**parameters):
    return LinearEarlyStopAnalyzer(n_draws=200, random_state=0, **parameters)


@pytest.fixture
def rows():
    problem = make_linear_problem(60, 4, correlation=0.5, random_state=0)
    return problem.data + 2, problem.target + 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:The filter erases X")
@pytest.mark.parametrize(
    "analyzer",
    [
        pytest.param(LinearEarlyStopAnalyzer(), marks=pytest.mark.slow),
        quick(transform_mode="filter"),
    ],
    ids=["default", "filter"],
)
def test_check_estimator(analyzer):
    check_estimator(analyzer)


@pytest.mark.parametrize("alpha", [0.0, 4.0])
@pytest.mark.parametrize("n_features", [5, 40])
def test_filter_and_score_are_those_of_the_best_time(alpha, n_features):
    problem = make_linear_problem(60, n_features, signal_std=2, random_state=0)
    X, X_new = np.split(problem.data + 2, 2)
    y, y_new = np.split(problem.target + 1, 2)
    analyzer = quick(alpha=alpha, transform_mode="filter")
    analyzer.fit(X, y, X_val=X_new, y_val=y_new)
    centred, identity = X - X.mean(axis=0), np.eye(n_features)
    hessian = centred.T @ centred + alpha * identity
    learned = identity - expm(-hessian * analyzer.best_time_)
    filtered = analyzer.transform(X_new)
    assert_allclose(filtered, (X_new - X.mean(axis=0)) @ learned, atol=1e-9)
    prediction = filtered @ analyzer.coef_train_ + y.mean()
    assert analyzer.score(X_new, y_new) == pytest.approx(r2_score(y_new, prediction))


def test_filter_warns_when_it_erases_the_inputs(rows):
    analyzer = quick(true_coef=np.zeros(4), transform_mode="filter").fit(*rows)
    with pytest.warns(UserWarning, match="erases X"):
        assert_allclose(analyzer.transform(rows[0]), 0)


def test_passthrough_keeps_arrays_and_frames(rows):
    X, y = rows
    single = X.astype(np.float32)
    assert_array_equal(quick().fit_transform(single, y), single, strict=True)
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"a": int})
    pd.testing.assert_frame_equal(quick().fit_transform(frame, y), frame)


@pytest.mark.parametrize("mode", ["passthrough", "filter"])
@pytest.mark.parametrize(
    ("columns", "names"),
    [(list("abcd"), list("abcd")), ([0, 1, 2, 3], ["x0", "x1", "x2", "x3"])],
)
def test_set_output_names_the_columns(rows, mode, columns, names):
    X, y = rows
    frame = pd.DataFrame(X, columns=columns, index=np.arange(60) + 100)
    analyzer = quick(transform_mode=mode).set_output(transform="pandas")
    result = analyzer.fit_transform(frame, y)
    assert list(result.columns) == list(analyzer.get_feature_names_out()) == names
    assert_array_equal(result.index, frame.index)
    assert list(frame.columns) == columns
    assert_allclose(result, quick(transform_mode=mode).fit_transform(X, y))


def test_search_over_alpha_alone_and_in_a_pipeline(rows):
    grid = [1e6, 1.0]
    alone = GridSearchCV(quick(), {"alpha": grid}, cv=3).fit(*rows)
    assert alone.best_params_ == {"alpha": 1.0}
    pipeline = Pipeline([("stop", quick(transform_mode="filter")), ("fit", Ridge())])
    search = GridSearchCV(pipeline, {"stop__alpha": grid}, cv=3, error_score="raise")
    assert len(set(search.fit(*rows).cv_results_["mean_test_score"])) == 2


def test_pipeline_can_scale_and_route_the_validation_rows(rows):
    (X, X_val), (y, y_val) = np.split(rows[0], 2), np.split(rows[1], 2)
    with config_context(enable_metadata_routing=True):
        analyzer = quick().set_fit_request(X_val=True, y_val=True)
        pipeline = make_pipeline(StandardScaler(), analyzer, transform_input=["X_val"])
        score = pipeline.fit(X, y, X_val=X_val, y_val=y_val).score(X_val, y_val)
    scale = StandardScaler().fit(X).transform
    by_hand = quick().fit(scale(X), y, X_val=scale(X_val), y_val=y_val)
    assert_allclose(analyzer.coef_val_, by_hand.coef_val_)
    assert score == pytest.approx(by_hand.score(scale(X_val), y_val))


def test_score_takes_sample_weight(rows):
    X, y = rows
    analyzer, counts = quick().fit(X, y), np.arange(60) % 3
    repeated = analyzer.score(X.repeat(counts, axis=0), y.repeat(counts))
    assert analyzer.score(X, y, sample_weight=counts) == pytest.approx(repeated)


def test_pickle_keeps_the_law_and_not_the_rows():
    problem = make_linear_problem(20_000, 4, random_state=0)
    analyzer = quick().fit(problem.data, problem.target)
    stored = pickle.dumps(analyzer)
    assert len(stored) < problem.data.nbytes / 10
    assert_array_equal(
        pickle.loads(stored).stopping_law(7).cdf, analyzer.stopping_law(7).cdf
    )


def test_wide_data_build_no_square_matrix():
    size = 3000
    X = np.random.default_rng(0).normal(size=(30, size))
    tracemalloc.start()
    try:
        analyzer = quick(alpha=1.0, initial_coef=np.ones(size), transform_mode="filter")
        analyzer.fit_transform(X, X[:, 0])
        analyzer.plane(np.zeros(size))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * size**2 / 2


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("summary", ()),
        ("plane", ([0],)),
        ("stopping_law", (5,)),
        ("best_validation_fraction", ()),
    ],
)
def test_methods_need_a_fit(method, arguments):
    with pytest.raises(NotFittedError):
        getattr(quick(), method)(*arguments)


@pytest.mark.parametrize(
    ("shape", "signal_std", "stops_early"),
    [((200, 5), 4, False), ((60, 25), 0.3, True)],
)
def test_summary_leads_with_the_best_course(shape, signal_std, stops_early):
    problem = make_linear_problem(*shape, signal_std=signal_std, random_state=0)
    analyzer = quick(validation_fraction=0.05).fit(problem.data, problem.target)
    curve = analyzer.validation_fraction_curve()
    advice, figures, *rest = analyzer.summary().splitlines()
    assert ("to the end" in advice) != stops_early
    assert (f"validation_fraction={curve.best_fraction})" in advice) == stops_early
    assert len(rest) <= 2

    (now,) = curve.risk[curve.fractions == 0.05]
    stated = float(re.search(r"as now, expect a test MSE of ([\d.]+)\. ", figures)[1])
    assert stated == pytest.approx(now, rel=0.005)
    change = curve.end_risk_all_rows / now - 1
    assert f"end gives {abs(change):.0%} {'more' if stops_early else 'less'}" in figures


@pytest.mark.parametrize("n_rows", [4, 12, 3000])
def test_summary_quotes_no_empty_figure(n_rows):
    problem = make_linear_problem(n_rows, 2, signal_std=5, random_state=0)
    text = quick().fit(problem.data, problem.target).summary()
    assert not re.search(r"\b(0|0\.0|100)%|\b[01] epochs|\bnan|\binf", text)


def test_summary_tells_of_several_minima_until_the_columns_are_standardized():
    # In the training rows the large column can stand in for the small one, so it
    # overshoots its own weight long before the small one is learned.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    X[:, 1] += 0.5 * X[:, 0]
    coef, scales = np.array([0.3, 1.0]), np.array([100.0, 1.0])
    y = X @ coef + 0.1 * rng.normal(size=200)

    def fit(units):
        return quick(
            fit_intercept=False,
            true_coef=coef / units,
            noise_std=0.1,
            input_covariance=np.diag(units**2),
        ).fit(X * units, y)

    raw = fit(scales)
    errors = np.sum((raw.coef_path_ * scales - coef) ** 2, axis=1)
    assert np.sum(np.diff(np.diff(errors) > 0)) >= 2
    assert raw.stopping_law(10**9).excess_risk == pytest.approx(1.0, abs=0.01)
    assert "has several minima" in raw.summary()
    assert "would not help" in raw.summary()
    assert "standardize the columns" in raw.summary()
    assert "minima" not in fit(np.ones(2)).summary()


def test_gradient_descent_at_the_stated_rate_stops_after_the_stated_epochs():
    X, y = load_diabetes(return_X_y=True)
    X, y = X - X[:300].mean(axis=0), y - y[:300].mean()
    text = quick().fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:]).summary()
    rate = float(re.search(r"learning rate of ([\d.e+]+), ", text)[1])
    stated = int(re.search(r"descent after (\d+) epochs", text)[1])
    coef, errors = np.zeros(10), []
    for _ in range(1000):
        errors.append(np.mean((X[300:] @ coef - y[300:]) ** 2))
        coef -= rate * (X[:300] @ coef - y[:300]) @ X[:300] / 300
    assert np.argmax(np.diff(errors) > 0) == pytest.approx(stated, rel=0.1, abs=1)


def test_every_old_method_works_on_an_analyzer_of_format_1():
    folder = Path(__file__).parents[1] / "stored/0.1.0"
    path = folder / f"sklearn-{sklearn.__version__}/LinearEarlyStopAnalyzer.pickle"
    if not path.exists():
        pytest.skip("Nothing was stored with this scikit-learn.")
    analyzer, _, calls = pickle.loads(path.read_bytes())
    stored = analyzer.stopping_law_
    again = analyzer.stopping_law(stored.n_validation)
    assert_allclose(again.cdf, stored.cdf)
    assert again.excess_risk == pytest.approx(stored.excess_risk)
    assert "the best stop is" in analyzer.summary()
    assert analyzer.plane(analyzer.coef_stop_).offset == pytest.approx(
        analyzer.plane_.offset
    )
    for display in (ExcessRiskDisplay, GeometryDisplay, StoppingLawDisplay):
        assert display.from_estimator(analyzer).ax_.lines
    curve = analyzer.validation_fraction_curve()
    refitted = analyzer.fit(*calls[-1][1]).validation_fraction_curve()
    assert_array_equal(curve.n_validation, refitted.n_validation)
    assert_allclose(curve.risk, refitted.risk, rtol=0.2)
    assert curve.best_fraction == refitted.best_fraction
