"""The network's fast path through a cohort.

It trains on the distinct rows with their counts, validates once a block, and
snapshots only a weight vector. The steps are those of ``partial_fit`` on the repeats.
"""

import copy
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._rows import check_weights
from ..training._partial_fit import PartialFitStepper
from ..training._stepper import DEFAULT_PATIENCE, Sample, Step
from ._base import ARRAY_CHECKS, BaseFeedForward
from ._estimators import FeedForwardClassifier, FeedForwardRegressor

_GAUSS_NEWTON_PATIENCE = 8


class NetworkStepper(PartialFitStepper):
    """Steps the package's networks."""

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

    def _seed(self, seed: int) -> None:
        self.estimator.random_state = seed

    def _run(self, sample: Sample, n_steps: int) -> Iterator[Step]:
        # A subclass may train or predict in its own way.
        if type(self.estimator) in (FeedForwardRegressor, FeedForwardClassifier):
            return self._run_fast(sample, n_steps)
        return super()._run(sample, n_steps)

    def _run_fast(self, sample: Sample, n_steps: int) -> Iterator[Step]:
        network = self.estimator
        X = self._clean(sample.X, reset=self.iteration == 0)
        counts = np.bincount(sample.train, minlength=X.shape[0]).astype(float)
        if (weights := sample.params.get("sample_weight")) is not None:
            counts *= check_weights(weights, len(counts))
        rows = np.flatnonzero(counts)
        bag = X[rows], sample.y[rows], counts[rows]
        if self.iteration == 0:
            if self.classes is not None:
                network.classes_ = self.classes
            network._start(*bag)
            self._snapshot_bytes = network._weights.nbytes
        descent = network._begin_descent(*bag, len(sample.train))
        watched = [
            network._columns.inputs(X if table is sample.X else self._clean(table))
            for table in sample.watched
        ]
        for _ in range(n_steps):
            network._iterate(descent)
            self.iteration += 1
            yield Step(
                [network._respond_to(inputs) for inputs in watched],
                partial(
                    _rewind, network, descent.weights, descent.damping, self.iteration
                ),
            )

    def _clean(self, X: Any, reset: bool = False) -> Any:
        # A wrapper's X is clean already; a Pipeline's output may be anything.
        is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0
        if is_matrix and X.dtype == np.float64 and np.isfinite(X.sum()):
            self.estimator.n_features_in_ = X.shape[1]
            return X
        return validate_data(self.estimator, X, reset=reset, **ARRAY_CHECKS)


def _rewind(network: Any, weights: np.ndarray, damping: float, n_iter: int) -> Any:
    member = copy.copy(network)
    member._weights, member._damping, member.n_iter_ = weights, damping, n_iter
    member.max_iter = n_iter
    member.loss_curve_ = network.loss_curve_[:n_iter]
    return member
