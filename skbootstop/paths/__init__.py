"""A linear, a kernel and an additive learner, whose iterations relax a penalty."""

from ._estimators import (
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
    "KernelPathClassifier",
    "KernelPathRegressor",
    "LinearPathClassifier",
    "LinearPathRegressor",
]
