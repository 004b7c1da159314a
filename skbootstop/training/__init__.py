"""How each kind of learner takes one training step."""

from ._adapters._boosting import GradientBoostingTrainer, HistBoostingTrainer
from ._adapters._composite import PipelineTrainer, TransformedTargetTrainer
from ._adapters._lightgbm import LightGBMTrainer
from ._adapters._mlp import MLPTrainer
from ._adapters._partial_fit import PartialFitTrainer
from ._adapters._sgd import SGDTrainer
from ._adapters._skorch import SkorchTrainer
from ._adapters._xgboost import XGBoostTrainer
from ._registry import register_stepper, register_trainer
from ._stepper import Stepper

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
