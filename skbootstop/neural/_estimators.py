"""The network as a regressor and as a classifier."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._learners import BaseLearner, ClassLearner, NumberLearner
from .._tasks._losses import ClassWeight
from .._utils.typing import Seed, borrows_docs
from ._core import NetworkMethod, NetworkState


class BaseFeedForward(BaseLearner):
    """A learner whose method is the network."""

    _method = NetworkMethod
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


class FeedForwardRegressor(NumberLearner, BaseFeedForward):
    """A network of one hidden layer, whose iterations run from smooth to rough.

    It encodes and scales inputs and targets itself, so raw tables work.
    The network of Hansen,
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
        With standard scaling, draw in the long tail of each skewed column, unless a
        linear fit shows that its effect is straight. Rare indicators, and other
        columns that seldom leave one value, are then not scaled up in full.
    relevance : bool, default=True
        With Gauss-Newton, damp an input's weights less the more the output
        depends on it, so that irrelevant inputs are learned last.
    spread : bool, default=True
        Draw the first hidden biases within 1, not within ``1 / sqrt(n_features)``.
    loss : {"squared_error", "poisson"}, default="squared_error"
        "poisson" is for counts and costs. It takes targets that are not negative,
        and predicts positive means through a log link, which goes on straight beyond
        the largest training target. A wrapper then stops on the Poisson deviance.
    categorical_features : array-like of str, int or bool, default=None
        Names, positions or a mask of the columns that are labels whatever they hold.
    wild_cells : {"missing", "keep"}, default="missing"
        What to do with a value that lies far outside the rest of its column, as a
        code of -999 does: warn and treat it as missing, or use it as it is.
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
        loss: str = "squared_error",
        categorical_features: Any = None,
        wild_cells: str = "missing",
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
        self.loss = loss
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter
        self.random_state = random_state


@borrows_docs(FeedForwardRegressor)
class FeedForwardClassifier(ClassLearner, BaseFeedForward):
    """The network of :class:`FeedForwardRegressor`, trained on the log loss.

    Two classes share one logit; more have a softmax.

    Parameters
    ----------
    %(n_hidden alpha solver n_warmup scaling activation damping_decay unskew relevance
    spread)s
    class_weight : dict, "balanced" or None, default=None
        A factor on the loss of each class; "balanced" makes all classes weigh the
        same. A wrapper stops on the loss with these factors. They shift the
        probabilities, which are then no calibrated risks.
    %(categorical_features wild_cells max_iter random_state)s

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    %(n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbootstop import FeedForwardClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> FeedForwardClassifier(random_state=0).fit(X, y).predict(X[[0, 149]]).tolist()
    [0, 2]
    """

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
        class_weight: ClassWeight = None,
        categorical_features: Any = None,
        wild_cells: str = "missing",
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
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter
        self.random_state = random_state
