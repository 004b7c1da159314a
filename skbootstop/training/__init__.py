"""How each kind of learner takes one training step, and how users add a kind."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn import compose, ensemble, linear_model, neural_network, pipeline

from .._engine._trainer import SoloTrainer, register_trainer
from .._tasks import Task
from .._utils.typing import Learner, Params, TableLike
from ._boosting import GradientBoostingTrainer, HistBoostingTrainer
from ._composite import PipelineTrainer, TargetTrainer
from ._foreign_boosting import LightGBMTrainer, XGBoostTrainer
from ._mlp import MLPTrainer
from ._partial_fit import PartialFitTrainer, SGDTrainer
from ._skorch import SkorchTrainer

__all__ = ["Stepper", "register_stepper"]


def _derives_from(*kinds: type) -> Callable[[Learner], bool]:
    return lambda learner: isinstance(learner, kinds)


def _is_exactly(*kinds: type) -> Callable[[Learner], bool]:
    return lambda learner: type(learner) in kinds


def _comes_from(package: str) -> Callable[[Learner], bool]:
    """Recognize a learner of an optional package without importing it."""
    return lambda learner: any(
        kind.__module__.partition(".")[0] == package for kind in type(learner).__mro__
    )


_MLPS = neural_network.MLPRegressor, neural_network.MLPClassifier
_SGDS = linear_model.SGDRegressor, linear_model.SGDClassifier
_BOOSTERS = ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier
_HIST = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier

# On the class, so that `check` can say why an instance hides the method.
register_trainer(lambda each: hasattr(type(each), "partial_fit"), PartialFitTrainer)
register_trainer(_is_exactly(*_MLPS), MLPTrainer)
register_trainer(_is_exactly(*_SGDS), SGDTrainer)
register_trainer(_comes_from("skorch"), SkorchTrainer)
register_trainer(_derives_from(*_BOOSTERS), GradientBoostingTrainer)
register_trainer(_derives_from(*_HIST), HistBoostingTrainer)
register_trainer(_comes_from("lightgbm"), LightGBMTrainer)
register_trainer(_comes_from("xgboost"), XGBoostTrainer)
register_trainer(_derives_from(pipeline.Pipeline), PipelineTrainer)
register_trainer(_derives_from(compose.TransformedTargetRegressor), TargetTrainer)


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


class _StepperTrainer(SoloTrainer):
    """Trains each member with an instance of a user's stepper."""

    def __init__(self, kind: type[Stepper], estimator: Learner, task: Task) -> None:
        super().__init__(estimator, task)
        self._kind = kind

    def check(self, param_names: Collection[str]) -> None:
        self._kind(self.estimator, self.task.labels()).check(param_names)

    def seed(self, seed: int) -> None:
        self._stepper = self._kind(self.estimator, self.task.labels())
        self.estimator = self._stepper.estimator
        super().seed(seed)

    def step(self, X: TableLike, y: np.ndarray, params: Params) -> Learner:
        self._stepper.step(X, y, **params)
        self._stepper.iteration += 1
        return self._stepper.estimator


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
    register_trainer(stepper.handles, partial(_StepperTrainer, stepper))
    return stepper
