"""The network's fast path through a cohort.

It trains on the distinct rows with their counts, validates once a block, and
snapshots only a weight vector. The steps are those of ``partial_fit`` on the repeats.
"""

import copy
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from .._rows import check_weights
from ..training._partial_fit import PartialFitStepper
from ..training._stepper import DEFAULT_PATIENCE, Sample, Step
from ._base import ARRAY_CHECKS, BaseFeedForward
from ._descent import Descent
from ._estimators import FeedForwardClassifier, FeedForwardRegressor
from ._inputs import Inputs

_GAUSS_NEWTON_PATIENCE = 8
# A member keeps its scaled rows between blocks only while they are this few.
_KEPT_ENTRIES = 2**16


class NetworkStepper(PartialFitStepper):
    """Steps the package's networks."""

    _prepared: tuple[Descent, list[Inputs]] | None = None

    @classmethod
    def handles(cls, estimator: Any) -> bool:
        return isinstance(estimator, BaseFeedForward)

    def check(self, param_names: Collection[str]) -> None:
        self.estimator._check_params()
        if set(param_names) - {"sample_weight"}:
            super().check(param_names)

    def _patience(self) -> int:
        takes_long_steps = self.estimator.solver == "gauss-newton"
        return _GAUSS_NEWTON_PATIENCE if takes_long_steps else DEFAULT_PATIENCE

    def _array_checks(self, X: Any) -> dict[str, Any]:
        return ARRAY_CHECKS

    def _unfitted_copy(self) -> Any:
        # Its parameters are plain values, and cloning costs more than a step.
        return copy.copy(self.estimator) if self._is_ours() else clone(self.estimator)

    def _is_ours(self) -> bool:
        """Rule out a subclass, which may train or predict in its own way."""
        return type(self.estimator) in (FeedForwardRegressor, FeedForwardClassifier)

    def _seed(self, seed: int) -> None:
        self.estimator.random_state = seed

    def _run(self, sample: Sample, n_steps: int) -> Iterator[Step]:
        if self._is_ours():
            return self._run_fast(sample, n_steps)
        return super()._run(sample, n_steps)

    def _run_fast(self, sample: Sample, n_steps: int) -> Iterator[Step]:
        network = self.estimator
        descent, watched = self._prepared or self._prepare(sample)
        n_scaled = sum(inputs.n_rows for inputs in watched) + len(sample.train)
        if n_scaled * network.n_features_in_ <= _KEPT_ENTRIES:
            self._prepared = descent, watched
        for _ in range(n_steps):
            network._iterate(descent)
            self.iteration += 1
            yield Step(
                [network._respond_to(inputs) for inputs in watched],
                partial(
                    _rewind, network, descent.weights, descent.damping, self.iteration
                ),
            )

    def _prepare(self, sample: Sample) -> tuple[Descent, list[Inputs]]:
        network = self.estimator
        X = network._check_inputs(sample.X, reset=self.iteration == 0)
        counts = np.bincount(sample.train, minlength=X.shape[0]).astype(float)
        if (weights := sample.params.get("sample_weight")) is not None:
            counts *= check_weights(weights, len(counts))
        rows = np.flatnonzero(counts)
        bag = X[rows], sample.y[rows], counts[rows]
        if self.iteration == 0:
            if self.classes is not None:
                network.classes_ = self.classes
            network._start(*bag, len(sample.train))
            self._snapshot_bytes = network._weights.nbytes
        descent = network._begin_descent(*bag, len(sample.train))
        tables = (
            X if table is sample.X else network._check_inputs(table)
            for table in sample.watched
        )
        return descent, [network._columns.inputs(table) for table in tables]

    def __getstate__(self) -> dict[str, Any]:
        # Scaling the rows again costs less than sending them to a worker.
        return vars(self) | {"_prepared": None}


def _rewind(network: Any, weights: np.ndarray, damping: float, n_iter: int) -> Any:
    member = copy.copy(network)
    member._weights, member._damping, member.n_iter_ = weights, damping, n_iter
    member.max_iter = n_iter
    member.loss_curve_ = network.loss_curve_[:n_iter]
    return member
