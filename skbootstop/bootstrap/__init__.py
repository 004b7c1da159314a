"""Early stopping by the bootstrap estimate of Hansen, Larsen & Fog (1997)."""

from ._estimators import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
)
from ._search import BootstrapSearchCV
from .blend import BootstrapBlendClassifier, BootstrapBlendRegressor

__all__ = [
    "BootstrapBlendClassifier",
    "BootstrapBlendRegressor",
    "BootstrapEarlyStoppingClassifier",
    "BootstrapEarlyStoppingRegressor",
    "BootstrapSearchCV",
]
