"""The public way to add a learner, and its adapter to the engine."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from .._tasks import Task
from .._utils.typing import Learner, Params, TableLike
from ._trainer import SoloTrainer, Trainer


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

    def __init__(self, estimator: Learner, classes: np.ndarray | None) -> None:
        self.estimator = estimator
        self.classes = classes
        self.iteration = 0

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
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


class StepperTrainer(SoloTrainer):
    """Runs a user's stepper as a batch of one."""

    def __init__(self, kind: type[Stepper], estimator: Learner, task: Task) -> None:
        self._stepper = kind(estimator, task.labels())
        super().__init__(self._stepper.estimator, task)

    def check(self, param_names: Collection[str]) -> None:
        self._stepper.check(param_names)

    def start(self, seeds: Sequence[int]) -> Trainer:
        trainer = StepperTrainer(type(self._stepper), clone(self.estimator), self.task)
        trainer.seed(*seeds)
        return trainer

    def step(self, X: TableLike, y: np.ndarray, params: Params) -> Learner:
        self._stepper.step(X, y, **params)
        self._stepper.iteration += 1
        return self._stepper.estimator
