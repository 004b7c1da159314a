"""On noise, where training stops early, the mean prediction is the mean target."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

import skbootstop as sk

X, ROWS = load_diabetes().data[:, 2:7], np.arange(200)
TWO, THREE = (ROWS < 6) * 1, (ROWS < 6) * 1 + (ROWS < 40)


def mean_risks(model, y, weights):
    """Average over fits on shuffled rows, so that X tells nothing of y."""
    found = []
    for seed in range(4):
        rows = np.random.default_rng(seed).permutation(len(X))[:200]
        model.set_params(random_state=seed).fit(X[rows], y, sample_weight=weights)
        found.append(model.predict_proba(X[rows]).mean(axis=0))
    return np.mean(found, axis=0)


@pytest.mark.parametrize(
    ("y", "weights"),
    [(TWO, None), (1 - TWO, None), (THREE, None), (ROWS < 60, 1 - 0.95 * (ROWS < 60))],
    ids=["rare", "common", "three classes", "weights"],
)
@pytest.mark.parametrize(
    "model",
    [sk.BootstrapEarlyStoppingClassifier(), sk.BootstrapBlendClassifier()],
    ids=["network", "blend"],
)
def test_the_mean_risk_is_the_prevalence(model, y, weights):
    shares = np.bincount(y, weights) / np.bincount(y, weights).sum()
    assert mean_risks(model, y, weights) == pytest.approx(shares, rel=0.06)


@pytest.mark.parametrize("kind", [sk.LinearPathClassifier, sk.KernelPathClassifier])
def test_a_path_adds_no_rows_to_a_rare_class(kind):
    risks = kind(max_iter=1).fit(X[:200], ROWS < 2).predict_proba(X[:200])[:, 1]
    assert risks.mean() == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("slope", [0, 0.7])
def test_the_mean_count_is_that_of_the_members_rows(slope):
    model = sk.BootstrapEarlyStoppingRegressor(sk.FeedForwardRegressor(loss="poisson"))
    ratios, sizes = [], np.exp(slope * X[:200, 0] / X[:, 0].std())
    for seed in range(6):
        events = np.random.default_rng(seed).choice(200, 6, False, sizes / sizes.sum())
        y = np.isin(ROWS, events) * 1
        model.set_params(random_state=seed).fit(X[:200], y)
        mean = model.predict(X[:200]).mean()
        ratios.append(mean / y[np.hstack(model.estimators_samples_)].mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("n_rows", [50, 200])
@pytest.mark.parametrize(
    "kind", [sk.BootstrapEarlyStoppingClassifier, sk.BootstrapBlendClassifier]
)
def test_separated_classes_leave_the_doubt_of_the_rule_of_succession(kind, n_rows):
    y = ROWS[:n_rows] % 2
    table = np.c_[y, X[:n_rows]]
    risks = kind(random_state=0).fit(table, y).predict_proba(table)
    assert 0.1 < risks[ROWS[:n_rows], 1 - y].mean() * (n_rows + 2) < 1.5


def test_a_class_of_little_weight_is_not_taken_for_separated():
    y = X[:200, 0] > 0
    model = sk.BootstrapEarlyStoppingClassifier(sk.LinearPathClassifier())
    model.set_params(random_state=0).fit(X[:200], y, sample_weight=1 - 0.9999 * y)
    assert model.best_iter_ > 3
