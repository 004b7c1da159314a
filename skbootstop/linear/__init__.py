"""Where a validation set stops a linear model, after Dodier (1995)."""

from skbootstop.linear._analyzer import LinearEarlyStopAnalyzer
from skbootstop.linear._fractions import ValidationFractionCurve
from skbootstop.linear._geometry import StoppingPlane, StoppingSurface
from skbootstop.linear._law import StoppingLaw

__all__ = [
    "LinearEarlyStopAnalyzer",
    "StoppingLaw",
    "StoppingPlane",
    "StoppingSurface",
    "ValidationFractionCurve",
]
