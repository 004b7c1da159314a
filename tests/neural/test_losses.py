"""Counts, and classes that weigh differently."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, recall_score
from sklearn.utils import compute_sample_weight

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import FeedForwardClassifier, FeedForwardRegressor
from skbootstop.exceptions import UnfamiliarRowsWarning

ROWS = np.arange(200)
HALVES = [(ROWS[:120], ROWS[120:])]


@pytest.fixture
def counts():
    rng = np.random.RandomState(0)
    X = rng.randn(1200, 3)
    return X, rng.poisson(np.exp(X[:, 0] - 0.5 * X[:, 1]))


def test_poisson_comes_near_the_true_model(counts):
    X, y = counts
    ours = Regressor(FeedForwardRegressor(loss="poisson"), random_state=0)
    found, least = (
        mean_poisson_deviance(y[200:], model.fit(X[:200], y[:200]).predict(X[200:]))
        for model in (ours, PoissonRegressor(alpha=0))
    )
    assert found < 1.1 * least
    with pytest.warns(UnfamiliarRowsWarning):
        far = ours.predict([[-20, 20, 0], [20, -20, 0]])
    assert 0 < far[0] < 0.1 and y[:200].max() < far[1] < 100 * y[:200].max()


def test_poisson_stops_on_the_deviance(counts):
    X, y = (part[:200] for part in counts)
    base = FeedForwardRegressor(loss="poisson")
    model = Regressor(base, resampling=HALVES, random_state=0).fit(X, y)
    assert_allclose(
        model.best_gamma_, mean_poisson_deviance(y[120:], model.predict(X[120:]))
    )


@pytest.mark.parametrize("wrap", [lambda base: base, Regressor])
def test_poisson_refuses_negative_targets(regression, wrap):
    with pytest.raises(ValueError, match="not negative"):
        wrap(FeedForwardRegressor(loss="poisson")).fit(*regression)


@pytest.mark.parametrize("class_weight", ["balanced", {"low": 3, "top": 0.5}])
def test_class_weights_are_weights_on_the_rows(classification, class_weight):
    X, y = classification
    weights = compute_sample_weight(class_weight, y)
    by_class = FeedForwardClassifier(class_weight=class_weight, random_state=0).fit(
        X, y
    )
    by_row = FeedForwardClassifier(random_state=0).fit(X, y, weights)
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-8)


def test_the_stop_counts_class_weights(counts):
    X, y = counts[0], counts[1] > 4
    base = FeedForwardClassifier(class_weight="balanced")
    plain, balanced = (
        Classifier(each, resampling=HALVES, random_state=0).fit(X[:200], y[:200])
        for each in (None, base)
    )
    weights = compute_sample_weight("balanced", y[:200])[120:]
    chances = balanced.predict_proba(X[120:200])
    total = log_loss(y[120:200], chances, sample_weight=weights, normalize=False)
    assert_allclose(balanced.best_gamma_, total / 80)
    assert recall_score(y, balanced.predict(X)) > recall_score(y, plain.predict(X))


@pytest.mark.parametrize("class_weight", ["even", {"lwo": 2}, {"low": -1}, [1, 2, 3]])
def test_invalid_class_weights(classification, class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        Classifier(FeedForwardClassifier(class_weight=class_weight)).fit(
            *classification
        )
