"""How each kind of learner takes one training step."""

from ._boosting import GradientBoostingTrainer, HistBoostingTrainer
from ._composite import PipelineTrainer, TransformedTargetTrainer
from ._lightgbm import LightGBMTrainer
from ._mlp import MLPTrainer
from ._partial_fit import PartialFitTrainer
from ._registry import register_stepper, register_trainer
from ._sgd import SGDTrainer
from ._skorch import SkorchTrainer
from ._stepper import Stepper
from ._xgboost import XGBoostTrainer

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
