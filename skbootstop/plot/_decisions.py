"""What a decision rests on: net benefit, stability, and one row's reasons."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.typing import Learner, TableLike
from .._utils.validation import check_integer
from ..inspection import (
    DecisionCurve,
    Explanation,
    Stability,
    decision_curve,
    explain,
    oob_decision_curve,
    stability,
)
from ._columns import spell
from ._display import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    VERMILLION,
    CohortDisplay,
    Display,
    shorten,
    spread_out,
)

_MOST_RANGES = 400


class DecisionCurveDisplay(CohortDisplay, kw_only=False):
    """The net benefit of a model, beside those of treating all and treating none.

    The model, of two classes or of survival, helps at the thresholds at which its curve
    lies above both.

    Parameters
    ----------
    curve : DecisionCurve
        What :func:`~skbootstop.inspection.oob_decision_curve` or
        :func:`~skbootstop.inspection.decision_curve` returns.
    """

    _measures = oob_decision_curve, decision_curve
    curve: DecisionCurve

    def _draw(self, ax: Any) -> None:
        found, order = self.curve, np.argsort(self.curve.thresholds)
        x, benefit = found.thresholds[order], found.net_benefit[order]
        low, high = found.low[order], found.high[order]
        treat_all = found.treat_all[order]
        ax.fill_between(x, low, high, fc=BLUE, alpha=0.2)
        ax.plot(x, benefit, color=BLUE, marker="o" * (len(x) < 5), label="Model")
        ax.plot(x, treat_all, "--", color=ORANGE, label="Treat all")
        ax.axhline(0, color=BLACK, linewidth=1, label="Treat none")
        top = np.nanmax([benefit, high, treat_all], initial=0.01)
        ax.set_ylim(min(-0.15 * top, 1.1 * benefit.min()), 1.05 * top)
        ax.set(xlabel=f"Threshold on the {found.quantity}", ylabel="Net benefit")
        ax.legend(fontsize="small")


class StabilityDisplay(Display, kw_only=False):
    """Each row's range in a repeated study, against its prediction.

    Parameters
    ----------
    stability : Stability
        What :func:`~skbootstop.inspection.stability` returns. Several outputs are drawn
        together, and of many rows an even sample.
    """

    stability: Stability

    @classmethod
    def from_estimator(
        cls,
        estimator: Learner,
        X: TableLike,
        y: ArrayLike,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Refit a model on halves of its rows, and draw the ranges.

        Parameters
        ----------
        estimator : estimator
            A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
        X, y : array-like
            The training data.
        %(ax)s
        **options : dict
            Passed to :func:`~skbootstop.inspection.stability`.
        """
        return cls(stability(estimator, X, y, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        found = self.stability
        shown = spread_out(found.predicted, _MOST_RANGES)
        x, low, high = (v.flat[shown] for v in (found.predicted, found.low, found.high))
        ax.vlines(x, low, high, color=BLUE, alpha=0.3, linewidth=1)
        ax.plot(
            x, x, color=BLACK, linewidth=1, marker="o" * (len(x) < 20), markersize=3
        )
        ax.set_xlabel(f"The model's {found.quantity}")
        ax.set_ylabel(f"Range of {found.confidence_level:.0%} of repeated studies")


class WaterfallDisplay(Display, kw_only=False):
    """The steps from the background's mean prediction to one row's.

    Parameters
    ----------
    explanation : Explanation
        What :func:`~skbootstop.inspection.explain` returns.
    """

    explanation: Explanation

    @classmethod
    def from_estimator(
        cls,
        estimator: Learner,
        X: TableLike,
        background: TableLike,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Explain a row, and draw it.

        Parameters
        ----------
        estimator : estimator
            A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
        X : array-like of shape (1, n_features)
            The row.
        background : array-like
            The rows to compare with.
        %(ax)s
        **options : dict
            Passed to :func:`~skbootstop.inspection.explain`.
        """
        return cls(explain(estimator, X, background, **options)).plot(ax)

    def plot(
        self,
        ax: Any = None,
        *,
        row: int = 0,
        output: int | None = None,
        max_features: int = 10,
    ) -> Self:
        """Draw one row.

        Parameters
        ----------
        %(ax)s
        row : int, default=0
            Its position among the explained rows.
        output : int, default=None
            The position of one of several classes or targets. None is the one with the
            highest prediction.
        max_features : int, default=10
            The most columns or sets to name. The others share one bar.
        """
        check_integer(max_features, "max_features", minimum=1)
        return self._plot(ax, row, output, max_features)

    def _draw(self, ax: Any, row: int, output: int | None, most: int) -> None:
        found, quantity = self.explanation, self.explanation.quantity
        values, base = found.values[row], found.base_values[row]
        if values.ndim > 1:
            output = int((base + values.sum(0)).argmax()) if output is None else output
            values, base = values[:, output], base[output]
            quantity += f" of output {output}"
        steps = np.bincount(found.sets, values)
        order = np.argsort(-abs(steps), kind="stable")
        names, steps = [self._name(row, k) for k in order[:most]], steps[order]
        if len(steps) > most:
            names.append(f"{np.isin(found.sets, order[most:]).sum():,} more")
            steps = np.append(steps[:most], steps[most:].sum())
        names, steps = names[::-1], steps[::-1]  # the largest on top, and last
        ends = base + steps.cumsum()
        colours = np.where(steps > 0, VERMILLION, BLUE)
        bars = ax.barh(range(len(steps)), steps, 0.7, ends - steps, color=colours)
        ax.bar_label(
            bars, [f"{step:+.3g}" for step in steps], padding=3, fontsize="small"
        )
        ax.set_yticks(range(len(steps)), names)
        ax.axvline(base, color=GREY, linestyle=":", linewidth=1)
        ax.axvline(ends[-1], color=BLACK, linewidth=1)
        ax.use_sticky_edges = False
        ax.margins(x=0.2)
        ax.set_xlabel(quantity.capitalize())
        ax.set_title(f"From {base:.3g} on average to {ends[-1]:.3g}", fontsize="medium")

    def _name(self, row: int, number: int) -> str:
        found = self.explanation
        first, *others = np.flatnonzero(found.sets == number)
        name, cell = shorten(found.feature_names[first], 24), found.data[row, first]
        if others:
            return f"{name} and {len(others)} tied to it"
        return f"{name} = {spell(cell, 4)}"
