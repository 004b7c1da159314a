"""The analyzer's geometry, and its advice on the validation fraction."""

from typing import Any, Self

import numpy as np
from scipy.interpolate import RectBivariateSpline

from ..linear import (
    LinearEarlyStopAnalyzer,
    StoppingPlane,
    StoppingSurface,
    ValidationFractionCurve,
)
from ._display import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    VERMILLION,
    Axes,
    Display,
    check_kind,
)

_GRID_POINTS = 300
# The frame holds the path out to this many times the distance, from the start, of the
# stop or the best point. On collinear columns the rest can be far longer.
_FRAMED_REACH = 3
# An arrow to a point outside the frame covers this much of the way from the centre.
_ARROW_SPAN = (0.75, 0.98)
_HOLLOW: dict[str, Any] = {"fillstyle": "none", "markeredgewidth": 1.5, "zorder": 3}
# Errors are shown to this many times as far above the ideal as the best fraction's.
_HEADROOM = 5


def check_analyzer(estimator: object) -> None:
    """Refuse anything but a fitted analyzer."""
    advice = (
        "From a Pipeline, pass the analyzer's step. For other learners, pass a "
        "holdout_stopping_law to from_law."
    )
    check_kind(estimator, LinearEarlyStopAnalyzer, "a LinearEarlyStopAnalyzer", advice)


class GeometryDisplay(Display):
    """The path, the surface of all stops, the plane and the stop.

    With more than two features it shows the section through both least-squares
    points and the stop. These three, the surface and the plane are then exact,
    and the path is projected. A section of a hyperboloid can be a closed curve.
    The frame is set on the path up to the stop and the best point, and arrows point
    to what lies outside it. Use :meth:`from_estimator` to make one.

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
    """

    coef_path: np.ndarray
    coef_train: np.ndarray
    coef_val: np.ndarray
    coef_stop: np.ndarray
    coef_best: np.ndarray
    surface: StoppingSurface
    plane: StoppingPlane
    feature_names: np.ndarray

    def __post_init__(self) -> None:
        if len(self.coef_train) < 2:
            raise ValueError("The geometry needs at least 2 features to be drawn.")

    @classmethod
    def from_estimator(
        cls, estimator: LinearEarlyStopAnalyzer, *, ax: "Axes | None" = None
    ) -> Self:
        """Draw the geometry of a fitted analyzer.

        Parameters
        ----------
        estimator : LinearEarlyStopAnalyzer
            An analyzer fitted on at least two features.
        %(ax)s
        """
        check_analyzer(estimator)
        return cls(
            coef_path=estimator.coef_path_,
            coef_train=estimator.coef_train_,
            coef_val=estimator.coef_val_,
            coef_stop=estimator.coef_stop_,
            coef_best=estimator.coef_best_,
            surface=estimator.ellipsoid_,
            plane=estimator.plane_,
            feature_names=estimator.get_feature_names_out(),
        ).plot(ax)

    def _draw(self, ax: Axes) -> None:
        origin, basis = self._section()
        path = (self.coef_path - origin) @ basis.T
        projected = ", projected" if len(origin) > 2 else ""
        ax.plot(*path.T, color=BLUE, label=f"path{projected}")
        # Hollow, and smaller the later they are drawn, so that none hides another.
        marks = [
            (self.coef_train, "s", BLUE, 15, "training weights"),
            (self.coef_val, "^", PURPLE, 13, "validation weights"),
            (self.coef_path[0], "o", GREY, 13, f"start{projected}"),
            (self.coef_best, "D", GREEN, 9, f"best point{projected}"),
            (self.coef_stop, "*", VERMILLION, 10, self._stop_label()),
        ]
        points = (np.array([mark[0] for mark in marks]) - origin) @ basis.T
        low, high = _window(np.vstack([path[self._is_framed()], points[2:]]))
        for point, (_, marker, color, size, label) in zip(points, marks, strict=True):
            ax.plot(*point, marker, color=color, label=label, ms=size, **_HOLLOW)
            _point_outside(ax, (point - low) / (high - low), label, color)

        # The loci reach past the window, for whoever zooms out.
        spans = [(low, high), _window(np.vstack([path, points]))]
        grid = np.vstack(
            [points, *(np.linspace(*span, _GRID_POINTS) for span in spans)]
        )
        self._draw_loci(ax, origin, basis, *map(np.unique, grid.T))
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), **self._labels())
        ax.ticklabel_format(scilimits=(-3, 3))
        ax.legend(
            fontsize="small",
            markerscale=0.7,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
        )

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

    def _is_framed(self) -> np.ndarray:
        """Mark the part of the path in which the stop and the best point stand out."""
        start = self.coef_path[0]
        marked = np.linalg.norm(
            [self.coef_stop - start, self.coef_best - start], axis=1
        )
        reach = _FRAMED_REACH * marked.max() or np.inf
        return np.linalg.norm(self.coef_path - start, axis=1) <= reach

    def _draw_loci(
        self,
        ax: Axes,
        origin: np.ndarray,
        basis: np.ndarray,
        xs: np.ndarray,
        ys: np.ndarray,
    ) -> None:
        # The surface's equation is quadratic, so three values along each axis fix it
        # on the whole grid, however many features there are.
        x_knots, y_knots = (np.linspace(each[0], each[-1], 3) for each in (xs, ys))
        knots = origin + np.dstack(np.meshgrid(x_knots, y_knots)) @ basis
        at_knots = self.surface.evaluate(knots)
        surface = RectBivariateSpline(y_knots, x_knots, at_knots, kx=2, ky=2)(ys, xs)
        across, up = basis @ self.plane.normal
        height = self.plane.normal @ origin - self.plane.offset

        kind = self.surface.kind
        name = "degenerate surface" if kind == "degenerate" else kind
        plane = height + across * xs + up * ys[:, None]
        loci = [
            (surface, ORANGE, "solid", f"{name} of stops"),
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


def _point_outside(ax: Axes, place: np.ndarray, label: str, color: str) -> None:
    """Draw an arrow towards a place, in shares of the axes, if it is out of sight."""
    offset = place - 0.5
    distance = 2 * np.abs(offset).max()
    if distance <= 1:
        return
    tail, head = (tuple(0.5 + share * offset / distance) for share in _ARROW_SPAN)
    # The text lies behind the arrow, which starts from its nearest corner.
    right, top = (offset > 0).tolist()
    ax.annotate(
        label,
        head,
        tail,
        xycoords="axes fraction",
        color=color,
        fontsize="small",
        horizontalalignment="right" if right else "left",
        verticalalignment="top" if top else "bottom",
        arrowprops={"arrowstyle": "-|>", "color": color, "relpos": (right, top)},
        bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
    )


def _window(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners of a box with room around the points, even if they are all in line."""
    low, high = points.min(axis=0), points.max(axis=0)
    extent = high - low
    fallback = extent.max() or np.abs(points).max() or 1.0
    margin = 0.3 * np.where(extent > 1e-12 * fallback, extent, fallback)
    return low - margin, high + margin


class ValidationFractionDisplay(Display):
    """The expected test error against the share of the rows held out.

    Too few validation rows stop training by luck, and too many leave little to
    train on. Beside the total error it shows the part from lost rows, and the error
    with no split. Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    curve : :class:`~skbootstop.linear.ValidationFractionCurve`
        The errors to draw.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve of the total error.
    """

    curve: ValidationFractionCurve

    @classmethod
    def from_estimator(
        cls, estimator: LinearEarlyStopAnalyzer, *, ax: "Axes | None" = None
    ) -> Self:
        """Simulate and draw the error of each way to split an analyzer's rows.

        Parameters
        ----------
        estimator : LinearEarlyStopAnalyzer
            A fitted analyzer.
        %(ax)s
        """
        check_analyzer(estimator)
        return cls(curve=estimator.validation_fraction_curve()).plot(ax)

    def _draw(self, ax: Axes) -> None:
        curve = self.curve
        best, ideal = curve.risk.argmin(), curve.best_risk_all_rows
        (self.line_,) = ax.plot(
            curve.fractions,
            curve.risk,
            ".-",
            color=BLUE,
            label="stopped by the held-out rows",
        )
        ax.plot(
            curve.best_fraction,
            curve.risk[best],
            "*",
            markersize=13,
            color=VERMILLION,
            label=f"best: {curve.best_fraction:g} ({curve.n_validation[best]:,} rows)",
        )
        ax.plot(
            curve.fractions,
            curve.best_risk,
            "--",
            color=GREEN,
            label="same split, perfect stop",
        )
        ax.axhline(ideal, color=GREY, linestyle=":", label="all rows, perfect stop")

        # With about as many training rows as columns, errors would dwarf the minimum.
        low = min(ideal, curve.best_risk.min())
        reach = min(curve.risk.max() - low, _HEADROOM * (curve.risk[best] - low))
        reach = max(reach, 1e-3 * low)
        end = curve.end_risk_all_rows
        off_scale = f" ({end:.3g})" if end > low + reach else ""
        label = f"all rows, no stop{off_scale}"
        ax.axhline(end, color=BLACK, linestyle="-.", linewidth=1, label=label)
        ax.set(
            xlabel=f"Share of the {curve.n_rows:,} rows held out (validation_fraction)",
            ylabel="Expected test MSE",
            xlim=(0, 1),
            ylim=(low - 0.05 * reach, low + 1.45 * reach),
        )
        ax.legend(ncols=2, fontsize="small", loc="upper center", framealpha=1)
