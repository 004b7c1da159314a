"""What the package's own learners share: their base classes, and their trainer."""

from .._engine._trainer import register_trainer
from ._estimators import BaseLearner, ClassLearner, NumberLearner, state_of
from ._trainer import StackTrainer, respond_each

__all__ = [
    "BaseLearner",
    "ClassLearner",
    "NumberLearner",
    "StackTrainer",
    "respond_each",
    "state_of",
]

register_trainer(StackTrainer.handles, StackTrainer)
