"""The curves that chose the stop: of a wrapper, of a search and of a blend."""

from collections.abc import Sequence
from itertools import cycle, repeat
from typing import Any, Self

import numpy as np

from .._tasks._losses import Loss
from ..bootstrap import BootstrapSearchCV
from ..bootstrap._blend import BaseBlend
from ..bootstrap._ensemble import out_of_bag_of
from ..bootstrap._wrapper import BaseBootstrapEarlyStopping
from ._display import (
    BLACK,
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    VERMILLION,
    Display,
    add_legend,
    check_kind,
    shorten,
)

_DASHES = ("-", "--", "-.", ":")
# Curves that span more than this factor are drawn on a logarithmic axis.
_WIDE_SPAN, _WIDE_BLEND_SPAN = 30, 8
# Past the stop a path of a blend may soar, so the view ends at this multiple of the
# worst stop.
_HEADROOM = 2.0


class GammaCurveDisplay(Display):
    """The estimated error at each iteration, with the stop and its range.

    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    gamma, gamma_se, train : ndarray of shape (n_iter,)
        The estimate, its standard error, and the training error.
    best_iter : int
        The stop.
    best_iter_range : tuple of int
        The first and last iteration that cannot be told from it.
    test : ndarray of shape (n_iter,), default=None
        The measured test error.
    loss_name : str, default="Error"
        The label of the vertical axis.
    """

    gamma: np.ndarray
    gamma_se: np.ndarray
    train: np.ndarray
    best_iter: int
    best_iter_range: tuple[int, int]
    test: np.ndarray | None = None
    loss_name: str = "Error"

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the curves of a fitted wrapper.

        Parameters
        ----------
        estimator : estimator
            A fitted wrapper. Its test curve is drawn if ``fit`` had ``X_test``.
        %(ax)s
        """
        advice = "Pass a Pipeline's last step, or a search's best_estimator_."
        check_kind(estimator, BaseBootstrapEarlyStopping, "a bootstrap wrapper", advice)
        return cls(
            gamma=estimator.gamma_curve_,
            gamma_se=estimator.gamma_se_,
            train=estimator.train_curve_,
            best_iter=estimator.best_iter_,
            best_iter_range=estimator.best_iter_range_,
            test=getattr(estimator, "test_curve_", None),
            loss_name=_name_loss(estimator),
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        steps = np.arange(1, len(self.gamma) + 1)
        ax.plot(steps, self.gamma, color=BLUE, label="Estimate ± 1 SE")
        if self.test is not None:
            ax.plot(steps, self.test, color=VERMILLION, linestyle="-.", label="Test")
        ax.plot(steps, self.train, color=GREEN, linestyle="--", label="Training")
        low, high = self.gamma - self.gamma_se, self.gamma + self.gamma_se
        ax.fill_between(steps, low, high, color=BLUE, alpha=0.2, linewidth=0)
        first, last = self.best_iter_range
        ax.axvline(self.best_iter, color=BLACK, label=f"Stop: {self.best_iter}")
        label = f"As good: {first} to {last}"
        ax.axvspan(first, last, color=GREY, alpha=0.15, linewidth=0, label=label)
        _label(ax, self.gamma, self.loss_name)
        # Headroom, so that the legend hides no curve.
        scale = ax.yaxis.get_transform()
        bottom, top = scale.transform([self.gamma.min(), ax.dataLim.y1])
        ax.update_datalim(
            [(1, scale.inverted().transform([top + 0.3 * (top - bottom)])[0])]
        )
        ax.autoscale_view()
        ax.legend(fontsize="small", loc="upper center", ncols=2, framealpha=1)


class SearchCurvesDisplay(Display):
    """Each candidate's estimated error at each iteration, with a dot at its stop.

    Use :meth:`from_estimator` to make one. The winner's curve is bold.

    Parameters
    ----------
    curves : list of ndarray
        A gamma curve for each candidate; empty for one that failed.
    labels : list of str
        The candidates' names.
    best_index : int
        The winner's position.
    loss_name : str, default="Error"
        The label of the vertical axis.
    """

    curves: list[np.ndarray]
    labels: list[str]
    best_index: int
    loss_name: str = "Error"

    @classmethod
    def from_estimator(cls, estimator: BootstrapSearchCV, *, ax: Any = None) -> Self:
        """Draw the curves of a fitted search.

        Parameters
        ----------
        estimator : BootstrapSearchCV
            A fitted search.
        %(ax)s
        """
        check_kind(estimator, BootstrapSearchCV, "a BootstrapSearchCV")
        grid = estimator.cv_results_["params"]
        return cls(
            curves=estimator.cv_results_["gamma_curve"],
            labels=[_name_candidate(point) for point in grid],
            best_index=estimator.best_index_,
            loss_name=_name_loss(estimator.best_estimator_),
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        for i, (curve, label) in enumerate(zip(self.curves, self.labels, strict=True)):
            is_best = i == self.best_index
            note = " (best)" if is_best else "" if len(curve) else " (failed)"
            ax.plot(
                np.arange(1, len(curve) + 1),
                curve,
                color=COLOURS[i % len(COLOURS)],
                linestyle=_DASHES[i // len(COLOURS) % len(_DASHES)],
                linewidth=3 if is_best else 1.3,
                marker="o",
                markevery=[int(curve.argmin())] if len(curve) else [],
                label=label + note,
            )
        _label(ax, np.concatenate(self.curves), self.loss_name)
        add_legend(ax, ax.lines[-len(self.curves) :])


def _label(ax: Any, values: np.ndarray, loss_name: str) -> None:
    if values.min() > 0 and values.max() > _WIDE_SPAN * values.min():
        ax.set_yscale("log")
    ax.set(xlabel="Iteration", ylabel=loss_name)
    ax.locator_params(axis="x", integer=True)


def _name_loss(wrapper: Any) -> str:
    """Return what a fitted wrapper's curve measures."""
    if wrapper.scoring != "loss":
        name = wrapper.scoring if isinstance(wrapper.scoring, str) else "score"
        return name.removeprefix("neg_") if name.startswith("neg_") else f"Minus {name}"
    return out_of_bag_of(wrapper).loss.name


def _name_candidate(point: dict[str, Any]) -> str:
    """Drop the steps' names from the parameters, unless that would confuse two."""
    short = [name.rpartition("__")[2] for name in point]
    names = short if len(set(short)) == len(short) else list(point)
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in zip(names, point.values(), strict=True)
    )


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
        Each path's error at its stop in one common loss. Curves that measure different
        things need it, and `common_name`.
    common_name : str, default=None
        The name of that loss.
    """

    curves: Sequence[np.ndarray]
    names: Sequence[str]
    weights: Sequence[float]
    loss_names: Sequence[str]
    stop_errors: Sequence[float] | None = None
    common_name: str | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the paths of a fitted blend.

        Parameters
        ----------
        estimator : estimator
            A fitted blend.
        %(ax)s
        """
        advice = "For a wrapper, use GammaCurveDisplay."
        check_kind(estimator, BaseBlend, "a blend", advice)
        loss = out_of_bag_of(estimator).loss
        paths = [_read_path(p, loss) for p in estimator.named_estimators_.values()]
        curves, loss_names, stop_errors = map(list, zip(*paths, strict=True))
        return cls(
            curves=curves,
            names=list(estimator.weights_),
            weights=list(estimator.weights_.values()),
            loss_names=loss_names,
            stop_errors=stop_errors,
            common_name=loss.name,
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        lines, drawn = [], []
        scale, *others = dict.fromkeys(filter(None, self.loss_names))
        if others:
            if self.stop_errors is None or self.common_name is None:
                raise ValueError(
                    "Curves of different losses need stop_errors and common_name."
                )
            scale = self.common_name
        errors = repeat(np.nan) if self.stop_errors is None else self.stop_errors
        for curve, name, weight, loss, error, colour, dash in zip(
            self.curves,
            self.names,
            self.weights,
            self.loss_names,
            errors,
            cycle(COLOURS),
            cycle(_DASHES[:3]),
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


def _read_path(path: Any, loss: Loss) -> tuple[np.ndarray, str, float]:
    """Return a path's curve, what that measures, and `loss` at its stop."""
    if not hasattr(path, "gamma_curve_"):  # it diverged at once
        return np.empty(0), "", np.nan
    record = out_of_bag_of(path)
    # The mean is over all pairs of a member and a row that it left out.
    rows = np.concatenate(record.rows)
    losses = loss.per_row(np.concatenate(record.responses), loss.encode(record.y[rows]))
    error = float(np.average(losses, weights=record.weights[rows]))
    return path.gamma_curve_, _name_loss(path), error


def _frame(ax: Any, curves: list[np.ndarray]) -> None:
    """Show every start and stop, and leave room above them for the legend."""
    low = min(curve.min() for curve in curves)
    top = max(max(curve[0], _HEADROOM * curve.min()) for curve in curves)
    top = min(top, max(curve.max() for curve in curves))
    if low > 0 and top > _WIDE_BLEND_SPAN * low:
        ax.set(yscale="log", ylim=(low / 1.2, top * (top / low) ** 0.6))
    elif top > low:
        ax.set_ylim(low - 0.05 * (top - low), top + 0.6 * (top - low))
