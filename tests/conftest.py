import copy
import pickle

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from skbootstop import BootstrapEarlyStoppingClassifier

matplotlib.use("Agg")
# On tables this small, threads cost more than they give.
threadpool_limits(1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def repeatable_draws():
    # What random_state=None draws from, so that a failure can be repeated.
    check_random_state(None).seed(0)


@pytest.fixture
def regression():
    rng = np.random.RandomState(0)
    X = rng.randn(60, 4)
    return X, X[:, 0] - np.abs(X[:, 1]) + 0.5 * rng.randn(60)


@pytest.fixture
def classification(regression):
    X, y = regression
    return X, np.array(["low", "mid", "top"])[np.digitize(y, [-1.3, -0.3])]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


class GradientDescent(RegressorMixin, BaseEstimator):
    """Full-batch linear gradient descent from zero, whose path has a closed form."""

    def __init__(self, rate=0.1):
        self.rate = rate

    def partial_fit(self, X, y, sample_weight=None):
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        coef = getattr(self, "coef_", np.zeros(X.shape[1]))
        self.coef_ = coef - self.rate * (weights * (X @ coef - y)) @ X / weights.sum()
        self.n_steps_ = getattr(self, "n_steps_", 0) + 1
        return self

    def predict(self, X):
        return X @ self.coef_


@pytest.fixture
def descent():
    return GradientDescent


@pytest.fixture
def exact_path():
    """Give GradientDescent's predictions after each step, by eigendecomposition."""

    def path(X, y, rows, n_steps, weights=None, rate=0.1):
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        weighted = X[rows].T * weights / weights.sum()
        values, vectors = np.linalg.eigh(weighted @ X[rows])
        learned = 1 - (1 - rate * values) ** np.arange(1, n_steps + 1)[:, None]
        return (learned * (vectors.T @ weighted @ y[rows]) / values) @ vectors.T @ X.T

    return path


@pytest.fixture
def check_members():
    """Check that a regressor's members, once stored, have the error it reports."""

    def check(model, X, y):
        model = pickle.loads(pickle.dumps(model))
        errors = []
        for member, drawn in zip(
            model.estimators_, model.estimators_samples_, strict=True
        ):
            out = np.setdiff1d(np.arange(len(y)), drawn)
            errors.append((member.predict(copy.copy(X))[out] - y[out]) ** 2)
        # Each of several targets counts by its error over its variance.
        shares = np.concatenate(errors).mean(axis=0) / y.var(axis=0)
        assert_allclose(
            model.best_gamma_, shares.mean() * y.var(axis=0).mean(), rtol=1e-5
        )
        assert model.predict(X).shape == y.shape

    return check


@pytest.fixture
def check_missing_classes():
    """Train on three, two and one of three classes, and check the columns."""

    def check(base, X, y):
        rows = np.arange(60)
        bags = [rows[20:], rows[20:][y[20:] != "low"], rows[20:][y[20:] == "top"]]
        splits = [(bag, rows[:20]) for bag in bags]
        model = BootstrapEarlyStoppingClassifier(
            base, resampling=splits, max_iter=15, random_state=0
        ).fit(X, y)
        chances = np.zeros((3, 20, 3))
        for q, member in enumerate(model.estimators_):
            columns = np.searchsorted(model.classes_, member.classes_)
            chances[q][:, columns] = member.predict_proba(X[:20])
        assert_allclose(model.predict_proba(X[:20]), chances.mean(axis=0), atol=1e-6)
        true = chances[:, rows[:20], np.searchsorted(model.classes_, y[:20])]
        loss = -np.log(np.maximum(true, np.finfo(float).eps)).mean()
        assert_allclose(model.best_gamma_, loss, rtol=1e-5)

    return check


@pytest.fixture
def check_stored():
    """Check that a stored estimator answers as it did, clones, prints and refits."""

    def check(path):
        stored, attributes, calls = pickle.loads(path.read_bytes())
        assert [each for each in attributes if not hasattr(stored, each)] == []
        for estimator in (stored, pickle.loads(pickle.dumps(stored))):
            for method, arguments, expected in calls:
                answer = getattr(estimator, method)(*arguments)
                assert_allclose(answer, expected, atol=1e-9)
        if hasattr(stored, "oob_score_"):
            assert stored.summary().startswith(type(stored).__name__)
        members = getattr(stored, "estimators_", [])
        for each in (stored, *members):
            assert repr(clone(each)).startswith(type(each).__name__)
        data = calls[-1][1]
        assert stored.fit(*data).score(*data) == clone(stored).fit(*data).score(*data)

    return check
