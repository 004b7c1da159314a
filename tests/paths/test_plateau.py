"""The linear path goes on past a plateau, to the gap between nearly equal columns."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbootstop as sk

pytestmark = pytest.mark.filterwarnings(
    "ignore::skbootstop.exceptions.UnfamiliarRowsWarning"
)


def stays(seed, span=3000):
    """Return two dates beside four idle columns, and the days between the dates."""
    rng, idle = np.random.default_rng(seed), load_diabetes().data[:, :4]
    start, days = rng.uniform(0, span, len(idle)), rng.uniform(1, 30, len(idle))
    return np.c_[start, start + days, idle], days, rng


@pytest.mark.parametrize("span", [3e3, 3e5])
@pytest.mark.parametrize(
    ("model", "holder"),
    [
        (sk.BootstrapBlendRegressor(), np.asarray),
        (sk.BootstrapEarlyStoppingRegressor(sk.LinearPathRegressor()), np.asarray),
        (
            sk.BootstrapEarlyStoppingRegressor(sk.LinearPathRegressor()),
            sparse.csr_array,
        ),
        (
            sk.BootstrapEarlyStoppingRegressor(
                make_pipeline(StandardScaler(), sk.LinearPathRegressor())
            ),
            np.asarray,
        ),
    ],
    ids=["blend", "wrapper", "sparse", "pipeline"],
)
def test_a_gap_between_columns_is_learned_as_by_least_squares(model, holder, span):
    for seed in range(2):
        X, days, rng = stays(seed, span)
        y = days / 5 + rng.normal(0, 0.5, len(X))
        peer = LinearRegression().fit(X[:120], y[:120]).score(X[120:], y[120:])
        model.set_params(random_state=seed).fit(holder(X[:120]), y[:120])
        assert model.score(holder(X[120:]), y[120:]) > peer - 0.03


@pytest.mark.parametrize("cuts", [[15], [10, 20], [27]])
def test_classes_follow_the_gap(cuts):
    for seed in range(2):
        X, days, rng = stays(seed)
        y = np.digitize(days + rng.normal(0, 1, len(X)), cuts)
        model = sk.BootstrapBlendClassifier(random_state=seed).fit(X[:150], y[:150])
        assert spearmanr(model.predict_proba(X[150:])[:, -1], days[150:])[0] > 0.5
        assert model.score(X[150:], y[150:]) > 0.85


def test_a_hazard_follows_the_gap():
    for seed in range(2):
        X, days, rng = stays(seed)
        time = rng.exponential(np.exp(2 - days / 8))
        y = np.rec.fromarrays([time < 3, np.minimum(time, 3)], names="event,time")
        model = sk.BootstrapBlendSurvival(random_state=seed).fit(X[:150], y[:150])
        assert spearmanr(model.predict(X[150:]), days[150:])[0] > 0.9


def test_only_a_weak_direction_prolongs_the_run_and_only_by_default():
    X, _, rng = stays(0)
    y = rng.normal(size=len(X))
    model = sk.BootstrapEarlyStoppingRegressor(sk.LinearPathRegressor(), random_state=0)
    assert model.fit(X, y).n_iter_ >= 8  # the gap has a variance near 1e-5
    assert model.fit(X[:, [0, 0, 2, 3]], y).n_iter_ <= 4  # a copy adds no direction
    assert model.set_params(n_iter_no_change=2).fit(X, y).n_iter_ <= 4
