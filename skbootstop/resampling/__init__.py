"""Resampling plans: which rows each member trains on, and is tested on."""

from ._blocks import BlockBootstrap
from ._plans import Bootstrap, GroupBootstrap, StratifiedBootstrap

__all__ = ["BlockBootstrap", "Bootstrap", "GroupBootstrap", "StratifiedBootstrap"]
