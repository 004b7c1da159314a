"""A cheap copy of a learner, taken after every step.

Replaying to the best iteration would be wrong for a learner that cannot be seeded,
and ``deepcopy`` costs about as much as the step itself.
"""

import io
import pickle
from types import FunctionType
from typing import Any


class Snapshot:
    """A learner's pickled state, which restores to an independent estimator."""

    def __init__(self, learner: Any) -> None:
        buffer = io.BytesIO()
        writer = _Writer(buffer)
        writer.dump(learner)
        self._state = buffer.getvalue()
        self._local_code = writer.local_code
        self.n_bytes = len(self._state)

    def restore(self) -> Any:
        """Return the learner as it was."""
        return _Reader(io.BytesIO(self._state), self._local_code).load()


def _local(position: int) -> Any:
    """Stand in the pickle for a lookup that `_Reader` supplies."""


class _Writer(pickle.Pickler):
    """Keeps lambdas and notebook classes by reference: pickle cannot name them."""

    def __init__(self, buffer: io.BytesIO) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self.local_code: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (type, FunctionType)) and (
            "<" in value.__qualname__ or value.__module__ == "__main__"
        ):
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
