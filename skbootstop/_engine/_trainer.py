"""The interface between the stopping loop and a learner, and its registry."""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .._oob._members import take_snapshot
from .._tasks import Task
from .._tasks._losses import Loss
from .._utils.rows import count_rows, take_params, take_rows
from .._utils.typing import Learner, Params, Seed, TableLike

Build = Callable[[], Learner]  # picklable; gives a member as a fitted estimator

_SMALL_ENTRIES = 2**17
_METHODS = ("fit", "partial_fit")


class DivergenceError(ValueError):
    """A learner's numbers are no longer finite."""


@dataclass(frozen=True)
class MemberData:
    """The whole table, a member's rows in it, and the inputs to predict."""

    X: TableLike
    y: np.ndarray
    params: Params
    train: np.ndarray
    eval_sets: tuple[TableLike, ...]
    spare_bytes: int = 0  # the member's room for tables that it keeps between blocks

    def in_bag(self) -> tuple[TableLike, np.ndarray, Params]:
        """Return X, y and the fit parameters of the resample, with its repeats."""
        return (
            take_rows(self.X, self.train),
            self.y[self.train],
            take_params(self.params, self.train, count_rows(self.X)),
        )


class Step(NamedTuple):
    """A batch of members after one iteration."""

    responses: list[np.ndarray]  # for each evaluation set: members by rows by outputs
    builds: Sequence[Build]


class Trainer:
    """Advances a batch of members of one learner.

    The instance made from the base never trains. It answers questions about the
    learner, and `start` gives the instances that do train, which must be picklable.
    """

    patience = 20  # iterations without a gain that end a run; 10 stops Adam too soon

    def __init__(self, estimator: Learner, task: Task) -> None:
        self.estimator = estimator
        self.task = task
        self.seeds: Sequence[int] = ()  # one for each member
        self.iteration = 0
        self.snapshot_bytes = 0  # what one member's builder holds, once that is known

    def check(self, param_names: Collection[str]) -> None:
        """Raise ValueError if the learner cannot be stepped with these parameters."""

    def min_iter(self, X: TableLike, weights: np.ndarray) -> int:
        """Return how many iterations it takes to pass the learner's plateaus."""
        return 0

    def loss(self) -> Loss:
        """Return the loss to stop on."""
        return self.task.default_loss(hasattr(self.estimator, "predict_proba"))

    def array_checks(self, X: TableLike) -> Params | None:
        """Return how `check_array` should clean X, or None to leave X untouched."""
        tags = tags_of(self.estimator).input_tags
        return {
            "accept_sparse": "csr",
            "dtype": [np.float64, np.float32],
            "order": "C",
            "ensure_all_finite": "allow-nan" if tags.allow_nan else True,
        }

    def objective(self) -> object:
        """Return the loss that the learner's parameters name, if they name one."""
        return getattr(self.estimator, "loss", None)

    def matching_scorer(self) -> str | None:
        """Return the `scoring` to write, if the learner does not fit the mean."""
        return None

    def batch_size(self, X: TableLike) -> int:
        """Return the most members to train together on this table."""
        return 1

    def start(self, seeds: Sequence[int]) -> "Trainer":
        """Return the trainer of a new batch, with a member for each seed."""
        batch = copy.copy(self)
        batch.seeds = seeds
        return batch

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        """Return how many steps to take at once, given a member's room for builders."""
        if not self.snapshot_bytes:
            return 1
        return max(1, min(wanted, spare_bytes // self.snapshot_bytes))

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        """Take more steps, each member on its sample, which never changes."""
        raise NotImplementedError


class SoloTrainer(Trainer):
    """Trains each member apart: `estimator` is the member, and `step` advances it."""

    def start(self, seeds: Sequence[int]) -> Trainer:
        solos = [self.solo(seed) for seed in seeds]
        return solos[0] if len(solos) == 1 else _SoloBatch(solos)

    def solo(self, seed: int) -> Self:
        """Return the trainer of one new member."""
        solo = copy.copy(self)
        solo.estimator = clone(self.estimator)
        solo.seed(seed)
        return solo

    def seed(self, seed: int) -> None:
        """Make the member ready for its first step."""
        seed_params(self.estimator, seed)

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        (sample,) = samples
        X, y, params = sample.in_bag()
        for _ in range(n_steps):
            # The rows never change, so the first step's look at them serves all.
            with config_context(assume_finite=self.iteration > 0 or None):
                member = self.step(X, y, params)
                responses = [self.respond(member, x)[None] for x in sample.eval_sets]
            self.iteration += 1
            build, self.snapshot_bytes = self.snapshot(member)
            yield Step(responses, [build])

    def step(self, X: TableLike, y: np.ndarray, params: Params) -> Learner:
        """Take one step; return an estimator that takes the user's data."""
        raise NotImplementedError

    def respond(self, member: Learner, X: TableLike) -> np.ndarray:
        """Return the member's predictions or probabilities, rows by outputs."""
        return self.task.respond(member, X)

    def snapshot(self, member: Learner) -> tuple[Build, int]:
        """Return the builder of the member as it is now, and the bytes it holds."""
        return take_snapshot(member)


class _SoloBatch(Trainer):
    """Members that train apart, and are measured together."""

    def __init__(self, solos: Sequence[Trainer]) -> None:
        super().__init__(solos[0].estimator, solos[0].task)
        self._solos = solos

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        return min(solo.block_length(wanted, spare_bytes) for solo in self._solos)

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        pairs = zip(self._solos, samples, strict=True)
        return join_runs([solo.run([sample], n_steps) for solo, sample in pairs])


def join_runs(
    runs: Sequence[Iterator[Step]], positions: Sequence[int] | None = None
) -> Iterator[Step]:
    """Join the runs of a batch's parts; `positions` are their members' places in it."""
    if len(runs) == 1:
        yield from runs[0]
        return
    order = None if positions is None else np.argsort(positions)
    for steps in zip(*runs, strict=True):
        parts = zip(*(step.responses for step in steps), strict=True)
        responses = [np.concatenate(each) for each in parts]
        builds = [build for step in steps for build in step.builds]
        if order is not None:
            responses = [each[order] for each in responses]
            builds = [builds[q] for q in order]
        yield Step(responses, builds)


def is_small(X: TableLike) -> bool:
    """Tell whether each member of a batch can hold a table like this at once."""
    return count_rows(X) * math.prod(getattr(X, "shape", ())[1:]) <= _SMALL_ENTRIES


def tags_of(estimator: Learner) -> Tags:
    """Return an estimator's tags, or the defaults if it, or a part of it, has none."""
    try:
        return get_tags(estimator)
    except (AttributeError, TypeError):
        return get_tags(BaseEstimator())


def parts_of(estimator: Learner) -> list[Learner]:
    """List an estimator and those in it, except frozen ones, which clones share."""
    values = (estimator, *estimator.get_params().values())
    frozen = [each for each in values if isinstance(each, FrozenEstimator)]
    shared = {id(part) for each in frozen for part in (each, each.estimator)}
    return [
        each
        for each in values
        if hasattr(each, "get_params")
        and not isinstance(each, type)
        and id(each) not in shared
    ]


def seed_params(estimator: Learner, seed: Seed) -> None:
    """Set every ``random_state`` in an estimator, nested ones included."""
    names = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value != "deprecated"
    ]
    estimator.set_params(**dict.fromkeys(names, seed))


def refuse_own_stopping(estimator: Learner, cure: str) -> ValueError:
    """Build the error for a base that would stop itself."""
    return ValueError(
        f"{type(estimator).__name__} has its own early stopping on, which would hold "
        f"out rows and stop by itself. {cure}"
    )


def share_requests(estimator: Learner) -> Learner:
    """Make a request on either method count for both, in a clone and all its parts.

    A Pipeline routes by ``fit``, and a multi-output learner by ``partial_fit``.
    """
    if get_config()["enable_metadata_routing"]:
        for part in parts_of(estimator):
            if all(hasattr(part, f"set_{method}_request") for method in _METHODS):
                _share(part)
    return estimator


def _share(learner: Learner) -> None:
    routing = get_routing_for_object(learner)
    if not isinstance(routing, MetadataRequest):
        return  # a router, whose parts make the requests
    defaults = get_routing_for_object(type(learner)(**learner.get_params(deep=False)))
    # Where the two disagree, partial_fit is the one that is called.
    chosen = {
        name: alias
        for method in _METHODS
        for name, alias in getattr(routing, method).requests.items()
        if alias != getattr(defaults, method).requests.get(name)
    }
    for method in _METHODS:
        if known := chosen.keys() & getattr(routing, method).requests.keys():
            setter = getattr(learner, f"set_{method}_request")
            setter(**{name: chosen[name] for name in known})


_registry: list[tuple[Callable[[Learner], bool], Callable[..., Trainer]]] = []


def register_trainer(
    handles: Callable[[Learner], bool], make: Callable[[Learner, Task], Trainer]
) -> None:
    """Add a kind of trainer, ahead of those added before it."""
    _registry.insert(0, (handles, make))


def make_trainer(estimator: Learner, task: Task) -> Trainer:
    """Return the trainer that starts the members. The learner must be a clone."""
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(
            "A frozen estimator cannot be trained. Pass the estimator itself, without "
            "FrozenEstimator."
        )
    share_requests(estimator)
    for handles, make in _registry:
        if handles(estimator):
            return make(estimator, task)
    raise ValueError(
        f"{type(estimator).__name__} cannot be trained a step at a time: it has no "
        "partial_fit and is no known booster. Use an iterative learner, or add a "
        "skbootstop.training.Stepper for this one."
    )
