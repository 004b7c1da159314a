"""Opens what earlier releases pickled. It imports nothing from the packages above."""

from ._moved import serve_old_names
from ._stored import Stored

__all__ = ["Stored", "serve_old_names"]
