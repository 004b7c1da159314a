"""Early stopping by the bootstrap estimate of Hansen, Larsen & Fog (1997)."""

from ._estimators import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
)
from ._search import BootstrapSearchCV
from ._survival import BootstrapEarlyStoppingSurvival
from .blend import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
)

__all__ = [
    "BootstrapBlendClassifier",
    "BootstrapBlendRegressor",
    "BootstrapBlendSurvival",
    "BootstrapEarlyStoppingClassifier",
    "BootstrapEarlyStoppingRegressor",
    "BootstrapEarlyStoppingSurvival",
    "BootstrapSearchCV",
]
