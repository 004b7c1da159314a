"""skorch networks: one epoch is one iteration."""

import threading
from collections.abc import Collection, Iterator

import numpy as np

from .._rows import take_rows
from .._typing import Learner, Params, TableLike
from ._adapted import AdaptedMember
from ._trainer import (
    MemberStep,
    Sample,
    SoloTrainer,
    comes_from,
    refuse_own_stopping,
)

# torch has one random generator and one thread count for the whole process.
_torch_lock = threading.Lock()


class SkorchTrainer(SoloTrainer):
    """Steps a skorch net on all of its rows, from a seed of its own."""

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return comes_from(estimator, "skorch")

    def check(self, param_names: Collection[str]) -> None:
        if "sample_weight" in param_names:
            raise ValueError(
                "skorch nets do not take sample_weight: it would go to the module's "
                "forward. Leave it out, or use a base that takes it."
            )
        for entry in self.estimator.callbacks or ():
            callback = entry[1] if isinstance(entry, tuple) else entry
            if type(callback).__name__ == "EarlyStopping":
                raise refuse_own_stopping(self.estimator, "Remove that callback.")
            if type(callback).__name__ == "LRScheduler":
                raise ValueError(
                    "skorch's LRScheduler starts over each time training resumes, so "
                    "its rates would be wrong. Remove it, and use a fixed rate."
                )

    def step(self, X: TableLike, y: np.ndarray, params: Params) -> Learner:
        if self.iteration == 0:
            self._initialize(X)
        net, X, y = self.estimator, self._member().cast(X), self._encode(y)
        # What partial_fit does, except that it would swallow Ctrl-C.
        net.notify("on_train_begin", X=X, y=y)
        net.fit_loop(X, y, epochs=1, **params)
        net.notify("on_train_end", X=X, y=y)
        return self._member()

    def run_member(self, sample: Sample, n_steps: int) -> Iterator[MemberStep]:
        import torch

        steps = super().run_member(sample, n_steps)
        for _ in range(n_steps):
            # Around the predictions too: a data loader draws from the generator.
            with _torch_lock, torch.random.fork_rng(devices=[]):
                n_threads = torch.get_num_threads()
                torch.set_num_threads(1)
                try:
                    torch.manual_seed(self._first_seed + self.iteration)
                    step = next(steps)
                finally:
                    torch.set_num_threads(n_threads)
            yield step

    def _initialize(self, X: TableLike) -> None:
        import torch

        net = self.estimator
        net.set_params(train_split=None, verbose=0)
        net.initialize()
        double = next(net.module_.parameters()).dtype == torch.float64
        self._float = np.float64 if double else np.float32
        embeds = any(isinstance(m, torch.nn.Embedding) for m in net.module_.modules())
        holds_indices = embeds and np.asarray(X).dtype.kind in "iu"
        self._input_type = np.int64 if holds_indices else self._float
        if self.classes is None:
            first_rows = self._member().cast(take_rows(X, np.zeros(2, dtype=np.intp)))
            self._output_shape = net.predict(first_rows).shape[1:]

    def _encode(self, y: np.ndarray) -> np.ndarray:
        if self.classes is not None:
            codes = np.searchsorted(self.classes, y)
            is_binary_net = hasattr(self.estimator, "threshold")
            return codes.astype(self._float if is_binary_net else np.int64)
        if np.prod(self._output_shape) != y[0].size:
            raise ValueError(
                f"The module's output has shape {self._output_shape} a row, but y has "
                f"{y[0].size} target(s). It needs one output a target."
            )
        return y.reshape(len(y), *self._output_shape).astype(self._float)

    def array_checks(self, X: TableLike) -> Params:
        return {"accept_sparse": "csr", "allow_nd": True}

    def seed(self, seed: int) -> None:
        self._first_seed = seed

    def _member(self) -> AdaptedMember:
        return AdaptedMember(self.estimator, self.classes, self._input_type)
