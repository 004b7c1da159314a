"""Where a validation set stops, and what that costs."""

from collections.abc import Callable, Iterable
from math import ceil
from typing import Any, Self

import numpy as np

from .._utils.validation import check_integer
from ..inspection import HoldoutStoppingLaw
from ..linear import LinearEarlyStopAnalyzer, StoppingLaw
from ._analyzer import check_analyzer
from ._display import (
    BLACK,
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    SKY,
    VERMILLION,
    Axes,
    Display,
    check_kind,
)

_Law = StoppingLaw | HoldoutStoppingLaw
# If half of the stops fall within this share of the path, equal bins would hide them.
_CROWDED = 0.01
# The data keep to this share of the height, and the legend has the rest.
_BELOW_LEGEND = 0.75


def _check_law(law: object) -> None:
    advice = "Pass a LinearEarlyStopAnalyzer to from_estimator."
    check_kind(law, HoldoutStoppingLaw, "the result of holdout_stopping_law", advice)


class StoppingLawDisplay(Display):
    """Where along the path validation sets stop, with the masses at its ends.

    Use :meth:`from_estimator` to make one for a linear model, or :meth:`from_law`
    for any learner. If most stops crowd into the first hundredth of a linear path, as
    they do on collinear columns, the distance is drawn on a logarithmic scale.

    Parameters
    ----------
    law : StoppingLaw or HoldoutStoppingLaw
        The law to draw.
    arc_length : ndarray of shape (n_times,)
        The distance along the path at each of the law's times, or the iterations.
    best : float
        That distance at the best point.
    stop : float or None
        That distance where the fitted split stops, if there is one.
    """

    law: _Law
    arc_length: np.ndarray
    best: float
    stop: float | None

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
            The number of bins, which are equally wide on the axis.
        %(ax)s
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

    @classmethod
    def from_law(
        cls, law: HoldoutStoppingLaw, *, n_bins: int = 25, ax: "Axes | None" = None
    ) -> Self:
        """Draw the stopping law that was measured for a learner.

        Parameters
        ----------
        law : :class:`~skbootstop.inspection.HoldoutStoppingLaw`
            What :func:`~skbootstop.inspection.holdout_stopping_law` returned.
        n_bins : int, default=25
            The most bins to use. Each holds a whole number of iterations.
        %(ax)s
        """
        _check_law(law)
        iterations = np.arange(1, len(law.cdf) + 1)
        display = cls(law=law, arc_length=iterations, best=law.best_iter, stop=None)
        return display.plot(ax, n_bins=n_bins)

    def plot(self, ax: "Axes | None" = None, *, n_bins: int = 25) -> Self:
        """Draw the probability of each bin, and a linear law's approximation.

        Parameters
        ----------
        %(ax n_bins)s
        """
        n_bins = check_integer(n_bins, "n_bins", minimum=1, maximum=10_000)
        return self._plot(ax, n_bins)

    def _draw(self, ax: Axes, n_bins: int) -> None:
        law = self.law
        if isinstance(law, StoppingLaw):
            tallest = _draw_by_distance(ax, law, self.arc_length, n_bins)
        else:
            tallest = _draw_by_iteration(ax, law, n_bins)
        for place, color, style, label in [
            (self.best, GREEN, "--", "best point"),
            (self.stop, VERMILLION, ":", "this split's stop"),
        ]:
            if place is not None:
                ax.axvline(place, 0, _BELOW_LEGEND, color=color, ls=style, label=label)

        # The approximation can spike far above the bins, and must not flatten them.
        ax.set(
            ylabel="Probability of stopping, per bin",
            title=f"Stops with {law.n_validation:,} validation rows",
            ylim=(0, 1.5 * tallest),
        )
        ax.legend(ncols=2, fontsize="small", loc="upper center", framealpha=1)


def _draw_by_distance(
    ax: Axes, law: StoppingLaw, arc: np.ndarray, n_bins: int
) -> float:
    """Draw a linear model's stops, and return the height of the tallest bar."""
    from matplotlib.transforms import Bbox, TransformedBbox

    _choose_distance_scale(ax, law, arc)
    scale = ax.xaxis.get_transform()
    to_distance = scale.inverted().transform
    end = scale.transform(np.array([arc[-1] or 1.0]))[0]
    places, step = np.linspace(0, end, n_bins + 1, retstep=True)
    half_bin = np.array([-step, step]) / 2

    edges = to_distance(places)
    masses = np.diff(np.interp(edges, arc, law.cdf))
    ax.stairs(masses, edges, fill=True, color=SKY, label="stops on the way")
    ends = [
        ("no start", -step, law.prob_no_start, ORANGE, "//"),
        ("no stop", end + step, law.prob_no_stop, PURPLE, "\\\\"),
    ]
    for name, place, mass, color, hatch in ends:
        sides, label = to_distance(place + half_bin), f"{name}: {mass:.1%}"
        ax.bar(sides.mean(), mass, np.ptp(sides), color=color, hatch=hatch, label=label)
    left, right = (to_distance(scale.transform(arc) + side) for side in half_bin)
    (line,) = ax.plot(
        arc,
        law.approx_density * (right - left),
        color=BLACK,
        label="Gaussian approximation",
    )
    line.set_clip_box(
        TransformedBbox(Bbox.from_extents(0, 0, 1, _BELOW_LEGEND), ax.transAxes)
    )
    ax.set_xlabel("Distance along the path (arc length of the weights)")
    return float(max(masses.max(), law.prob_no_start, law.prob_no_stop))


def _choose_distance_scale(ax: Axes, law: StoppingLaw, arc: np.ndarray) -> None:
    median = np.interp((law.cdf[0] + law.cdf[-1]) / 2, law.cdf, arc)
    if not 0 < median < _CROWDED * arc[-1]:
        ax.ticklabel_format(axis="x", scilimits=(-3, 3))
        return
    first, last = np.floor(np.log10([median, arc[-1]]))
    ax.set_xscale("symlog", linthresh=10**first)
    # Its own ticks would show negative distances, beside the bar of no start.
    ax.set_xticks([0, *10 ** np.arange(first, last + 1)])


def _draw_by_iteration(ax: Axes, law: HoldoutStoppingLaw, n_bins: int) -> float:
    """Draw a learner's stops, and return the height of the tallest bar."""
    n_before = len(law.cdf) - 1
    width = ceil(n_before / n_bins) or 1
    edges = np.append(np.arange(0, n_before, width), n_before)
    *masses, last = np.diff(np.append(0, law.cdf)[edges], append=1)
    if masses:
        ax.stairs(masses, edges + 0.5, fill=True, color=SKY, label="stops on the way")
    label = f"last iteration: {last:.1%}"
    place = n_before + 0.5
    ax.bar(place, last, width, align="edge", color=PURPLE, hatch="\\\\", label=label)
    ax.set_xlabel("Iteration that the validation set picks")
    return float(np.max([*masses, last]))


class ExcessRiskDisplay(Display):
    """The test error that stopping by validation adds, against validation size.

    Use :meth:`from_estimator` to make one for a linear model, or :meth:`from_law`
    for any learner. The extra rows are new ones: for rows taken from training, see
    :class:`ValidationFractionDisplay`.

    Parameters
    ----------
    n_validation : ndarray of shape (n_sizes,)
        Validation sizes, in increasing order.
    excess_risk : ndarray of shape (n_sizes,)
        The expected excess test loss at each size.
    fitted_law : StoppingLaw or HoldoutStoppingLaw
        The law at the size that was fitted, which is marked.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.
    """

    n_validation: np.ndarray
    excess_risk: np.ndarray
    fitted_law: _Law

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
        %(ax)s
        **line_kwargs : dict
            Passed to matplotlib's ``plot``, such as ``label`` and ``color``.
        """
        check_analyzer(estimator)
        fitted = estimator.stopping_law_
        if n_validation is None:
            n_validation = [ceil(fitted.n_validation * 2**k) for k in range(-3, 6)]
        display = cls._measure(fitted, estimator.stopping_law, n_validation)
        return display.plot(ax, **line_kwargs)

    @classmethod
    def from_law(
        cls,
        law: HoldoutStoppingLaw,
        *,
        n_validation: Iterable[int] | None = None,
        ax: "Axes | None" = None,
        **line_kwargs: Any,
    ) -> Self:
        """Measure the excess loss of a learner at several sizes, with no new training.

        Parameters
        ----------
        law : :class:`~skbootstop.inspection.HoldoutStoppingLaw`
            What :func:`~skbootstop.inspection.holdout_stopping_law` returned.
        n_validation : iterable of int, default=None
            The validation sizes. None halves from near the largest that is allowed.
        %(ax line_kwargs)s
        """
        _check_law(law)
        if n_validation is None:
            # At the very largest size only half of the members have enough rows.
            halves = [ceil(0.7 * law.max_n_validation / 2**k) for k in range(4)]
            n_validation = [law.n_validation, *halves]
        return cls._measure(law, law.resize, n_validation).plot(ax, **line_kwargs)

    @classmethod
    def _measure(
        cls, fitted: _Law, law_of: Callable[[int], _Law], n_validation: Iterable[int]
    ) -> Self:
        sizes = sorted(set(n_validation)) if np.iterable(n_validation) else []
        if not sizes:
            raise ValueError(
                f"n_validation must list some sizes; got {n_validation!r}."
            )
        risks = np.array([law_of(size).excess_risk for size in sizes])
        return cls(n_validation=np.array(sizes), excess_risk=risks, fitted_law=fitted)

    def plot(self, ax: "Axes | None" = None, **line_kwargs: Any) -> Self:
        """Draw the curve, and ring the size that was fitted.

        Parameters
        ----------
        %(ax line_kwargs)s
        """
        return self._plot(ax, line_kwargs)

    def _draw(self, ax: Axes, line_kwargs: dict[str, Any]) -> None:
        fitted = self.fitted_law
        (self.line_,) = ax.plot(self.n_validation, self.excess_risk, ".-", color=BLUE)
        self.line_.set(**line_kwargs)
        share = fitted.excess_risk / fitted.best_risk if fitted.best_risk else 0.0
        loss = "MSE" if isinstance(fitted, StoppingLaw) else fitted.loss_name.lower()
        ax.plot(
            fitted.n_validation,
            fitted.excess_risk,
            "o",
            markersize=11,
            fillstyle="none",
            color=self.line_.get_color(),
            label=f"{fitted.n_validation:,} rows: {share:.1%} over the best",
        )
        ax.set(
            xscale="log",
            xlabel="Validation rows",
            ylabel=f"Excess test {loss} at the stop",
        )
        ax.locator_params("x", subs=(1, 3))
        ax.xaxis.set(major_formatter="{x:,.10g}", minor_formatter="")
        # Unlike a fixed limit, this lets a second curve rescale the axes.
        ax.update_datalim([(fitted.n_validation, 0.0)])
        ax.autoscale_view()
        ax.legend()
