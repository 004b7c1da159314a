"""The fast path of the package's own learners through a cohort.

Members train as a stack, on their distinct rows with counts, and a snapshot is only a
state. The steps are those of ``partial_fit`` on the repeats.
"""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import numpy as np

from .._losses import Loss
from .._rows import check_weights
from .._tables import Encoded, encode_new, read_cells
from .._typing import Learner, Params, TableLike
from ..training._partial_fit import PartialFitTrainer
from ..training._trainer import Sample, Step, Trainer
from ._base import (
    BaseLearner,
    encode_again,
    fitted_copy,
    loss_of,
    method_of,
    read_table,
)
from ._method import Stack, State, make_bag
from ._targets import Targets, stack_targets

# A stack is kept between blocks only while it holds this little for each member.
_KEPT_BYTES = 2**22


class _AsksTheLearner(Trainer):
    """Answers from the learner's own parameters."""

    def check(self, param_names: Collection[str]) -> None:
        method_of(self.estimator)
        self.loss()

    def patience(self) -> int:
        return method_of(self.estimator).patience()

    def loss(self) -> Loss:
        return loss_of(self.estimator, self.classes)

    def array_checks(self, X: TableLike) -> Params | None:
        return None


class SubclassTrainer(_AsksTheLearner, PartialFitTrainer):
    """Calls ``partial_fit``, since a subclass may train or predict in its own way."""

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return isinstance(estimator, BaseLearner)

    def check(self, param_names: Collection[str]) -> None:
        super().check(param_names)
        if set(param_names) - {"sample_weight"}:
            PartialFitTrainer.check(self, param_names)

    def array_checks(self, X: TableLike) -> Params | None:
        """Hand on numbers as an array, and anything else as it is."""
        cells = read_cells(X)
        if cells.texts or cells.time_kinds or np.isnan(cells.numbers.sum()):
            return None
        return {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}

    def seed(self, seed: int) -> None:
        self.estimator.random_state = seed


class StackTrainer(_AsksTheLearner):
    """Steps the method of a learner that the package itself defines."""

    _seeds: Sequence[int]
    _state_of: Callable[[int], State]
    _stack: tuple[Stack, Targets] | None = None

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        is_ours = type(estimator).__module__.partition(".")[0] == "skbootstop"
        return is_ours and isinstance(estimator, BaseLearner)

    def check(self, param_names: Collection[str]) -> None:
        super().check(param_names)
        if unknown := sorted(set(param_names) - {"sample_weight"}):
            raise ValueError(
                f"{type(self.estimator).__name__}.partial_fit does not take "
                f"{', '.join(unknown)}. Leave it out, or use a base that does."
            )

    def encode(self, X: TableLike, weights: np.ndarray) -> TableLike:
        return encode_new(
            read_cells(X), weights, self.estimator.wild_cells == "missing"
        )

    def batch_size(self, X: TableLike) -> int:
        # Behind a Pipeline, each member has a table of its own.
        if not isinstance(X, Encoded):
            return 1
        return method_of(self.estimator).batch_size(X.matrix, self.loss())

    def start(self, seeds: Sequence[int]) -> Trainer:
        # Its parameters are plain values, and cloning costs more than a step.
        batch = StackTrainer(copy.copy(self.estimator), self.classes)
        batch._seeds = seeds
        return batch

    def run(self, samples: Sequence[Sample], n_steps: int) -> Iterator[Step]:
        stack, targets = self._stack or self._prepare(samples)
        if stack.n_bytes <= _KEPT_BYTES * len(samples):
            self._stack = stack, targets
        self.snapshot_bytes = stack.snapshot_bytes
        for _ in range(n_steps):
            stack.step()
            self.iteration += 1
            self._state_of = stack.snapshot()
            yield Step(
                [targets.respond(outputs) for outputs in stack.outputs()],
                [
                    partial(_build, self.estimator, self._state_of, q, seed)
                    for q, seed in enumerate(self._seeds)
                ],
            )

    def _prepare(self, samples: Sequence[Sample]) -> tuple[Stack, Targets]:
        learner, first, is_new = self.estimator, samples[0], self.iteration == 0
        method, loss = method_of(learner), self.loss()
        given = first.params.get("sample_weight")
        table, _ = read_table(learner, first.X, is_new, given)
        weights, bags = check_weights(given, len(table)), []
        for sample in samples:
            drawn = np.bincount(sample.train, minlength=len(table))
            bags.append(make_bag(table.matrix, sample.y, drawn, weights, loss))
            loss.check_targets(bags[-1].y)
        if is_new:
            states = method.start(loss, bags, self._seeds)
        else:
            states = [self._state_of(q) for q in range(len(bags))]
        watched = [
            (table if X is first.X else encode_again(learner, X)).matrix
            for X in first.watched
        ]
        targets = stack_targets([state.targets for state in states])
        return method.stack(states, bags, watched), targets

    def __getstate__(self) -> Params:
        # Scaling the rows again costs less than sending them to a worker.
        return vars(self) | {"_stack": None}


def _build(
    learner: BaseLearner, state_of: Callable[[int], State], position: int, seed: int
) -> BaseLearner:
    return fitted_copy(learner, state_of(position), seed)
