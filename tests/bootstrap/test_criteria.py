"""Every curve, against the closed form of linear gradient descent."""

import numpy as np
import pytest
import tolerate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss, r2_score

from skbootstop import BootstrapEarlyStoppingClassifier, BootstrapEarlyStoppingRegressor
from skbootstop.resampling import BlockBootstrap

STEPS = 25


class Study:
    def __init__(self, X, y, weights, base, exact_path, criterion):
        self.model = BootstrapEarlyStoppingRegressor(
            base, max_iter=STEPS, n_iter_no_change=None, criterion=criterion
        ).set_params(n_estimators=6, random_state=0)
        self.model.fit(X, y, sample_weight=weights, X_test=X[:9], y_test=y[:9])
        samples = self.model.estimators_samples_
        self.y, self.weights = y, np.ones(len(y)) if weights is None else weights
        self.counts = np.array([np.bincount(s, minlength=len(y)) for s in samples])
        self.paths = np.array([exact_path(X, y, s, STEPS, weights) for s in samples])
        self.whole = exact_path(X, y, np.arange(len(y)), STEPS, weights)
        self.losses = (self.paths - y) ** 2
        self.oob = self.pooled(self.counts == 0)
        self.apparent = np.average((self.whole - y) ** 2, 1, self.weights)

    def pooled(self, mask):
        shares = mask * self.weights
        return np.einsum("qtn,qn->t", self.losses, shares) / shares.sum()

    def ensemble(self):
        left_out = self.counts == 0
        rows = left_out.any(axis=0)
        total = np.einsum("qtn,qn->tn", self.paths, left_out)
        return rows, total[:, rows] / left_out.sum(axis=0)[rows]


@pytest.fixture(params=["unweighted", "weighted"])
def study(request, regression, descent, exact_path):
    weights = np.linspace(0.2, 3, 60) if request.param == "weighted" else None
    return lambda criterion: Study(
        *regression, weights, descent(), exact_path, criterion
    )


def equation_13(model):
    return (model.full_curve_ - (1 - model.beta_) * model.train_curve_) / model.beta_


def test_oob(study):
    s = study("oob")
    assert_allclose(s.model.gamma_curve_, s.oob)
    assert_allclose(s.model.train_curve_, s.pooled(s.counts > 0))
    assert_allclose(s.model.full_curve_, s.pooled(s.counts >= 0))
    assert_allclose(s.model.test_curve_, s.losses[..., :9].mean(axis=(0, 2)))
    assert_allclose(equation_13(s.model), s.oob)


def test_hansen(study):
    s = study("hansen")
    shares = s.counts * s.weights
    own = np.einsum("qtn,qn->qt", s.losses, shares) / shares.sum(axis=1)[:, None]
    beta = (1 - 1 / 60) ** 60
    expected = (s.pooled(s.counts >= 0) - (1 - beta) * own.mean(axis=0)) / beta
    assert_allclose(s.model.gamma_curve_, expected)
    assert_allclose(equation_13(s.model), expected)


def test_632(study):
    s = study(".632")
    assert_allclose(s.model.gamma_curve_, 0.368 * s.apparent + 0.632 * s.oob)
    assert len(s.model.estimators_) == 6


def test_632_plus(study):
    s = study(".632+")
    pairs = np.outer(s.weights, s.weights) / s.weights.sum() ** 2
    blind = np.sum((s.whole[:, :, None] - s.y) ** 2 * pairs, axis=(1, 2))
    excess = np.minimum(s.oob, blind) - s.apparent
    rate = np.where(blind > s.apparent, np.clip(excess / (blind - s.apparent), 0, 1), 0)
    extra = excess * 0.368 * 0.632 * rate / (1 - 0.368 * rate)
    assert extra.max() > 0
    assert_allclose(s.model.gamma_curve_, 0.368 * s.apparent + 0.632 * s.oob + extra)


def test_ensemble_and_the_out_of_bag_attributes(study):
    s = study("ensemble")
    rows, mean = s.ensemble()
    y, weights, best = s.y[rows], s.weights[rows], mean[s.model.best_iter_ - 1]
    assert_allclose(s.model.gamma_curve_, np.average((mean - y) ** 2, 1, weights))
    assert_allclose(s.model.oob_prediction_[rows], best)
    assert not rows.all() and np.isnan(s.model.oob_prediction_[~rows]).all()
    assert_array_equal(s.model.oob_counts_, (s.counts == 0).sum(axis=0))
    assert_allclose(s.model.oob_score_, r2_score(y, best, sample_weight=weights))


@tolerate.untested_rows
@pytest.mark.parametrize("criterion", ["oob", "hansen", ".632", ".632+", "ensemble"])
def test_pure_noise_gives_a_finite_positive_curve(criterion):
    rng = np.random.RandomState(0)
    X, y = rng.randn(40, 30), rng.randn(40)
    for wrap, target in (
        (BootstrapEarlyStoppingRegressor, y),
        (BootstrapEarlyStoppingClassifier, y > 0),
    ):
        model = wrap(criterion=criterion, n_estimators=5, random_state=0).fit(X, target)
        assert (model.gamma_curve_ > 0).all() and np.isfinite(model.gamma_curve_).all()
        assert (model.gamma_se_ > 0).all()


@pytest.mark.parametrize("base", [None, SGDClassifier()], ids=["log loss", "errors"])
def test_the_classifiers_gamma_is_its_members_loss(classification, base):
    X, y = classification
    model = BootstrapEarlyStoppingClassifier(base, n_estimators=4, random_state=0)
    model.fit(X, y)
    losses, sizes = [], []
    for member, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        out = np.setdiff1d(np.arange(60), drawn)
        sizes.append(len(out))
        if base is None:
            losses.append(log_loss(y[out], member.predict_proba(X[out])))
        else:
            losses.append(1 - member.score(X[out], y[out]))
    assert_allclose(model.best_gamma_, np.average(losses, weights=sizes))


def test_undefined_combinations_are_refused(regression):
    wrap = BootstrapEarlyStoppingRegressor
    with pytest.raises(ValueError, match="exactly the rows that it did not draw"):
        wrap(criterion="hansen", resampling=BlockBootstrap()).fit(*regression)
    with pytest.raises(ValueError, match="needs a loss for each row"):
        wrap(criterion=".632+", scoring="r2").fit(*regression)
