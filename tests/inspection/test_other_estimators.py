"""Other libraries' estimators, as rivals and as steps ahead of the model."""

from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingRegressor
from sklearn.feature_selection import (
    RFECV,
    SelectFromModel,
    SelectKBest,
    SequentialFeatureSelector,
    VarianceThreshold,
    f_regression,
)
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from skbootstop import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    LinearPathRegressor,
)
from skbootstop.inspection import (
    calibration,
    check_rows,
    column_effect,
    evaluate,
    explain,
    oob_calibration,
    oob_compare,
    oob_evaluate,
    oob_permutation_importance,
    stability,
)
from skbootstop.report import make_report
from skbootstop.scorecard import make_scorecard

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


@pytest.mark.parametrize(
    "steps",
    [
        [Squash()],
        [StandardScaler(), "passthrough", Squash()],
        [make_pipeline(Squash(), make_pipeline(StandardScaler()))],
        [VarianceThreshold(), RBFSampler(gamma=0.1, n_components=30, random_state=0)],
        [FrozenEstimator(SelectKBest(f_regression, k=3).fit(X, y))],
    ],
    ids=["stateless", "passthrough", "nested", "samplers", "frozen"],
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


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (SelectKBest(f_regression, k=2), "SelectKBest"),
        (SelectFromModel(Ridge()), "SelectFromModel"),
        (SequentialFeatureSelector(Ridge(), cv=2), "SequentialFeatureSelector"),
        (make_pipeline(Squash(), RFECV(Ridge(), cv=2)), "RFECV"),
        (
            make_column_transformer(
                (TargetEncoder(target_type="continuous"), [1]), remainder="passthrough"
            ),
            "TargetEncoder",
        ),
    ],
)
def test_behind_a_step_that_reads_y_only_new_rows_are_judged(step, name):
    old, new = (X[:80], y[:80]), (X[80:], y[80:])
    model = make_pipeline(step, linear()).fit(*old)
    for judge in (
        oob_evaluate,
        oob_calibration,
        oob_permutation_importance,
        stability,
        make_report,
        make_scorecard,
        lambda model, *data: oob_compare(model, Ridge(), *data),
        lambda model, *data: oob_compare(linear().fit(*data), model, *data),
    ):
        with pytest.raises(ValueError, match=f"{name} stands ahead.*of a wrapper"):
            judge(model, *old)
    assert_allclose(evaluate(model, *new).score, model.score(*new))
    with pytest.raises(ValueError, match="equal training rows"):
        evaluate(model, *old)
    assert np.isfinite(calibration(model, *new).intercept.score)
    assert len(check_rows(model, new[0]).unfamiliar) == 40
    found = explain(model, new[0][:1], old[0])
    assert_allclose(found.base_values + found.values.sum(), model.predict(new[0][:1]))
    effect = column_effect(model, old[0], 2)
    assert np.isfinite(effect.effect).all() and np.isnan(effect.low).all()


def test_selection_among_noise_is_refused_ahead_and_honest_inside():
    flattered, honest = [], []
    for seed in range(5):
        rng = np.random.RandomState(seed)
        X, y, select = rng.randn(60, 500), rng.randn(60), SelectKBest(f_regression)
        ahead = make_pipeline(select, linear()).fit(X, y)
        flattered.append(ahead[-1].oob_score_)
        with pytest.raises(ValueError, match="SelectKBest stands ahead"):
            oob_evaluate(ahead, X, y)
        inside = linear().set_params(
            estimator=make_pipeline(select, LinearPathRegressor())
        )
        honest.append(oob_evaluate(inside.fit(X, y), X, y).score)
    assert np.mean(honest) < 0.03 < 0.3 < np.mean(flattered)


@pytest.mark.parametrize(
    "other",
    [
        VotingRegressor([("a", Spy()), ("b", piped(piped(Spy()))), ("c", "drop")]),
        piped(StackingRegressor([("a", piped(Spy()))], cv=GroupKFold(2))),
        TransformedTargetRegressor(VotingRegressor([("a", piped(Spy()))])),
        VotingRegressor([("a", GridSearchCV(piped(Spy()), {}, cv=GroupKFold(2)))]),
        GridSearchCV(
            GridSearchCV(Spy(), {}, cv=GroupKFold(2)),
            {},
            scoring="r2",
            cv=GroupKFold(3),
        ),
        StackingRegressor(
            [("a", piped(GridSearchCV(Spy(), {}, cv=GroupKFold(2))))],
            RidgeCV(cv=GroupKFold(2)),
            cv=GroupKFold(3),
        ),
    ],
    ids=["voting", "stacking", "transformed", "search", "nested", "stacked search"],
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


def test_folds_within_folds_keep_the_groups_of_sorted_labels():
    class Checked(LogisticRegression):
        def fit(self, X, y):
            self.groups_ = set(X[:, -1])
            return super().fit(X[:, :-1], y)

        def predict(self, X):
            assert not self.groups_ & set(X[:, -1])
            return super().predict(X[:, :-1])

    labels = np.where(ROWS < 60, "a", "b")
    groups = np.r_[ROWS[:60] // 2, ROWS[60:] % 20 + 30]
    table = np.c_[X, groups]
    model = BootstrapEarlyStoppingClassifier(resampling=GroupKFold(2), random_state=0)
    search = GridSearchCV(
        Checked(), {}, scoring="accuracy", cv=GroupKFold(2), error_score="raise"
    )
    other = StackingClassifier(
        [("a", search)], cv=GroupKFold(3), stack_method="predict"
    )
    found = oob_compare(model.fit(table, labels, groups=groups), other, table, labels)
    assert np.isfinite(found.score)
