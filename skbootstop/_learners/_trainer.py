"""The fast path of the package's own learners through a cohort.

Members train as a stack, on their distinct rows with counts, and a snapshot is only a
state. The steps are those of ``partial_fit`` on the repeats.
"""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._engine._trainer import (
    Build,
    MemberData,
    Step,
    Trainer,
    seed_params,
    side_by_side,
)
from .._tables import Table, read_cells
from .._tasks import Task
from .._tasks._losses import Loss
from .._utils.notices import hold_notices, notify
from .._utils.rows import count_rows, own_copy
from .._utils.typing import Learner, Params, TableLike
from ..training._partial_fit import PartialFitTrainer
from ._estimators import (
    BATCH_ROWS,
    BaseLearner,
    encode_again,
    fitted_copy,
    loss_of,
    method_of,
    read_table,
    state_of,
)
from ._method import Bag, Method, Stack, State, Targets, make_bag, stack_targets

_FEW_ROWS = 3  # so many may well be wild in the user's own table


class _AsksTheLearner(Trainer):
    """Answers from the learner's own parameters."""

    @cached_property
    def _method(self) -> Method:
        return method_of(self.estimator)

    def check(self, param_names: Collection[str]) -> None:
        method_of(self.estimator)
        self.loss()

    def patience(self) -> int:
        return self._method.patience()

    def loss(self) -> Loss:
        return loss_of(self.estimator, self.task)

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
        return {
            "accept_sparse": "csr",
            "dtype": np.float64,
            "order": "C",
            "ensure_all_finite": "allow-nan",
        }

    def seed(self, seed: int) -> None:
        seed_params(self.estimator, seed)


class StackTrainer(_AsksTheLearner):
    """Steps the method of a learner that the package itself defines."""

    _seeds: Sequence[int]
    _learners: list[BaseLearner]  # each member's, which knows the member's encoding
    _states: dict[int, Callable[[], State]]
    _stacks: list[tuple[range, Stack, Targets]] | None = None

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

    def batch_size(self, X: TableLike) -> int:
        # Behind a Pipeline this is a guess, and `_prepare` may cut a batch further.
        shape = getattr(X.matrix if isinstance(X, Table) else X, "shape", ())
        shape = shape if len(shape) == 2 else (count_rows(X), 1)
        return self._method.batch_size(shape, self.loss())

    def start(self, seeds: Sequence[int]) -> Trainer:
        batch = StackTrainer(self.estimator, self.task)
        batch._method = self._method
        batch._seeds, batch._learners, batch._states = seeds, [], {}
        return batch

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        stacks = self._stacks or self._prepare(samples)
        room = self._method.kept_bytes * len(samples)
        if sum(stack.n_bytes for _, stack, _ in stacks) <= room:
            self._stacks = stacks
        self.snapshot_bytes = max(stack.snapshot_bytes for _, stack, _ in stacks)
        self.iteration += n_steps
        return side_by_side([self._run_stack(*each, n_steps) for each in stacks])

    def _run_stack(
        self, members: range, stack: Stack, targets: Targets, n_steps: int
    ) -> Iterator[Step]:
        for _ in range(n_steps):
            stack.step()
            state_of = stack.snapshot()
            builds: list[Build] = []
            for position, q in enumerate(members):
                self._states[q] = state = partial(state_of, position)
                builds.append(partial(_build, self._learners[q], state, self._seeds[q]))
            yield Step(list(map(targets.respond, stack.outputs())), builds)

    def _prepare(
        self, samples: Sequence[MemberData]
    ) -> list[tuple[range, Stack, Targets]]:
        method, loss = self._method, self.loss()
        bags, stacks = self._fill_bags(samples, loss), []
        size = self.batch_size(bags[0].table) if method.can_stack(bags) else 1
        for start in range(0, len(bags), size):
            part = slice(start, start + size)
            members = range(len(bags))[part]
            if self.iteration == 0:
                states = method.start(loss, bags[part], self._seeds[part])
            else:
                states = [self._states[q]() for q in members]
            targets = stack_targets([state.targets for state in states])
            stacks.append((members, method.stack(states, bags[part]), targets))
        return stacks

    def _fill_bags(self, samples: Sequence[MemberData], loss: Loss) -> list[Bag]:
        """Read each distinct table once: without a Pipeline, all members share one."""
        is_new, bags = not self.iteration, []
        for q, sample in enumerate(samples):
            if q == 0 or sample.X is not samples[q - 1].X:
                # Its parameters are plain values, and cloning costs more than a step.
                learner = copy.copy(self.estimator) if is_new else self._learners[q]
                given = sample.params.get("sample_weight")
                with hold_notices() as notices:
                    table, weights = read_table(
                        learner, sample.X, is_new, given, sample.y
                    )
                    tables = [
                        table if X is sample.X else encode_again(learner, X)
                        for X in sample.watched
                    ]
                # The first watched table holds all of the user's rows.
                for notice in (
                    _explain(notices, [*tables, table][0], sample) if is_new else ()
                ):
                    notify(notice)
                watched = [each.matrix for each in tables]
            if is_new:
                self._learners.append(learner)
            drawn = np.bincount(sample.train, minlength=len(table))
            bags.append(make_bag(table, sample.y, drawn, weights, loss, watched))
            loss.check_targets(bags[-1].y)
        return bags

    def __getstate__(self) -> Params:
        # Scaling the rows again costs less than sending them to a worker.
        return vars(self) | {"_stacks": None}


def _explain(notices: list[Warning], table: Table, sample: MemberData) -> list[Warning]:
    """Blame a Pipeline's steps if they make just the undrawn rows wild."""
    if np.isin(wild := np.unique(table.wild_rows), sample.train).any():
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
    return fitted_copy(learner, state(), seed)


def respond_each(
    members: Sequence[Learner], X: TableLike, task: Task
) -> Iterable[np.ndarray]:
    """Give each member's response to X, which is as the members take it."""
    # Many rows go to one member at a time, which bounds the memory.
    if not (
        isinstance(X, Table)
        and len(X) <= BATCH_ROWS
        and StackTrainer.handles(members[0])
    ):
        return (task.respond(member, own_copy(X)) for member in members)
    states = [state_of(member) for member in members]
    outputs = states[0].outputs_of(states, X.matrix)
    return (
        task.from_working(state.targets.respond(own))
        for state, own in zip(states, outputs, strict=True)
    )
