import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, SGDClassifier, SGDRegressor
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import BootstrapSearchCV, FeedForwardRegressor
from skbootstop.resampling import BlockBootstrap, Bootstrap, GroupBootstrap

ROWS = np.arange(60)


class Untrainable(BaseEstimator):
    """Shows that a refusal comes before any training."""

    def partial_fit(self, X, y, classes=None, sample_weight=None):
        pytest.fail("Training began.")

    def predict(self, X):
        pytest.fail("Training began.")


class UntrainableRegressor(RegressorMixin, Untrainable):
    pass


class UntrainableClassifier(ClassifierMixin, Untrainable):
    pass


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        (Ridge(), "no partial_fit"),
        (MLPRegressor(solver="lbfgs"), "lbfgs"),
        (MLPRegressor(early_stopping=True), "own early stopping"),
        (SGDRegressor(early_stopping=True), "own early stopping"),
        (MultiOutputRegressor(SGDRegressor(early_stopping=True)), "own early stopping"),
        (MultiOutputRegressor(Ridge()), "no partial_fit"),
        (FrozenEstimator(SGDRegressor().fit([[0], [1]], [0, 1])), "frozen"),
        (make_pipeline(StandardScaler(), Ridge()), "no partial_fit"),
        (TransformedTargetRegressor(), "iterative regressor"),
        (ensemble.GradientBoostingRegressor(n_iter_no_change=3), "own early stopping"),
        (ensemble.HistGradientBoostingRegressor(early_stopping=True), "own early stop"),
        (SGDClassifier(), "needs a regressor"),
        (StandardScaler(), "needs a regressor"),
        (MLPRegressor, "instance"),
        ("mlp", "instance"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_base_that_cannot_be_stepped(regression, base, cause):
    with pytest.raises(ValueError, match=cause):
        Regressor(base).fit(*regression)


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        (GaussianNB(), "only adds up counts"),
        (SGDClassifier(class_weight="balanced"), "compute_class_weight"),
        (FeedForwardRegressor(), "needs a classifier"),
    ],
)
def test_a_classifier_that_cannot_be_stepped(classification, base, cause, monkeypatch):
    monkeypatch.setattr(type(base), "partial_fit", Untrainable.partial_fit)
    with pytest.raises(ValueError, match=cause):
        Classifier(base).fit(*classification)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"n_estimators": True}, "n_estimators"),
        ({"n_estimators": 10**9}, "limit of 16 GiB"),
        ({"resampling": Bootstrap(10**9)}, "limit of 16 GiB"),
        ({"max_iter": 2.5}, "max_iter"),
        ({"n_iter_no_change": "never"}, "n_iter_no_change"),
        ({"tol": np.nan}, "tol"),
        ({"criterion": 0.632}, "criterion"),
        ({"scoring": "nonsense"}, "not a valid scoring"),
        ({"scoring": mean_squared_error}, "make_scorer"),
        ({"scoring": None}, "scoring must be"),
        ({"refit": "no"}, "refit"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"verbose": -1}, "verbose"),
        ({"resampling": 5}, "n_estimators"),
        ({"resampling": KFold(), "n_estimators": 7}, "conflicts"),
        ({"resampling": []}, "no splits"),
        ({"resampling": [ROWS]}, "pair"),
        ({"resampling": [(ROWS, [])]}, "no out-of-bag rows"),
        ({"resampling": [([], ROWS)]}, "no training rows"),
        ({"resampling": [(ROWS[:9], [60])]}, "out of range"),
        ({"resampling": [(ROWS[:9], [-1])]}, "out of range"),
        ({"resampling": [(ROWS[:9], [10.5])]}, "integers"),
        ({"resampling": GroupBootstrap()}, "needs groups"),
        ({"resampling": BlockBootstrap(gap=60)}, "no out-of-bag rows"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_parameters(regression, params, cause):
    for base in (None, UntrainableRegressor()):
        with pytest.raises(ValueError, match=cause):
            Regressor(base, **params).fit(*regression)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": pd.DataFrame({"a": ROWS, "b": np.inf})}, "infinity"),
        ({"y": np.full(60, np.inf)}, "y contains inf"),
        ({"y": ROWS[1:]}, "inconsistent numbers"),
        ({"X": [[1.0]], "y": [1.0]}, "1 sample"),
        ({"sample_weight": np.ones(59)}, "each of the 60 rows"),
        ({"sample_weight": ROWS - 1}, "negative"),
        ({"sample_weight": ROWS * np.nan}, "sample_weight contains NaN"),
        ({"sample_weight": 0 * ROWS}, "zero"),
        ({"groups": 0 * ROWS}, "one single group"),
        ({"groups": ROWS[1:]}, "each of the 60 rows"),
        ({"groups": [None, *ROWS[1:]]}, "missing"),
        ({"X_test": np.ones((3, 4))}, "together"),
        ({"X_test": np.ones((3, 5)), "y_test": np.ones(3)}, "5 features"),
        ({"X_test": np.ones((3, 4)), "y_test": np.ones((3, 2))}, "as many targets"),
        ({"sample_wieght": ROWS}, "does not take sample_wieght"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, dict) else "",
)
def test_invalid_data(regression, arguments, cause):
    X, y = regression
    for base in (None, UntrainableRegressor()):
        with pytest.raises(ValueError, match=cause):
            Regressor(base).fit(**{"X": X, "y": y, **arguments})


def test_an_infinite_cell_is_named_by_its_column():
    with pytest.raises(ValueError, match="infinity, in column 'b'"):
        Regressor().fit(pd.DataFrame({"a": ROWS, "b": np.inf}), ROWS)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (["a"] * 60, "one class"),
        (["a", "b"] * 29 + ["a", np.nan], "missing label"),
        (pd.array([0, 1] * 29 + [0, None]), "missing label"),
        (ROWS / 7, "continuous"),
    ],
    ids=["one", "nan", "NA", "continuous"],
)
def test_invalid_labels(regression, y, cause):
    for base in (None, UntrainableClassifier()):
        with pytest.raises(ValueError, match=cause):
            Classifier(base).fit(regression[0], y)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score"])
def test_a_scorer_that_needs_probabilities(regression, scoring):
    X, y = regression
    with pytest.raises(ValueError, match=r"cannot score this base.*predict_proba"):
        Classifier(SGDClassifier(), scoring=scoring).fit(X, y > 0)


def test_requests_too_large_are_refused_at_once(regression):
    grid = {f"estimator__{name}": range(1, 10_001) for name in ("alpha", "n_hidden")}
    with pytest.raises(ValueError, match="100,000,000 candidates"):
        BootstrapSearchCV(Regressor(), grid).fit(*regression)
    with pytest.raises(ValueError, match=r"n_hidden=100,000.*limit of 16 GiB"):
        Regressor(FeedForwardRegressor(n_hidden=100_000)).fit(*regression)
