"""How far the curve, and the place of its minimum, can be trusted."""

import numpy as np

from .._utils.numbers import student_quantile

_STANDARD_ERRORS = 2.0
_NORMAL_COVERAGE = 0.9545  # of two standard errors
# Up to this many units, the whole variance among members is allowed for, and beyond it
# a falling share. Then two standard errors cover: see benchmarks/honesty.py.
_FEW_UNITS = 18


def with_allowance(
    deviations: np.ndarray, member_spread: float, n_units: int
) -> np.ndarray:
    """Append the term that makes two standard errors reach the true error.

    The deviations measure the luck of the test rows. The true error also moves with
    the training rows, as the members' errors on the same units do. And few units give
    an unsure variance, for which Student's t allows.
    """
    widening = student_quantile(n_units, _NORMAL_COVERAGE) / _STANDARD_ERRORS
    training = member_spread * min(1, _FEW_UNITS / n_units) ** 0.5 * widening
    # hypot never squares, so a diverged member does not overflow.
    unsure = np.hypot.reduce(deviations) * (widening**2 - 1) ** 0.5
    return np.append(deviations, np.hypot(training, unsure))


def standard_errors(deviations: np.ndarray) -> np.ndarray:
    """Return the length of each row, without squaring a diverged one to infinity."""
    scale = np.abs(deviations).max(axis=1, keepdims=True)
    scale[scale == 0] = 1
    return scale[:, 0] * np.linalg.norm(deviations / scale, axis=1)


def plausible_range(
    gammas: np.ndarray, deviations: np.ndarray, is_r2: bool
) -> tuple[int, int]:
    """Return the ends of the stretch of iterations that are about as good as the best.

    Each is compared with the best on the same rows, where their shared luck cancels.
    So does the allowance, which is the last of the deviations. Where members scatter,
    that test passes any error at all. So the stretch also ends where gamma rises by
    more than the best's own doubt, or a loss doubles.
    """
    best = gammas.argmin()
    excess, paired = gammas - gammas[best], (deviations - deviations[best])[:, :-1]
    doubt = _STANDARD_ERRORS * standard_errors(deviations)[best]
    # A positive gamma is a loss, unless it is the negative of a poor R2.
    if (loss := gammas[best] + is_r2) > 0:
        doubt = np.fmin(doubt, loss)
    is_far = excess > doubt
    stretch = is_far.cumsum()
    is_worse = is_far | (excess > _STANDARD_ERRORS * standard_errors(paired))
    plausible = np.flatnonzero(~is_worse & (stretch == stretch[best]))
    return int(plausible[0]) + 1, int(plausible[-1]) + 1
