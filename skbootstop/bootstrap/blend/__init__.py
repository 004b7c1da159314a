"""Several learners' paths on the same resamples, weighted out of bag."""

from ._estimators import BootstrapBlendClassifier, BootstrapBlendRegressor

__all__ = ["BootstrapBlendClassifier", "BootstrapBlendRegressor"]
