"""skorch networks: one epoch is one iteration."""

import threading
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from sklearn.base import clone

from .._engine._trainer import MemberData, SoloTrainer, Step, refuse_own_stopping
from .._oob._members import AdaptedMember, portable, take_snapshot
from .._utils.rows import take_rows
from .._utils.typing import Learner, Params, TableLike
from ._partial_fit import ABSOLUTE

# torch has one random generator and one thread count for the whole process.
_torch_lock = threading.Lock()


class SkorchTrainer(SoloTrainer):
    """Steps a skorch net on all of its rows, as one ``fit`` from its seed would."""

    _input_type: type | None = None
    _generator: np.ndarray | None = None  # torch's, as the last epoch left it

    def check(self, param_names: Collection[str]) -> None:
        if "sample_weight" in param_names:
            raise ValueError(
                "skorch nets do not take sample_weight: it would go to the module's "
                "forward. Leave it out, or use a base that takes it."
            )
        net = clone(self.estimator)
        if net.callbacks != "disable":
            # Only then have settings such as callbacks__name__load_best reached them.
            _check_callbacks(net.initialize_callbacks())

    def matching_scorer(self) -> str | None:
        from torch.nn import L1Loss

        criterion = self.estimator.criterion
        kind = criterion if isinstance(criterion, type) else type(criterion)
        return ABSOLUTE if issubclass(kind, L1Loss) else None

    def step(self, X: TableLike, y: np.ndarray, params: Params) -> Learner:
        import torch

        net = self.estimator
        if self._generator is None:
            torch.manual_seed(self._first_seed)
            self._begin(X, y)
        else:
            torch.set_rng_state(torch.tensor(self._generator))
        X, y = self._member(net).cast(X), self._encode(y)
        # Not partial_fit, which would begin training again and swallow Ctrl-C.
        net.fit_loop(X, y, epochs=1, **params)
        self._generator = torch.get_rng_state().numpy()
        member = self._member(net)
        if _acts_at_the_end(net):
            member = take_snapshot(member)[0]()
            member.estimator.notify("on_train_end", X=X, y=y)
        return member

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        import torch

        steps = super().run(samples, n_steps)
        for _ in range(n_steps):
            # Around the predictions too: a data loader draws from the generator.
            with _torch_lock, torch.random.fork_rng(devices=[]):
                n_threads = torch.get_num_threads()
                torch.set_num_threads(1)
                try:
                    step = next(steps)
                finally:
                    torch.set_num_threads(n_threads)
            yield step

    def _begin(self, X: TableLike, y: np.ndarray) -> None:
        import torch

        net = self.estimator
        net.set_params(train_split=None, verbose=0)
        net.initialize()
        double = next(net.module_.parameters()).dtype == torch.float64
        self._float = np.float64 if double else np.float32
        embeds = any(isinstance(m, torch.nn.Embedding) for m in net.module_.modules())
        holds_indices = embeds and np.asarray(X).dtype.kind in "iu"
        self._input_type = np.int64 if holds_indices else self._float
        # A callback may build the module anew, so its output is measured afterwards.
        self._output_shape = (y[0].size,)
        X = self._member(net).cast(X)
        net.notify("on_train_begin", X=X, y=self._encode(y))
        if self.task.labels() is None:
            with torch.random.fork_rng(devices=[]):
                first_rows = take_rows(X, np.zeros(2, dtype=np.intp))
                self._output_shape = net.predict(first_rows).shape[1:]

    def _encode(self, y: np.ndarray) -> np.ndarray:
        if (labels := self.task.labels()) is not None:
            codes = np.searchsorted(labels, y)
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

    def _member(self, net: Learner) -> AdaptedMember:
        return AdaptedMember(net, self.task.labels(), self._input_type)

    def __getstate__(self) -> Params:
        return vars(self) | {"estimator": portable(self.estimator)}


def _check_callbacks(net: Learner) -> None:
    from skorch import callbacks as kinds

    def has(*wanted: type) -> bool:
        return any(isinstance(each, wanted) for _, each in net.callbacks_)

    if has(kinds.EarlyStopping):
        raise refuse_own_stopping(net, "Remove the EarlyStopping callback.")
    if has(kinds.LRScheduler):
        raise ValueError(
            "skorch's LRScheduler plans its rates for a run of known length, and the "
            "stop is not known beforehand. Remove it, and use a fixed rate."
        )
    if any(getattr(each, "load_best", False) for _, each in net.callbacks_):
        raise ValueError(
            "A Checkpoint with load_best=True would load one member's file into all "
            "the others. Remove it: the wrapper keeps the best iteration itself."
        )
    if has(kinds.LoadInitState) and has(kinds.Checkpoint, kinds.TrainEndCheckpoint):
        raise ValueError(
            "LoadInitState would start a member from the checkpoint that another has "
            "written. Remove one of the two callbacks."
        )
    for _, each in net.callbacks_:
        if str(monitor := getattr(each, "monitor", None)).startswith("valid_"):
            raise ValueError(
                f"{type(each).__name__} watches {monitor!r}, but a member has no "
                "validation split. Remove it: the wrapper keeps the best iteration."
            )


def _acts_at_the_end(net: Learner) -> bool:
    """Tell whether the end of training may change the net, or write it out."""
    from skorch import NeuralNet, callbacks

    idle = (NeuralNet, callbacks.Callback, callbacks.EpochScoring)
    hooks = [kind.on_train_end for kind in idle]
    parts = (net, *(each for _, each in net.callbacks_))
    return any(type(each).on_train_end not in hooks for each in parts)
