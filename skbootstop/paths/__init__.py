"""A linear and a kernel learner, whose iterations relax a penalty."""

from ._estimators import (
    KernelPathClassifier,
    KernelPathRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)

__all__ = [
    "KernelPathClassifier",
    "KernelPathRegressor",
    "LinearPathClassifier",
    "LinearPathRegressor",
]
