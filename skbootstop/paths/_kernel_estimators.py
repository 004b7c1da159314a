"""The kernel path as a regressor and as a classifier."""

from typing import Any

from .._learners import ClassLearner, NumberLearner
from .._tasks._class_losses import ClassWeight
from .._utils.docs import borrows_docs
from ._kernel import KernelMethod
from ._linear_estimators import LinearPathClassifier, LinearPathRegressor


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
