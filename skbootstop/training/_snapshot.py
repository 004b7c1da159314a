"""A cheap copy of a learner, taken after every step.

Replaying to the best iteration would be wrong for a learner that cannot be seeded,
and ``deepcopy`` costs about as much as the step itself.
"""

import io
import pickle
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor


class Snapshot:
    """A learner's pickled state, which restores to an estimator of its own."""

    def __init__(self, learner: Any) -> None:
        buffer = io.BytesIO()
        writer = _Writer(buffer, type(learner) in (MLPRegressor, MLPClassifier))
        writer.dump(learner)
        self._state = buffer.getvalue()
        self._shared = writer.shared
        self.n_bytes = len(self._state)

    def restore(self) -> Any:
        """Return the learner as it was."""
        return _Reader(io.BytesIO(self._state), self._shared).load()


def _look_up(position: int) -> Any:
    """Stand in the pickle for a lookup that `_Reader` supplies."""


class _Writer(pickle.Pickler):
    """Keeps lambdas and notebook classes by reference: pickle cannot name them.

    An MLP's generator and loss history would cost a third of a small step, so the
    first, which no prediction uses, is shared too, and the second is packed.
    """

    def __init__(self, buffer: io.BytesIO, is_mlp: bool) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self._is_mlp = is_mlp
        self.shared: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray:
            return NotImplemented
        is_local_code = isinstance(value, (type, FunctionType)) and (
            "<" in value.__qualname__ or value.__module__ == "__main__"
        )
        if is_local_code or (self._is_mlp and kind is np.random.RandomState):
            self.shared.append(value)
            return _look_up, (len(self.shared) - 1,)
        if kind in (MLPRegressor, MLPClassifier) and hasattr(value, "loss_curve_"):
            make, args, state, *_ = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
            return make, args, state | {"loss_curve_": _Packed(value.loss_curve_)}
        return NotImplemented


class _Packed:
    """Pickles a list of NumPy scalars as one array."""

    def __init__(self, values: list[Any]) -> None:
        self._values = values

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (np.array(self._values),)


class _Reader(pickle.Unpickler):
    def __init__(self, buffer: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(buffer)
        self._shared = shared

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _look_up.__name__):
            return self._shared.__getitem__
        return super().find_class(module, name)
