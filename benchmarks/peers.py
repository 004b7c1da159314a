"""The models that `accuracy.py` compares, each built from a seed."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier, MLPRegressor

from skbootstop import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
)

Models = dict[str, Callable[[int], Any]]

PAPER_NETWORK = {
    "n_hidden": 8,
    "activation": "tanh",
    "damping_decay": 0.75,
    "unskew": False,
    "relevance": False,
    "spread": False,
}


def _mlp(seed: int, **settings: Any) -> MLPRegressor:
    return MLPRegressor(max_iter=2000, random_state=seed, **settings)


def _five_folds(base: Any, seed: int) -> BootstrapEarlyStoppingRegressor:
    return BootstrapEarlyStoppingRegressor(
        base, resampling=KFold(5, shuffle=True), max_iter=2000, random_state=seed
    )


def regression_peers() -> Models:
    """Return the peers; RealMLP is among them when pytabkit is installed."""
    peers: Models = {
        "MLP": lambda seed: _mlp(seed, early_stopping=True),
        "MLP-0.01": lambda seed: _mlp(
            seed, early_stopping=True, learning_rate_init=0.01
        ),
        "MLP-patient": lambda seed: _mlp(
            seed, early_stopping=True, learning_rate_init=0.01, n_iter_no_change=100
        ),
        "MLP-5-folds": lambda seed: _five_folds(
            _mlp(seed, learning_rate_init=0.01), seed
        ),
        "ridge": lambda seed: RidgeCV(np.logspace(-6, 4, 41)),
        "forest": lambda seed: ensemble.RandomForestRegressor(random_state=seed),
        "boosting": lambda seed: ensemble.HistGradientBoostingRegressor(
            random_state=seed
        ),
        "GP": lambda seed: GaussianProcessRegressor(
            ConstantKernel() * RBF(3.0) + WhiteKernel(0.1),
            n_restarts_optimizer=2,
            random_state=seed,
        ),
    }
    if find_spec("pytabkit"):
        from pytabkit import RealMLP_TD_Regressor

        peers["RealMLP"] = lambda seed: RealMLP_TD_Regressor(
            device="cpu", n_threads=1, verbosity=0, random_state=seed
        )
    return peers


def regression_variants() -> Models:
    """Return other ways to use this package, which are not counted as peers."""
    wrap = BootstrapEarlyStoppingRegressor
    return {
        "wrapped-MLP": lambda seed: wrap(
            _mlp(seed, learning_rate_init=0.01), random_state=seed
        ),
        "paper-net": lambda seed: wrap(
            FeedForwardRegressor(**PAPER_NETWORK), random_state=seed
        ),
        "5-folds": lambda seed: _five_folds(None, seed),
        "refit": lambda seed: wrap(refit=True, random_state=seed),
    }


def classification_peers() -> Models:
    """Return the peers for classes."""
    return {
        "MLP": lambda seed: MLPClassifier(
            early_stopping=True, max_iter=2000, random_state=seed
        ),
        "MLP-patient": lambda seed: MLPClassifier(
            early_stopping=True,
            learning_rate_init=0.01,
            n_iter_no_change=100,
            max_iter=2000,
            random_state=seed,
        ),
        "logistic": lambda seed: LogisticRegressionCV(
            scoring="neg_log_loss", max_iter=1000
        ),
        "forest": lambda seed: ensemble.RandomForestClassifier(random_state=seed),
        "boosting": lambda seed: ensemble.HistGradientBoostingClassifier(
            random_state=seed
        ),
    }


def default_model(seed: int, classify: bool) -> Any:
    """Return the package's default."""
    if classify:
        return BootstrapEarlyStoppingClassifier(random_state=seed)
    return BootstrapEarlyStoppingRegressor(random_state=seed)
