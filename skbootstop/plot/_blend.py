"""The plot of a blend's paths."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..bootstrap import BootstrapBlendClassifier, BootstrapBlendRegressor
from ._curves import COLOURS, DASHES, name_loss
from ._style import get_axes

# Past the stop a curve may soar, so the view ends at this multiple of the worst stop.
_HEADROOM, _WIDE_SPAN = 2.0, 8


class BlendDisplay:
    """Each path's estimated error at each iteration, with its stop and its weight.

    Use :meth:`from_estimator` to make one. Paths that are stopped on another loss than
    the first path's, such as the Poisson deviance, are dotted and have the right axis.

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
    ) -> None:
        self.curves = curves
        self.names = names
        self.weights = weights
        self.loss_names = loss_names

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the paths of a fitted blend.

        Parameters
        ----------
        estimator : BootstrapBlendRegressor or BootstrapBlendClassifier
            A fitted blend.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        BlendDisplay
            The display, already drawn.
        """
        if not isinstance(
            estimator, BootstrapBlendRegressor | BootstrapBlendClassifier
        ):
            raise TypeError(
                f"Expected a blend; got {type(estimator).__name__}. For a wrapper, use "
                "GammaCurveDisplay."
            )
        check_is_fitted(estimator)
        paths = estimator.named_estimators_.values()
        return cls(
            curves=[getattr(path, "gamma_curve_", np.empty(0)) for path in paths],
            names=list(estimator.weights_),
            weights=list(estimator.weights_.values()),
            loss_names=[
                name_loss(p) if hasattr(p, "oob_score_") else "" for p in paths
            ],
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
        ax = get_axes(ax)
        first, *others = dict.fromkeys(filter(None, self.loss_names))
        right = ax.twinx() if others else ax
        lines = []
        paths = zip(self.curves, self.names, self.weights, self.loss_names, strict=True)
        for (curve, name, weight, loss), colour, dash in zip(
            paths, cycle(COLOURS), cycle(DASHES[:3])
        ):
            axes, stop = ax if loss in (first, "") else right, "diverged"
            if len(curve):
                stop = f"stop {curve.argmin() + 1}"
                axes.plot(curve.argmin() + 1, curve.min(), "o", color=colour)
            lines += axes.plot(
                np.arange(1, len(curve) + 1),
                curve,
                color=colour,
                linestyle=dash if axes is ax else ":",
                linewidth=1 + 3 * weight,
                label=f"{name}: weight {weight:.2f}, {stop}"
                + " (right axis)" * (axes is not ax),
            )
        ax.set(xlabel="Iteration", ylabel=first)
        ax.xaxis.get_major_locator().set_params(integer=True)
        if others:
            right.set_ylabel(" or ".join(others))
        self._frame(
            ax,
            [
                c
                for c, n in zip(self.curves, self.loss_names, strict=True)
                if n == first
            ],
        )
        right.legend(handles=lines, fontsize="small", loc="upper right", framealpha=1)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @staticmethod
    def _frame(ax: Any, curves: list[np.ndarray]) -> None:
        """Show every start and stop, and leave room above them for the legend."""
        low = min(curve.min() for curve in curves)
        top = max(max(curve[0], _HEADROOM * curve.min()) for curve in curves)
        top = min(top, max(curve.max() for curve in curves))
        if low > 0 and top > _WIDE_SPAN * low:
            ax.set(yscale="log", ylim=(low / 1.2, top * (top / low) ** 0.4))
        elif top > low:
            ax.set_ylim(low - 0.05 * (top - low), top + 0.4 * (top - low))
