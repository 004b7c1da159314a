"""Arithmetic that several packages share."""

import numpy as np

SEED_LIMIT = 2**31 - 1  # the largest seed that every wrapped library takes


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return one over each positive value, and 0 for the others."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)
