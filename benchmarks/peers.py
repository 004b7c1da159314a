"""The models that the package is compared with, each made ready for a raw frame.

Their results are kept on disk. Delete ``output/peers`` after changing a peer or the
loss.
"""

import json
import os
import warnings
import zlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from common import OUTPUT, Case, Result, encoded, loss, measure
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import (
    TransformedTargetRegressor,
)
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

CACHE = OUTPUT / "peers"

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


def score(model: Any, X: Any, y: np.ndarray) -> float:
    """Return the loss as a scorer. It allows a fold that lacks a rare class."""
    return -loss(model, X, y)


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


def cached(name: str, case: Case, compute: Callable[[], Result]) -> Result:
    """Return the result stored under a model's name, computing it if there is none."""
    # The checksum keeps a changed table from being given the old one's results.
    rows = pd.util.hash_pandas_object(
        pd.concat([case.X, pd.Series(case.y, case.X.index)], axis=1)
    ).to_numpy()
    split = f"{len(case.y)}-{case.seed}-{zlib.crc32(rows.tobytes()):08x}"
    path = CACHE / case.table / f"{split}-{name.replace(' ', '_')}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that two runs can share the folder.
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(compute()._asdict()))
        draft.replace(path)
    return Result(**json.loads(path.read_text()))


def peer_result(name: str, case: Case) -> Result:
    """Return one peer's result, which is NaN if a holdout cannot be drawn."""

    def compute() -> Result:
        model = make_peer(name, case.task, case.seed, len(case.y))
        with warnings.catch_warnings(action="ignore"):
            try:
                return measure(model, case)
            except ValueError:
                # A stratified holdout needs two rows of each class, and room for all.
                if name == HOLDOUT_NETWORK and case.task == "classification":
                    return Result(np.nan, np.nan)
                raise

    return cached(name, case, compute)


def peer_losses(case: Case) -> dict[str, float]:
    """Return the test loss of each of the six peers."""
    return {name: peer_result(name, case).loss for name in PEERS[case.task]}
