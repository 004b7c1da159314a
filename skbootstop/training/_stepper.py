"""The interface between the stopping loop and a learner."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._rows import count_rows, take_params, take_rows
from ._responses import respond
from ._snapshot import take_snapshot

DEFAULT_PATIENCE = 20


class DivergenceError(ValueError):
    """A learner's numbers are no longer finite."""


@dataclass(frozen=True)
class Sample:
    """The whole table, a member's rows in it, and the inputs to predict."""

    X: Any
    y: np.ndarray
    params: dict[str, Any]
    train: np.ndarray
    watched: tuple[Any, ...]

    def in_bag(self) -> tuple[Any, np.ndarray, dict[str, Any]]:
        """Return X, y and the fit parameters of the resample, with its repeats."""
        return (
            take_rows(self.X, self.train),
            self.y[self.train],
            take_params(self.params, self.train, count_rows(self.X)),
        )


class Step(NamedTuple):
    """A member after one iteration."""

    responses: list[np.ndarray]  # one for each watched input
    build: Callable[[], Any]  # picklable; gives the member as a fitted estimator


class Stepper:
    """Teach the wrappers how one kind of learner takes a training step.

    Subclass it, write :meth:`handles` and :meth:`step`, and pass the subclass to
    :func:`register_stepper`. Each member gets an instance of its own, which must
    be picklable, as must the learner.

    Parameters
    ----------
    estimator : estimator
        The member: an unfitted clone, seeded before its first step.
    classes : ndarray or None
        All class labels, or None in regression.

    Attributes
    ----------
    estimator : estimator
        The member, for :meth:`step` to train in place.
    classes : ndarray or None
        All class labels; a resample may miss some.
    iteration : int
        The steps taken so far.
    """

    _snapshot_bytes = 0

    def __init__(self, estimator: Any, classes: np.ndarray | None) -> None:
        self.estimator = estimator
        self.classes = classes
        self.iteration = 0

    @classmethod
    def handles(cls, estimator: Any) -> bool:
        """Tell whether this stepper is the one for a learner.

        Parameters
        ----------
        estimator : estimator
            The wrapper's base.

        Returns
        -------
        bool
            True to claim it.
        """
        raise NotImplementedError

    def check(self, param_names: Collection[str]) -> None:
        """Raise ValueError, before any training, if the learner cannot be stepped.

        Parameters
        ----------
        param_names : collection of str
            The fit parameters that :meth:`step` would be given.
        """

    def step(self, X: Any, y: np.ndarray, **params: Any) -> None:
        """Train ``self.estimator`` for one more iteration.

        Parameters
        ----------
        X : ndarray or sparse matrix of shape (n_drawn, n_features)
            The member's rows, with their repeats; the same on every call.
        y : ndarray of shape (n_drawn,) or (n_drawn, n_targets)
            Their targets.
        **params : dict
            Fit parameters, per-row values resampled with their rows.
        """
        raise NotImplementedError

    def _patience(self) -> int:
        return DEFAULT_PATIENCE

    def _array_checks(self, X: Any) -> dict[str, Any] | None:
        """Return how `check_array` should clean X, or None to leave X untouched."""
        tags = get_tags(self.estimator).input_tags
        return {
            "accept_sparse": "csr",
            "dtype": [np.float64, np.float32],
            "order": "C",
            "ensure_all_finite": "allow-nan" if tags.allow_nan else True,
        }

    def _spawn(self, seed: int) -> "Stepper":
        """Return the stepper of a new member, from this one, which never steps."""
        member = type(self)(self._unfitted_copy(), self.classes)
        member._seed(seed)
        return member

    def _unfitted_copy(self) -> Any:
        return clone(self.estimator)

    def _seed(self, seed: int) -> None:
        seed_params(self.estimator, seed)

    def _block_length(self, wanted: int, spare_bytes: int) -> int:
        """Return how many steps to take at once, given room for their snapshots."""
        if not self._snapshot_bytes:
            return 1
        return max(1, min(wanted, spare_bytes // self._snapshot_bytes))

    def _member(self) -> Any:
        """Return the learner as an estimator that speaks the user's data."""
        return self.estimator

    def _run(self, sample: Sample, n_steps: int) -> Iterator[Step]:
        X, y, params = sample.in_bag()
        for _ in range(n_steps):
            # The rows never change, so the first step's look at them serves all.
            with config_context(assume_finite=self.iteration > 0 or None):
                self.step(X, y, **params)
                self.iteration += 1
                member = self._member()
                responses = [respond(member, x, self.classes) for x in sample.watched]
            build, self._snapshot_bytes = take_snapshot(member)
            yield Step(responses, build)


def seed_params(estimator: Any, seed: Any) -> None:
    """Set every ``random_state`` in an estimator, nested ones included."""
    names = [
        name
        for name in estimator.get_params()
        if name.rpartition("__")[2] == "random_state"
    ]
    estimator.set_params(**dict.fromkeys(names, seed))


def comes_from(estimator: Any, package: str) -> bool:
    """Recognize a learner of an optional package without importing it."""
    return any(
        kind.__module__.partition(".")[0] == package for kind in type(estimator).__mro__
    )


def refuse_own_stopping(estimator: Any, cure: str) -> ValueError:
    """Build the error for a base that would stop itself."""
    return ValueError(
        f"{type(estimator).__name__} has its own early stopping on, which would hold "
        f"out rows and stop by itself. {cure}"
    )


_registry: list[type[Stepper]] = []
_Kind = TypeVar("_Kind", bound=type[Stepper])


def register_stepper(stepper: _Kind) -> _Kind:
    """Let the wrappers use a :class:`Stepper`; it also works as a class decorator.

    The stepper registered last is asked first, so yours can replace a built-in one.

    Parameters
    ----------
    stepper : subclass of Stepper
        The class, not an instance.

    Returns
    -------
    type
        The same class.
    """
    if not (isinstance(stepper, type) and issubclass(stepper, Stepper)):
        raise TypeError(f"stepper must be a subclass of Stepper; got {stepper!r}.")
    _registry.insert(0, stepper)
    return stepper


def make_stepper(estimator: Any, classes: np.ndarray | None) -> Stepper:
    """Return the stepper that trains this learner in place."""
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(
            "A frozen estimator cannot be trained. Pass the estimator itself, without "
            "FrozenEstimator."
        )
    for kind in _registry:
        if kind.handles(estimator):
            return kind(estimator, classes)
    raise ValueError(
        f"{type(estimator).__name__} cannot be trained a step at a time: it has no "
        "partial_fit and is no known booster. Use an iterative learner, or add a "
        "skbootstop.training.Stepper for this one."
    )
