"""The linear, the kernel and the additive path, as regressors and as classifiers."""

from typing import Any

from .._learners import ClassLearner, NumberLearner
from .._tasks._losses import ClassWeight
from .._utils.typing import borrows_docs
from ._additive import AdditiveMethod
from ._kernel import KernelMethod
from ._linear import LinearMethod


class LinearPathRegressor(NumberLearner):
    """A linear model whose iterations run from a constant to least squares.

    Each iteration lowers a ridge penalty by a fixed factor. That follows Dodier's
    gradient flow, with the time as one over the penalty, and reaches in a few steps
    the very long times that spectra need. See :ref:`own-learners`.

    Parameters
    ----------
    penalty_decay : float, default=0.25
        What each iteration multiplies the penalty by. Nearer to 1, the path has more
        points on it.
    loss : {"squared_error", "poisson"}, default="squared_error"
        As in :class:`FeedForwardRegressor`: "poisson" predicts positive means.
    categorical_features : array-like of str, int or bool, default=None
        Names, positions or a mask of the columns that are labels whatever they hold.
    wild_cells : {"missing", "keep"}, default="missing"
        Whether to warn of a value far outside its column and treat it as missing.
    max_iter : int, default=4
        The iterations that :meth:`fit` takes. A wrapper chooses this itself.

    Attributes
    ----------
    n_iter_ : int
        The iterations taken so far.
    loss_curve_ : list of float
        The mean training loss after each, on the scaled targets.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor, LinearPathRegressor
    >>> model = BootstrapEarlyStoppingRegressor(LinearPathRegressor(), random_state=0)
    >>> round(model.fit(*load_diabetes(return_X_y=True)).oob_score_, 1)
    0.5
    """

    _method = LinearMethod

    def __init__(
        self,
        *,
        penalty_decay: float = 0.25,
        loss: str = "squared_error",
        categorical_features: Any = None,
        wild_cells: str = "missing",
        max_iter: int = 4,
    ) -> None:
        self.penalty_decay = penalty_decay
        self.loss = loss
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter


@borrows_docs(LinearPathRegressor)
class LinearPathClassifier(ClassLearner):
    """The path of :class:`LinearPathRegressor`, for logistic regression.

    Parameters
    ----------
    %(penalty_decay)s
    class_weight : dict, "balanced" or None, default=None
        A factor on the loss of each class, as in :class:`FeedForwardClassifier`.
    %(categorical_features wild_cells max_iter)s

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    %(n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbootstop import LinearPathClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearPathClassifier().fit(X, y).predict(X[[0, 100]]).tolist()
    [0, 2]
    """

    _method = LinearMethod

    def __init__(
        self,
        *,
        penalty_decay: float = 0.25,
        class_weight: ClassWeight = None,
        categorical_features: Any = None,
        wild_cells: str = "missing",
        max_iter: int = 4,
    ) -> None:
        self.penalty_decay = penalty_decay
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter


@borrows_docs(LinearPathRegressor)
class KernelPathRegressor(NumberLearner):
    """Kernel ridge regression whose iterations run from a constant to interpolation.

    Each iteration lowers the penalty by a fixed factor. The model keeps its training
    rows, scaled; the members of a wrapper share one copy. Its memory grows as the
    square of the rows, so it suits a few thousand at most. See :ref:`own-learners`.

    Parameters
    ----------
    kernel : {"laplace", "matern"}, default="laplace"
        "laplace" falls with the summed absolute differences of two rows, and follows
        steps and kinks as a forest does. "matern" is smooth.
    relevance : bool, default=False
        Make the kernel narrower along the columns on which a first fit depends most,
        so that irrelevant columns do less harm.
    %(penalty_decay loss categorical_features wild_cells max_iter)s

    Attributes
    ----------
    %(n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor, KernelPathRegressor
    >>> model = BootstrapEarlyStoppingRegressor(KernelPathRegressor(), random_state=0)
    >>> round(model.fit(*load_diabetes(return_X_y=True)).oob_score_, 1)
    0.5
    """

    _method = KernelMethod

    def __init__(
        self,
        *,
        kernel: str = "laplace",
        relevance: bool = False,
        penalty_decay: float = 0.25,
        loss: str = "squared_error",
        categorical_features: Any = None,
        wild_cells: str = "missing",
        max_iter: int = 4,
    ) -> None:
        self.kernel = kernel
        self.relevance = relevance
        self.penalty_decay = penalty_decay
        self.loss = loss
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter


@borrows_docs(KernelPathRegressor, LinearPathClassifier)
class KernelPathClassifier(ClassLearner):
    """The path of :class:`KernelPathRegressor`, for kernel logistic regression.

    It too keeps its training rows, and suits a few thousand at most.

    Parameters
    ----------
    %(kernel relevance penalty_decay class_weight categorical_features wild_cells
    max_iter)s

    Attributes
    ----------
    %(classes_ n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbootstop import KernelPathClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> KernelPathClassifier().fit(X, y).predict(X[[0, 100]]).tolist()
    [0, 2]
    """

    _method = KernelMethod

    def __init__(
        self,
        *,
        kernel: str = "laplace",
        relevance: bool = False,
        penalty_decay: float = 0.25,
        class_weight: ClassWeight = None,
        categorical_features: Any = None,
        wild_cells: str = "missing",
        max_iter: int = 4,
    ) -> None:
        self.kernel = kernel
        self.relevance = relevance
        self.penalty_decay = penalty_decay
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter


@borrows_docs(LinearPathRegressor)
class AdditivePathRegressor(NumberLearner):
    """A sum of one term for each column, whose iterations run from a constant on.

    A number's term is piecewise linear, and level beyond the training values. Each
    label has one value. There are no interactions. See :ref:`scorecard`.

    Parameters
    ----------
    monotonic_cst : dict or array-like of int, default=None
        By name, or for each column: 1 if the prediction must not fall as the column
        rises, -1 if it must not rise, and 0 if it is free. So that this holds for any
        value, wild cells are then kept, and a gap is not inferred from other cells.
    %(penalty_decay loss categorical_features wild_cells max_iter)s

    Attributes
    ----------
    %(n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import AdditivePathRegressor, BootstrapEarlyStoppingRegressor
    >>> model = BootstrapEarlyStoppingRegressor(AdditivePathRegressor(), random_state=0)
    >>> round(model.fit(*load_diabetes(return_X_y=True)).oob_score_, 1)
    0.5
    """

    _method = AdditiveMethod

    def __init__(
        self,
        *,
        monotonic_cst: Any = None,
        penalty_decay: float = 0.25,
        loss: str = "squared_error",
        categorical_features: Any = None,
        wild_cells: str = "missing",
        max_iter: int = 4,
    ) -> None:
        self.monotonic_cst = monotonic_cst
        self.penalty_decay = penalty_decay
        self.loss = loss
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter


@borrows_docs(AdditivePathRegressor, LinearPathClassifier)
class AdditivePathClassifier(ClassLearner):
    """The path of :class:`AdditivePathRegressor`, on the log odds.

    With two classes, ``monotonic_cst`` constrains the probability of the second. With
    more it is refused.

    Parameters
    ----------
    %(monotonic_cst penalty_decay class_weight categorical_features wild_cells
    max_iter)s

    Attributes
    ----------
    %(classes_ n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbootstop import AdditivePathClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> AdditivePathClassifier().fit(X, y).predict(X[[0, 100]]).tolist()
    [0, 2]
    """

    _method = AdditiveMethod

    def __init__(
        self,
        *,
        monotonic_cst: Any = None,
        penalty_decay: float = 0.25,
        class_weight: ClassWeight = None,
        categorical_features: Any = None,
        wild_cells: str = "missing",
        max_iter: int = 4,
    ) -> None:
        self.monotonic_cst = monotonic_cst
        self.penalty_decay = penalty_decay
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.wild_cells = wild_cells
        self.max_iter = max_iter
