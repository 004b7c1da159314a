"""The package's models that `accuracy.py` can measure, each built from a seed."""

from collections.abc import Callable
from typing import Any

from common import PAPER_NETWORK
from peers import encoded
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

import skbootstop

DEFAULT_MODELS = ("network", "blend")


def contenders(task: str) -> dict[str, Callable[[int], Any]]:
    """Return the two defaults, and the variants that run only when they are named."""
    kind = "Regressor" if task == "regression" else "Classifier"
    wrap = getattr(skbootstop, f"BootstrapEarlyStopping{kind}")

    def blend(seed: int) -> Any:
        return getattr(skbootstop, f"BootstrapBlend{kind}")(random_state=seed)

    models = {
        "network": lambda seed: wrap(random_state=seed),
        "blend": blend,
        "refit": lambda seed: wrap(refit=True, random_state=seed),
        "five-folds": lambda seed: wrap(
            resampling=KFold(5, shuffle=True), random_state=seed
        ),
    }
    if task == "classification":
        return models
    return models | {
        "paper-network": lambda seed: wrap(
            skbootstop.FeedForwardRegressor(**PAPER_NETWORK), random_state=seed
        ),
        # One network of scikit-learn's, stopped in three ways.
        "wrapped-MLP": lambda seed: _scaled(wrap(_mlp(seed), random_state=seed)),
        "holdout-MLP": lambda seed: _scaled(_mlp(seed, early_stopping=True)),
        "patient-MLP": lambda seed: _scaled(
            _mlp(seed, early_stopping=True, n_iter_no_change=100)
        ),
    }


def _mlp(seed: int, **settings: Any) -> MLPRegressor:
    return MLPRegressor(
        learning_rate_init=0.01, max_iter=2000, random_state=seed, **settings
    )


def _scaled(model: Any) -> Any:
    return encoded(TransformedTargetRegressor(model, transformer=StandardScaler()))
