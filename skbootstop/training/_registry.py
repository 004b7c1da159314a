"""Which trainer serves which learner."""

from typing import TypeVar

from sklearn.frozen import FrozenEstimator

from .._tasks import Task
from .._utils.typing import Learner
from ._requests import share_requests
from ._stepper import Stepper, StepperTrainer
from ._trainer import Trainer

_kinds: list[type[Trainer | Stepper]] = []
_Kind = TypeVar("_Kind", bound=type[Stepper])


def register_trainer(kind: type[Trainer]) -> None:
    """Add one of the package's own trainers, ahead of those added before it."""
    _kinds.insert(0, kind)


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
    _kinds.insert(0, stepper)
    return stepper


def make_trainer(estimator: Learner, task: Task) -> Trainer:
    """Return the trainer that starts the members. The learner must be a clone."""
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(
            "A frozen estimator cannot be trained. Pass the estimator itself, without "
            "FrozenEstimator."
        )
    share_requests(estimator)
    for kind in _kinds:
        if not kind.handles(estimator):
            continue
        if issubclass(kind, Stepper):
            return StepperTrainer(kind, estimator, task)
        return kind(estimator, task)
    raise ValueError(
        f"{type(estimator).__name__} cannot be trained a step at a time: it has no "
        "partial_fit and is no known booster. Use an iterative learner, or add a "
        "skbootstop.training.Stepper for this one."
    )
