"""What the package's own learners share: estimators and a trainer around a `Method`."""

from .._engine._trainer import register_trainer
from ._estimators import BaseLearner, ClassLearner, NumberLearner, state_of
from ._method import Bag, Method, Stack, State, Targets, fit_targets, pad_bags
from ._trainer import StackTrainer, SubclassTrainer, respond_each

__all__ = [
    "Bag",
    "BaseLearner",
    "ClassLearner",
    "Method",
    "NumberLearner",
    "Stack",
    "StackTrainer",
    "State",
    "Targets",
    "fit_targets",
    "pad_bags",
    "respond_each",
    "state_of",
]

register_trainer(SubclassTrainer)
register_trainer(StackTrainer)
