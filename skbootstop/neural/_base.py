"""What the regression and the classification network share."""

import copy
import warnings
from dataclasses import fields
from itertools import islice
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._losses import choose_loss
from .._migration import Stored
from .._rows import check_weights
from .._threads import one_blas_thread
from .._typing import Matrix, Params, Seed, TableLike
from .._validation import atomic_fit
from . import _core
from ._scaling import fit_column_map

ARRAY_CHECKS: Params = {
    "accept_sparse": "csr",
    "dtype": np.float64,
    "order": "C",
}
_BATCH = 8192


class BaseFeedForward(Stored):
    """Trains the network; subclasses say what the targets and outputs mean."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    __metadata_request__partial_fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    _state: _core.State

    def __init__(
        self,
        *,
        n_hidden: int | str = "auto",
        alpha: float = 0.001,
        solver: str = "gauss-newton",
        n_warmup: int = 0,
        scaling: str | None = "standard",
        activation: str = "auto",
        damping_decay: float = 0.6,
        unskew: bool = True,
        relevance: bool = True,
        spread: bool = True,
        max_iter: int = 12,
        random_state: Seed = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.solver = solver
        self.n_warmup = n_warmup
        self.scaling = scaling
        self.activation = activation
        self.damping_decay = damping_decay
        self.unskew = unskew
        self.relevance = relevance
        self.spread = spread
        self.max_iter = max_iter
        self.random_state = random_state

    @atomic_fit
    def fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train from fresh weights for `max_iter` iterations.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs, in any units.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets; a classifier takes one column of labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self
            The fitted network.
        """
        return self._train(X, y, sample_weight, None, self.max_iter)

    @property
    def coefs_(self) -> list[np.ndarray]:
        """The two weight matrices, inputs by units, on the scaled data."""
        check_is_fitted(self)
        return [
            layer[:, :-1].T for layer in self._state.network.layers(self._state.weights)
        ]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """The biases of the two layers, on the scaled data."""
        check_is_fitted(self)
        return [
            layer[:, -1] for layer in self._state.network.layers(self._state.weights)
        ]

    def _train(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: ArrayLike | None,
        n_steps: int,
    ) -> Self:
        settings = settings_of(self)
        is_new = not self.__sklearn_is_fitted__()
        matrix, targets = validate_data(
            self, X, y, reset=is_new, multi_output=is_regressor(self), **ARRAY_CHECKS
        )
        counts = check_weights(sample_weight, len(targets))
        if not counts.all():
            kept = np.flatnonzero(counts)
            matrix, targets, counts = matrix[kept], targets[kept], counts[kept]
        targets = self._check_targets(targets, classes, is_new)
        bag = _core.Bag(matrix, targets, counts, len(counts))
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            if is_new:
                loss = choose_loss(getattr(self, "classes_", None), True)
                self._adopt(_core.start(settings, loss, bag, self.random_state))
            else:
                self._check_continuation(settings, matrix)
            for state in islice(_core.steps(settings, self._state, bag), n_steps):
                self._adopt(state)
        return self

    def _adopt(self, state: _core.State) -> None:
        self._state = state
        self.loss_curve_, self.n_iter_ = list(state.costs), len(state.costs)
        if state.loss.classes is not None:
            self.classes_ = state.loss.classes

    def _check_continuation(self, settings: _core.Settings, X: Matrix) -> None:
        network, columns = self._state.network, self._state.columns
        if (
            self.n_hidden not in ("auto", network.n_hidden)
            or settings.activation_for(self._state.loss) != network.activation
        ):
            raise ValueError(
                "n_hidden and activation cannot change between calls of partial_fit. "
                "Call fit to start again."
            )
        silenced = np.flatnonzero(columns.factor == 0)
        if len(silenced) and self.scaling is not None:
            now = fit_column_map(X[:, silenced], np.ones(X.shape[0]), "standard")
            woken = (now.factor > 0) | ~np.isclose(now.origin, columns.origin[silenced])
            if woken.any():
                warnings.warn(
                    f"Columns {silenced[woken].tolist()} were constant in the first "
                    "call, which fixed the scaling, so they are ignored. Start with "
                    "more rows, or scale X yourself and use scaling=None.",
                    stacklevel=4,
                )

    def _respond(self, X: TableLike) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        state, matrix = self._state, as_matrix(self, X)
        batches = (matrix[i : i + _BATCH] for i in range(0, matrix.shape[0], _BATCH))
        return np.vstack(
            [_core.respond(state, state.columns.inputs(b)) for b in batches]
        )

    def _check_targets(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> np.ndarray:
        """Validate y, and note on the first call what it holds."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def settings_of(network: BaseFeedForward) -> _core.Settings:
    """Return a network's parameters, or say which one is invalid."""
    return _core.Settings(*(getattr(network, f.name) for f in fields(_core.Settings)))


def fitted_copy(network: BaseFeedForward, state: _core.State) -> BaseFeedForward:
    """Return the estimator that a plain fit to this state would be."""
    member = copy.copy(network)
    member._adopt(state)
    member.max_iter = member.n_iter_
    return member


def as_matrix(network: BaseFeedForward, X: TableLike, reset: bool = False) -> Matrix:
    """Validate X; the clean matrix that a wrapper hands on passes at a glance."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype == np.float64:
        if reset:
            network.n_features_in_ = X.shape[1]
        is_named = hasattr(network, "feature_names_in_")
        fits = X.shape[1] == network.n_features_in_ and not is_named
        if fits and X.flags.c_contiguous and np.isfinite(X).all():
            return X
    return validate_data(network, X, reset=reset, **ARRAY_CHECKS)
