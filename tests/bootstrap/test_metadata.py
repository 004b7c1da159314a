"""Weights, groups and other fit parameters, with routing off and on."""

import numpy as np
import pytest
import tolerate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import BootstrapSearchCV, FeedForwardRegressor
from skbootstop.resampling import BlockBootstrap, GroupBootstrap

GROUPS = np.arange(60) // 4
WEIGHTS = np.linspace(0.2, 3, 60)


def small(base=None, **params):
    return Regressor(base, n_estimators=3, random_state=0, **params)


def draws_whole_groups(model):
    counts = [np.bincount(s, minlength=60) for s in model.estimators_samples_]
    return not np.ptp(np.reshape(counts, (-1, 15, 4)), axis=2).any()


@tolerate.untested_rows
@pytest.mark.parametrize(
    ("wrap", "params"),
    [
        (Regressor, {}),
        (Regressor, {"criterion": ".632+", "refit": True}),
        (Regressor, {"resampling": KFold(), "scoring": "r2"}),
        (Regressor, {"resampling": BlockBootstrap(4)}),
        (
            Regressor,
            {"estimator": make_pipeline(StandardScaler(), FeedForwardRegressor())},
        ),
        (Classifier, {}),
        (Classifier, {"resampling": StratifiedKFold(3)}),
    ],
)
def test_rows_of_weight_zero_affect_nothing(regression, wrap, params):
    X, y = regression
    y = y if wrap is Regressor else (y > -0.8).astype(int)
    weights = WEIGHTS * (np.arange(60) % 5 > 0)
    X_bad, y_bad = X.copy(), y.copy()
    X_bad[weights == 0], y_bad[weights == 0] = 1e300, 10**9
    clean, dirty = (
        wrap(random_state=0, **params).fit(*data, sample_weight=weights)
        for data in ((X, y), (X_bad, y_bad))
    )
    assert_array_equal(dirty.gamma_curve_, clean.gamma_curve_)
    assert_array_equal(dirty.predict(X), clean.predict(X))
    assert dirty.oob_score_ == clean.oob_score_
    assert weights[np.concatenate(dirty.estimators_samples_)].all()


@pytest.fixture
def checker(descent):
    class Checker(descent):
        def partial_fit(self, X, y, first_column=None, note=None):
            assert_array_equal(first_column, X[:, 0])
            self.note_ = note
            return super().partial_fit(X, y)

    return Checker()


@tolerate.untested_rows
def test_other_parameters_are_resampled_with_their_rows(regression, checker):
    X, y = regression
    model = small(checker, refit=True).fit(X, y, first_column=list(X[:, 0]), note="hi")
    assert model.estimators_[0].note_ == model.estimator_.note_ == "hi"


@tolerate.untested_rows
def test_routing_follows_the_bases_requests(regression, checker, routing):
    X, y = regression
    with pytest.raises(UnsetMetadataPassedError):
        small(checker).fit(X, y, first_column=X[:, 0])
    checker.set_partial_fit_request(first_column="alias", note=True)
    assert small(checker).fit(X, y, alias=X[:, 0], note=1).estimators_[0].note_ == 1


@tolerate.untested_rows
def test_weights_reach_the_base_by_any_route(regression, descent, request):
    X, y = regression
    expected = small(descent()).fit(X, y, sample_weight=WEIGHTS).gamma_curve_
    default = small().fit(X, y, sample_weight=WEIGHTS).gamma_curve_
    request.getfixturevalue("routing")
    asking = descent().set_partial_fit_request(sample_weight=True)
    assert_allclose(
        small(asking).fit(X, y, sample_weight=WEIGHTS).gamma_curve_, expected
    )
    outer = make_pipeline(small()).fit(X, y, sample_weight=WEIGHTS)
    assert_array_equal(outer[-1].gamma_curve_, default)
    inner = small(make_pipeline(FeedForwardRegressor())).fit(
        X, y, sample_weight=WEIGHTS
    )
    assert_array_equal(inner.gamma_curve_, default)


@tolerate.untested_rows
def test_a_request_on_fit_counts_too(regression, routing):
    X, y = regression
    declining = FeedForwardRegressor().set_fit_request(sample_weight=False)
    model = small(declining).fit(X, y, sample_weight=WEIGHTS)
    unweighted = small().fit(X, y)
    first = [each.estimators_[0].loss_curve_[0] for each in (model, unweighted)]
    assert first[0] == first[1]
    assert model.gamma_curve_[0] != unweighted.gamma_curve_[0]


@tolerate.untested_rows
def test_groups_alone_select_the_group_bootstrap(regression):
    labels = np.array([f"subject {g}" for g in GROUPS])
    assert draws_whole_groups(small().fit(*regression, groups=labels))
    assert not draws_whole_groups(small().fit(*regression))


@tolerate.untested_rows
def test_groups_are_routed_through_pipelines_and_searches(regression, routing):
    grid = {"estimator__alpha": [0.1, 1]}
    pipeline = make_pipeline(StandardScaler(), small(resampling=GroupBootstrap(3)))
    nested = {f"{pipeline.steps[-1][0]}__estimator__alpha": [0.1, 1]}
    search = GridSearchCV(pipeline, nested, cv=GroupKFold(2), error_score="raise")
    assert draws_whole_groups(
        search.fit(*regression, groups=GROUPS).best_estimator_[-1]
    )
    pipeline = make_pipeline(StandardScaler(), BootstrapSearchCV(small(), grid))
    assert draws_whole_groups(
        pipeline.fit(*regression, groups=GROUPS)[-1].best_estimator_
    )


@tolerate.untested_rows
@pytest.mark.parametrize("is_routed", [False, True])
def test_intervals_pass_through_a_pipeline(regression, is_routed, request):
    if is_routed:
        request.getfixturevalue("routing")
    X, y = regression
    for last in (small(), BootstrapSearchCV(small(), {"estimator__alpha": [1]})):
        pipeline = make_pipeline(StandardScaler(), last).fit(X, y)
        predicted, interval = pipeline.predict(X, confidence_level=0.8)
        assert_array_equal(predicted, pipeline.predict(X))
        assert_array_equal(
            interval, last.predict_interval(pipeline[0].transform(X), 0.8)
        )


@tolerate.untested_rows
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "around",
    [
        MultiOutputRegressor,
        lambda sgd: make_pipeline(MultiOutputRegressor(sgd)),
        lambda sgd: TransformedTargetRegressor(MultiOutputRegressor(sgd)),
    ],
)
def test_weights_reach_a_nested_learner_that_asks(regression, request, around, method):
    X, y = regression[0], regression[0][:, :2] + regression[1][:, None]
    settings = {"max_iter": 4, "tol": 0.9}
    expected = small(MultiOutputRegressor(SGDRegressor()), **settings)
    expected.fit(X, y, sample_weight=WEIGHTS)
    request.getfixturevalue("routing")
    with pytest.raises(UnsetMetadataPassedError):
        small(around(SGDRegressor())).fit(X, y, sample_weight=WEIGHTS)
    asking = getattr(SGDRegressor(), f"set_{method}_request")(sample_weight=True)
    model = small(around(asking), **settings).fit(X, y, sample_weight=WEIGHTS)
    assert_allclose(model.gamma_curve_, expected.gamma_curve_)
