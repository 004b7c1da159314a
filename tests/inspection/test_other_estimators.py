"""Other libraries' estimators, as rivals and as steps ahead of the model."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.feature_selection import RFECV, SelectKBest, f_regression
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LassoCV, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from skbootstop import BootstrapEarlyStoppingRegressor, LinearPathRegressor
from skbootstop.inspection import (
    check_rows,
    column_effect,
    oob_calibration,
    oob_compare,
    oob_evaluate,
    oob_permutation_importance,
)
from skbootstop.report import make_report

X, y = (each[:120] for each in load_diabetes(return_X_y=True))
X, ROWS = X[:, :4] * 20, np.arange(120)
GROUPS, WEIGHTS = ROWS // 4, 0.2 + ROWS % 5


class Squash(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.arcsinh(X)


class Spy(Ridge):
    """Notes its rows, whose numbers are in the last column, and their weights."""

    seen: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.weights_ = X[:, -1].astype(int), sample_weight
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        self.seen.append((self.rows_, self.weights_, X[:, -1].astype(int)))
        return super().predict(X)


def linear(**params):
    base = LinearPathRegressor()
    return BootstrapEarlyStoppingRegressor(base, random_state=0, **params)


def piped(last):
    return make_pipeline(FunctionTransformer(), last)


def sites(seed, n=200, effect=1):
    rng = np.random.RandomState(seed)
    site, x = rng.randint(80, size=n), rng.randn(n)
    y = effect * rng.randn(80)[site] + x + rng.randn(n)
    return pd.DataFrame({"site": site.astype(str), "x": x}), y


def encoded():
    step = make_column_transformer((TargetEncoder(), ["site"]), remainder="passthrough")
    return make_pipeline(step, linear())


@pytest.mark.parametrize(
    "steps",
    [
        [Squash()],
        [StandardScaler(), "passthrough", Squash()],
        [make_pipeline(Squash(), make_pipeline(StandardScaler()))],
        [SelectKBest(f_regression, k=3), RBFSampler(gamma=0.1, n_components=8)],
    ],
    ids=["stateless", "passthrough", "nested", "samplers"],
)
def test_steps_ahead_give_what_their_table_gives(steps):
    model = make_pipeline(*steps, piped(linear())).fit(X, y)
    table, alone = X, model[-1][-1]
    for step in model[:-1]:
        table = table if step == "passthrough" else step.transform(table)
    assert oob_evaluate(model, X, y) == oob_evaluate(alone, table, y)
    assert oob_calibration(model, X, y).slope == oob_calibration(alone, table, y).slope
    assert oob_compare(model, Ridge(), X, y).model == oob_evaluate(model, X, y)
    assert oob_permutation_importance(model, X, y).importances_mean.argmax() == 2
    assert_allclose(
        check_rows(model, X).unfamiliar, check_rows(alone, table).unfamiliar
    )
    assert np.isfinite(column_effect(model, X, 2).effect).all()
    with pytest.raises(ValueError, match="not the model's training inputs"):
        oob_evaluate(model, X[::-1], y)


def test_a_report_looks_through_a_stateless_step():
    page = make_report(make_pipeline(Squash(), linear()).fit(X, y), X, y).to_html()
    assert "could not" not in page


@pytest.mark.parametrize("effect", [0, 1])
def test_behind_a_target_encoder_the_score_is_that_of_new_rows(effect):
    errors = []
    for seed in range(8):
        X, y = sites(seed, 2200, effect)
        model = encoded().fit(X[:200], y[:200])
        found = oob_evaluate(model, X[:200], y[:200]).score
        errors.append(found - model.score(X[200:], y[200:]))
        with pytest.raises(ValueError, match=r"other rows|not the model's training"):
            oob_evaluate(model, X[200:400], y[:200])
    assert abs(np.mean(errors)) < 0.07


def test_what_a_target_encoder_would_leak_into_is_refused():
    X, y = sites(0)
    model = encoded().fit(X, y)
    with pytest.raises(ValueError, match="the members would see that y"):
        oob_permutation_importance(model, X, y)
    assert "the members would see that y" in make_report(model, X, y).to_html()
    model.fit(X, y, bootstrapearlystoppingregressor__groups=np.arange(200) // 2)
    with pytest.warns(UserWarning, match="own group or block"):
        oob_evaluate(model, X, y)


@pytest.mark.parametrize(
    "other",
    [
        VotingRegressor([("a", Spy()), ("b", piped(piped(Spy()))), ("c", "drop")]),
        piped(StackingRegressor([("a", piped(Spy()))], cv=GroupKFold(2))),
        TransformedTargetRegressor(VotingRegressor([("a", piped(Spy()))])),
        VotingRegressor([("a", GridSearchCV(piped(Spy()), {}, cv=GroupKFold(2)))]),
    ],
    ids=["voting", "stacking", "transformed", "search"],
)
def test_weights_and_groups_reach_every_learner(other):
    table = np.c_[X, ROWS]
    model = linear(resampling=GroupKFold(2))
    model.fit(table, y, groups=GROUPS, sample_weight=WEIGHTS)
    Spy.seen.clear()
    oob_compare(model, other, table, y)
    assert len(Spy.seen) >= 4
    for train, given, test in Spy.seen:
        assert not set(GROUPS[train]) & set(GROUPS[test])
        assert_allclose(given, WEIGHTS[train])


def test_a_vote_with_a_learner_that_takes_no_weights_says_so():
    model = linear(resampling=GroupKFold(2))
    model.fit(X, y, groups=GROUPS, sample_weight=WEIGHTS)
    other = VotingRegressor([("a", piped(Ridge())), ("b", KNeighborsRegressor())])
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        oob_compare(model, other, X, y)


@pytest.mark.parametrize("groups", [GROUPS, None], ids=["groups", "rows"])
def test_a_group_splitter_serves_any_estimator(groups):
    model, cv = linear().fit(X, y, groups=groups), GroupKFold(2)
    ridge = Ridge(random_state=0)
    plain = oob_compare(model, ridge, X, y).other.score
    keep_all = RFECV(ridge, cv=cv, min_features_to_select=4)
    for other in (RidgeCV([1.0], cv=cv), make_pipeline(keep_all, ridge)):
        assert_allclose(oob_compare(model, other, X, y).other.score, plain)
    lasso = LassoCV(alphas=[0.001, 0.01, 0.1], cv=cv)
    assert abs(oob_compare(model, lasso, X, y).other.score - plain) < 0.1
