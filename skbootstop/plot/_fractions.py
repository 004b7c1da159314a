"""The test error of a linear model against the share of the rows held out."""

from typing import TYPE_CHECKING, Self

from ..linear import LinearEarlyStopAnalyzer, ValidationFractionCurve
from ._checks import check_analyzer
from ._style import BLACK, BLUE, GREEN, GREY, VERMILLION, Display, finish, get_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The plot reaches this many times as far above the ideal as the best fraction lies.
_HEADROOM = 5


class ValidationFractionDisplay(Display):
    """The expected test error against the share of the rows held out.

    Too few validation rows stop training by luck, and too many leave little to
    train on. Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    curve : :class:`~skbootstop.linear.ValidationFractionCurve`
        The errors to draw.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve of the total error.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, *, curve: ValidationFractionCurve) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls, estimator: LinearEarlyStopAnalyzer, *, ax: "Axes | None" = None
    ) -> Self:
        """Simulate and draw the error of each way to split an analyzer's rows.

        Parameters
        ----------
        estimator : LinearEarlyStopAnalyzer
            A fitted analyzer.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : ValidationFractionDisplay
            The display, already drawn.
        """
        check_analyzer(estimator)
        return cls(curve=estimator.validation_fraction_curve()).plot(ax)

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw the total error, its part from lost rows, and the error with no split.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : ValidationFractionDisplay
            This display.
        """
        ax, curve = get_axes(ax), self.curve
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
        return finish(self, ax)
