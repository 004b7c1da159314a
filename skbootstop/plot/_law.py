"""Plots of the linear analyzer's stopping law and of what it costs."""

from collections.abc import Iterable
from math import ceil
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbootstop._validation import check_integer
from skbootstop.linear import LinearEarlyStopAnalyzer, StoppingLaw
from skbootstop.plot._style import (
    BLACK,
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    SKY,
    VERMILLION,
    get_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class StoppingLawDisplay:
    """Where along the path validation sets stop, with the two end masses.

    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    law : :class:`~skbootstop.linear.StoppingLaw`
        The law to draw.

    arc_length : ndarray of shape (n_times,)
        The distance along the path at each of the law's times.

    best : float
        That distance at the best point.

    stop : float
        That distance where the fitted split stops.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.

    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self, *, law: StoppingLaw, arc_length: np.ndarray, best: float, stop: float
    ) -> None:
        self.law = law
        self.arc_length = arc_length
        self.best = best
        self.stop = stop

    @classmethod
    def from_estimator(
        cls,
        estimator: LinearEarlyStopAnalyzer,
        *,
        n_validation: int | None = None,
        n_bins: int = 25,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw the stopping law of a fitted analyzer.

        Parameters
        ----------
        estimator : LinearEarlyStopAnalyzer
            A fitted analyzer.

        n_validation : int, default=None
            The validation size. None is the one that was fitted.

        n_bins : int, default=25
            The number of bins of equal arc length.

        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : StoppingLawDisplay
            The display, already drawn.
        """
        check_analyzer(estimator)
        law = estimator.stopping_law_
        if n_validation is not None:
            law = estimator.stopping_law(n_validation)
        arc_length = estimator.arc_length_
        times = [estimator.best_time_, estimator.stop_time_]
        best, stop = np.interp(times, estimator.times_, arc_length)
        display = cls(law=law, arc_length=arc_length, best=best, stop=stop)
        return display.plot(ax, n_bins=n_bins)

    def plot(self, ax: "Axes | None" = None, *, n_bins: int = 25) -> Self:
        """Draw the probability of each bin, and the paper's Gaussian approximation.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        n_bins : int, default=25
            The number of bins of equal arc length.

        Returns
        -------
        display : StoppingLawDisplay
            This display.
        """
        n_bins = check_integer(n_bins, "n_bins", minimum=1, maximum=10_000)
        ax, law, arc = get_axes(ax), self.law, self.arc_length
        edges, width = np.linspace(0, arc[-1] or 1.0, n_bins + 1, retstep=True)
        masses = np.diff(np.interp(edges, arc, law.cdf))
        ax.stairs(masses, edges, fill=True, color=SKY, label="stops on the way")
        ends = [
            ("no start", -width, law.prob_no_start, ORANGE, "//"),
            ("no stop", edges[-1] + width, law.prob_no_stop, PURPLE, "\\\\"),
        ]
        for name, place, mass, color, hatch in ends:
            label = f"{name}: {mass:.1%}"
            ax.bar(place, mass, width, color=color, hatch=hatch, label=label)
        approximation = law.approx_density * width
        ax.plot(arc, approximation, color=BLACK, label="Gaussian approximation")
        for place, color, style, label in [
            (self.best, GREEN, "--", "best point"),
            (self.stop, VERMILLION, ":", "this split's stop"),
        ]:
            ax.axvline(place, ymax=0.75, color=color, linestyle=style, label=label)

        # The approximation can spike far above the bins, and must not flatten them.
        tallest = max(masses.max(), law.prob_no_start, law.prob_no_stop)
        ax.set(
            xlabel="Distance along the path (arc length of the weights)",
            ylabel="Probability of stopping, per bin",
            title=f"Stops with {law.n_validation:,} validation rows",
            ylim=(0, 1.5 * tallest),
        )
        ax.legend(ncols=2, fontsize="small", loc="upper center", framealpha=1)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class ExcessRiskDisplay:
    """The test error that stopping by validation adds, against validation size.

    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    n_validation : ndarray of shape (n_sizes,)
        Validation sizes, in increasing order.

    excess_risk : ndarray of shape (n_sizes,)
        The expected excess test MSE at each size.

    fitted_law : :class:`~skbootstop.linear.StoppingLaw`
        The law at the size that was fitted, which is marked.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.

    ax_ : matplotlib Axes
        The axes drawn on.

    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        *,
        n_validation: np.ndarray,
        excess_risk: np.ndarray,
        fitted_law: StoppingLaw,
    ) -> None:
        self.n_validation = n_validation
        self.excess_risk = excess_risk
        self.fitted_law = fitted_law

    @classmethod
    def from_estimator(
        cls,
        estimator: LinearEarlyStopAnalyzer,
        *,
        n_validation: Iterable[int] | None = None,
        ax: "Axes | None" = None,
        **line_kwargs: Any,
    ) -> Self:
        """Simulate the excess error of a fitted analyzer at several sizes.

        Parameters
        ----------
        estimator : LinearEarlyStopAnalyzer
            A fitted analyzer.

        n_validation : iterable of int, default=None
            The validation sizes. None doubles from an eighth of the fitted size to
            32 times it.

        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        **line_kwargs : dict
            Passed to matplotlib's ``plot``, such as ``label`` and ``color``.

        Returns
        -------
        display : ExcessRiskDisplay
            The display, already drawn.
        """
        check_analyzer(estimator)
        fitted = estimator.stopping_law_
        if n_validation is None:
            n_validation = [ceil(fitted.n_validation * 2**k) for k in range(-3, 6)]
        sizes = sorted(set(n_validation)) if np.iterable(n_validation) else []
        if not sizes:
            raise ValueError(
                f"n_validation must list some sizes; got {n_validation!r}."
            )
        risks = [estimator.stopping_law(size).excess_risk for size in sizes]
        display = cls(
            n_validation=np.array(sizes), excess_risk=np.array(risks), fitted_law=fitted
        )
        return display.plot(ax, **line_kwargs)

    def plot(self, ax: "Axes | None" = None, **line_kwargs: Any) -> Self:
        """Draw the curve, and ring the size that was fitted.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        **line_kwargs : dict
            Passed to matplotlib's ``plot``, such as ``label`` and ``color``.

        Returns
        -------
        display : ExcessRiskDisplay
            This display.
        """
        ax, fitted = get_axes(ax), self.fitted_law
        (self.line_,) = ax.plot(self.n_validation, self.excess_risk, ".-", color=BLUE)
        self.line_.set(**line_kwargs)
        share = fitted.excess_risk / fitted.best_risk
        ax.plot(
            fitted.n_validation,
            fitted.excess_risk,
            "o",
            markersize=11,
            fillstyle="none",
            color=self.line_.get_color(),
            label=f"{fitted.n_validation:,} rows: {share:.1%} over the best MSE",
        )
        ax.set(
            xscale="log",
            xlabel="Validation rows",
            ylabel="Expected excess test MSE at the stop",
        )
        # Unlike a fixed limit, this lets a second curve rescale the axes.
        ax.update_datalim([(fitted.n_validation, 0.0)])
        ax.autoscale_view()
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self


def check_analyzer(estimator: object) -> None:
    """Refuse anything but a fitted analyzer."""
    if not isinstance(estimator, LinearEarlyStopAnalyzer):
        raise TypeError(
            "This plot needs a fitted LinearEarlyStopAnalyzer; got "
            f"{type(estimator).__name__}. From a Pipeline, pass the analyzer's step."
        )
    check_is_fitted(estimator)
