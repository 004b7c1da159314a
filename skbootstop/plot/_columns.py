"""What each column does: its importance and its effect."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._tasks._scores import Scoring
from .._utils.rows import is_missing
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from .._utils.validation import check_integer
from ..inspection._effects import ColumnEffect, column_effect
from ..inspection._fitted import Fitted, find_ensemble
from ..inspection._importance import default_scoring, oob_permutation_importance
from ._display import (
    BLACK,
    BLUE,
    COLOURS,
    GREY,
    SKY,
    Display,
    add_legend,
    name_class,
    name_output,
    shorten,
)

_SCORE_NAMES = {"r2": "R²", "roc_auc": "AUC"}
_MOST_LABELS, _MOST_DOTS = 15, 10
_LETTERS_ACROSS = 36  # of labels that fit side by side
_TAIL = 0.02  # the share of the rows at each end that the view leaves out
_LEAST_GAPS = 0.02  # the share of rows that a bar for missing values needs


class ImportanceDisplay(Display):
    """A bar for each column's importance, with its interval and a dot for each shuffle.

    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    importances : ndarray of shape (n_features, n_repeats)
        The fall in the score at each shuffle.
    feature_names : sequence of str, default=None
        The columns' names. None numbers them from ``x0``.
    label : str, default="Fall in the score"
        What the horizontal axis measures.
    interval : tuple of ndarray, default=None
        The lower and the upper bound of each importance.
    noun : str, default="column"
        What is shuffled.
    sets : ndarray of shape (n_features,), default=None
        Columns with the same number here were shuffled together, and get one bar.
    """

    importances: np.ndarray
    feature_names: Sequence[str] | None = None
    label: str = "Fall in the score"
    interval: tuple[np.ndarray, np.ndarray] | None = None
    noun: str = "column"
    sets: np.ndarray | None = None

    @classmethod
    @borrows_docs(oob_permutation_importance, Display.plot)
    def from_estimator(
        cls,
        estimator: Learner,
        X: TableLike,
        y: ArrayLike,
        *,
        scoring: Scoring | None = None,
        n_repeats: int = 5,
        columns: Mapping[Hashable, Any] | None = None,
        confidence_level: float = 0.95,
        pos_label: Any = None,
        random_state: Seed = None,
        feature_names: Sequence[str] | None = None,
        max_features: int | None = 20,
        ax: Any = None,
    ) -> Self:
        """Draw :func:`~skbootstop.inspection.oob_permutation_importance`.

        Parameters
        ----------
        estimator : estimator
            A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
        %(X y)s
        scoring : str or callable, default=None
            One scorer. None is that function's default.
        %(n_repeats columns confidence_level pos_label random_state)s
        feature_names : sequence of str, default=None
            The columns' names. None takes those of a frame, or of `columns`.
        max_features : int or None, default=20
            Draw only this many of the most important columns. None draws all.
        %(ax)s
        """
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"A plot shows one scorer; got scoring={scoring!r}.")
        result: Any = oob_permutation_importance(
            estimator,
            X,
            y,
            scoring=scoring,
            n_repeats=n_repeats,
            columns=columns,
            confidence_level=confidence_level,
            pos_label=pos_label,
            random_state=random_state,
        )
        return cls(
            importances=result.importances,
            feature_names=result.names if feature_names is None else feature_names,
            label=describe_fall(find_ensemble(estimator).focused(pos_label), scoring),
            interval=(result.low, result.high),
            noun="column" if columns is None else "set",
            sets=result.sets,
        ).plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int | None = 20) -> Self:
        """Draw the bars, with the most important column at the top.

        Parameters
        ----------
        %(ax max_features)s
        """
        if max_features is not None:
            check_integer(max_features, "max_features", minimum=1)
        n_features = len(self.importances)
        names = [f"x{column}" for column in range(n_features)]
        if self.feature_names is not None:
            names = list(map(str, self.feature_names))
        if len(names) != n_features:
            raise ValueError(
                f"feature_names has {len(names)} names for {n_features} columns."
            )
        return self._plot(ax, names, max_features)

    def _draw(self, ax: Any, names: list[str], max_features: int | None) -> None:
        n_features, n_repeats = self.importances.shape
        sets = np.arange(n_features) if self.sets is None else np.asarray(self.sets)
        ranking = rank_sets(self.importances, sets)
        order = [columns[0] for columns in ranking[:max_features]]
        shown, places = self.importances[order], np.arange(len(order))

        ax.barh(places, shown.mean(axis=1), color=SKY, label="Mean")
        dots = shown.ravel(), places.repeat(n_repeats)
        ax.plot(*dots, ".", color=BLACK, markersize=4, label="One repeat")
        if self.interval is not None:
            low, high = (np.asarray(bound)[order] for bound in self.interval)
            ax.hlines(places, low, high, color=BLUE, linewidth=1.5, label="Interval")
        ax.axvline(0, color=GREY, linewidth=1)
        ax.set_yticks(places, [_name_set(names, own) for own in ranking[:max_features]])
        ax.set_ylim(len(order) - 0.4, -0.6)
        ax.set_xlabel(f"{self.label}\nwhen the {self.noun} is shuffled")
        if len(order) < len(ranking):
            nouns = f"{self.noun}s" + " and sets" * (len(ranking) < n_features)
            ax.set_ylabel(f"The top {len(order)} of {len(ranking)} {nouns}")
        ax.legend(fontsize="small", loc="lower right")


def rank_sets(importances: np.ndarray, sets: np.ndarray) -> list[np.ndarray]:
    """Return the columns of each set, with the most important set first."""
    order = np.argsort(-importances.mean(axis=1), kind="stable")
    return [np.flatnonzero(sets == each) for each in dict.fromkeys(sets[order])]


def _name_set(names: list[str], columns: np.ndarray) -> str:
    first, n_more = names[columns[0]], len(columns) - 1
    if n_more == 1:
        return f"{shorten(first, 14)} with {shorten(names[columns[1]], 14)}"
    return f"{shorten(first, 18)} with {n_more:,} more" if n_more else shorten(first)


def describe_fall(fitted: Fitted, scoring: Scoring | None) -> str:
    """Say what a shuffle does to a score, and of which target or class."""
    record, scoring = fitted.record, scoring or default_scoring(fitted)
    fall = "Fall in the score"
    if scoring == "loss":
        fall = f"Rise in {record.loss.name.lower()}"
    elif isinstance(scoring, str):
        name = _SCORE_NAMES.get(scoring, scoring.removeprefix("neg_").replace("_", " "))
        fall = f"{'Rise' if scoring.startswith('neg_') else 'Fall'} in {name}"
    subject, *others = record.task.outputs(record.responses[0].shape[1])
    if others:
        subject = record.task.subject()
    elif record.loss.gives_chances:
        subject = f"{record.task.subject() or 'y'} = {subject}"
    return f"{fall} for {shorten(subject, 30)}" if subject else fall


class EffectDisplay(Display, kw_only=False):
    """A column's effect with its band, over a rug of the column's values.

    Use :meth:`from_estimator` to make one. Numbers and dates give a curve, and the
    view leaves out the 2% of rows at each end. Labels give a point and a bar each, for
    the 15 commonest. The effect of a gap stands apart on the right. Of many classes or
    targets, it shows the six that the column moves most.

    Parameters
    ----------
    effect : ColumnEffect
        The result of :func:`~skbootstop.inspection.column_effect`.
    """

    effect: ColumnEffect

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
        %(ax)s
        **options : dict
            ``confidence_level``, ``pos_label`` and ``random_state``.
        """
        return cls(column_effect(estimator, X, column, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        found = self.effect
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
            line.set_label(name_class(found.outputs[output], found.target, 16))
        if len(found.outputs) > 1:
            above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
            add_legend(ax, lines, ncols=3, frameon=False, columnspacing=1, **above)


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
    # The wide band of a few gaps must not flatten the curve.
    has_gap = found.shares[n:].sum() >= _LEAST_GAPS
    seen = np.append(within, values[:, n:, 0] if has_gap else [])
    if np.ptp(seen := seen[~np.isnan(seen)]) > 0:
        ax.set_ylim(seen.min() - 0.12 * np.ptp(seen), seen.max() + 0.05 * np.ptp(seen))
    ax.set_xlim(first - 0.03 * span * is_few, last + 0.03 * span * is_few)
    if has_gap:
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
    names = [spell(label) for label in found.grid[shown]]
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


def spell(label: Any, digits: int = 12) -> str:
    """Write a cell for people."""
    if is_missing(label):
        return "missing"
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    if isinstance(label, np.timedelta64):
        return f"{label / np.timedelta64(1, 'D'):g} days"
    if isinstance(label, float):
        return f"{float(f'{label:.{digits}g}'):.12g}"
    return shorten(str(label), 20)
