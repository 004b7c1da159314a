"""Format 3 spread a fit over an estimator's attributes, and had fewer parameters."""

from inspect import signature

from sklearn.base import BaseEstimator

from .._tables._imputation import TrainingDistribution
from .._utils.typing import Params


class StoredMemory:
    """Becomes a `TrainingDistribution` as it is loaded."""

    def __setstate__(self, state: Params) -> None:
        state["gaussian"] = state.pop("cloud")
        become(self, TrainingDistribution, state)


def become(loaded: object, kind: type, state: Params) -> None:
    """Turn an object that is being unpickled into one of today's class."""
    vars(loaded).update(state)
    loaded.__class__ = kind


def upgrade(estimator: BaseEstimator, state: Params) -> None:
    """Turn a state of format 3 into one of format 4."""
    # The parameters that the package's class has gained since.
    own = next(k for k in type(estimator).__mro__ if k.__module__.startswith("skboot"))
    for name, parameter in signature(own).parameters.items():
        state.setdefault(name, parameter.default)
