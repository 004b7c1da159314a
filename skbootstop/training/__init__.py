"""How each kind of learner takes one training step."""

from ._boosting import GradientBoostingStepper, HistBoostingStepper
from ._composite import PipelineStepper, TransformedTargetStepper
from ._foreign_boosting import LightGBMStepper, XGBoostStepper
from ._partial_fit import PartialFitStepper
from ._skorch import SkorchStepper
from ._stepper import Stepper, register_stepper

__all__ = ["Stepper", "register_stepper"]

for _kind in (
    PartialFitStepper,
    SkorchStepper,
    GradientBoostingStepper,
    HistBoostingStepper,
    LightGBMStepper,
    XGBoostStepper,
    PipelineStepper,
    TransformedTargetStepper,
):
    register_stepper(_kind)
