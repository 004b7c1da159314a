"""The package's own network: one hidden layer, trained by damped Gauss-Newton."""

from ._estimators import FeedForwardClassifier, FeedForwardRegressor

__all__ = ["FeedForwardClassifier", "FeedForwardRegressor"]
