"""Where a validation set stops a linear model, after Dodier (1995)."""

from ._analyzer import LinearEarlyStopAnalyzer
from ._fractions import ValidationFractionCurve
from ._geometry import StoppingPlane, StoppingSurface
from ._law import StoppingLaw

__all__ = [
    "LinearEarlyStopAnalyzer",
    "StoppingLaw",
    "StoppingPlane",
    "StoppingSurface",
    "ValidationFractionCurve",
]
