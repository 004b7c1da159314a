"""Gradient flow on a quadratic cost, and the geometry of its stops."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from .._utils.numbers import reciprocal
from .._utils.validation import check_memory
from ._rows import ReducedRows

# The flow has converged once its slowest mode has shrunk by exp(-20), or 2e-9.
TIME_CONSTANTS_TO_CONVERGE = 20.0
# It has hardly begun while its fastest mode has moved by a hundredth.
TIME_CONSTANTS_TO_BEGIN = 0.01
# A change this small beside the numbers that it came from is rounding error.
ROUNDING = 1e-13
# Neighbouring times are then 1% apart, too close for a minimum to hide between.
_SCAN_POINTS_PER_DECADE = 200
# Columns whose scales are closer than this cannot push one another into rounding.
_HARMLESS_SCALE_SPREAD = 1e4
# A direction of the standardized columns with this share of the largest is real.
_REAL_DIRECTION = 1e-7
# Past this condition number a surface's centre would have under four correct digits.
_SINGULAR_CONDITION = 1e12


def decay(exponents: np.ndarray) -> np.ndarray:
    """Return ``exp(-exponents)``."""
    # The cap keeps out subnormal numbers, which slow every product they enter.
    return np.exp(-np.minimum(exponents, 200.0))


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Rescale along the last axis; a zero vector stays zero."""
    return vectors * reciprocal(np.linalg.norm(vectors, axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class GradientFlow:
    """The flow ``w(t) = end + (amplitudes * exp(-rates t)) @ modes``.

    ``modes`` holds orthonormal eigenvectors of ``X'X`` as rows and ``curvatures``
    their eigenvalues. Every direction outside them has eigenvalue zero.
    """

    start: np.ndarray
    end: np.ndarray
    modes: np.ndarray
    curvatures: np.ndarray
    amplitudes: np.ndarray
    alpha: float

    @property
    def rates(self) -> np.ndarray:
        return self.curvatures + self.alpha

    @property
    def moves(self) -> bool:
        return bool(self.amplitudes.any())

    @property
    def _used_rates(self) -> np.ndarray:
        return self.rates[self.amplitudes != 0] if self.moves else self.rates

    @property
    def _first_time(self) -> float:
        return float(TIME_CONSTANTS_TO_BEGIN / self._used_rates.max())

    @property
    def end_time(self) -> float:
        return float(TIME_CONSTANTS_TO_CONVERGE / self._used_rates.min())

    def times(self, n_times: int) -> np.ndarray:
        """Zero, then times evenly spaced in the logarithm until convergence."""
        backwards = np.geomspace(self.end_time, self._first_time, n_times - 1)
        return np.append(0.0, backwards[::-1])

    def dense_times(self, per_decade: int = _SCAN_POINTS_PER_DECADE) -> np.ndarray:
        """Return a grid whose fineness does not depend on the spread of the rates."""
        decades = np.log10(self.end_time / self._first_time)
        return self.times(int(per_decade * decades) + 2)

    def remaining(self, times: np.ndarray | float) -> np.ndarray:
        """``w(t) - end`` in the coordinates of the modes."""
        return self.amplitudes * decay(np.multiply.outer(times, self.rates))

    def heading(self, times: np.ndarray | float) -> np.ndarray:
        """Return the velocity in those coordinates, rescaled not to underflow."""
        lead = np.maximum(self.rates - self._used_rates.min(), 0.0)
        return -self.rates * self.amplitudes * decay(np.multiply.outer(times, lead))

    def direction(self, time: float) -> np.ndarray:
        """Return the rescaled velocity in weight space, also at ``inf``."""
        # Not inf itself, which has no product with the slowest mode's lead of zero.
        return self.heading(min(time, 1e9 * self.end_time)) @ self.modes

    def coef(self, times: np.ndarray | float) -> np.ndarray:
        """Return the weights at finite times."""
        progress = np.expm1(-np.multiply.outer(times, self.rates))
        return self.start + (self.amplitudes * progress) @ self.modes

    def arc_length(self, times: np.ndarray) -> np.ndarray:
        """Distance travelled in weight space by each of the times."""
        grid = np.union1d(times, self.dense_times())
        chords = np.linalg.norm(np.diff(self.remaining(grid), axis=0), axis=1)
        return np.append(0.0, np.cumsum(chords))[np.searchsorted(grid, times)]

    def times_hessian(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply row vectors by ``X'X + alpha I``."""
        along = vectors @ self.modes.T
        return (along * self.curvatures) @ self.modes + self.alpha * vectors

    def learned_share(self, time: float) -> np.ndarray:
        """How much of each mode has been learned by then."""
        return -np.expm1(-self.rates * time)

    def filter(self, vectors: np.ndarray, time: float) -> np.ndarray:
        """Multiply row vectors by ``I - exp(-(X'X + alpha I) time)``."""
        elsewhere = -np.expm1(-self.alpha * time)
        along = (vectors @ self.modes.T) * (self.learned_share(time) - elsewhere)
        return along @ self.modes + elsewhere * vectors


def solve_flow(train: ReducedRows, start: np.ndarray, alpha: float) -> GradientFlow:
    """Solve for the descent of ``(|Xw - y|^2 + alpha |w|^2) / 2`` from ``start``."""
    left, singular, modes = train.decompose()
    _check_resolved(train, len(singular))
    curvatures = singular**2
    origin = modes @ start
    goal = singular * (train.target @ left) / (curvatures + alpha)

    # A mode that only rounding error moves must not decide when the flow ends.
    gradient = (curvatures + alpha) * np.abs(origin - goal)
    size = singular * np.linalg.norm(train.target) + (curvatures + alpha) * abs(origin)
    goal = np.where(gradient > ROUNDING * size, goal, origin)
    amplitudes, end = origin - goal, goal @ modes

    # Only weight decay acts on the part of the start that no training row sees.
    unseen = start - origin @ modes
    unseen -= (modes @ unseen) @ modes
    length = np.linalg.norm(unseen)
    if alpha == 0:
        end = end + unseen
    elif length > ROUNDING * np.linalg.norm(start):
        modes = np.vstack([modes, unseen / length])
        curvatures = np.append(curvatures, 0.0)
        amplitudes = np.append(amplitudes, length)
    return GradientFlow(start, end, modes, curvatures, amplitudes, alpha)


def _check_resolved(train: ReducedRows, rank: int) -> None:
    """Refuse columns whose scales alone hide a direction of the data."""
    norms = train.column_norms
    if not norms.any():
        raise ValueError(
            "Every column of X is constant over the training rows, so there are no "
            "weights to learn."
        )
    spread = train.scale_spread
    if spread < _HARMLESS_SCALE_SPREAD or rank == len(norms):
        return
    _, singular, _ = train.decompose(reciprocal(norms))
    if np.sum(singular > _REAL_DIRECTION * singular[0]) > rank:
        raise ValueError(
            f"The scales of the columns of X are a factor of {spread:.1e} apart, so "
            "the smallest are lost in rounding error. Standardize the columns."
        )


@dataclass(frozen=True, eq=False)
class ErrorAlongFlow:
    """The squared error ``|b - A w(t)|^2`` of some linear problem along a flow."""

    flow: GradientFlow
    mode_images: np.ndarray  # modes @ A'
    final_residual: np.ndarray  # b - A end

    def residual(self, times: np.ndarray | float) -> np.ndarray:
        return self.final_residual - self.flow.remaining(times) @ self.mode_images

    def _descent(self, times: np.ndarray | float) -> np.ndarray:
        """Positive while the error falls."""
        velocity = self.flow.heading(times) @ self.mode_images
        return np.sum(velocity * self.residual(times), axis=-1)

    def minima(self) -> np.ndarray:
        """Return the times of the local minima in order, 0 and ``inf`` at the ends."""
        grid = self.flow.dense_times()
        blocks = np.array_split(grid, len(grid) // 100)
        falling = np.concatenate([self._descent(block) > 0 for block in blocks])
        turns = np.flatnonzero(falling[:-1] & ~falling[1:])
        found = [] if falling[0] else [0.0]
        found += [self._root(grid[turn], grid[turn + 1]) for turn in turns]
        if falling[-1]:
            found.append(np.inf)
        return np.array(found)

    def _root(self, low: float, high: float) -> float:
        # At a root within rounding of the grid, one time and many can differ in sign.
        if self._descent(low) <= 0:
            return low
        if self._descent(high) > 0:
            return high
        return brentq(self._descent, low, high, xtol=1e-15 * high, maxiter=500)


@dataclass(frozen=True, eq=False)
class StoppingPlane:
    """The plane ``normal @ w == offset`` through a candidate stopping point.

    A validation set with these inputs has a level error at the candidate exactly
    when its least-squares weights lie on the plane. It is returned by
    :meth:`~skbootstop.LinearEarlyStopAnalyzer.plane`, not built by hand.

    Attributes
    ----------
    normal : ndarray of shape (n_features,)
        Of unit length, pointing to the side on which training goes on. It is zero
        if there is no plane, because training changes no validation prediction.
    offset : float
        Signed distance of the plane from the origin.
    """

    normal: np.ndarray
    offset: float


@dataclass(frozen=True, eq=False)
class StoppingSurface:
    """The weights at which the training and validation gradients are perpendicular.

    Unless it is degenerate, the surface is
    ``(w - center) @ matrix @ (w - center) == level``, or in standard form
    ``sum(signs * ((w - center) @ axes / semi_axes) ** 2) == 1``. It is the
    ``ellipsoid_`` of :class:`~skbootstop.LinearEarlyStopAnalyzer`, not built by
    hand.

    Attributes
    ----------
    kind : {"ellipsoid", "hyperboloid", "degenerate"}
        Whether `matrix` is definite, indefinite or numerically singular. For a
        degenerate surface the five attributes below are None; `matrix` and
        :meth:`evaluate` always work.
    center : ndarray of shape (n_features,) or None
        The centre of symmetry.
    level : float or None
        The right-hand side, which can be negative for a hyperboloid. At zero, as
        with noise-free data, the surface is a point or a cone.
    axes : ndarray of shape (n_features, n_features) or None
        The eigenvectors of `matrix` as columns, by increasing eigenvalue.
    semi_axes : ndarray of shape (n_features,) or None
        ``sqrt(abs(level / eigenvalue))`` for each axis.
    signs : ndarray of shape (n_features,) or None
        The sign of ``eigenvalue / level``: 1 for an axis that meets the surface
        and -1 for one that does not.
    """

    # Mv = R'R is kept as R, and Mt Mv as (R Mt)'R, so wide data need no square matrix.
    _root: np.ndarray = field(repr=False)
    _root_hessian: np.ndarray = field(repr=False)
    _coef_train: np.ndarray = field(repr=False)
    _coef_val: np.ndarray = field(repr=False)
    kind: str = "degenerate"
    center: np.ndarray | None = None
    level: float | None = None
    axes: np.ndarray | None = field(default=None, repr=False)
    semi_axes: np.ndarray | None = None
    signs: np.ndarray | None = None

    @property
    def matrix(self) -> np.ndarray:
        """The symmetric part of ``Mt @ Mv``, a square matrix built on request."""
        n_features = self._root.shape[1]
        check_memory(16 * n_features**2, f"A {n_features} x {n_features} matrix")
        half = self._root_hessian.T @ (self._root / 2)
        return half + half.T

    def evaluate(self, coef: ArrayLike) -> np.ndarray:
        """Compute the product of the training and validation gradients.

        Parameters
        ----------
        coef : array-like of shape (n_features,) or (n_points, n_features)
            Weights.

        Returns
        -------
        product : float or ndarray of shape (n_points,)
            Zero on the surface, and positive where a step of training lowers the
            validation error.
        """
        points = np.asarray(coef, dtype=float)
        if points.shape[-1:] != self._coef_train.shape:
            raise ValueError(
                f"coef must have {len(self._coef_train)} weights along its last axis, "
                f"one for each column of X; got shape {points.shape}."
            )
        training = (points - self._coef_train) @ self._root_hessian.T
        validation = (points - self._coef_val) @ self._root.T
        return np.sum(training * validation, axis=-1)


def find_surface(
    flow: GradientFlow, root: np.ndarray, coef_val: np.ndarray
) -> StoppingSurface:
    """Classify the surface, given a ``root`` of the validation matrix."""
    root_hessian = flow.times_hessian(root)
    degenerate = StoppingSurface(root, root_hessian, flow.end, coef_val)
    # The symmetric part of a product has at most twice the rank of either factor.
    rank = len(root) if flow.alpha > 0 else min(len(root), len(flow.modes))
    if 2 * rank < len(coef_val):
        return degenerate
    eigenvalues, axes = np.linalg.eigh(degenerate.matrix)
    sizes = np.abs(eigenvalues)
    if sizes.min() <= sizes.max() / _SINGULAR_CONDITION:
        return degenerate

    # Measured from the training weights, which lie on the surface, Eq. 9 and Eq. 10
    # take one solve and subtract no large numbers.
    half_gradient = (root @ (coef_val - flow.end)) @ root_hessian / 2
    shift = half_gradient @ axes / eigenvalues
    level = float(eigenvalues @ shift**2)
    return replace(
        degenerate,
        kind="ellipsoid" if eigenvalues[0] > 0 else "hyperboloid",
        center=flow.end + axes @ shift,
        level=level,
        axes=axes,
        semi_axes=np.sqrt(abs(level) / sizes),
        signs=np.sign(eigenvalues) * (-1.0 if level < 0 else 1.0),
    )


def find_plane(
    surface: StoppingSurface, coef: np.ndarray, velocity: np.ndarray
) -> StoppingPlane:
    """Return the plane through ``coef``, where training moves along ``velocity``."""
    normal = unit_length((surface._root @ unit_length(velocity)) @ surface._root)
    return StoppingPlane(normal, float(normal @ coef))
