"""Early stopping by the bootstrap estimate of Hansen, Larsen & Fog (1997)."""

from ._blends import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
)
from ._estimators import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
)
from ._search import BootstrapSearchCV
from ._survival import BootstrapEarlyStoppingSurvival

__all__ = [
    "BootstrapBlendClassifier",
    "BootstrapBlendRegressor",
    "BootstrapBlendSurvival",
    "BootstrapEarlyStoppingClassifier",
    "BootstrapEarlyStoppingRegressor",
    "BootstrapEarlyStoppingSurvival",
    "BootstrapSearchCV",
]
