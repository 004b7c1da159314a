"""A member is what scikit-learn would train on its rows, or the setting is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import ensemble, metrics
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Perceptron, SGDClassifier, SGDRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(error was still falling|never out of bag)"
)
ROWS = np.arange(60)
DRAWN = np.random.RandomState(0).choice(60, 60)
N_ITER = 25  # three blocks


def train(base, X, y):
    """Return the member of one resample, as it is after all the iterations."""
    wrap = Classifier if is_classifier(base) else Regressor
    calls = iter(range(10**6))

    def later_is_better(estimator, X, y):
        return next(calls)

    splits = [(DRAWN, np.setdiff1d(ROWS, DRAWN))]
    model = wrap(base, resampling=splits, scoring=later_is_better, random_state=0)
    model.set_params(max_iter=N_ITER, n_iter_no_change=None).fit(X, y)
    assert model.best_iter_ == N_ITER
    return model.estimators_[0]


def answer(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "base",
    [
        SGDRegressor(),
        SGDRegressor(loss="huber", learning_rate="constant", fit_intercept=False),
        SGDRegressor(average=True),
        SGDRegressor(average=500, penalty=None),
        SGDRegressor(loss="epsilon_insensitive", learning_rate="optimal", alpha=0.1),
        SGDRegressor(penalty="elasticnet", l1_ratio=0, alpha=0.1),
        SGDClassifier(alpha=0.1, class_weight={"low": 3}),
        SGDClassifier("log_loss", alpha=0.1),
        Perceptron(),
    ],
    ids=repr,
)
def test_an_sgd_member_is_one_fit(regression, classification, base, container):
    X, y = classification if is_classifier(base) else regression
    X = container(X * (X > -0.5))
    base = clone(base).set_params(shuffle=False, tol=None, max_iter=N_ITER)
    member = train(base, X, y)
    assert_allclose(answer(member, X), answer(base.fit(X[DRAWN], y[DRAWN]), X), 1e-7)


@pytest.mark.parametrize(
    ("base", "setting"),
    [
        (SGDRegressor(learning_rate="adaptive"), "learning_rate='adaptive'"),
        (MultiOutputRegressor(SGDRegressor(learning_rate="adaptive")), "adaptive"),
        (SGDRegressor(penalty="l1"), "penalty='l1'"),
        (make_pipeline(MaxAbsScaler(), SGDRegressor(penalty="elasticnet")), "penalty"),
        (Perceptron(penalty="l1"), "penalty='l1'"),
    ],
)
def test_what_sgd_forgets_between_calls_is_refused(regression, base, setting):
    with pytest.raises(ValueError, match=setting):
        train(base, sparse.csr_matrix(regression[0]), regression[1] > 0)


def test_an_averaged_classifier_is_a_plain_fit_or_warns(regression):
    X, y = regression[0], regression[1] > 0
    base = SGDClassifier(average=True, shuffle=False, tol=None, max_iter=N_ITER)
    with pytest.warns(UserWarning, match="average=True mixes up"):
        train(base, X, y)
    member = train(base.set_params(fit_intercept=False), X, y)
    assert_allclose(member.coef_, base.fit(X[DRAWN], y[DRAWN]).coef_)


def test_sgd_gives_the_gamma_of_plain_steps_and_can_train_on(regression):
    class Plain(SGDRegressor):
        pass

    ours, plain = (
        Regressor(kind(average=70, penalty="l1"), max_iter=8, random_state=0).fit(
            *regression
        )
        for kind in (SGDRegressor, Plain)
    )
    assert_allclose(ours.gamma_curve_, plain.gamma_curve_, 1e-12)
    members = (each.estimators_[-1].set_params(shuffle=False) for each in (ours, plain))
    assert_allclose(*(each.partial_fit(*regression).coef_ for each in members))


@pytest.mark.parametrize(
    "base",
    [
        ensemble.GradientBoostingRegressor(subsample=0.6, max_features=2),
        ensemble.GradientBoostingRegressor(loss="huber", min_samples_leaf=4),
        ensemble.GradientBoostingRegressor(loss="quantile", init="zero"),
        ensemble.GradientBoostingClassifier(subsample=0.8),
        ensemble.HistGradientBoostingRegressor(min_samples_leaf=3, max_features=0.5),
        ensemble.HistGradientBoostingRegressor(
            loss="absolute_error", min_samples_leaf=5, monotonic_cst=[1, 0, 0, 0]
        ),
        ensemble.HistGradientBoostingClassifier(
            min_samples_leaf=3, class_weight="balanced"
        ),
    ],
    ids=lambda base: type(base).__name__,
)
def test_a_boosted_member_is_one_fit(regression, classification, base):
    X, y = classification if is_classifier(base) else regression
    member = train(base, X, y)
    plain = clone(base).set_params(random_state=member.random_state)
    count = "max_iter" if hasattr(plain, "max_iter") else "n_estimators"
    plain.set_params(**{count: N_ITER}).fit(X[DRAWN], y[DRAWN])
    assert_allclose(answer(member, X), answer(plain, X), atol=1e-9)


@pytest.mark.parametrize("dtype", [None, "float64", "Float64", "category"])
def test_histogram_boosting_on_a_nearly_empty_column(regression, check_members, dtype):
    X, y = regression
    X[2:, 3] = np.nan
    if dtype is not None:
        X = pd.DataFrame(X).add_prefix("x").astype({"x3": dtype})
    base = ensemble.HistGradientBoostingRegressor(min_samples_leaf=3)
    splits = [(ROWS[2:40], np.r_[:2, 40:60]), (ROWS[:40], ROWS[40:])]
    model = Regressor(base, resampling=splits, max_iter=12).fit(X, y)
    check_members(model, X, y)
    known = np.asarray(regression[0])[:, :3]
    without = base.set_params(max_iter=model.best_iter_).fit(known[2:40], y[2:40])
    assert_allclose(model.estimators_[0].predict(X), without.predict(known))


@pytest.mark.filterwarnings("ignore:Even at the best")
def test_class_weights_stay_with_their_classes_when_one_is_missing(regression):
    X, y = regression[0], np.digitize(regression[1], [-1.3, -0.3])
    base = ensemble.HistGradientBoostingClassifier(min_samples_leaf=3)
    weighted = clone(base).set_params(class_weight={0: 1, 1: 2, 2: 5})
    bag = np.flatnonzero(y[:45] > 0)
    model = Classifier(weighted, resampling=[(bag, ROWS[45:])], max_iter=25).fit(X, y)
    base.set_params(max_iter=model.best_iter_).fit(X[bag], y[bag], 3 * y[bag] - 1)
    assert_allclose(model.estimators_[0].predict_proba(X), base.predict_proba(X))


def test_a_booster_with_predictions_of_its_own_is_refused(regression):
    class Shifted(ensemble.GradientBoostingRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    with pytest.raises(ValueError, match="overrides predict"):
        Regressor(Shifted()).fit(*regression)


@pytest.mark.parametrize(
    ("base", "quantile"),
    [
        (ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.8), 0.8),
        (ensemble.GradientBoostingRegressor(loss="absolute_error"), None),
        (ensemble.HistGradientBoostingRegressor(loss="quantile", quantile=0.1), 0.1),
        (ensemble.HistGradientBoostingRegressor(loss="absolute_error"), None),
        (make_pipeline(SGDRegressor(loss="epsilon_insensitive")), None),
        (TransformedTargetRegressor(SGDRegressor(loss="epsilon_insensitive")), None),
    ],
)
def test_the_warning_names_the_scorer_of_the_bases_loss(regression, base, quantile):
    X, y = regression
    model = Regressor(base, resampling=[(ROWS[:40], ROWS[40:])], max_iter=3)
    with pytest.warns(UserWarning, match="scoring=") as shown:
        model.fit(X, y)
    pasted = str(shown[0].message).split("scoring=")[1].removesuffix(".")
    errors = y - model.set_params(scoring=eval(pasted, vars(metrics))).fit(
        X, y
    ).predict(X)
    factors = 1 if quantile is None else np.where(errors > 0, quantile, 1 - quantile)
    assert_allclose(model.best_gamma_, (factors * np.abs(errors))[40:].mean())


@pytest.mark.filterwarnings("error:The base is trained on")
@pytest.mark.parametrize("base", [SGDRegressor(), ensemble.GradientBoostingRegressor()])
def test_a_base_that_aims_at_the_mean_is_quiet(regression, base):
    Regressor(base, n_estimators=2, max_iter=2).fit(*regression)
