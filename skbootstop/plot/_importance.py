"""The plot of out-of-bag permutation importance."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._oob._scoring import Scoring
from .._utils.docs import borrows_docs
from .._utils.typing import Learner, Seed, TableLike
from .._utils.validation import check_integer
from ..inspection._importance import default_scoring, oob_permutation_importance
from ..inspection._training_data import Fitted, find_ensemble
from ._style import BLACK, BLUE, GREY, SKY, Display, finish, get_axes, shorten

_SCORE_NAMES = {"r2": "R²", "roc_auc": "AUC"}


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

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        *,
        importances: np.ndarray,
        feature_names: Sequence[str] | None = None,
        label: str = "Fall in the score",
        interval: tuple[np.ndarray, np.ndarray] | None = None,
        noun: str = "column",
        sets: np.ndarray | None = None,
    ) -> None:
        self.importances = importances
        self.feature_names = feature_names
        self.label = label
        self.interval = interval
        self.noun = noun
        self.sets = sets

    @classmethod
    @borrows_docs(oob_permutation_importance)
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
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        ImportanceDisplay
            The display, already drawn.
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
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        max_features : int or None, default=20
            Draw only this many of the most important columns. None draws all.

        Returns
        -------
        ImportanceDisplay
            This display.
        """
        if max_features is not None:
            check_integer(max_features, "max_features", minimum=1)
        n_features, n_repeats = self.importances.shape
        names = [f"x{column}" for column in range(n_features)]
        if self.feature_names is not None:
            names = list(map(str, self.feature_names))
        if len(names) != n_features:
            raise ValueError(
                f"feature_names has {len(names)} names for {n_features} columns."
            )
        sets = np.arange(n_features) if self.sets is None else np.asarray(self.sets)
        ranking = rank_sets(self.importances, sets)
        order = [columns[0] for columns in ranking[:max_features]]
        shown, places = self.importances[order], np.arange(len(order))

        ax = get_axes(ax)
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
        return finish(self, ax)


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
