"""The linear, the kernel and the additive path, as regressors and as classifiers."""

from .._learners import ClassLearner, NumberLearner
from .._utils.typing import borrows_docs
from .._utils.validation import declares_parameters
from ._additive import AdditivePath
from ._kernel import KernelPath
from ._linear import LinearPath


@borrows_docs(NumberLearner)
@declares_parameters()
class LinearPathRegressor(NumberLearner, LinearPath):
    """A linear model whose iterations run from a constant to least squares.

    Each iteration lowers a ridge penalty by a fixed factor. That follows Dodier's
    gradient flow, with the time as one over the penalty, and reaches in a few steps
    the very long times that spectra need. See :ref:`own-learners`.

    Parameters
    ----------
    penalty_decay : float, default=0.25
        What each iteration multiplies the penalty by. Nearer to 1, the path has more
        points on it.
    %(loss categorical_features wild_cells max_iter)s

    Attributes
    ----------
    %(n_iter_)s
    loss_curve_ : list of float
        The mean training loss after each: on the scaled targets, or twice the log loss.
    %(n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor, LinearPathRegressor
    >>> model = BootstrapEarlyStoppingRegressor(LinearPathRegressor(), random_state=0)
    >>> round(model.fit(*load_diabetes(return_X_y=True)).oob_score_, 1)
    0.5
    """


@borrows_docs(LinearPathRegressor, ClassLearner)
@declares_parameters()
class LinearPathClassifier(ClassLearner, LinearPath):
    """The path of :class:`LinearPathRegressor`, for logistic regression.

    Parameters
    ----------
    %(penalty_decay class_weight categorical_features wild_cells max_iter)s

    Attributes
    ----------
    %(classes_ n_iter_ loss_curve_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbootstop import LinearPathClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearPathClassifier().fit(X, y).predict(X[[0, 100]]).tolist()
    [0, 2]
    """


@borrows_docs(LinearPathRegressor)
@declares_parameters()
class KernelPathRegressor(NumberLearner, KernelPath):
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


@borrows_docs(KernelPathRegressor, LinearPathClassifier)
@declares_parameters()
class KernelPathClassifier(ClassLearner, KernelPath):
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


@borrows_docs(LinearPathRegressor)
@declares_parameters()
class AdditivePathRegressor(NumberLearner, AdditivePath):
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


@borrows_docs(AdditivePathRegressor, LinearPathClassifier)
@declares_parameters()
class AdditivePathClassifier(ClassLearner, AdditivePath):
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
