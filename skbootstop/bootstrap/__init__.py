"""Early stopping by the bootstrap estimate of Hansen, Larsen & Fog (1997)."""

from ._classification import BootstrapBlendClassifier, BootstrapEarlyStoppingClassifier
from ._regression import BootstrapBlendRegressor, BootstrapEarlyStoppingRegressor
from ._search import BootstrapSearchCV
from ._survival import BootstrapBlendSurvival, BootstrapEarlyStoppingSurvival

__all__ = [
    "BootstrapBlendClassifier",
    "BootstrapBlendRegressor",
    "BootstrapBlendSurvival",
    "BootstrapEarlyStoppingClassifier",
    "BootstrapEarlyStoppingRegressor",
    "BootstrapEarlyStoppingSurvival",
    "BootstrapSearchCV",
]
