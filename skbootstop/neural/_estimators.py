"""The network as a regressor and as a classifier."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._learners import ClassLearner, NumberLearner
from .._utils.typing import Seed, borrows_docs
from .._utils.validation import declares_parameters
from ._core import NetworkLearner, NetworkState


class BaseFeedForward(NetworkLearner):
    """Shows the weights as scikit-learn's networks do."""

    _state: NetworkState

    @property
    def coefs_(self) -> list[np.ndarray]:
        """The two weight matrices, inputs by units, on the scaled data.

        The first has a row for each numeric column, and then for each indicator of a
        category. It leaves out the flags of gaps.
        """
        first, second = self._layers()
        n_shown = np.count_nonzero(self._encoding.parts() != "flag")
        return [first[:, :n_shown].T, second[:, :-1].T]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """The biases of the two layers, on the scaled data."""
        return [layer[:, -1] for layer in self._layers()]

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        return self._state.network.layers(self._state.weights)


@borrows_docs(NumberLearner)
@declares_parameters()
class FeedForwardRegressor(NumberLearner, BaseFeedForward):
    """A network of one hidden layer, whose iterations run from smooth to rough.

    It encodes and scales inputs and targets itself, so raw tables work. The network of
    Hansen, Larsen & Fog is ``activation="tanh", damping_decay=0.75, unskew=False,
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
        With standard scaling, draw in the long tail of each skewed column, unless a
        linear fit shows that its effect is straight. Rare indicators, and other
        columns that seldom leave one value, are then not scaled up in full.
    relevance : bool, default=True
        With Gauss-Newton, damp an input's weights less the more the output
        depends on it, so that irrelevant inputs are learned last.
    spread : bool, default=True
        Draw the first hidden biases within 1, not within ``1 / sqrt(n_features)``.
    %(loss categorical_features wild_cells)s
    max_iter : int, default=12
        The iterations that :meth:`fit` takes. A wrapper chooses this itself.
    random_state : int, RandomState instance or None, default=None
        Seeds the first weights.

    Attributes
    ----------
    %(n_iter_)s
    loss_curve_ : list of float
        The cost after each, with its penalty, over the summed row weights.
    %(n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbootstop import FeedForwardRegressor
    >>> X, y = make_friedman1(random_state=0)
    >>> FeedForwardRegressor(random_state=0).fit(X, y).score(X, y) > 0.8
    True
    """

    max_iter: int = 12
    random_state: Seed = None


@borrows_docs(FeedForwardRegressor, ClassLearner)
@declares_parameters()
class FeedForwardClassifier(ClassLearner, BaseFeedForward):
    """The network of :class:`FeedForwardRegressor`, trained on the log loss.

    Two classes share one logit; more have a softmax.

    Parameters
    ----------
    %(n_hidden alpha solver n_warmup scaling activation damping_decay unskew relevance
    spread class_weight categorical_features wild_cells max_iter random_state)s

    Attributes
    ----------
    %(classes_ n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbootstop import FeedForwardClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> FeedForwardClassifier(random_state=0).fit(X, y).predict(X[[0, 149]]).tolist()
    [0, 2]
    """

    max_iter: int = 12
    random_state: Seed = None
