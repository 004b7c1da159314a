"""How each kind of learner takes one training step."""

from .._engine._trainer import Stepper, register_stepper, register_trainer
from ._boosting import GradientBoostingTrainer, HistBoostingTrainer
from ._composite import PipelineTrainer, TransformedTargetTrainer
from ._foreign_boosting import LightGBMTrainer, XGBoostTrainer
from ._mlp import MLPTrainer
from ._partial_fit import PartialFitTrainer, SGDTrainer
from ._skorch import SkorchTrainer

__all__ = ["Stepper", "register_stepper"]

for _kind in (
    PartialFitTrainer,
    MLPTrainer,
    SGDTrainer,
    SkorchTrainer,
    GradientBoostingTrainer,
    HistBoostingTrainer,
    LightGBMTrainer,
    XGBoostTrainer,
    PipelineTrainer,
    TransformedTargetTrainer,
):
    register_trainer(_kind)
