"""Where a validation set stops a linear model, after Dodier (1995)."""

from ._analyzer import LinearEarlyStopAnalyzer
from ._flow import StoppingPlane, StoppingSurface
from ._fractions import ValidationFractionCurve
from ._law import StoppingLaw

__all__ = [
    "LinearEarlyStopAnalyzer",
    "StoppingLaw",
    "StoppingPlane",
    "StoppingSurface",
    "ValidationFractionCurve",
]
