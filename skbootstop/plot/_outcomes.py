"""Predictions beside their outcomes: calibration and survival curves."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from sklearn.metrics import PredictionErrorDisplay

from .._oob._evaluation import Evaluation
from .._tasks import Survival
from .._tasks._curves import Hazards
from .._utils.validation import check_integer
from ..inspection._calibration import (
    INTERVAL_LEVEL,
    Calibration,
    CalibrationCurve,
    calibration,
    oob_calibration,
)
from ..inspection._fitted import find_ensemble
from ._display import (
    BLACK,
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILLION,
    CohortDisplay,
    Display,
    add_legend,
    name_class,
    name_output,
    spread_out,
)

_OUTPUT_COLOURS = BLUE, VERMILLION, GREEN, ORANGE, PURPLE, SKY
_MOST_POINTS = 1000
_N_TIMES = 300  # the most steps of a survival curve to draw
_DIAGONAL = {"color": BLACK, "linestyle": ":", "linewidth": 1}


class CalibrationCurveDisplay(CohortDisplay, kw_only=False):
    """The smoothed outcome against the prediction, with a confidence band.

    A calibrated model follows the diagonal. Numbers are drawn as points. For a chance,
    the rows with and without the event are marked along the top and the bottom.

    Parameters
    ----------
    calibration : Calibration
        What :func:`~skbootstop.inspection.oob_calibration` or
        :func:`~skbootstop.inspection.calibration` returns.
    """

    _measures = oob_calibration, calibration
    calibration: Calibration

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        %(ax)s
        name : str, default=None
            The one class or target to draw. None draws the first six.
        """
        found = self.calibration
        if name is not None and str(name) not in found.curves:
            raise ValueError(f"name must be one of {list(found.curves)}; got {name!r}.")
        first = list(found.curves)[: len(_OUTPUT_COLOURS)]
        return self._plot(ax, first if name is None else [str(name)])

    def _draw(self, ax: Any, names: list[str]) -> None:
        found, handles = self.calibration, []
        shade = 0.2 if len(names) <= 3 else 0.07
        for each, colour in zip(names, _OUTPUT_COLOURS, strict=False):
            curve = found.curves[each]
            if len(names) == 1 or not found.is_chance:
                self._draw_rows(ax, curve, GREY if len(names) == 1 else colour)
            style = {"color": colour, "label": name_class(each, found.target)}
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

    def _draw_rows(self, ax: Any, curve: CalibrationCurve, colour: str) -> None:
        shown = spread_out(curve.predictions, _MOST_POINTS)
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


class SurvivalDisplay(Display):
    """Each risk group's mean predicted curve, beside its Kaplan-Meier curve.

    Use :meth:`from_estimator` to make one. Groups that lie far apart show that the
    model ranks well, and pairs of curves that agree show that it is calibrated.

    Parameters
    ----------
    times : ndarray of shape (n_times,)
        The times at which the curves are given, from 0.
    predicted, observed : ndarray of shape (n_groups, n_times)
        The chances of no event, from the lowest risk to the highest. They are NaN
        after a group's last follow-up.
    names : list of str
        The groups' names in the legend.
    cause : int, default=None
        With competing risks, the code of the event of interest. The curves are then its
        cumulative incidence, and the observed ones are Aalen and Johansen's.
    """

    times: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    names: Sequence[str]
    cause: int | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, n_groups: int = 3, ax: Any = None
    ) -> Self:
        """Group the training rows by their out-of-bag risk, and draw the curves.

        Parameters
        ----------
        estimator : BootstrapEarlyStoppingSurvival or BootstrapBlendSurvival
            A fitted model, or a ``Pipeline`` or a ``BootstrapSearchCV`` around one.
        n_groups : int, default=3
            The number of groups, of equal weight. Rows of equal risk stay together,
            which can leave fewer.
        %(ax)s
        """
        record = find_ensemble(estimator).record
        if not isinstance(record.task, Survival):
            raise TypeError(
                "Expected a BootstrapEarlyStoppingSurvival or a BootstrapBlendSurvival;"
                f" got {type(estimator).__name__}."
            )
        check_integer(n_groups, "n_groups", minimum=1)
        tested, hazards = record.counts() > 0, record.task.hazards
        y, weights = record.y[tested], record.weights[tested]
        response, cause = record.mean_response()[tested], record.task.cause
        ranks = np.unique(response[:, 0], return_inverse=True)[1]
        shares = np.bincount(ranks, weights) / weights.sum()
        groups = (n_groups * (shares.cumsum() - shares / 2)).astype(int)[ranks]
        times = np.union1d(0, y["time"])
        if len(times) > _N_TIMES:
            times = np.linspace(0, times[-1], _N_TIMES)
        predicted, observed, names = [], [], []
        for number, group in enumerate(np.unique(groups), 1):
            rows = groups == group
            cut = np.where(times <= y["time"][rows].max(), 1, np.nan)
            average = Hazards.average(y[rows], weights[rows])
            n_events = y["event"][rows].sum()
            risks = np.average(hazards.risks(response[rows], times), 0, weights[rows])
            came = np.zeros(len(times))
            if n_events:
                (came,) = average.risks(np.zeros((1, 1)), times)
            predicted.append(cut * (1 - risks if cause is None else risks))
            observed.append(cut * (1 - came if cause is None else came))
            names.append(f"Risk {number}: {n_events:,} events in {rows.sum():,} rows")
        return cls(
            times=times,
            predicted=np.array(predicted),
            observed=np.array(observed),
            names=names,
            cause=cause,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        for predicted, observed, name, colour in zip(
            self.predicted, self.observed, self.names, cycle(COLOURS)
        ):
            ax.step(self.times, observed, where="post", color=colour, label=name)
            ax.step(self.times, predicted, "--", where="post", color=colour)
        method, chance = "Kaplan-Meier", "Chance of no event yet"
        if self.cause is not None:
            method, chance = "Aalen-Johansen", f"Chance of event {self.cause} so far"
        ax.plot([], [], color=GREY, label=f"Observed ({method})")
        ax.plot([], [], "--", color=GREY, label="Predicted out of bag")
        ax.set(xlabel="Time", ylabel=chance, xlim=(0, None))
        ax.legend(fontsize="small")
