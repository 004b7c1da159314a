"""scikit-learn's own checks, with no expected failures, and its tools."""

import pytest
import tolerate
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from skbootstop import (
    AdditivePathClassifier,
    AdditivePathRegressor,
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapSearchCV,
    FeedForwardClassifier,
    FeedForwardRegressor,
    KernelPathClassifier,
    KernelPathRegressor,
    LinearEarlyStopAnalyzer,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor

BRIEF = {"n_estimators": 3, "max_iter": 10, "n_iter_no_change": 2}
GRID = {"estimator__alpha": [0.1, 1e4]}
COSTLY = [
    KernelPathClassifier(),
    LinearPathClassifier(),
    AdditivePathClassifier(),
    AdditivePathRegressor(),
    FeedForwardClassifier(),
    BootstrapBlendRegressor(),
    BootstrapBlendClassifier(),
    Regressor(),
    Classifier(),
    Regressor(SGDRegressor(), **BRIEF),
    Regressor(MLPRegressor(learning_rate_init=0.01), **BRIEF),
    Classifier(SGDClassifier(), **BRIEF),
    BootstrapSearchCV(Regressor(random_state=0, **BRIEF), GRID),
    BootstrapSearchCV(Classifier(random_state=0, **BRIEF), GRID),
]


@tolerate.divergence
@tolerate.untested_rows
@tolerate.still_falling
@tolerate.no_array_api
@pytest.mark.parametrize(
    "estimator",
    [
        FeedForwardRegressor(),
        LinearPathRegressor(),
        KernelPathRegressor(kernel="matern", relevance=True),
        Regressor(**BRIEF),
        Classifier(**BRIEF),
        *(pytest.param(each, marks=pytest.mark.slow) for each in COSTLY),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_check_estimator(estimator):
    check_estimator(estimator)


@tolerate.untested_rows
@pytest.mark.parametrize("base", [None, SGDRegressor(eta0=0.05)])
def test_grid_search_over_weight_decay(regression, base):
    wrapper = Regressor(base, n_estimators=3, random_state=0)
    assert "estimator__alpha" in wrapper.get_params()
    search = GridSearchCV(wrapper, GRID, cv=2, error_score="raise").fit(*regression)
    assert search.best_estimator_.estimators_[0].alpha == 0.1
    assert clone(search.best_estimator_).get_params()["estimator__alpha"] == 0.1
    assert wrapper.estimator is base


def test_behind_the_analyzer_in_a_cross_validated_pipeline(regression):
    analyzer = LinearEarlyStopAnalyzer(n_draws=50, random_state=0)
    steps = StandardScaler(), analyzer, Regressor(random_state=0)
    with_it = cross_val_score(make_pipeline(*steps), *regression, cv=3)
    without = cross_val_score(make_pipeline(*steps[::2]), *regression, cv=3)
    assert with_it.tolist() == without.tolist() and with_it.mean() > 0.5
