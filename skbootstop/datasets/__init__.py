"""The papers' problems, and lag matrices from your own series."""

from ._lagged import make_lagged
from ._sources import load_fmri, load_sunspots, make_linear_problem

__all__ = ["load_fmri", "load_sunspots", "make_lagged", "make_linear_problem"]
