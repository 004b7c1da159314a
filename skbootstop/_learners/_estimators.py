"""The estimators around a `Method`, for numbers and for classes."""

from dataclasses import fields
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from .._tables import (
    Cells,
    Encoding,
    Table,
    describe_unknown,
    encode_new,
    read_cells,
    validate_table,
    warn_of_unlearned,
)
from .._tasks import Classification, Regression
from .._tasks._losses import ClassWeight, LogLoss, Loss, PoissonDeviance, SquaredError
from .._utils.notices import notify
from .._utils.numbers import one_blas_thread
from .._utils.rows import check_weights, count_rows
from .._utils.typing import TableLike
from .._utils.validation import Stored, atomic_fit, check_option
from ..exceptions import DoubtfulCellsWarning
from ._method import Method, State, make_bag

BATCH_ROWS = 4096  # rows to predict at a time
_LOSSES = {"squared_error": SquaredError, "poisson": PoissonDeviance}


class BaseLearner(Stored):
    """One subclass names the method, and another says what the targets mean."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    __metadata_request__partial_fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    _method: ClassVar[type[Method]]
    _task: ClassVar[type[Regression | Classification]]
    _encoding: Encoding
    _state: State
    max_iter: int
    wild_cells: str
    categorical_features: Any
    _is_member = False  # an ensemble warns of unknown cells for all of its members

    @atomic_fit
    def fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train from the start for `max_iter` iterations.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs, in any units, with text and gaps; see :ref:`raw-tables`.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets; a classifier takes one column of labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice. Weights that average less than 1 are
            scaled up to that.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._train(X, y, sample_weight, None, self.max_iter)

    def _train(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: ArrayLike | None,
        n_steps: int,
    ) -> Self:
        method, is_new = method_of(self), not self.__sklearn_is_fitted__()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None."
            )
        targets = self._task.read_targets(y)
        if is_new:
            table = learn_encoding(self, X, sample_weight, targets)
            weights = check_weights(sample_weight, len(table))
        else:
            cells = _read(self, X, reset=False)
            weights = check_weights(sample_weight, count_rows(cells.numbers))
            self._encoding = self._encoding.widened(cells, weights)
            table = self._encoding.apply(cells)
        check_consistent_length(weights, targets)
        loss = self._check_loss(targets[weights > 0], classes, is_new)
        bag = make_bag(table, targets, np.ones(len(targets)), weights, loss)
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            if is_new:
                seed = getattr(self, "random_state", None)
                (state,) = method.start(loss, [bag], [seed])
            else:
                unlearned = method.check_continuation(state := self._state, bag)
                warn_of_unlearned(self._encoding, cells, weights, unlearned)
            stack = method.stack([state], [bag])
            for _ in range(n_steps):
                stack.step()
        self._adopt(stack.snapshot()[0]())
        return self

    def _adopt(self, state: State) -> None:
        self._state = state
        self.loss_curve_, self.n_iter_ = list(state.costs), len(state.costs)

    def _respond(self, X: TableLike) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        table = encode(self, X)
        is_told = self._is_member or table is X
        if not is_told and (lines := describe_unknown(table)):
            notify(DoubtfulCellsWarning(" ".join(lines)))
        matrix = table.matrix
        if matrix.shape[0] <= BATCH_ROWS:
            return self._state.respond(matrix)
        starts = range(0, matrix.shape[0], BATCH_ROWS)
        return np.vstack(
            [self._state.respond(matrix[i : i + BATCH_ROWS]) for i in starts]
        )

    def _make_loss(self, classes: Any) -> Loss:
        """Return the loss that the parameters ask for."""
        raise NotImplementedError

    def _check_loss(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> Loss:
        """Return the loss; refuse targets that it, or the first call, rules out."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def method_of(learner: BaseLearner) -> Method:
    """Return a learner's parameters, or say which one is invalid."""
    kind = learner._method
    return kind(**{each.name: getattr(learner, each.name) for each in fields(kind)})


def state_of(learner: BaseLearner) -> State:
    """Return all that a fitted learner has learned."""
    return learner._state


def is_constrained(learner: BaseLearner) -> bool:
    """Tell whether it must be monotonic, which a fence or an imputation would undo."""
    return getattr(learner, "monotonic_cst", None) is not None


def learn_encoding(
    learner: BaseLearner, X: TableLike, sample_weight: ArrayLike | None, y: np.ndarray
) -> Table:
    """Return X encoded, and keep the encoding: a new one, or that of a wrapper."""
    if isinstance(X, Table):
        table, learner.n_features_in_ = X, X.shape[1]
        # A member of a numeric table takes a plain array without complaint.
        if not X.encoding.is_numeric:
            validate_table(learner, X.given, reset=True, skip_check_array=True)
    else:
        cells = _read(learner, X, reset=True)
        weights = check_weights(sample_weight, count_rows(cells.numbers))
        check_consistent_length(weights, y)
        fences = learner.wild_cells == "missing" and not is_constrained(learner)
        table = encode_new(cells, weights, fences, learner.categorical_features, y)
    learner._encoding = table.encoding
    return table


def encode(learner: BaseLearner, X: TableLike) -> Table:
    """Encode X as the training table was, unless a wrapper has."""
    if isinstance(X, Table):
        return X
    return learner._encoding.apply(_read(learner, X, reset=False))


def _read(learner: BaseLearner, X: TableLike, reset: bool) -> Cells:
    cells = read_cells(X)
    validate_table(learner, X, reset=reset, skip_check_array=True)
    return cells


class NumberLearner(RegressorMixin, BaseLearner):
    """Predicts numbers."""

    _task = Regression
    loss: str

    def partial_fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take one iteration on these rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs. Those of the first call fix the encoding and the scaling.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self
            The estimator.
        """
        return self._train(X, y, sample_weight, None, 1)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions; a single target gives a vector.
        """
        return Regression().predict(self._respond(X))

    def _make_loss(self, classes: Any) -> Loss:
        check_option(self.loss, "loss", _LOSSES)
        return _LOSSES[self.loss]()

    def _check_loss(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> Loss:
        loss = self._make_loss(None)
        loss.check_targets(y)
        if is_new:
            return loss
        first = self._state.targets
        if type(loss) is not type(first.loss):
            raise ValueError(
                "loss cannot change between calls of partial_fit. Call fit to start "
                "again."
            )
        if y[0].size != first.n_outputs:
            raise ValueError(
                f"y has {y[0].size} target(s), but had {first.n_outputs} in the first "
                "call."
            )
        is_constant = first.scale[:, 0] == 0
        now = y.reshape(len(y), -1)[:, is_constant]
        if not np.allclose(now, first.mean[is_constant, 0], rtol=1e-12, atol=0):
            raise ValueError(
                "A target was constant in the first call, which fixed its scale. "
                "Call fit, or start with more rows."
            )
        return loss

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags


class ClassLearner(ClassifierMixin, BaseLearner):
    """Predicts labels and their probabilities."""

    _task = Classification
    class_weight: ClassWeight

    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Take one iteration on these rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs. Those of the first call fix the encoding and the scaling.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            All labels that will ever occur; None takes those of the first call.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self
            The estimator.
        """
        return self._train(X, y, sample_weight, classes, 1)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        return self._respond(X)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the likeliest class.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        chances = self._respond(X)
        return self.classes_[chances.argmax(axis=1)]

    def _adopt(self, state: State) -> None:
        super()._adopt(state)
        self.classes_ = cast(LogLoss, state.targets.loss).classes

    def _make_loss(self, classes: Any) -> Loss:
        return LogLoss(classes, class_weight=self.class_weight)

    def _check_loss(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> Loss:
        known = (
            np.unique(y if classes is None else classes) if is_new else self.classes_
        )
        if len(known) < 2:
            raise ValueError("y holds one class only; a classifier needs two.")
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes differs from the first call's {known}.")
        if len(unknown := np.setdiff1d(y, known)):
            raise ValueError(
                f"y holds {unknown.tolist()}, which classes_ lacks. Pass every label "
                "as classes in the first call."
            )
        return self._make_loss(known)
