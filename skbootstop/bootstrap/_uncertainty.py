"""How far the curve, and the place of its minimum, can be trusted."""

import numpy as np

# Units beyond this many are merged, which loses no accuracy that matters.
MAX_UNITS = 1024
_STANDARD_ERRORS = 2.0


def standard_errors(deviations: np.ndarray) -> np.ndarray:
    """Return the length of each row, without squaring a diverged one to infinity."""
    scale = np.abs(deviations).max(axis=1, keepdims=True)
    scale[scale == 0] = 1
    return scale[:, 0] * np.linalg.norm(deviations / scale, axis=1)


def plausible_range(gammas: np.ndarray, deviations: np.ndarray) -> tuple[int, int]:
    """Return the first and last iteration that are not clearly worse than the best.

    Each is compared with the best on the same rows, where their shared luck cancels.
    """
    best = gammas.argmin()
    margin = _STANDARD_ERRORS * standard_errors(deviations - deviations[best])
    plausible = np.flatnonzero(~(gammas - gammas[best] > margin))
    return int(plausible[0]) + 1, int(plausible[-1]) + 1
