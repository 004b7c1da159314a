"""Early stopping without a validation set, for scikit-learn."""

from ._compat import serve_old_names as _serve_old_names
from ._utils import __version__ as __version__
from .bootstrap import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    BootstrapEarlyStoppingSurvival,
    BootstrapSearchCV,
)
from .linear import LinearEarlyStopAnalyzer
from .neural import FeedForwardClassifier, FeedForwardRegressor
from .paths import (
    AdditivePathClassifier,
    AdditivePathRegressor,
    KernelPathClassifier,
    KernelPathRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)

__all__ = [
    "AdditivePathClassifier",
    "AdditivePathRegressor",
    "BootstrapBlendClassifier",
    "BootstrapBlendRegressor",
    "BootstrapBlendSurvival",
    "BootstrapEarlyStoppingClassifier",
    "BootstrapEarlyStoppingRegressor",
    "BootstrapEarlyStoppingSurvival",
    "BootstrapSearchCV",
    "FeedForwardClassifier",
    "FeedForwardRegressor",
    "KernelPathClassifier",
    "KernelPathRegressor",
    "LinearEarlyStopAnalyzer",
    "LinearPathClassifier",
    "LinearPathRegressor",
]

_serve_old_names()
