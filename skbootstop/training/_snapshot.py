"""A cheap copy of a learner, taken after every step.

Replaying to the best iteration would be wrong for a learner that cannot be seeded,
and ``deepcopy`` costs about as much as the step itself.
"""

import copy
import io
import pickle
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from .._utils.typing import Learner


def take_snapshot(learner: Learner) -> tuple[Callable[[], Any], int]:
    """Return a picklable function that gives the learner as it is, and its size."""
    if type(learner) in (MLPRegressor, MLPClassifier):
        # Pickling it whole would add a fifth to a small step, and clog workers' pipes.
        arrays = [each.copy() for each in learner.coefs_ + learner.intercepts_]
        progress = len(learner.loss_curve_), learner.t_
        size = sum(each.nbytes for each in arrays)
        return partial(_restore_mlp, learner, arrays, *progress), size
    buffer = io.BytesIO()
    writer = _Writer(buffer)
    writer.dump(learner)
    return partial(_restore, buffer.getvalue(), writer.local_code), buffer.tell()


def rewind_mlp(
    mlp: Learner, arrays: list[np.ndarray], losses: list[float], n_seen: int
) -> Learner:
    """Copy a fitted MLP, with other coefficients and intercepts and another past."""
    member = copy.copy(mlp)
    # Its moments belong to another step. Further training builds a new one.
    vars(member).pop("_optimizer", None)
    member.loss_curve_ = []
    member = copy.deepcopy(member)
    for own, given in zip(member.coefs_ + member.intercepts_, arrays, strict=True):
        own[...] = given
    member.loss_curve_, member.t_ = losses, n_seen
    member.loss_, member.best_loss_ = losses[-1], min(losses)
    return member


def _restore_mlp(
    mlp: Learner, arrays: list[np.ndarray], n_iter: int, n_seen: int
) -> Learner:
    return rewind_mlp(mlp, arrays, mlp.loss_curve_[:n_iter], n_seen)


def _restore(state: bytes, local_code: list[Any]) -> Any:
    return _Reader(io.BytesIO(state), local_code).load()


def _local(position: int) -> Any:
    """Stand in the pickle for a lookup that `_Reader` supplies."""


def _is_importable(code: Any) -> bool:
    found: Any = sys.modules.get(code.__module__)
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    is_builtin = code.__module__ == "builtins"
    return is_builtin or (found is code and code.__module__ != "__main__")


class _Writer(pickle.Pickler):
    """Keeps lambdas and notebook classes by reference: pickle cannot name them."""

    def __init__(self, buffer: io.BytesIO) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self.local_code: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (type, FunctionType)) and not _is_importable(value):
            self.local_code.append(value)
            return _local, (len(self.local_code) - 1,)
        return NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, buffer: io.BytesIO, local_code: list[Any]) -> None:
        super().__init__(buffer)
        self._local_code = local_code

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _local.__name__):
            return self._local_code.__getitem__
        return super().find_class(module, name)
