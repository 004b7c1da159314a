"""What a learner's targets and outputs mean, in regression and for classes."""

from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from .._tasks import Classification, Regression
from .._tasks._class_losses import ClassWeight, LogLoss
from .._tasks._losses import Loss, PoissonDeviance, SquaredError
from .._utils.typing import TableLike
from .._utils.validation import check_option
from ._base import BaseLearner
from ._method import State

_LOSSES = {"squared_error": SquaredError, "poisson": PoissonDeviance}


class NumberLearner(RegressorMixin, BaseLearner):
    """Predicts numbers."""

    loss = "squared_error"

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

    def _check_targets(self, y: ArrayLike) -> np.ndarray:
        return Regression.read_targets(y)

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

    class_weight: ClassWeight = None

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

    def _check_targets(self, y: ArrayLike) -> np.ndarray:
        return Classification.read_targets(y)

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
