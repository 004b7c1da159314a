"""The fast path of the package's own learners through a cohort.

Members train as a stack, on their distinct rows with counts, and a snapshot is only a
state. The steps are those of ``partial_fit`` on the repeats.
"""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._engine._trainer import Build, MemberData, Step, Trainer, join_runs
from .._tables import Table
from .._tasks import Task
from .._tasks._losses import Loss
from .._utils.notices import hold_notices, notify
from .._utils.rows import check_weights, count_rows, own_copy
from .._utils.typing import Learner, Matrix, Params, TableLike
from ..training._partial_fit import refuse_unknown_params
from ._estimators import (
    BATCH_ROWS,
    BaseLearner,
    ClassLearner,
    NumberLearner,
    encode,
    learn_encoding,
    state_of,
)
from ._method import Bag, Stack, State, make_bag

_FEW_ROWS = 3  # so many may well be wild in the user's own table


class StackTrainer(Trainer):
    """Steps one of the package's own learners."""

    _learners: list[BaseLearner]  # each member's, which knows the member's encoding
    _states: dict[int, Callable[[], State]]
    _stacks: list[tuple[range, Stack]] | None = None

    def __init__(self, estimator: Learner, task: Task) -> None:
        super().__init__(estimator, task)
        estimator._check_params()
        self.patience = estimator._patience()

    @staticmethod
    def handles(estimator: Learner) -> bool:
        """Tell whether this trainer is the one for a learner."""
        # A subclass that trains or predicts in its own way must be called to do so.
        return any(
            isinstance(estimator, base)
            and all(
                getattr(type(estimator), name, None) is getattr(base, name, None)
                for name in ("partial_fit", "predict", "predict_proba")
            )
            for base in (NumberLearner, ClassLearner)
        )

    def check(self, param_names: Collection[str]) -> None:
        self.loss()
        refuse_unknown_params(self.estimator, param_names, {"sample_weight"})

    def min_iter(self, X: TableLike, weights: np.ndarray) -> int:
        return self.estimator._min_iter(_matrix_of(X), weights)

    def loss(self) -> Loss:
        return self.estimator._make_loss(self.task.labels())

    def array_checks(self, X: TableLike) -> None:
        return None

    def batch_size(self, X: TableLike) -> int:
        # Behind a Pipeline this is a guess, and `_prepare` may cut a batch further.
        shape = getattr(X if (matrix := _matrix_of(X)) is None else matrix, "shape", ())
        shape = shape if len(shape) == 2 else (count_rows(X), 1)
        return self.estimator._batch_size(shape, self.loss())

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        if not self.iteration:
            self._learners, self._states = [], {}
        stacks = self._stacks or self._prepare(samples)
        room = self.estimator._kept_bytes * len(samples)
        if sum(stack.n_bytes for _, stack in stacks) <= room:
            self._stacks = stacks
        self.snapshot_bytes = max(stack.snapshot_bytes for _, stack in stacks)
        self.iteration += n_steps
        return join_runs([self._run_stack(*each, n_steps) for each in stacks])

    def _run_stack(self, members: range, stack: Stack, n_steps: int) -> Iterator[Step]:
        for _ in range(n_steps):
            stack.step()
            builds: list[Build] = []
            for q, state in zip(members, stack.snapshot(), strict=True):
                self._states[q] = state
                builds.append(partial(_build, self._learners[q], state, self.seeds[q]))
            yield Step(list(map(stack.targets.respond, stack.outputs())), builds)

    def _prepare(self, samples: Sequence[MemberData]) -> list[tuple[range, Stack]]:
        learner, loss = self.estimator, self.loss()
        bags, stacks = self._fill_bags(samples, loss), []
        can_stack = all(learner._can_stack(bags[0].table, bag.table) for bag in bags)
        size = self.batch_size(bags[0].table) if can_stack else 1
        for start in range(0, len(bags), size):
            part = slice(start, start + size)
            members = range(len(bags))[part]
            if self.iteration == 0:
                states = learner._start(loss, bags[part], self.seeds[part])
            else:
                states = [self._states[q]() for q in members]
            stacks.append((members, learner._stack(states, bags[part])))
        return stacks

    def _fill_bags(self, samples: Sequence[MemberData], loss: Loss) -> list[Bag]:
        """Read each distinct table once: without a Pipeline, all members share one."""
        is_new, bags = not self.iteration, []
        for q, sample in enumerate(samples):
            if q == 0 or sample.X is not samples[q - 1].X:
                # Its parameters are plain values, and cloning costs more than a step.
                learner = copy.copy(self.estimator) if is_new else self._learners[q]
                table, eval_sets = _read_tables(learner, sample, is_new)
                weights = check_weights(sample.params.get("sample_weight"), len(table))
            if is_new:
                self._learners.append(learner)
            drawn = np.bincount(sample.train, minlength=len(table))
            bags.append(make_bag(table, sample.y, drawn, weights, loss, eval_sets))
            loss.check_targets(bags[-1].y)
        return bags

    def __getstate__(self) -> Params:
        # Scaling the rows again costs less than sending them to a worker.
        return vars(self) | {"_stacks": None}


def _matrix_of(X: TableLike) -> "Matrix | None":
    """Return the encoded table, or None if a Pipeline has yet to make the columns."""
    return X.matrix if isinstance(X, Table) else None


def _read_tables(
    learner: BaseLearner, sample: MemberData, is_new: bool
) -> tuple[Table, list[Matrix]]:
    """Encode the training table and the evaluation sets; warn only the first time."""
    with hold_notices() as notices:
        if is_new:
            weights = sample.params.get("sample_weight")
            table = learn_encoding(learner, sample.X, weights, sample.y)
        else:
            table = encode(learner, sample.X)
        tables = [
            table if X is sample.X else encode(learner, X) for X in sample.eval_sets
        ]
    if is_new:  # the first evaluation set holds all of the user's rows
        for notice in _explain(notices, [*tables, table][0], sample):
            notify(notice)
    return table, [each.matrix for each in tables]


def _explain(notices: list[Warning], table: Table, sample: MemberData) -> list[Warning]:
    """Blame a Pipeline's steps if they make just the undrawn rows wild."""
    wild = np.unique(table.wild_rows)
    if not len(wild) or np.isin(wild, sample.train).any():
        return notices
    if len(wild) <= max(_FEW_ROWS, (len(table) - len(set(sample.train))) / 2):
        return notices
    message = (
        "The Pipeline gives columns that hardly vary within a resample and are wild "
        "on the other rows, as more principal components than half the rows do. Those "
        "values are treated as missing. Use fewer components."
    )
    return [ConvergenceWarning(message)]


def _build(learner: BaseLearner, state: Callable[[], State], seed: int) -> BaseLearner:
    """Return the estimator that a plain fit to this state would be."""
    member = copy.copy(learner)
    member._adopt(state())
    member.max_iter, member._is_member = member.n_iter_, True
    if hasattr(member, "random_state"):
        member.random_state = seed
    return member


def respond_each(
    members: Sequence[Learner], X: TableLike, task: Task
) -> Iterable[np.ndarray]:
    """Give each member's response to X, which is as the members take it."""
    # Many rows go to one member at a time, which bounds the memory.
    matrix = _matrix_of(X)
    is_short = matrix is not None and matrix.shape[0] <= BATCH_ROWS
    if not is_short or not StackTrainer.handles(members[0]):
        return (task.respond(member, own_copy(X)) for member in members)
    states = [state_of(member) for member in members]
    outputs = states[0].outputs_of(states, matrix)
    return (
        task.from_working(state.targets.respond(own))
        for state, own in zip(states, outputs, strict=True)
    )
