"""Pipelines, transformed targets, scikit-learn's boosters and a user's own stepper."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, SGDRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import FeedForwardClassifier, FeedForwardRegressor, training

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(error was still falling|never out of bag)"
)
BOOSTERS = [
    (ensemble.GradientBoostingRegressor(learning_rate=0.2), "n_estimators"),
    (ensemble.HistGradientBoostingRegressor(min_samples_leaf=3), "max_iter"),
]


def small(base, wrap=Regressor, **params):
    settings = {"n_estimators": 3, "n_iter_no_change": 5, "random_state": 0}
    return wrap(base, **settings | params)


@pytest.mark.parametrize(
    "base",
    [
        MLPRegressor(hidden_layer_sizes=8, learning_rate_init=0.05),
        SGDRegressor(),
        make_pipeline(StandardScaler(copy=False), FeedForwardRegressor()),
        make_pipeline(StandardScaler(), make_pipeline("passthrough", SGDRegressor())),
        TransformedTargetRegressor(
            FeedForwardRegressor(), func=np.log, inverse_func=np.exp
        ),
        TransformedTargetRegressor(
            make_pipeline(StandardScaler(), SGDRegressor()),
            transformer=StandardScaler(),
        ),
        ensemble.GradientBoostingRegressor(subsample=0.5),
    ],
    ids=lambda base: type(base).__name__,
)
def test_members_score_their_gamma_in_the_targets_units(
    regression, base, check_members
):
    X, y = regression[0], 10 + regression[1]
    before = X.copy(), y.copy(), pickle.dumps(base)
    check_members(small(base, max_iter=40, refit=True).fit(X, y), X, y)
    assert_array_equal(X, before[0])
    assert_array_equal(y, before[1])
    assert pickle.dumps(base) == before[2]


@pytest.mark.parametrize(
    "base",
    [
        MLPClassifier(8, learning_rate_init=0.05),
        make_pipeline(StandardScaler(), FeedForwardClassifier()),
        ensemble.GradientBoostingClassifier(),
        ensemble.HistGradientBoostingClassifier(min_samples_leaf=3),
    ],
    ids=lambda base: type(base).__name__,
)
@pytest.mark.filterwarnings("ignore:Even at the best")  # one member knows one class
def test_classes_missing_from_a_resample(classification, base, check_missing_classes):
    check_missing_classes(base, *classification)


def test_several_targets_through_a_meta_estimator(regression, check_members):
    X, y = regression[0], np.column_stack([regression[1], regression[0][:, 2]])
    check_members(
        small(MultiOutputRegressor(SGDRegressor()), max_iter=9).fit(X, y), X, y
    )


@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_an_mlp_member_is_whole_and_can_train_on(regression, n_jobs):
    base = MLPRegressor(hidden_layer_sizes=1000, learning_rate_init=0.02)  # two batches
    model = small(base, n_jobs=n_jobs).fit(*regression)
    member = model.estimators_[0]
    assert len(member.loss_curve_) == model.best_iter_ < model.n_iter_
    assert len(member.partial_fit(*regression).loss_curve_) == model.best_iter_ + 1


def test_a_learner_defined_on_the_spot_runs_in_workers(regression):
    class Local(SGDRegressor):
        def predict(self, X):
            return self.link(super().predict(X))

    Local.link = staticmethod(lambda output: output + 0.1)
    one, two = (small(Local(), max_iter=4, n_jobs=n).fit(*regression) for n in (1, 2))
    assert_array_equal(one.predict(regression[0]), two.predict(regression[0]))


def test_a_target_transform_that_cannot_be_inverted(regression):
    X, y = regression[0], np.abs(regression[0][:, 0]) ** 3
    base = TransformedTargetRegressor(
        SGDRegressor(), func=np.square, inverse_func=np.sqrt
    )
    with pytest.raises(ValueError, match="can invert"):
        small(base).fit(X, y)


def test_each_epoch_has_a_fresh_row_order(regression):
    orders = []

    class Spy(MLPRegressor):
        def _backprop(self, X, *args):
            orders.append(X[:, 0].tolist())
            return super()._backprop(X, *args)

    small(Spy(random_state=0), n_estimators=1, max_iter=3).fit(*regression)
    first, second, third = orders
    assert sorted(first) == sorted(second) == sorted(third)
    assert first != second != third != first


def test_selection_inside_the_base_scores_at_chance_on_noise():
    rng = np.random.RandomState(0)
    X, y = rng.randn(60, 2000), rng.randn(60)
    select = SelectKBest(f_regression, k=10)
    inside = Regressor(make_pipeline(select, FeedForwardRegressor()), random_state=0)
    outside = make_pipeline(select, Regressor(random_state=0))
    assert inside.fit(X, y).oob_score_ < 0.1 and outside.fit(X, y)[-1].oob_score_ > 0.4


def test_transformers_are_fitted_once_on_distinct_rows(regression, monkeypatch):
    calls, fit = [], StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda *a: calls.append(1) or fit(*a))
    X, y = regression
    model = small(make_pipeline(StandardScaler(), FeedForwardRegressor())).fit(X, y)
    assert len(calls) == 3
    for member, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert_allclose(member[0].mean_, X[np.unique(drawn)].mean(axis=0))


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_raw_frames_reach_a_pipeline(regression, check_members, output):
    X, y = regression
    frame = pd.DataFrame({"dose": X[:, 0], "site": np.where(X[:, 1] > 0, "N", "S")})
    frame = frame.assign(ward=frame.site).set_axis(np.arange(60)[::-1] * 2)
    frame.iloc[::9, 0] = np.nan
    encode = make_column_transformer(
        (SimpleImputer(), ["dose"]),
        (OneHotEncoder(sparse_output=False), ["site"]),
        (TargetEncoder(), ["ward"]),
    ).set_output(transform=output)
    model = small(make_pipeline(encode, FeedForwardRegressor())).fit(frame, y)
    check_members(model, frame, y)
    assert model.predict_interval(frame, 0.8).shape == (60, 2)


def test_a_list_of_texts_reaches_a_pipeline():
    texts = [f"{word} case{i}" for i in range(15) for word in ("fever", "calm")]
    base = make_pipeline(TfidfVectorizer(), FeedForwardClassifier())
    model = small(base, Classifier, max_iter=15).fit(texts, ["ill", "well"] * 15)
    assert model.predict(["calm", "fever"]).tolist() == ["well", "ill"]


@pytest.mark.parametrize(("booster", "count"), BOOSTERS)
def test_a_boosted_member_is_a_plain_fit_of_that_length(booster, count):
    rng = np.random.RandomState(0)
    X = rng.randn(60, 1)  # one column, so that no tie between splits needs a seed
    y = np.sin(2 * X[:, 0]) + 0.4 * rng.randn(60)
    model = small(booster, n_iter_no_change=15).fit(X, y)
    assert model.stop_reason_ == "patience" and model.n_iter_ < 100
    plain = clone(booster).set_params(**{count: model.best_iter_})
    for member, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert_allclose(member.predict(X), plain.fit(X[drawn], y[drawn]).predict(X))


def test_histogram_boosting_takes_gaps_and_categories(regression, check_members):
    X, y = regression
    frame = pd.DataFrame({"dose": X[:, 0], "site": pd.Categorical(["N", "S"] * 30)})
    frame.iloc[::9, 0] = np.nan
    model = small(BOOSTERS[1][0]).fit(frame, y)
    check_members(model, frame, y)
    member = model.estimators_[0]
    assert member.is_categorical_.tolist() == [False, True]
    assert member.early_stopping is False


class Sparse(ElasticNet):
    """A class of its own, since a stepper stays registered."""


@pytest.mark.filterwarnings("ignore:Objective did not converge")
def test_a_users_own_stepper(regression, check_members):
    @training.register_stepper
    class CoordinateDescent(training.Stepper):
        @classmethod
        def handles(cls, estimator):
            return isinstance(estimator, Sparse)

        def step(self, X, y, **params):
            self.estimator.set_params(warm_start=True, max_iter=1).fit(X, y, **params)

    check_members(small(Sparse(0.01)).fit(*regression), *regression)
