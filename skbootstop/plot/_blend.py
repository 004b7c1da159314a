"""The plot of a blend's paths."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._oob._record import OutOfBag
from .._tasks._losses import Loss
from ..bootstrap._ensemble import out_of_bag_of
from ..bootstrap.blend._base import BaseBlend
from ._curves import COLOURS, DASHES, name_loss
from ._style import Display, add_legend, finish, get_axes, shorten

# Past the stop a curve may soar, so the view ends at this multiple of the worst stop.
_HEADROOM, _WIDE_SPAN = 2.0, 8


class BlendDisplay(Display):
    """Each path's estimated error at each iteration, with its stop and its weight.

    Use :meth:`from_estimator` to make one. All paths share one scale. One that was
    stopped on another loss, such as the Poisson deviance, is dotted: its curve keeps
    its shape, and is rescaled so that its dot is its error on the common scale.

    Parameters
    ----------
    curves : list of ndarray
        Each path's gamma curve; empty if it diverged at once.
    names : list of str
        The paths' names.
    weights : list of float
        Their weights in the blend.
    loss_names : list of str
        What each curve measures.
    stop_errors : list of float, default=None
        Each path's error at its stop in one common loss, for curves that measure
        different things. None then draws each relative to its own stop.
    common_name : str, default=None
        The name of that loss.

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
        curves: Sequence[np.ndarray],
        names: Sequence[str],
        weights: Sequence[float],
        loss_names: Sequence[str],
        stop_errors: Sequence[float] | None = None,
        common_name: str | None = None,
    ) -> None:
        self.curves = curves
        self.names = names
        self.weights = weights
        self.loss_names = loss_names
        self.stop_errors = stop_errors
        self.common_name = common_name

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the paths of a fitted blend.

        Parameters
        ----------
        estimator : estimator
            A fitted blend.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        BlendDisplay
            The display, already drawn.
        """
        if not isinstance(estimator, BaseBlend):
            raise TypeError(
                f"Expected a blend; got {type(estimator).__name__}. For a wrapper, use "
                "GammaCurveDisplay."
            )
        check_is_fitted(estimator)
        paths = estimator.named_estimators_.values()
        loss = out_of_bag_of(estimator).loss
        return cls(
            curves=[getattr(path, "gamma_curve_", np.empty(0)) for path in paths],
            names=list(estimator.weights_),
            weights=list(estimator.weights_.values()),
            loss_names=[
                name_loss(p) if hasattr(p, "oob_score_") else "" for p in paths
            ],
            stop_errors=[
                _error(out_of_bag_of(p), loss) if hasattr(p, "oob_score_") else np.nan
                for p in paths
            ],
            common_name=loss.name,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        BlendDisplay
            This display.
        """
        ax, lines, drawn = get_axes(ax), [], []
        scale, *others = dict.fromkeys(filter(None, self.loss_names))
        if others:
            scale = self.common_name or "Error over that at the stop"
        errors = (
            [1.0] * len(self.curves) if self.stop_errors is None else self.stop_errors
        )
        for curve, name, weight, loss, error, colour, dash in zip(
            self.curves,
            self.names,
            self.weights,
            self.loss_names,
            errors,
            cycle(COLOURS),
            cycle(DASHES[:3]),
        ):
            stop = "diverged"
            if len(curve):
                stop, least = f"stop {curve.argmin() + 1}", curve.min()
                if loss != scale:
                    # A negated score may lie below zero, and so has no ratios.
                    curve = error * (curve / least if least > 0 else 1 + curve - least)
                    stop, dash = f"{stop} (rescaled)", ":"
                ax.plot(curve.argmin() + 1, curve.min(), "o", color=colour)
                drawn.append(curve)
            lines += ax.plot(
                np.arange(1, len(curve) + 1),
                curve,
                color=colour,
                linestyle=dash,
                linewidth=1 + 3 * min(weight, 1),
                label=f"{shorten(name)}: weight {weight:.2f}, {stop}",
            )
        ax.set(xlabel="Iteration", ylabel=scale)
        ax.xaxis.get_major_locator().set_params(integer=True)
        _frame(ax, drawn)
        add_legend(ax, lines, loc="upper right", framealpha=1)
        return finish(self, ax)


def _error(record: OutOfBag, loss: Loss) -> float:
    """Return the mean loss over all pairs of a member and a row that it left out."""
    assert record.y is not None
    rows = np.concatenate(record.rows)
    losses = loss.per_row(np.concatenate(record.responses), loss.encode(record.y[rows]))
    return float(np.average(losses, weights=record.weights[rows]))


def _frame(ax: Any, curves: list[np.ndarray]) -> None:
    """Show every start and stop, and leave room above them for the legend."""
    low = min(curve.min() for curve in curves)
    top = max(max(curve[0], _HEADROOM * curve.min()) for curve in curves)
    top = min(top, max(curve.max() for curve in curves))
    if low > 0 and top > _WIDE_SPAN * low:
        ax.set(yscale="log", ylim=(low / 1.2, top * (top / low) ** 0.6))
    elif top > low:
        ax.set_ylim(low - 0.05 * (top - low), top + 0.6 * (top - low))
