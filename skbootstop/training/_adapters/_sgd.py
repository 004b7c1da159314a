"""scikit-learn's SGD models, whose epoch costs less than the calls around it."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from sklearn import config_context
from sklearn.linear_model import SGDClassifier, SGDRegressor

from ..._utils.rows import count_rows
from ..._utils.typing import Learner, Params, TableLike
from .._adapted import with_attributes
from .._trainer import MemberData, Step, Trainer, is_small
from ._partial_fit import PartialFitTrainer

# Members that are measured in one call. A long fit leaves more batches for workers.
_BATCH, _SHARED_BATCH, _MANY_ROWS = 8, 2, 1000


class SGDTrainer(PartialFitTrainer):
    """Steps each member with ``partial_fit``, and saves on everything else."""

    _solos: list[PartialFitTrainer]

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return type(estimator) in (SGDRegressor, SGDClassifier)

    def batch_size(self, X: TableLike) -> int:
        if not is_small(X):
            return 1
        return _BATCH if count_rows(X) < _MANY_ROWS else _SHARED_BATCH

    def start(self, seeds: Sequence[int]) -> Trainer:
        batch = SGDTrainer(self.estimator, self.task)
        batch._solos = [self.solo(seed) for seed in seeds]
        return batch

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        bags = [sample.in_bag() for sample in samples]
        members = [solo.estimator for solo in self._solos]
        watched = list(zip(*(sample.watched for sample in samples), strict=True))
        for _ in range(n_steps):
            # The rows never change, so the first step's look at them serves all.
            with config_context(assume_finite=self.iteration > 0 or None):
                for solo, bag in zip(self._solos, bags, strict=True):
                    solo.step(*bag)
                    solo.iteration += 1
                responses = [
                    np.array(list(map(self._respond, members, tables)), dtype=float)
                    for tables in watched
                ]
            self.iteration += 1
            self.snapshot_bytes = 2 * members[0].coef_.nbytes  # and their average
            kind = type(self.estimator)
            yield Step(responses, [partial(_restore, kind, _state(m)) for m in members])

    def _respond(self, member: Learner, X: TableLike) -> np.ndarray:
        is_checked = self.iteration and type(X) is np.ndarray and X.dtype.kind == "f"
        if is_checked and type(member) is SGDRegressor:
            return (X @ member.coef_ + member.intercept_)[:, None]
        return self.task.respond(member, X)


def _state(member: Learner) -> Params:
    """Copy what changes in place: the arrays. Some go by two names, and stay one."""
    state = vars(member).copy()
    copies: dict[int, np.ndarray] = {}
    for name in [name for name, x in state.items() if type(x) is np.ndarray]:
        array = vars(member)[name]
        state[name] = copies.setdefault(id(array), array.copy())
    return state


def _restore(kind: type[Learner], state: Params) -> Learner:
    return with_attributes(kind, copy.deepcopy(state))
