"""The models that the package is compared with, each made ready for a raw frame."""

from typing import Any, Self

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from losses import score
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

_TREES = ("random forest", "extra trees", "histogram boosting")
PEERS = {
    "regression": ("ridge", *_TREES, "Gaussian process", "CatBoost"),
    "classification": ("logistic", *_TREES, "support vectors", "CatBoost"),
}
# Listed beside the six, as the usual way to stop a network early.
HOLDOUT_NETWORK = "MLP with holdout"

# Three times the default, which steadies a forest's small probabilities.
N_TREES = 300
# Tuning a kernel takes the cube of the rows, many times over.
MAX_KERNEL_TUNING_ROWS = 1000
# Signal, length scale and noise for a smooth, a nearly linear and a rough function.
# Random restarts often miss the second, which spectra need.
KERNEL_STARTS = ((1.0, 1.0, 0.1), (1000.0, 10.0, 0.02), (1.0, 0.3, 0.3))


class GaussianProcess(RegressorMixin, BaseEstimator):
    """A Gaussian process on all rows, with its kernel tuned on a limited number."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Tune on the first rows, which are in random order, and then use all."""
        typical_distance = np.sqrt(X.var(axis=0).sum())
        tuned = [
            GaussianProcessRegressor(
                ConstantKernel(signal) * RBF(length * typical_distance)
                + WhiteKernel(noise)
            ).fit(X[:MAX_KERNEL_TUNING_ROWS], y[:MAX_KERNEL_TUNING_ROWS])
            for signal, length, noise in KERNEL_STARTS
        ]
        best = max(tuned, key=lambda process: process.log_marginal_likelihood_value_)
        self.process_ = GaussianProcessRegressor(best.kernel_, optimizer=None).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the posterior mean."""
        return self.process_.predict(X)


class SupportVectors(ClassifierMixin, BaseEstimator):
    """A support vector machine with probabilities, tuned on the log loss."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Tune on the first rows, which are in random order, and then use all."""
        gamma = 1 / X.var(axis=0).sum()
        machine = SVC(probability=True, random_state=self.random_state)
        search = GridSearchCV(
            machine,
            {"C": [1, 5, 25, 125], "gamma": [gamma / 16, gamma / 4, gamma]},
            scoring=score,
            refit=False,
        ).fit(X[:MAX_KERNEL_TUNING_ROWS], y[:MAX_KERNEL_TUNING_ROWS])
        self.machine_ = machine.set_params(**search.best_params_).fit(X, y)
        self.classes_ = self.machine_.classes_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of each class."""
        return self.machine_.predict_proba(X)


def encoded(model: Any) -> Pipeline:
    """Put one-hot coding, imputing and scaling before a model."""
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
    )
    # A gap in a text column becomes a category of its own.
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (text, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, model)


def make_peer(name: str, task: str, seed: int, n_rows: int) -> Pipeline:
    """Return one of `PEERS`, or `HOLDOUT_NETWORK`, for so many training rows."""
    forest = {"n_estimators": N_TREES, "random_state": seed}
    # The default of 20 rows a leaf would allow 50 rows a single split.
    boosting = {"min_samples_leaf": min(20, max(n_rows // 10, 1)), "random_state": seed}
    catboost = {
        "random_seed": seed,
        "thread_count": 1,
        "verbose": False,
        "allow_writing_files": False,
    }
    network = {"early_stopping": True, "max_iter": 2000, "random_state": seed}
    if task == "classification":
        classifiers = {
            "logistic": LogisticRegressionCV(
                Cs=np.logspace(-3, 4, 15),
                cv=StratifiedKFold(5),
                scoring=score,
                max_iter=1000,
            ),
            "random forest": ensemble.RandomForestClassifier(**forest),
            "extra trees": ensemble.ExtraTreesClassifier(**forest),
            # At its default rate it is far too sure of itself on a small table.
            "histogram boosting": GridSearchCV(
                ensemble.HistGradientBoostingClassifier(**boosting),
                {"learning_rate": [0.015, 0.04, 0.1]},
                scoring=score,
                cv=3,
            ),
            "support vectors": SupportVectors(seed),
            "CatBoost": CatBoostClassifier(**catboost),
            HOLDOUT_NETWORK: MLPClassifier(**network),
        }
        return encoded(classifiers[name])
    regressors = {
        "ridge": RidgeCV(np.logspace(-6, 4, 41)),
        "random forest": ensemble.RandomForestRegressor(**forest),
        "extra trees": ensemble.ExtraTreesRegressor(**forest),
        "histogram boosting": ensemble.HistGradientBoostingRegressor(**boosting),
        "Gaussian process": GaussianProcess(),
        "CatBoost": CatBoostRegressor(**catboost),
        HOLDOUT_NETWORK: MLPRegressor(**network),
    }
    return encoded(
        TransformedTargetRegressor(regressors[name], transformer=StandardScaler())
    )
