"""The network's fast path through a cohort.

It trains on the distinct rows with their counts, validates once a block, and
snapshots only a state. The steps are those of ``partial_fit`` on the repeats.
"""

import copy
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from .._rows import check_weights
from .._typing import Learner, Params, TableLike
from ..training._partial_fit import PartialFitTrainer
from ..training._trainer import MemberStep, Sample, Trainer
from . import _core
from ._base import ARRAY_CHECKS, BaseFeedForward, as_matrix, fitted_copy, settings_of
from ._estimators import FeedForwardClassifier, FeedForwardRegressor
from ._inputs import Inputs

_GAUSS_NEWTON_PATIENCE = 8
# A member keeps its scaled rows between blocks only while they are this few.
_KEPT_ENTRIES = 2**16


class NetworkSubclassTrainer(PartialFitTrainer):
    """Calls ``partial_fit``, since a subclass may train or predict in its own way."""

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return isinstance(estimator, BaseFeedForward)

    def check(self, param_names: Collection[str]) -> None:
        settings_of(self.estimator)
        if set(param_names) - {"sample_weight"}:
            super().check(param_names)

    def patience(self) -> int:
        takes_long_steps = self.estimator.solver == "gauss-newton"
        return _GAUSS_NEWTON_PATIENCE if takes_long_steps else super().patience()

    def array_checks(self, X: TableLike) -> Params:
        return ARRAY_CHECKS

    def seed(self, seed: int) -> None:
        self.estimator.random_state = seed


class NetworkTrainer(NetworkSubclassTrainer):
    """Steps the functional core of the package's own two networks."""

    _state: _core.State
    _prepared: tuple[Iterator[_core.State], list[Inputs]] | None = None

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return type(estimator) in (FeedForwardRegressor, FeedForwardClassifier)

    def start(self, seeds: Sequence[int]) -> Trainer:
        # Its parameters are plain values, and cloning costs more than a step.
        trainer = NetworkTrainer(copy.copy(self.estimator), self.classes)
        trainer.seed(*seeds)
        return trainer

    def run_member(self, sample: Sample, n_steps: int) -> Iterator[MemberStep]:
        states, watched = self._prepared or self._prepare(sample)
        n_scaled = sum(inputs.n_rows for inputs in watched) + len(sample.train)
        if n_scaled * self._state.network.n_features <= _KEPT_ENTRIES:
            self._prepared = states, watched
        for self._state in islice(states, n_steps):
            self.iteration += 1
            responses = [_core.respond(self._state, inputs) for inputs in watched]
            yield responses, partial(fitted_copy, self.estimator, self._state)

    def _prepare(self, sample: Sample) -> tuple[Iterator[_core.State], list[Inputs]]:
        network, settings = self.estimator, settings_of(self.estimator)
        X = as_matrix(network, sample.X, reset=self.iteration == 0)
        counts = np.bincount(sample.train, minlength=X.shape[0]).astype(float)
        if (weights := sample.params.get("sample_weight")) is not None:
            counts *= check_weights(weights, len(counts))
        rows = np.flatnonzero(counts)
        bag = _core.Bag(X[rows], sample.y[rows], counts[rows], len(sample.train))
        if self.iteration == 0:
            self._state = _core.start(settings, self.loss(), bag, network.random_state)
            self.snapshot_bytes = self._state.weights.nbytes
        tables = (X if t is sample.X else as_matrix(network, t) for t in sample.watched)
        watched = [self._state.columns.inputs(table) for table in tables]
        return _core.steps(settings, self._state, bag), watched

    def __getstate__(self) -> Params:
        # Scaling the rows again costs less than sending them to a worker.
        return vars(self) | {"_prepared": None}
