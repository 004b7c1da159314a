"""The package's own network: one hidden layer, trained by damped Gauss-Newton."""

from ..training._registry import register_trainer
from ._estimators import FeedForwardClassifier, FeedForwardRegressor
from ._trainer import NetworkSubclassTrainer, NetworkTrainer

__all__ = ["FeedForwardClassifier", "FeedForwardRegressor"]

register_trainer(NetworkSubclassTrainer)
register_trainer(NetworkTrainer)
