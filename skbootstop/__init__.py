"""Early stopping without giving up data to a validation set."""

__version__ = "0.1.0"
