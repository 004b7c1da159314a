"""When training ends, what is kept, and what is said about it."""

import warnings

import numpy as np
import pytest
import tolerate
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from skbootstop import BootstrapEarlyStoppingClassifier, FeedForwardRegressor
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.datasets import load_sunspots


@pytest.fixture
def overfitting():
    rng = np.random.RandomState(0)
    X = rng.randn(40, 15)
    return X, X[:, :3].sum(axis=1) + 1.5 * rng.randn(40)


@pytest.mark.parametrize("wait", [7, 130])
def test_patience_ends_the_work_itself(overfitting, descent, monkeypatch, wait):
    calls, step = [], descent.partial_fit
    monkeypatch.setattr(descent, "partial_fit", lambda *a: calls.append(step(*a)))
    model = Regressor(descent(0.02), n_iter_no_change=wait, tol=0, random_state=0)
    model.fit(*overfitting)
    assert model.stop_reason_ == "patience"
    assert model.n_iter_ == len(model.gamma_curve_) == model.best_iter_ + wait
    assert len(calls) == 15 * model.n_iter_


@pytest.mark.parametrize(
    ("solver", "wait"), [("gauss-newton", 8), ("pseudo-newton", 20)]
)
def test_automatic_patience(overfitting, solver, wait):
    model = Regressor(FeedForwardRegressor(solver=solver), tol=0, random_state=0)
    assert model.fit(*overfitting).n_iter_ == model.best_iter_ + wait


def test_tolerance_is_relative(overfitting, descent):
    X, y = overfitting
    stops = [
        Regressor(descent(0.005), tol=tol, random_state=0).fit(X, scale * y).n_iter_
        for tol, scale in ((0.05, 1), (0.05, 1e-6), (0, 1))
    ]
    assert stops[0] == stops[1] < stops[2]


@pytest.mark.parametrize("patience", [5, None])
@pytest.mark.parametrize("refit", [False, True])
def test_it_predicts_as_of_the_best_iteration(
    overfitting, descent, exact_path, patience, refit
):
    X, y = overfitting
    model = Regressor(descent(), max_iter=60, n_iter_no_change=patience, refit=refit)
    model.set_params(random_state=0).fit(X, y)
    best = model.best_iter_
    assert best == model.gamma_curve_.argmin() + 1 < model.n_iter_
    assert model.stop_reason_ == ("patience" if patience else "max_iter")
    assert {member.n_steps_ for member in model.estimators_} == {best}
    samples = [np.arange(40)] if refit else model.estimators_samples_
    expected = np.mean([exact_path(X, y, rows, best)[-1] for rows in samples], axis=0)
    assert_allclose(model.predict(X), expected)


def test_max_iter_warns_only_while_gamma_falls(overfitting, descent):
    with pytest.warns(ConvergenceWarning, match="still falling.*For a blend"):
        Regressor(descent(0.001), max_iter=5, random_state=0).fit(*overfitting)
    with warnings.catch_warnings(action="error"):
        model = Regressor(descent(), max_iter=60, n_iter_no_change=None, random_state=0)
        model.fit(*overfitting)


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e12])
def test_divergence_keeps_the_earlier_minimum(regression, descent, poison):
    class Exploding(descent):
        def predict(self, X):
            return super().predict(X) + (poison if self.n_steps_ > 6 else 0)

    with pytest.warns(ConvergenceWarning, match="diverged.*Scale the inputs"):
        model = Regressor(Exploding(), random_state=0).fit(*regression)
    assert (model.stop_reason_, model.best_iter_) == ("diverged", 6)
    assert np.isfinite(model.gamma_curve_).all() and model.score(*regression) > 0


@pytest.mark.parametrize("scale", [10, 30, 1e4])
def test_sgd_on_unscaled_inputs_is_reported(overfitting, scale):
    X, y = overfitting
    with pytest.warns(ConvergenceWarning, match="diverged.*Scale the inputs"):
        model = Regressor(SGDRegressor(), random_state=0).fit(scale * X, y)
    assert model.stop_reason_ == "diverged"


def test_divergence_from_the_start_is_an_error(overfitting):
    X, y = overfitting
    with pytest.raises(ValueError, match=r"diverged.*Scale the inputs"):
        Regressor(SGDRegressor(), random_state=0).fit(1e200 * X, y)


@tolerate.untested_rows
def test_an_offset_in_the_target_hides_no_divergence(regression):
    X, y = regression
    model = Regressor(
        MLPRegressor(learning_rate_init=0.01), n_estimators=3, random_state=0
    )
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model.fit(1e4 * X, y + 1e4)


@tolerate.wild_cells
def test_an_absurd_out_of_bag_loss_is_reported():
    X = np.random.RandomState(0).randn(40, 60)
    model = Regressor(make_pipeline(PCA(35), FeedForwardRegressor()), random_state=0)
    with pytest.warns(ConvergenceWarning, match="principal components"):
        model.fit(X, X[:, 0])


def test_a_slow_or_noisy_learner_is_not_called_diverged(regression):
    X, y = regression
    with pytest.warns(ConvergenceWarning, match="still falling"):
        Regressor(MLPRegressor(), max_iter=5, random_state=0).fit(X, y + 1000)
    noisy = BootstrapEarlyStoppingClassifier(
        SGDClassifier("modified_huber"), n_estimators=5
    )
    assert noisy.set_params(random_state=0).fit(X, y > 0).stop_reason_ != "diverged"


@tolerate.untested_rows
@tolerate.still_falling
@pytest.mark.parametrize(
    "backend", [pytest.param("loky", marks=pytest.mark.slow), "threading"]
)
@pytest.mark.parametrize(
    "base", [None, MLPRegressor(hidden_layer_sizes=8), SGDRegressor()], ids=repr
)
def test_one_seed_gives_one_result_for_any_n_jobs(regression, base, backend):
    X, y = regression
    model = Regressor(base, n_estimators=5, max_iter=25, criterion="ensemble")
    model.set_params(random_state=0).fit(X, y)
    curve, predicted = model.gamma_curve_, model.predict(X)
    with parallel_config(backend):
        model.set_params(n_jobs=2).fit(X, y)
    assert_array_equal(model.gamma_curve_, curve)
    assert_array_equal(model.predict(X), predicted)


@tolerate.untested_rows
@pytest.mark.parametrize("base", [None, MLPRegressor(learning_rate_init=0.05)])
def test_the_length_of_a_block_does_not_change_the_curve(overfitting, base):
    short, long = (
        Regressor(base, n_estimators=3, n_iter_no_change=wait, tol=0, random_state=0)
        .fit(*overfitting)
        .gamma_curve_
        for wait in (3, 90)
    )
    assert_allclose(long[: len(short)], short, rtol=1e-9)


@tolerate.untested_rows
@tolerate.still_falling
@pytest.mark.slow
def test_large_weights_stay_writable_in_workers():
    X = np.random.RandomState(0).randn(6, 150_000) / 400
    model = Regressor(SGDRegressor(), n_estimators=2, max_iter=3, n_jobs=2)
    assert model.set_params(random_state=0).fit(X, X[:, 0] + 1).n_iter_ == 3


def test_test_data_never_affect_the_fit(regression):
    X, y = regression
    model = Regressor(random_state=0).fit(X, y, X_test=X + 1, y_test=-y)
    curve = model.gamma_curve_
    assert_array_equal(model.fit(X, y).gamma_curve_, curve)
    assert not hasattr(model, "test_curve_")


def test_progress_shows_current_and_best_gamma(regression, capsys):
    Regressor(random_state=0).fit(*regression)
    assert capsys.readouterr() == ("", "")
    model = Regressor(verbose=1, random_state=0).fit(*regression)
    shown = capsys.readouterr().err
    assert f"best={model.best_gamma_:.3g}" in shown
    assert f"gamma={model.gamma_curve_[-1]:.3g}" in shown


def test_ctrl_c_inside_an_mlp_interrupts_and_loses_nothing(regression, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    X, y = regression
    fitted, fresh = Regressor(random_state=0).fit(X, y), Regressor(MLPRegressor())
    before = fitted.predict(X)
    monkeypatch.setattr(MLPRegressor, "_backprop", interrupt)
    for model in (fresh, fitted.set_params(estimator=MLPRegressor())):
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:, :2], y)
    assert_array_equal(fitted.predict(X), before)
    with pytest.raises(NotFittedError):
        fresh.predict(X)


def test_sunspots_show_the_papers_picture():
    data, rows = load_sunspots(), []
    for seed in range(5):
        base = FeedForwardRegressor(n_hidden=8, alpha=0.001)
        model = Regressor(base, max_iter=45, n_iter_no_change=None, random_state=seed)
        model.fit(data.X_train, data.y_train, X_test=data.X_test, y_test=data.y_test)
        curve = model.test_curve_ / model.test_curve_[model.best_iter_ - 1]
        error = np.mean((model.predict(data.X_test) - data.y_test) ** 2) / data.variance
        rows.append([model.best_iter_, 1 / curve.min(), curve[-1], error])
    stop, regret, overtraining, error = np.median(rows, axis=0)
    assert 8 <= stop <= 20 and regret < 1.05 and overtraining > 2 and error < 0.12


def unscaled(seed):
    rng = np.random.RandomState(seed)
    X = rng.randn(80, 3)
    return X * [1, 30, 800] + [0, 100, 3000], X.sum(axis=1) + 0.5 * rng.randn(80)


@tolerate.divergence
@pytest.mark.parametrize(
    "scoring", ["loss", pytest.param("neg_mean_squared_error", marks=pytest.mark.slow)]
)
def test_the_range_holds_no_terrible_iteration_when_members_scatter(scoring):
    for seed in range(3):
        base = MLPRegressor(hidden_layer_sizes=10, learning_rate_init=0.01)
        model = Regressor(base, scoring=scoring, max_iter=80, random_state=seed)
        first, last = model.fit(*unscaled(seed)).best_iter_range_
        assert first <= model.best_iter_ <= last
        assert model.gamma_curve_[first - 1 : last].max() < 3 * model.best_gamma_
        assert model.gamma_curve_.max() > 10 * model.best_gamma_


@pytest.mark.parametrize(("rate", "is_named"), [(1e-8, True), (0.02, False)])
def test_a_run_cut_short_above_a_constants_error_names_scaling(descent, rate, is_named):
    X, y = unscaled(0)
    X, y = (X, y + 4) if is_named else (scale(X), y)
    with pytest.warns(ConvergenceWarning, match="still falling") as caught:
        Regressor(descent(rate), max_iter=10, random_state=0).fit(X, y)
    assert ("unscaled inputs" in str(caught[0].message)) == is_named
