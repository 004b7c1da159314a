"""What the regression and the classification network share."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._rows import check_weights
from .._threads import one_blas_thread
from .._validation import (
    atomic_fit,
    check_flag,
    check_integer,
    check_memory,
    check_option,
    check_real,
)
from ._costs import Cost
from ._descent import SOLVERS, Descent, Problem
from ._inputs import Inputs
from ._network import ACTIVATIONS, Network
from ._scaling import fit_column_map
from ._systems import choose_system

ARRAY_CHECKS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": np.float64,
    "order": "C",
}
_BATCH = 8192
_FEW_ROWS = 400


class BaseFeedForward(BaseEstimator):
    """Trains the network; subclasses say what the targets and outputs mean."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    __metadata_request__partial_fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    _is_regression: ClassVar[bool]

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
        random_state: Any = None,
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
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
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
        return [layer[:, :-1].T for layer in self._network.layers(self._weights)]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """The biases of the two layers, on the scaled data."""
        check_is_fitted(self)
        return [layer[:, -1] for layer in self._network.layers(self._weights)]

    def _check_params(self) -> None:
        if self.n_hidden != "auto":
            check_integer(self.n_hidden, "n_hidden, unless 'auto',", minimum=1)
        check_real(self.alpha, "alpha", minimum=0)
        check_option(self.solver, "solver", SOLVERS)
        check_integer(self.n_warmup, "n_warmup", minimum=0)
        check_option(self.scaling, "scaling", ("standard", "global", None))
        check_option(self.activation, "activation", ("auto", *ACTIVATIONS))
        check_real(
            self.damping_decay, "damping_decay", minimum=0, maximum=1, inclusive=False
        )
        check_flag(self.unskew, "unskew")
        check_flag(self.relevance, "relevance")
        check_flag(self.spread, "spread")
        check_integer(self.max_iter, "max_iter", minimum=1)

    def _activation(self) -> str:
        if self.activation != "auto":
            return self.activation
        # Targets may go on rising beyond the data; confidence should not.
        return "squareplus" if self._is_regression else "tanh"

    def _train(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, n_steps: int
    ) -> Self:
        self._check_params()
        is_new = not self.__sklearn_is_fitted__()
        X, y = validate_data(
            self, X, y, reset=is_new, multi_output=self._is_regression, **ARRAY_CHECKS
        )
        counts = check_weights(sample_weight, len(y))
        if not counts.all():
            kept = np.flatnonzero(counts)
            X, y, counts = X[kept], y[kept], counts[kept]
        y = self._check_targets(y, classes, is_new)
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            if is_new:
                self._start(X, y, counts, len(y))
            else:
                self._check_continuation(X)
            descent = self._begin_descent(X, y, counts, len(y))
            for _ in range(n_steps):
                self._iterate(descent)
        return self

    def _start(self, X: Any, y: np.ndarray, counts: np.ndarray, n_drawn: int) -> None:
        n_outputs = self._fit_targets(y, counts)
        is_simple = self._is_regression and n_outputs == 1 and n_drawn <= _FEW_ROWS
        automatic = 8 if is_simple else 16
        n_hidden = automatic if self.n_hidden == "auto" else int(self.n_hidden)
        network = Network(X.shape[1], n_hidden, n_outputs, self._activation())
        check_memory(
            64 * (network.n_weights + network.n_hidden * len(y)),
            f"A network of {network.n_hidden:,} hidden units",
        )
        self._columns = fit_column_map(X, counts, self.scaling, self.unskew)
        # Seeding a RandomState takes as long as an iteration on a small table.
        seed = self.random_state
        is_number = isinstance(seed, Integral)
        rng = np.random.default_rng(seed) if is_number else check_random_state(seed)
        weights = network.draw_weights(rng, self.spread)
        first, _ = network.layers(weights)
        first[:, :-1] *= self._columns.factor > 0
        self._network, self._weights, self._damping = network, weights, 1.0
        self.loss_curve_: list[float] = []
        self.n_iter_ = 0

    def _check_continuation(self, X: Any) -> None:
        network, columns = self._network, self._columns
        if (
            self.n_hidden not in ("auto", network.n_hidden)
            or self._activation() != network.activation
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

    def _begin_descent(
        self, X: Any, y: np.ndarray, counts: np.ndarray, n_drawn: int
    ) -> Descent:
        problem = Problem(
            self._network,
            self._columns.inputs(X),
            self._make_cost(y, counts),
            float(self.alpha),
            choose_system(self._network, len(y), n_drawn),
        )
        return Descent(problem, self._weights, self._damping)

    def _iterate(self, descent: Descent) -> None:
        if self.n_iter_ < self.n_warmup:
            descent.backpropagate()
        elif self.solver == "gauss-newton":
            descent.gauss_newton(self.damping_decay, self.relevance)
        else:
            descent.pseudo_newton()
        self._weights, self._damping = descent.weights, descent.damping
        self.loss_curve_.append(descent.mean_cost)
        self.n_iter_ += 1

    def _respond_to(self, inputs: Inputs) -> np.ndarray:
        return self._decode(self._network.forward(self._weights, inputs).outputs).T

    def _check_inputs(self, X: Any, reset: bool = False) -> Any:
        """Validate X; the clean matrix that a wrapper hands on passes at a glance."""
        is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0
        if is_matrix and X.dtype == np.float64 and X.flags.c_contiguous:
            if reset:
                self.n_features_in_ = X.shape[1]
            is_named = hasattr(self, "feature_names_in_")
            fits = X.shape[1] == self.n_features_in_ and not is_named
            if fits and np.isfinite(X).all():
                return X
        return validate_data(self, X, reset=reset, **ARRAY_CHECKS)

    def _respond(self, X: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = self._check_inputs(X)
        return np.vstack(
            [
                self._respond_to(self._columns.inputs(X[start : start + _BATCH]))
                for start in range(0, X.shape[0], _BATCH)
            ]
        )

    def _check_targets(self, y: np.ndarray, classes: Any, is_new: bool) -> np.ndarray:
        """Validate y, and note on the first call what it holds."""
        raise NotImplementedError

    def _fit_targets(self, y: np.ndarray, counts: np.ndarray) -> int:
        """Learn how to encode y; return the number of outputs."""
        raise NotImplementedError

    def _make_cost(self, y: np.ndarray, counts: np.ndarray) -> Cost:
        raise NotImplementedError

    def _decode(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs into targets or probabilities, a row for each."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
