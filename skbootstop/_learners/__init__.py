"""What the package's own learners share: estimators and a trainer around a `Method`."""

from ..training._registry import register_trainer
from ._asking import respond_each
from ._base import BaseLearner, state_of
from ._estimators import ClassLearner, NumberLearner
from ._method import Bag, Method, Stack, State, pad_bags
from ._targets import Targets, fit_targets
from ._trainer import StackTrainer, SubclassTrainer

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
