"""Stacked MLPs are what stepping each clone with ``partial_fit`` gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.utils.validation import has_fit_parameter

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(error was still falling|never out of bag)"
)
N_ITER = 9
UNEVEN_GROUPS = np.sqrt(np.arange(60)).astype(int)
SETTINGS = [
    {},
    {"hidden_layer_sizes": 3, "alpha": 5.0},
    {"hidden_layer_sizes": (), "shuffle": False, "batch_size": 25},
    {"hidden_layer_sizes": (6, 1, 5), "activation": "tanh", "batch_size": 16},
    {"hidden_layer_sizes": (4, 4), "activation": "logistic", "alpha": 1.0},
    {"activation": "identity", "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-3},
    {"solver": "sgd", "batch_size": 59},
    {"solver": "sgd", "nesterovs_momentum": False, "learning_rate": "invscaling"},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.03, "n_iter_no_change": 1},
]


class PlainRegressor(MLPRegressor):
    pass


class PlainClassifier(MLPClassifier):
    pass


def fit(base, X, y, n_members=2, **params):
    wrap = Classifier if is_classifier(base) else Regressor
    model = wrap(base, n_estimators=n_members, max_iter=N_ITER, n_iter_no_change=None)
    return model.set_params(random_state=0).fit(X, y, **params)


@pytest.fixture
def compare(monkeypatch):
    """Fit a base around an MLP and around a subclass, which is stepped plainly."""

    def compare(mlp, X, y, around=clone, is_stacked=True, rtol=1e-9, **params):
        kind = PlainClassifier if is_classifier(mlp) else PlainRegressor
        plain = fit(around(kind(**mlp.get_params())), X, y, **params)
        calls, step = [], type(mlp)._fit
        with monkeypatch.context() as patch:
            patch.setattr(
                type(mlp), "_fit", lambda *a, **k: calls.append(1) or step(*a, **k)
            )
            model = fit(around(mlp), X, y, **params)
        assert (len(calls) < N_ITER) == is_stacked
        for name in ("gamma_curve_", "train_curve_", "test_curve_", "oob_score_"):
            assert_allclose(getattr(model, name, 0), getattr(plain, name, 0), rtol)
        respond = "predict_proba" if is_classifier(mlp) else "predict"
        for ours, theirs in zip(model.estimators_, plain.estimators_, strict=True):
            answers = (getattr(each, respond)(X) for each in (ours, theirs))
            assert_allclose(*answers, atol=rtol)
            if type(ours) is type(mlp):
                assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol)
                assert ours.t_ == theirs.t_
        return model

    return compare


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("task", ["number", "two numbers", "binary", "labels"])
def test_every_setting(compare, regression, classification, settings, task):
    X, y = regression
    y = {
        "number": y,
        "two numbers": np.column_stack([y, X[:, 2]]),
        "binary": y > -0.8,
        "labels": classification[1],
    }[task]
    kind = MLPRegressor if "number" in task else MLPClassifier
    settings = {"hidden_layer_sizes": 8, "learning_rate_init": 0.03} | settings
    compare(kind(**settings), X, y)


@pytest.mark.parametrize("batch_size", ["auto", 16])
def test_resamples_of_unequal_length_and_a_test_set(compare, regression, batch_size):
    X, y = regression
    mlp = MLPRegressor(batch_size=batch_size, learning_rate_init=0.01)
    test_set = {"X_test": X[:9] + 1, "y_test": y[:9]}
    model = compare(mlp, X, y, n_members=4, groups=UNEVEN_GROUPS, **test_set)
    assert len({len(rows) // 16 for rows in model.estimators_samples_}) > 1


@pytest.mark.skipif(not has_fit_parameter(MLPRegressor, "sample_weight"), reason="1.7")
@pytest.mark.parametrize("batch_size", ["auto", 16])
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_weights_and_the_poisson_loss(compare, regression, batch_size, loss):
    X, y = regression[0], np.exp(regression[1]).round()
    mlp = MLPRegressor(loss=loss, batch_size=batch_size, alpha=1.0)
    compare(mlp, X, y, sample_weight=np.arange(60) % 4 * 0.7)


def test_single_precision_and_sparse_rows(compare, regression):
    X, y = regression
    model = compare(MLPRegressor(), X.astype(np.float32), y, rtol=1e-4)
    assert model.estimators_[0].coefs_[0].dtype == np.float32
    compare(MLPRegressor(), sparse.csr_matrix(X), y, is_stacked=False)


def test_a_table_that_is_gathered_and_predicted_in_pieces(compare):
    X = np.random.RandomState(0).randn(900, 50)
    compare(MLPRegressor(hidden_layer_sizes=80), X, X[:, 0])


@pytest.mark.parametrize(("units", "batch_size"), [(30, "auto"), (30, 16), (4, "auto")])
@pytest.mark.parametrize("encoder", [OneHotEncoder(sparse_output=False), None])
def test_a_pipeline_and_a_transformed_target(
    compare, regression, units, batch_size, encoder
):
    X, y = regression
    frame = pd.DataFrame({"dose": X[:, 0], "site": (X[:, 1] * 4).round().astype(str)})
    encoder = clone(encoder).set_params(handle_unknown="ignore") if encoder else None
    encode = make_column_transformer(
        (StandardScaler(), ["dose"]), (encoder or TargetEncoder(), ["site"])
    ).set_output(transform="pandas")

    mlp = MLPRegressor(hidden_layer_sizes=units, batch_size=batch_size)

    def around(mlp):
        pipeline = make_pipeline(encode, mlp)
        return TransformedTargetRegressor(pipeline, transformer=StandardScaler())

    model = compare(mlp, frame, 5 * y + 20, around)
    widths = {each.regressor_[-1].n_features_in_ for each in model.estimators_}
    assert len(widths) > 1 or encoder is None


def test_a_members_clone_trains_to_the_member(regression):
    X, y = regression
    model = fit(MLPRegressor(batch_size=20), X, y)
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        again = clone(member)
        for _ in range(model.best_iter_):
            again.partial_fit(X[rows], y[rows])
        assert_allclose(member.predict(X), again.predict(X), atol=1e-10)


@pytest.mark.parametrize("change", ["first weights", "gradient", "second step"])
def test_a_scikit_learn_that_trains_otherwise(compare, regression, monkeypatch, change):
    kind = MLPRegressor.__mro__[2]
    start, descend = kind._init_coef, kind._backprop

    def other_start(*args):
        return [0.999 * each for each in start(*args)]

    def other_descent(mlp, *args):
        loss, coefs, intercepts = descend(mlp, *args)
        factor = 1.1 if change == "gradient" or mlp.t_ else 1
        return loss, coefs, [factor * each for each in intercepts]

    if change == "first weights":
        monkeypatch.setattr(kind, "_init_coef", other_start)
    else:
        monkeypatch.setattr(kind, "_backprop", other_descent)
    compare(MLPRegressor(), *regression, is_stacked=False)


def test_divergence_ends_both_paths_alike(regression):
    curves = []
    for kind in (MLPRegressor, PlainRegressor):
        with pytest.warns(ConvergenceWarning, match="diverged"):
            model = fit(kind(solver="sgd", learning_rate_init=1.0), *regression)
        curves.append(model.gamma_curve_)
    assert_allclose(*curves)


@pytest.mark.parametrize("name", ["alpha", "batch_size", "hidden_layer_sizes"])
@pytest.mark.parametrize("value", [-1, "many"])
def test_a_bad_setting_gets_scikit_learns_own_error(regression, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fit(MLPRegressor(**{name: value}), *regression)


def test_warm_start_survives_a_missing_class(classification, check_missing_classes):
    check_missing_classes(MLPClassifier(8, warm_start=True), *classification)


def test_several_batches_give_one_result_for_any_n_jobs(regression):
    one, two = (
        Regressor(MLPRegressor(hidden_layer_sizes=300), max_iter=25, random_state=0)
        .set_params(n_jobs=n_jobs)
        .fit(*regression)
        for n_jobs in (1, 2)
    )
    assert_array_equal(one.gamma_curve_, two.gamma_curve_)
    assert_array_equal(one.predict(regression[0]), two.predict(regression[0]))
