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

from .._typing import Learner


def take_snapshot(learner: Learner) -> tuple[Callable[[], Any], int]:
    """Return a picklable function that gives the learner as it is, and its size."""
    if type(learner) in (MLPRegressor, MLPClassifier):
        # Pickling it whole would add a fifth to a small step, and clog workers' pipes.
        layers = learner.coefs_ + learner.intercepts_
        weights = b"".join(layer.tobytes() for layer in layers)
        progress = len(learner.loss_curve_), learner.t_
        return partial(_rewind_mlp, learner, weights, *progress), len(weights)
    buffer = io.BytesIO()
    writer = _Writer(buffer)
    writer.dump(learner)
    return partial(_restore, buffer.getvalue(), writer.local_code), buffer.tell()


def _rewind_mlp(mlp: Learner, weights: bytes, n_iter: int, n_seen: int) -> Any:
    member = copy.deepcopy(mlp)
    flat = np.frombuffer(weights, member.coefs_[0].dtype)
    for layer in member.coefs_ + member.intercepts_:
        layer[...], flat = flat[: layer.size].reshape(layer.shape), flat[layer.size :]
    curve = member.loss_curve_ = member.loss_curve_[:n_iter]
    member.t_, member.loss_, member.best_loss_ = n_seen, curve[-1], min(curve)
    # Its moments belong to a later step. Further training builds a new one.
    vars(member).pop("_optimizer", None)
    return member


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
