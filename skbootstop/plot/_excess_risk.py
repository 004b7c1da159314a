"""A plot of what the luck of a validation set costs, against its size."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._utils.docs import borrows_docs
from ..inspection import HoldoutStoppingLaw
from ..linear import LinearEarlyStopAnalyzer, StoppingLaw
from ._checks import check_analyzer, check_holdout_law
from ._style import BLUE, Display, finish, get_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Law = StoppingLaw | HoldoutStoppingLaw


@dataclass(kw_only=True, eq=False, repr=False)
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
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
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
        display = cls._measure(fitted, estimator.stopping_law, n_validation)
        return display.plot(ax, **line_kwargs)

    @classmethod
    @borrows_docs(from_estimator)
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

        Returns
        -------
        display : ExcessRiskDisplay
            The display, already drawn.
        """
        check_holdout_law(law)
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

    @borrows_docs(from_estimator)
    def plot(self, ax: "Axes | None" = None, **line_kwargs: Any) -> Self:
        """Draw the curve, and ring the size that was fitted.

        Parameters
        ----------
        %(ax line_kwargs)s

        Returns
        -------
        display : ExcessRiskDisplay
            This display.
        """
        ax, fitted = get_axes(ax), self.fitted_law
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
        return finish(self, ax)
