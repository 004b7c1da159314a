"""The surface that holds every stop, and the plane of validation weights."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .._utils.validation import check_memory
from ._flow import GradientFlow
from ._rows import unit_length

# Past this condition number the centre would have under four correct digits.
_SINGULAR_CONDITION = 1e12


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

    kind: str
    center: np.ndarray | None
    level: float | None
    axes: np.ndarray | None = field(repr=False)
    semi_axes: np.ndarray | None
    signs: np.ndarray | None
    # Mv = R'R is kept as R, and Mt Mv as (R Mt)'R, so wide data need no square matrix.
    _root: np.ndarray = field(repr=False)
    _root_hessian: np.ndarray = field(repr=False)
    _coef_train: np.ndarray = field(repr=False)
    _coef_val: np.ndarray = field(repr=False)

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
    degenerate = StoppingSurface(
        "degenerate",
        None,
        None,
        None,
        None,
        None,
        root,
        root_hessian,
        flow.end,
        coef_val,
    )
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
