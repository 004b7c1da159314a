"""A linear and a kernel learner, whose iterations relax a penalty."""

from ._kernel_estimators import KernelPathClassifier, KernelPathRegressor
from ._linear_estimators import LinearPathClassifier, LinearPathRegressor

__all__ = [
    "KernelPathClassifier",
    "KernelPathRegressor",
    "LinearPathClassifier",
    "LinearPathRegressor",
]
