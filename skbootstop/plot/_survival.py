"""The plot of predicted against observed survival, by out-of-bag risk."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np

from .._tasks import Survival
from .._tasks._hazards import kaplan_meier, survival_curves
from .._utils.docs import borrows_docs
from .._utils.validation import check_integer
from ..inspection._training_data import find_ensemble
from ._curves import COLOURS, GammaCurveDisplay
from ._style import GREY, Display, finish, get_axes

_N_TIMES = 300  # the most steps to draw


@borrows_docs(GammaCurveDisplay)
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

    Attributes
    ----------
    %(ax_ figure_)s
    """

    def __init__(
        self,
        *,
        times: np.ndarray,
        predicted: np.ndarray,
        observed: np.ndarray,
        names: Sequence[str],
    ) -> None:
        self.times = times
        self.predicted = predicted
        self.observed = observed
        self.names = names

    @classmethod
    @borrows_docs(GammaCurveDisplay.plot)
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

        Returns
        -------
        SurvivalDisplay
            The display, already drawn.
        """
        record = find_ensemble(estimator).record
        if not isinstance(record.task, Survival) or record.y is None:
            raise TypeError(
                "Expected a BootstrapEarlyStoppingSurvival or a BootstrapBlendSurvival;"
                f" got {type(estimator).__name__}."
            )
        check_integer(n_groups, "n_groups", minimum=1)
        tested, baseline = record.counts() > 0, record.task.baseline
        y, weights = record.y[tested], record.weights[tested]
        risks = record.mean_response()[tested, 0]
        ranks = np.unique(risks, return_inverse=True)[1]
        shares = np.bincount(ranks, weights) / weights.sum()
        groups = (n_groups * (shares.cumsum() - shares / 2)).astype(int)[ranks]
        times = np.union1d(0, y["time"])
        if len(times) > _N_TIMES:
            times = np.linspace(0, times[-1], _N_TIMES)
        predicted, observed, names = [], [], []
        for number, group in enumerate(np.unique(groups), 1):
            rows = groups == group
            cut = np.where(times <= y["time"][rows].max(), 1, np.nan)
            curves = survival_curves(baseline(times), risks[rows])
            predicted.append(cut * np.average(curves, 0, weights[rows]))
            observed.append(cut * kaplan_meier(y[rows], weights[rows])(times))
            n_events = y["event"][rows].sum()
            names.append(f"Risk {number}: {n_events:,} events in {rows.sum():,} rows")
        return cls(
            times=times,
            predicted=np.array(predicted),
            observed=np.array(observed),
            names=names,
        ).plot(ax)

    @borrows_docs(GammaCurveDisplay.plot)
    def plot(self, ax: Any = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        %(ax)s

        Returns
        -------
        SurvivalDisplay
            This display.
        """
        ax = get_axes(ax)
        for predicted, observed, name, colour in zip(
            self.predicted, self.observed, self.names, cycle(COLOURS)
        ):
            ax.step(self.times, observed, where="post", color=colour, label=name)
            ax.step(self.times, predicted, "--", where="post", color=colour)
        ax.plot([], [], color=GREY, label="Observed (Kaplan-Meier)")
        ax.plot([], [], "--", color=GREY, label="Predicted out of bag")
        ax.set(xlabel="Time", ylabel="Chance of no event yet", xlim=(0, None))
        ax.legend(fontsize="small")
        return finish(self, ax)
