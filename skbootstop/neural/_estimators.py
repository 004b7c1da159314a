"""The network as a regressor and as a classifier."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from .._rows import check_numeric_targets
from .._typing import TableLike
from ..training._responses import as_prediction
from ._base import BaseFeedForward


class FeedForwardRegressor(RegressorMixin, BaseFeedForward):
    """A network of one hidden layer, whose iterations run from smooth to rough.

    It scales inputs and targets itself, so raw units work. The network of Hansen,
    Larsen & Fog is ``activation="tanh", damping_decay=0.75, unskew=False,
    relevance=False, spread=False``.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of hidden units. "auto" is 8 for one numeric target on up to 400
        rows, and otherwise 16.
    alpha : float, default=0.001
        Weight decay: the penalty on the squared weights, against the summed loss.
    solver : {"gauss-newton", "pseudo-newton"}, default="gauss-newton"
        Damped Gauss-Newton, or the paper's Newton step on the diagonal alone.
    n_warmup : int, default=0
        How many of the first iterations are plain gradient steps.
    scaling : {"standard", "global"} or None, default="standard"
        How X is scaled, from the rows of the first call: each column on its own,
        all by one factor (spectra, principal components), or not at all. The
        first two centre the columns, and ignore those that are constant.
    activation : {"auto", "squareplus", "tanh"}, default="auto"
        Squareplus is a smooth rectifier, ``(z + sqrt(z**2 + 1)) / 2``. "auto" is
        that in regression, and tanh for classes.
    damping_decay : float, default=0.6
        What each Gauss-Newton step multiplies the damping by. Nearer to 1, the
        path from smooth to rough has more points on it.
    unskew : bool, default=True
        With standard scaling, draw in the long tail of each skewed column.
    relevance : bool, default=True
        With Gauss-Newton, damp an input's weights less the more the output
        depends on it, so that irrelevant inputs are learned last.
    spread : bool, default=True
        Draw the first hidden biases within 1, not within ``1 / sqrt(n_features)``.
    max_iter : int, default=12
        The iterations that :meth:`fit` takes. A wrapper chooses this itself.
    random_state : int, RandomState instance or None, default=None
        Seeds the first weights.

    Attributes
    ----------
    n_iter_ : int
        The iterations taken so far.
    loss_curve_ : list of float
        The cost after each, with its penalty, over the summed row weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbootstop import FeedForwardRegressor
    >>> X, y = make_friedman1(random_state=0)
    >>> FeedForwardRegressor(random_state=0).fit(X, y).score(X, y) > 0.8
    True
    """

    def partial_fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take one iteration on these rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs. Those of the first call fix the scaling.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self
            The network.
        """
        return self._train(X, y, sample_weight, None, 1)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions; a single target gives a vector.
        """
        return as_prediction(self._respond(X), None)

    def _check_targets(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> np.ndarray:
        y = check_numeric_targets(y)
        if is_new:
            return y
        state = self._state
        if y[0].size != state.network.n_outputs:
            raise ValueError(
                f"y has {y[0].size} target(s), but had {state.network.n_outputs} in "
                "the first call."
            )
        is_constant = state.target_scale[:, 0] == 0
        now = y.reshape(len(y), -1)[:, is_constant]
        if not np.allclose(now, state.target_mean[is_constant, 0], rtol=1e-12, atol=0):
            raise ValueError(
                "A target was constant in the first call, which fixed its scale. "
                "Call fit, or start with more rows."
            )
        return y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class FeedForwardClassifier(ClassifierMixin, BaseFeedForward):
    """The network of :class:`FeedForwardRegressor`, trained on the log loss.

    Two classes share one logit; more have a softmax.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of hidden units. "auto" is 8 for one numeric target on up to 400
        rows, and otherwise 16.
    alpha : float, default=0.001
        Weight decay: the penalty on the squared weights, against the summed loss.
    solver : {"gauss-newton", "pseudo-newton"}, default="gauss-newton"
        Damped Gauss-Newton, or the paper's Newton step on the diagonal alone.
    n_warmup : int, default=0
        How many of the first iterations are plain gradient steps.
    scaling : {"standard", "global"} or None, default="standard"
        How X is scaled, from the rows of the first call: each column on its own,
        all by one factor (spectra, principal components), or not at all. The
        first two centre the columns, and ignore those that are constant.
    activation : {"auto", "squareplus", "tanh"}, default="auto"
        Squareplus is a smooth rectifier, ``(z + sqrt(z**2 + 1)) / 2``. "auto" is
        that in regression, and tanh for classes.
    damping_decay : float, default=0.6
        What each Gauss-Newton step multiplies the damping by. Nearer to 1, the
        path from smooth to rough has more points on it.
    unskew : bool, default=True
        With standard scaling, draw in the long tail of each skewed column.
    relevance : bool, default=True
        With Gauss-Newton, damp an input's weights less the more the output
        depends on it, so that irrelevant inputs are learned last.
    spread : bool, default=True
        Draw the first hidden biases within 1, not within ``1 / sqrt(n_features)``.
    max_iter : int, default=12
        The iterations that :meth:`fit` takes. A wrapper chooses this itself.
    random_state : int, RandomState instance or None, default=None
        Seeds the first weights.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_iter_ : int
        The iterations taken so far.
    loss_curve_ : list of float
        The cost after each, with its penalty, over the summed row weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbootstop import FeedForwardClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> FeedForwardClassifier(random_state=0).fit(X, y).predict(X[[0, 149]]).tolist()
    [0, 2]
    """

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
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs. Those of the first call fix the scaling.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            All labels that will ever occur; None takes those of the first call.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self
            The network.
        """
        return self._train(X, y, sample_weight, classes, 1)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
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
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        return as_prediction(self._respond(X), self.classes_)

    def _check_targets(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> np.ndarray:
        check_classification_targets(y)
        if is_new:
            self.classes_ = np.unique(y if classes is None else classes)
            if len(self.classes_) < 2:
                raise ValueError("y holds one class only; a classifier needs two.")
        elif classes is not None and not np.array_equal(
            np.unique(classes), self.classes_
        ):
            raise ValueError(f"classes differs from the first call's {self.classes_}.")
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(
                f"y holds {unknown.tolist()}, which classes_ lacks. Pass every label "
                "as classes in the first call."
            )
        return y
