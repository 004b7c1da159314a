"""Several learners' paths on the same resamples, weighted out of bag."""

from ._estimators import BootstrapBlendClassifier, BootstrapBlendRegressor
from ._survival import BootstrapBlendSurvival

__all__ = [
    "BootstrapBlendClassifier",
    "BootstrapBlendRegressor",
    "BootstrapBlendSurvival",
]
