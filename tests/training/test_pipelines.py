"""What happens to the steps ahead of a Pipeline's learner."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

from skbootstop import BootstrapBlendRegressor
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop._engine import _cohort

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(error was still falling|never out of bag)"),
    pytest.mark.filterwarnings("error::FutureWarning"),
]


def small(*steps, **params):
    settings = {"n_estimators": 3, "max_iter": 25, "n_iter_no_change": None}
    return Regressor(make_pipeline(*steps), random_state=0, **settings | params)


class Halve(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X / 2


def test_a_stateless_last_transformer(regression):
    X, y = regression
    inside, outside = small(Halve(), SGDRegressor()), small(SGDRegressor())
    assert_allclose(inside.fit(X, y).predict(X), outside.fit(X / 2, y).predict(X / 2))


def test_the_table_is_transformed_once_where_there_is_room(regression, monkeypatch):
    lengths, transform = [], Halve.transform
    monkeypatch.setattr(
        Halve, "transform", lambda self, X: lengths.append(len(X)) or transform(self, X)
    )
    kept = small(Halve(), SGDRegressor()).fit(*regression).gamma_curve_
    assert lengths.count(60) == 3
    monkeypatch.setattr(_cohort, "_SPARE_BYTES", regression[0].nbytes)
    again = small(Halve(), SGDRegressor()).fit(*regression).gamma_curve_
    assert lengths.count(60) > 9
    assert_array_equal(again, kept)


@pytest.mark.parametrize("encoder", [TargetEncoder(), make_union(TargetEncoder())])
def test_a_target_encoder_gives_a_learner_nothing_of_a_rows_own_target(encoder):
    y = np.random.RandomState(0).randn(200)
    names = np.arange(200)[:, None].astype(str)
    model = small(encoder, SGDRegressor()).fit(names, y)
    # With a row's repeats in other folds, the slope is about 1.
    assert max(abs(member[-1].coef_[0]) for member in model.estimators_) < 0.3
    assert_array_equal(clone(model).fit(names, y).gamma_curve_, model.gamma_curve_)


def test_a_steps_own_splitter_is_seeded_and_a_frozen_step_untouched(regression):
    class Folding(Halve):
        def __init__(self, cv=None):
            self.cv = cv

        def fit(self, X, y=None):
            self.order_ = next(self.cv.split(X))[1].tolist()
            return self

    step = Folding(KFold(shuffle=True))
    frozen = FrozenEstimator(clone(step).fit(regression[0]))
    first, second = (
        small(frozen, step, SGDRegressor(), max_iter=2).fit(*regression).estimators_[0]
        for _ in range(2)
    )
    assert first[1].order_ == second[1].order_
    assert step.cv.random_state is frozen.estimator.cv.random_state is None


@pytest.mark.parametrize(
    "encoder",
    [OneHotEncoder(), OneHotEncoder(drop="first"), OrdinalEncoder()],
    ids=repr,
)
def test_a_strict_encoder_and_a_category_seen_once(regression, check_members, encoder):
    X, y = regression
    frame = pd.DataFrame({"dose": X[:, 0], "site": [*"ABC"] + ["N", "S", "W"] * 19})
    encode = make_column_transformer(
        (StandardScaler(), ["dose"]), ("drop", []), remainder=make_pipeline(encoder)
    )
    model = small(encode, SGDRegressor()).fit(frame, y)
    assert not {0, 1, 2} <= set(model.estimators_samples_[0])
    check_members(model, frame, y)
    with pytest.raises(ValueError, match="unknown categories"):
        model.predict(pd.concat([frame, frame[:1].assign(site="new")]))


class Bare:
    """Has the methods of a learner, and inherits nothing."""

    def partial_fit(self, X, y):
        self.level_ = (getattr(self, "level_", 0) + np.mean(y)) / 2
        return self

    fit = partial_fit

    def predict(self, X):
        return np.full(len(X), self.level_)


class Clonable(Bare):
    def get_params(self, deep=True):
        return {}

    def set_params(self):
        return self


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", [Bare, Clonable])
@pytest.mark.parametrize("blends", [False, True])
@pytest.mark.parametrize(
    "around",
    [
        lambda learner: learner,
        lambda learner: make_pipeline(StandardScaler(), learner),
        lambda learner: TransformedTargetRegressor(make_pipeline(learner)),
    ],
)
def test_a_learner_that_is_no_base_estimator(regression, kind, blends, around):
    base = around(kind())
    model = BootstrapBlendRegressor([("own", base)]) if blends else Regressor(base)
    outer = make_pipeline(StandardScaler(), model)
    # Until 1.7, scikit-learn made up the tags of a class that has none.
    is_usable = kind is Clonable and (
        isinstance(base, kind) or sklearn.__version__.startswith("1.6")
    )
    if is_usable:
        predicted = outer.fit(*regression).predict(regression[0])
        assert_allclose(predicted, regression[1].mean(), atol=0.3)
    else:
        with pytest.raises(ValueError, match=r"inherit.*BaseEstimator"):
            outer.fit(*regression)
