"""The plot of one column's effect."""

from collections.abc import Hashable
from itertools import cycle
from typing import Any, Self

import numpy as np

from .._utils.rows import is_missing
from .._utils.typing import Learner, TableLike
from ..inspection._effects import ColumnEffect, column_effect
from ._curves import COLOURS
from ._style import BLACK, GREY, Display, add_legend, finish, get_axes, shorten
from ._subject import name_output

_MOST_LABELS, _MOST_DOTS = 15, 10
_LETTERS_ACROSS = 36  # of labels that fit side by side
_TAIL = 0.02  # the share of the rows at each end that the view leaves out


class EffectDisplay(Display):
    """A column's effect with its band, over a rug of the column's values.

    Use :meth:`from_estimator` to make one. Numbers and dates give a curve, and the
    view leaves out the 2% of rows at each end. Labels give a point and a bar each, for
    the 15 commonest. The effect of a gap stands apart on the right.

    Parameters
    ----------
    effect : ColumnEffect
        The result of :func:`~skbootstop.inspection.column_effect`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, effect: ColumnEffect) -> None:
        self.effect = effect

    @classmethod
    def from_estimator(
        cls,
        estimator: Learner,
        X: TableLike,
        column: Hashable,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Draw :func:`~skbootstop.inspection.column_effect`.

        Parameters
        ----------
        estimator : estimator
            A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The training inputs.
        column : str or int
            The column's name or position.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **options : dict
            ``confidence_level``, ``pos_label`` and ``random_state``.

        Returns
        -------
        EffectDisplay
            The display, already drawn.
        """
        return cls(column_effect(estimator, X, column, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the effect, for the six classes or targets that it moves most.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        EffectDisplay
            This display.
        """
        ax, found = get_axes(ax), self.effect
        values = np.array([found.effect, found.low, found.high])
        values = values.reshape(3, len(found.grid), -1).T  # by output and grid value
        sizes = np.square(values[..., 0]) @ found.shares
        shown = np.sort(np.argsort(-sizes, kind="stable")[: len(COLOURS)])
        ax.axhline(0, color=GREY, linewidth=0.8)
        moved = name_output(found.scale.lower(), found.target, found.outputs)
        moved = moved.replace(" of ", "\nof ", 1)
        ax.set(xlabel=found.column, ylabel=f"Effect on the {moved}")
        is_curve = found.rug is not None and len(np.unique(found.rug)) > 2
        lines = (_draw_curves if is_curve else _draw_labels)(ax, found, values[shown])
        for line, output in zip(lines, shown, strict=True):
            line.set_label(shorten(found.outputs[output], 16))
        if len(found.outputs) > 1:
            above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
            add_legend(ax, lines, ncols=3, frameon=False, columnspacing=1, **above)
        return finish(self, ax)


def _draw_curves(ax: Any, found: ColumnEffect, values: np.ndarray) -> list[Any]:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

    grid, rug = found.grid, np.asarray(found.rug)
    if grid.dtype.kind == "M":
        grid, rug = date2num(grid), date2num(rug)
        ax.xaxis_date()
        ax.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
    elif grid.dtype.kind == "m":
        grid, rug = grid / np.timedelta64(1, "D"), rug / np.timedelta64(1, "D")
        ax.set_xlabel(f"{found.column} (days)")
    n = int(np.count_nonzero(~np.isnan(grid)))
    is_few, x, lines = n <= _MOST_DOTS, grid[:n], []
    for (effect, low, high), colour in zip(
        values[:, :n].swapaxes(1, 2), cycle(COLOURS)
    ):
        lines += ax.plot(x, effect, color=colour, marker="o" * is_few, markersize=4)
        if not np.isnan(low).all():
            ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    below = ax.get_xaxis_transform()
    ax.plot(rug, np.full(len(rug), 0.02), "|", color=BLACK, alpha=0.4, transform=below)

    first, last = np.quantile(rug, [_TAIL, 1 - _TAIL], method="nearest")
    if is_few or first == last:
        first, last = x[0], x[-1]
    span, edges = last - first, values[:, :n].swapaxes(1, 2).reshape(-1, n)
    within = [np.interp(x.clip(first, last), x, edge) for edge in edges]
    seen = np.append(within, values[:, n:])
    if np.ptp(seen := seen[~np.isnan(seen)]) > 0:
        ax.set_ylim(seen.min() - 0.12 * np.ptp(seen), seen.max() + 0.05 * np.ptp(seen))
    ax.set_xlim(first - 0.03 * span * is_few, last + 0.03 * span * is_few)
    if n < len(grid):
        # On axes of its own, so that no tick or tail of the curve runs under it.
        side = ax.inset_axes([1.03, 0, 0.1, 1], sharey=ax)
        side.tick_params(left=False, labelleft=False)
        side.spines[["left", "top", "right"]].set_visible(False)
        side.axhline(0, color=GREY, linewidth=0.8)
        _draw_points(side, ["missing"], values[:, n:])
        side.tick_params(axis="x", pad=16)  # below the last number, which it would hit
    return lines


def _draw_labels(ax: Any, found: ColumnEffect, values: np.ndarray) -> list[Any]:
    shown = np.sort(np.argsort(-found.shares, kind="stable")[:_MOST_LABELS])
    if len(shown) < len(found.grid):
        ax.set_xlabel(f"{found.column} (the {len(shown)} commonest)")
    names = [_spell(label) for label in found.grid[shown]]
    # The rug of labels: a bar for each one's share of the rows.
    heights = 0.08 * found.shares[shown] / found.shares.max()
    below = ax.get_xaxis_transform()
    ax.bar(range(len(shown)), heights, 0.5, color=GREY, alpha=0.4, transform=below)
    ax.margins(y=0.15)
    return _draw_points(ax, names, values[:, shown])


def _draw_points(ax: Any, names: list[str], values: np.ndarray) -> list[Any]:
    lines, places = [], np.arange(len(names))
    shifts = 0.6 * ((np.arange(len(values)) + 0.5) / len(values) - 0.5)
    for each, shift, colour in zip(values, shifts, cycle(COLOURS)):
        if not np.isnan(each[:, 1]).all():
            ax.vlines(places + shift, each[:, 1], each[:, 2], color=colour, alpha=0.6)
        lines += ax.plot(places + shift, each[:, 0], "o", color=colour, markersize=5)
    ax.set_xticks(places, names)
    if len(names) * max(map(len, names)) > _LETTERS_ACROSS:
        ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(names) - 0.5)
    return lines


def _spell(label: Any) -> str:
    if is_missing(label):
        return "missing"
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    if isinstance(label, np.timedelta64):
        return f"{label / np.timedelta64(1, 'D'):g} days"
    return f"{label:.12g}" if isinstance(label, float) else shorten(str(label), 20)
