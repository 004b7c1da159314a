"""Small helpers that know nothing of the package's models."""

__version__ = "0.4.0"
