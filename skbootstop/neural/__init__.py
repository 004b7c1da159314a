"""The package's own network: one hidden layer, trained by damped Gauss-Newton."""

from ..training import register_stepper
from ._estimators import FeedForwardClassifier, FeedForwardRegressor
from ._stepper import NetworkStepper

__all__ = ["FeedForwardClassifier", "FeedForwardRegressor"]

register_stepper(NetworkStepper)
