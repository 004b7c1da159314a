"""The linear analyzer's geometry, in two dimensions."""

from typing import Any, Self

import numpy as np

from skbootstop.linear import LinearEarlyStopAnalyzer, StoppingPlane, StoppingSurface
from skbootstop.plot._law import _check_analyzer
from skbootstop.plot._style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    VERMILLION,
    get_axes,
)

_GRID_POINTS = 300


class GeometryDisplay:
    """The path, the surface of all stops, the plane and the stop.

    With more than two features it shows the section through both least-squares
    points and the stop. These three, the surface and the plane are then exact,
    and the path is projected. A section of a hyperboloid can be a closed curve.
    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    coef_path : ndarray of shape (n_times, n_features)
        The path.

    coef_train, coef_val, coef_stop, coef_best : ndarray of shape (n_features,)
        The training and validation weights, the stop and the best point.

    surface : :class:`~skbootstop.linear.StoppingSurface`
        The surface of all stops.

    plane : :class:`~skbootstop.linear.StoppingPlane`
        The plane at the stop.

    feature_names : ndarray of shape (n_features,)
        The names of the features.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.

    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        *,
        coef_path: np.ndarray,
        coef_train: np.ndarray,
        coef_val: np.ndarray,
        coef_stop: np.ndarray,
        coef_best: np.ndarray,
        surface: StoppingSurface,
        plane: StoppingPlane,
        feature_names: np.ndarray,
    ) -> None:
        self.coef_path = coef_path
        self.coef_train = coef_train
        self.coef_val = coef_val
        self.coef_stop = coef_stop
        self.coef_best = coef_best
        self.surface = surface
        self.plane = plane
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls, estimator: LinearEarlyStopAnalyzer, *, ax: Any = None
    ) -> Self:
        """Draw the geometry of a fitted analyzer.

        Parameters
        ----------
        estimator : LinearEarlyStopAnalyzer
            An analyzer fitted on at least two features.

        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : GeometryDisplay
            The display, already drawn.
        """
        _check_analyzer(estimator)
        display = cls(
            coef_path=estimator.coef_path_,
            coef_train=estimator.coef_train_,
            coef_val=estimator.coef_val_,
            coef_stop=estimator.coef_stop_,
            coef_best=estimator.coef_best_,
            surface=estimator.ellipsoid_,
            plane=estimator.plane_,
            feature_names=estimator.get_feature_names_out(),
        )
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the geometry.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : GeometryDisplay
            This display.
        """
        if len(self.coef_train) < 2:
            raise ValueError("The geometry needs at least 2 features to be drawn.")
        ax = get_axes(ax)
        origin, basis = self._section()
        path = (self.coef_path - origin) @ basis.T
        projected = ", projected" if len(origin) > 2 else ""
        ax.plot(*path.T, color=BLUE, label=f"path{projected}")
        marks = [
            (self.coef_path[0], "o", GREY, 6, f"start{projected}"),
            (self.coef_train, "s", BLUE, 8, "training weights"),
            (self.coef_val, "^", PURPLE, 9, "validation weights"),
            (self.coef_best, "D", GREEN, 6, f"best point{projected}"),
            (self.coef_stop, "*", VERMILLION, 12, self._stop_label()),
        ]
        points = (np.array([mark[0] for mark in marks]) - origin) @ basis.T
        for point, (_, marker, color, size, label) in zip(points, marks, strict=True):
            ax.plot(*point, marker, color=color, markersize=size, label=label, zorder=3)

        low, high = _window(np.vstack([path, points]))
        self._draw_loci(ax, origin, basis, low, high)
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), **self._labels())
        ax.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _section(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the origin of the picture and, as rows, its orthonormal axes."""
        size = len(self.coef_train)
        if size == 2:
            return np.zeros(2), np.eye(2)
        # If the stop is the training weights, the start takes its place, and so on.
        anchors = np.array([self.coef_stop, self.coef_val, self.coef_path[0]])
        basis = np.empty((0, size))
        for vector in np.vstack([anchors - self.coef_train, np.eye(2, size)]):
            across = vector - (basis @ vector) @ basis
            length = np.linalg.norm(across)
            if len(basis) < 2 and length > 1e-7 * np.linalg.norm(vector):
                basis = np.vstack([basis, across / length])
        # The sign puts the stop to the left of the training weights.
        return self.coef_train, basis * [[-1.0], [1.0]]

    def _draw_loci(
        self,
        ax: Any,
        origin: np.ndarray,
        basis: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
    ) -> None:
        # The surface's equation is quadratic, so three values along each axis fix it
        # on the whole grid, however many features there are.
        knots = np.linspace(low, high, 3)
        at_knots = np.array(
            [
                [self.surface.evaluate(origin + [x, y] @ basis) for x in knots[:, 0]]
                for y in knots[:, 1]
            ]
        )
        steps = np.linspace(0, 2, _GRID_POINTS)
        spread = np.vander(steps, 3) @ np.linalg.inv(np.vander([0, 1, 2]))
        xs, ys = np.linspace(low, high, _GRID_POINTS).T
        across, up = basis @ self.plane.normal
        height = self.plane.normal @ origin - self.plane.offset

        kind = self.surface.kind
        name = "degenerate surface" if kind == "degenerate" else kind
        plane = height + across * xs + up * ys[:, None]
        loci = [
            (spread @ at_knots @ spread.T, ORANGE, "solid", f"{name} of stops"),
            (plane, BLACK, "dashed", "plane at the stop"),
        ]
        for values, color, style, label in loci:
            if values.min() < 0 < values.max():
                ax.contour(xs, ys, values, [0], colors=color, linestyles=style)
                ax.plot([], [], color=color, linestyle=style, label=label)

    def _stop_label(self) -> str:
        if np.array_equal(self.coef_stop, self.coef_path[0]):
            return "stop (no start)"
        if np.array_equal(self.coef_stop, self.coef_train):
            return "stop (no stop)"
        return "stop"

    def _labels(self) -> dict[str, str]:
        size = len(self.coef_train)
        if size == 2:
            first, second = self.feature_names
            return {"xlabel": f"Weight of {first}", "ylabel": f"Weight of {second}"}
        at_end = np.array_equal(self.coef_stop, self.coef_train)
        return {
            "title": f"Section of {size:,} dimensions through both\n"
            f"least-squares points and the {'start' if at_end else 'stop'}",
            "xlabel": "First axis of the section (weight units)",
            "ylabel": "Second axis of the section (weight units)",
        }


def _window(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners of a box with room around the points, even if they are all in line."""
    low, high = points.min(axis=0), points.max(axis=0)
    extent = high - low
    fallback = extent.max() or np.abs(points).max() or 1.0
    margin = 0.4 * np.where(extent > 1e-12 * fallback, extent, fallback)
    return low - margin, high + margin
