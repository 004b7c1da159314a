"""A model to hand over: a short additive table, as JSON or as a calculator page."""

from ._card import Scorecard
from ._make import make_scorecard

__all__ = ["Scorecard", "make_scorecard"]
