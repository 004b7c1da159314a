"""The plot of outcomes against predictions."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import PredictionErrorDisplay

from .._oob._evaluation import Evaluation
from .._utils.typing import Learner, TableLike
from ..inspection._calibration import (
    INTERVAL_LEVEL,
    Calibration,
    CalibrationCurve,
    calibration,
    oob_calibration,
)
from ._style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILLION,
    Display,
    add_legend,
    finish,
    get_axes,
    shorten,
)
from ._subject import name_output

_COLOURS = BLUE, VERMILLION, GREEN, ORANGE, PURPLE, SKY
_MOST_POINTS = 1000
_DIAGONAL = {"color": BLACK, "linestyle": ":", "linewidth": 1}


class CalibrationCurveDisplay(Display):
    """The smoothed outcome against the prediction, with a confidence band.

    A calibrated model follows the diagonal. Numbers are drawn as points. For a chance,
    the rows with and without the event are marked along the top and the bottom.

    Parameters
    ----------
    calibration : Calibration
        What :func:`~skbootstop.inspection.oob_calibration` or
        :func:`~skbootstop.inspection.calibration` returns.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration

    @classmethod
    def from_estimator(
        cls,
        estimator: Learner,
        X: TableLike,
        y: ArrayLike,
        *,
        out_of_bag: bool = True,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Measure a fitted model's calibration, and draw it.

        Parameters
        ----------
        estimator : estimator
            A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
        X, y : array-like
            The training data, or a test cohort.
        out_of_bag : bool, default=True
            True for the training data, and False for a test cohort.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **options : dict
            Passed to :func:`~skbootstop.inspection.oob_calibration` or
            :func:`~skbootstop.inspection.calibration`.

        Returns
        -------
        CalibrationCurveDisplay
            The display, already drawn.
        """
        measure = oob_calibration if out_of_bag else calibration
        return cls(measure(estimator, X, y, **options)).plot(ax)

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        name : str, default=None
            The one class or target to draw. None draws the first six.

        Returns
        -------
        CalibrationCurveDisplay
            The display.
        """
        found, handles = self.calibration, []
        if name is not None and str(name) not in found.curves:
            raise ValueError(f"name must be one of {list(found.curves)}; got {name!r}.")
        names = list(found.curves)[: len(_COLOURS)] if name is None else [str(name)]
        ax, shade = get_axes(ax), 0.2 if len(names) <= 3 else 0.07
        for each, colour in zip(names, _COLOURS, strict=False):
            curve = found.curves[each]
            if len(names) == 1 or not found.is_chance:
                self._draw_rows(ax, curve, GREY if len(names) == 1 else colour)
            style = {"color": colour, "label": shorten(each)}
            if len(curve.grid) == 1:  # a constant prediction
                ax.vlines(curve.grid, curve.low, curve.high, color=colour)
                style["marker"] = "o"
            ax.fill_between(curve.grid, curve.low, curve.high, fc=colour, alpha=shade)
            handles += ax.plot(curve.grid, curve.observed, **style)
        if len(names) > 1:
            more = f"{len(names)} of {len(found.curves)}"
            add_legend(ax, handles, title=more * (len(names) < len(found.curves)))
        quantity = name_output(found.quantity, found.target, names)
        if found.is_chance:
            ax.axline((0, 0), slope=1, **_DIAGONAL)
        ax.set(xlabel=f"Predicted {quantity}", ylabel=f"Observed {quantity}")
        ax.set_title(self._describe(), fontsize="small")
        return finish(self, ax)

    def _draw_rows(self, ax: Any, curve: CalibrationCurve, colour: str) -> None:
        shown = np.argsort(curve.predictions)
        shown = shown[:: -(-len(shown) // _MOST_POINTS)]
        x, y = curve.predictions[shown], curve.outcomes[shown]
        if self.calibration.is_chance:
            ax.plot(x, np.where(y > 0, 1.02, -0.02), "|", color=colour, alpha=0.5)
            return
        from matplotlib.ticker import AutoLocator

        PredictionErrorDisplay(y_true=y, y_pred=x).plot(
            ax,
            kind="actual_vs_predicted",
            scatter_kwargs={"color": colour, "s": 10, "alpha": 0.5, "linewidths": 0},
            line_kwargs=_DIAGONAL,
        )
        # It fixes the shape and the ticks for one target, and the band may be wider.
        ax.set_aspect("auto")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(AutoLocator())

    def _describe(self) -> str:
        found = self.calibration
        text = "; ".join(
            f"{name} {_with_bounds(each)}"
            for name, each in (("Slope", found.slope), ("intercept", found.intercept))
            if np.isfinite(each.score)
        )
        if text and found.is_chance and len(found.curves) > 1:
            text += "\nfor the chance of each row's likeliest class"
        if (held := found.coverage) is not None:
            text += (
                f"\nThe {INTERVAL_LEVEL:.0%} prediction intervals hold "
                f"{held.score:.0%} ({held.low:.0%} to {held.high:.0%})"
            )
        return text


def _with_bounds(found: Evaluation) -> str:
    """Give a score as many decimals as the width of its interval calls for."""
    if not (width := found.high - found.low) > 0:
        return f"{found.score:.3g}"
    places = int(1 - np.floor(np.log10(width)))
    form = f",.{max(places, 0)}f" if -6 < places < 6 else ".2g"
    return f"{found.score:{form}} ({found.low:{form}} to {found.high:{form}})"
