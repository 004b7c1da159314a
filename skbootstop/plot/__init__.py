"""Plots of fitted estimators. Drawing needs matplotlib, the ``plot`` extra."""

from ._analyzer import GeometryDisplay, ValidationFractionDisplay
from ._columns import EffectDisplay, ImportanceDisplay
from ._decisions import DecisionCurveDisplay, StabilityDisplay, WaterfallDisplay
from ._law import ExcessRiskDisplay, StoppingLawDisplay
from ._outcomes import CalibrationCurveDisplay, SurvivalDisplay
from ._stopping import BlendDisplay, GammaCurveDisplay, SearchCurvesDisplay

__all__ = [
    "BlendDisplay",
    "CalibrationCurveDisplay",
    "DecisionCurveDisplay",
    "EffectDisplay",
    "ExcessRiskDisplay",
    "GammaCurveDisplay",
    "GeometryDisplay",
    "ImportanceDisplay",
    "SearchCurvesDisplay",
    "StabilityDisplay",
    "StoppingLawDisplay",
    "SurvivalDisplay",
    "ValidationFractionDisplay",
    "WaterfallDisplay",
]
