"""Plots of fitted estimators. Drawing needs matplotlib, the ``plot`` extra."""

from ._blend import BlendDisplay
from ._calibration import CalibrationCurveDisplay
from ._curves import GammaCurveDisplay, SearchCurvesDisplay
from ._effect import EffectDisplay
from ._excess_risk import ExcessRiskDisplay
from ._fractions import ValidationFractionDisplay
from ._geometry import GeometryDisplay
from ._importance import ImportanceDisplay
from ._law import StoppingLawDisplay
from ._survival import SurvivalDisplay

__all__ = [
    "BlendDisplay",
    "CalibrationCurveDisplay",
    "EffectDisplay",
    "ExcessRiskDisplay",
    "GammaCurveDisplay",
    "GeometryDisplay",
    "ImportanceDisplay",
    "SearchCurvesDisplay",
    "StoppingLawDisplay",
    "SurvivalDisplay",
    "ValidationFractionDisplay",
]
