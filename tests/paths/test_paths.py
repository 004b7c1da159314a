"""The linear and the kernel path, against scikit-learn's penalized models."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler

from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import (
    FeedForwardRegressor,
    KernelPathClassifier,
    KernelPathRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop._learners import _method
from skbootstop.exceptions import DoubtfulCellsWarning
from skbootstop.paths import _linear, _relaxation

PENALTY = 60 * 0.25**5  # at the fifth iteration, on 60 rows
REGRESSORS = [
    LinearPathRegressor(),
    KernelPathRegressor(),
    KernelPathRegressor(kernel="matern", relevance=True),
]


@pytest.fixture(params=["Newton", "gradients alone"])
def exact(request, monkeypatch):
    if request.param != "Newton":
        for module in (_relaxation, _linear):
            monkeypatch.setattr(module, "RESIDUAL_SHARE", 1e-9)
            monkeypatch.setattr(module, "MOST_UNKNOWNS", 0)
        monkeypatch.setattr(_method, "MAX_PRODUCTS", 200)


@pytest.mark.parametrize("width", [4, 90])
def test_the_linear_path_is_ridge(regression, exact, width):
    X, y = np.random.RandomState(1).randn(60, width), regression[1]
    Z = stats.zscore(X) / np.sqrt(width)
    found = LinearPathRegressor(max_iter=5).fit(X, y).predict(X)
    assert_allclose(found, Ridge(PENALTY).fit(Z, y).predict(Z), atol=1e-7)


def test_the_linear_path_ends_at_logistic_regression(classification, exact):
    X, y = classification
    found = LinearPathClassifier(max_iter=80).fit(X, y).predict_proba(X)
    peer = LogisticRegression(C=1e9, tol=1e-10, max_iter=1000).fit(X, y)
    assert_allclose(found, peer.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("kernel", ["laplace", "matern"])
def test_the_kernel_path_is_kernel_ridge(regression, exact, kernel):
    X, y = regression
    every = np.vstack([X, 2 * X[:9] + 1])
    Z = (every - X.mean(axis=0)) / X.std(axis=0)
    Z /= np.sqrt(1 + Z**2 / 9)
    if kernel == "laplace":
        distances = cdist(Z, Z[:60], "cityblock")
        K = np.exp(-distances / (1.5 * distances[:60].mean()))
    else:
        distances = cdist(Z, Z[:60])
        distances /= 1.2 * np.sqrt(np.mean(distances[:60] ** 2))
        K = (1 + distances) * np.exp(-distances)
    K = KernelCenterer().fit(K[:60]).transform(K)
    K /= K.diagonal().mean()
    peer = KernelRidge(PENALTY, kernel="precomputed").fit(K[:60], y - y.mean())
    found = KernelPathRegressor(kernel=kernel, max_iter=5).fit(X, y).predict(every)
    assert_allclose(found, y.mean() + peer.predict(K), atol=1e-6)


@pytest.mark.parametrize("learner", REGRESSORS, ids=repr)
def test_fit_is_a_loop_of_partial_fit(regression, learner):
    X, y = regression
    stepped, whole = clone(learner), clone(learner).fit(X, y)
    for _ in range(whole.n_iter_):
        stepped.partial_fit(X, y)
    assert_array_equal(stepped.predict(X), whole.predict(X))
    assert (np.diff(whole.loss_curve_) < 0).all()
    held = sparse.csr_array(X)
    assert_allclose(
        clone(learner).fit(held, y).predict(held), whole.predict(X), atol=1e-6
    )


@pytest.mark.parametrize("learner", REGRESSORS, ids=repr)
def test_later_calls_learn_from_their_own_rows(regression, learner):
    X, y = regression
    model = clone(learner).fit(X[:30], y[:30])
    for _ in range(3):
        model.partial_fit(X[30:], -y[30:])
    assert model.score(X[30:], -y[30:]) > 0.4


@pytest.mark.parametrize("learner", REGRESSORS, ids=repr)
def test_members_have_the_error_that_is_reported(regression, check_members, learner):
    check_members(Regressor(learner, random_state=0).fit(*regression), *regression)


@pytest.mark.filterwarnings("ignore:The estimated error was still")
@pytest.mark.parametrize("learner", REGRESSORS, ids=repr)
def test_a_member_never_sees_the_targets_that_it_left_out(regression, learner):
    X, y = regression
    rows = np.arange(60)
    model = Regressor(
        learner, resampling=[(rows[:40], rows[40:]), (rows[20:], rows[:20])]
    )
    model.set_params(max_iter=1)
    other = np.where(rows < 40, y, y + 0.1 * X[:, 3])
    first, second = (clone(model).fit(X, each).estimators_[0] for each in (y, other))
    assert_allclose(first.predict(X), second.predict(X), atol=1e-9)


@pytest.mark.filterwarnings("ignore:The estimated error was still")
def test_relevance_on_a_long_table_never_sees_the_targets_left_out():
    X, y = make_friedman1(750, 6, noise=1, random_state=0)
    rows = np.arange(750)
    splits = [(rows[:500], rows[500:]), (rows[250:], rows[:250])]
    model = Regressor(REGRESSORS[2], resampling=splits, max_iter=2)
    other = np.where(rows < 500, y, y + 9 * X[:, 5])
    first, second = (clone(model).fit(X, each).estimators_ for each in (y, other))
    assert_allclose(first[0].predict(X), second[0].predict(X), atol=1e-9)
    assert np.std(first[1].predict(X) - second[1].predict(X)) > 0.1


@pytest.mark.parametrize("learner", REGRESSORS[1:], ids=repr)
@pytest.mark.filterwarnings("ignore:.*never out of bag")
def test_members_of_a_long_table_have_the_error_reported(check_members, learner):
    X, y = make_friedman1(750, 6, noise=3, random_state=0)
    rows = np.arange(750)
    splits = [(rows[rows % k > 0], rows[::k]) for k in (2, 3)]
    model = Regressor(learner, resampling=splits, tol=0.05, n_iter_no_change=1)
    check_members(model.fit(X, y), X, y)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_the_test_curve_has_the_trend_that_predictions_have(regression, loss):
    X = regression[0]
    y, far = 20 + X[:, 0] + 0.05 * regression[1], 3 * np.abs(X)
    model = Regressor(KernelPathRegressor(loss=loss), scoring="r2", random_state=0)
    model.fit(X, y, X_test=far, y_test=20 + far[:, 0])
    scores = [member.score(far, 20 + far[:, 0]) for member in model.estimators_]
    assert_allclose(-model.test_curve_[model.best_iter_ - 1], np.mean(scores))
    assert np.mean(scores) > 0.6


def test_relevance_discounts_useless_columns():
    X, y = make_friedman1(900, 25, noise=0.5, random_state=0)
    plain, relevant = (
        1
        - KernelPathRegressor(kernel="matern", relevance=flag)
        .fit(X[:200], y[:200])
        .score(X[200:], y[200:])
        for flag in (False, True)
    )
    assert relevant < 0.8 * plain


def test_the_linear_path_runs_far_on_collinear_columns():
    rng = np.random.RandomState(0)
    factors = rng.randn(300, 6)
    X = factors * 4.0 ** -np.arange(6) @ rng.randn(6, 80)
    y = factors.sum(axis=1) + 0.1 * rng.randn(300)
    model = Regressor(LinearPathRegressor(), random_state=0).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.99


def test_members_share_one_copy_of_the_rows():
    X = np.random.RandomState(0).randn(100, 200)
    model = Regressor(KernelPathRegressor(), random_state=0).fit(X, X[:, 0])
    assert X.nbytes < len(pickle.dumps(model.estimators_)) < 2 * X.nbytes


def test_a_kernel_too_large_is_refused():
    with pytest.raises(ValueError, match="kernel on 100,000 rows"):
        KernelPathClassifier().fit(np.zeros((100_000, 1)), np.arange(100_000) % 2)


@pytest.mark.parametrize(
    "params",
    [{"kernel": "rbf"}, {"relevance": 1}, {"penalty_decay": 1}, {"loss": "l1"}],
)
def test_invalid_parameters_are_named(regression, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        KernelPathRegressor(**params).fit(*regression)


LEARNERS = [FeedForwardRegressor(random_state=0), *REGRESSORS[:2]]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_declared_codes_are_labels_as_text_is(learner):
    rng = np.random.RandomState(0)
    codes = rng.randint(8, size=120)
    y = rng.randn(8)[codes] + 0.1 * rng.randn(120)
    declared = clone(learner).set_params(categorical_features=[0], max_iter=6)
    assert declared.fit(codes[:, None], y).score(codes[:, None], y) > 0.9
    with pytest.warns(DoubtfulCellsWarning, match="new labels in column 0") as caught:
        declared.predict(np.full((20, 1), 11))
    assert len(caught) == 1


def test_members_behind_a_pipeline_leave_the_warning_to_their_ensemble(regression):
    X, y = regression
    base = make_pipeline(StandardScaler(), LinearPathRegressor())
    model = Regressor(base, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="gaps in column 0") as caught:
        model.predict(np.where(np.arange(X.shape[1]) == 0, np.nan, X))
    assert len(caught) == 1


def test_the_kernel_cannot_change_between_calls(regression):
    model = KernelPathRegressor().partial_fit(*regression)
    with pytest.raises(ValueError, match="kernel cannot change"):
        model.set_params(kernel="matern").partial_fit(*regression)
