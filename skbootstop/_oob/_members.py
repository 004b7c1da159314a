"""Fitted members of any library: their snapshots, their inputs and their decisions.

Replaying to the best iteration would be wrong for a learner that cannot be seeded,
and ``deepcopy`` costs about as much as the step itself.
"""

import copy
import io
import pickle
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.metaestimators import available_if

from .._utils.typing import Learner, Params, TableLike


def take_snapshot(learner: Learner) -> tuple[Callable[[], Any], int]:
    """Return a picklable function that gives the learner as it is, and its size."""
    if type(learner) in (MLPRegressor, MLPClassifier):
        # Pickling it whole would add a fifth to a small step, and clog workers' pipes.
        arrays = [each.copy() for each in learner.coefs_ + learner.intercepts_]
        progress = len(learner.loss_curve_), learner.t_
        size = sum(each.nbytes for each in arrays)
        return partial(_restore_mlp, learner, arrays, *progress), size
    buffer = io.BytesIO()
    writer = _Writer(buffer)
    writer.dump(learner)
    return partial(_restore, buffer.getvalue(), writer.local_code), buffer.tell()


def rewind_mlp(
    mlp: Learner, arrays: list[np.ndarray], losses: list[float], n_seen: int
) -> Learner:
    """Copy a fitted MLP, with other coefficients and intercepts and another past."""
    member = copy.copy(mlp)
    # Its moments belong to another step. Further training builds a new one.
    vars(member).pop("_optimizer", None)
    member.loss_curve_ = []
    member = copy.deepcopy(member)
    for own, given in zip(member.coefs_ + member.intercepts_, arrays, strict=True):
        own[...] = given
    member.loss_curve_, member.t_ = losses, n_seen
    member.loss_, member.best_loss_ = losses[-1], min(losses)
    return member


def _restore_mlp(
    mlp: Learner, arrays: list[np.ndarray], n_iter: int, n_seen: int
) -> Learner:
    return rewind_mlp(mlp, arrays, mlp.loss_curve_[:n_iter], n_seen)


def _restore(state: bytes, local_code: list[Any]) -> Any:
    return _Reader(io.BytesIO(state), local_code).load()


def _local(position: int) -> Any:
    """Stand in the pickle for a lookup that `_Reader` supplies."""


def _is_importable(code: Any) -> bool:
    found: Any = sys.modules.get(code.__module__)
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    is_builtin = code.__module__ == "builtins"
    return is_builtin or (found is code and code.__module__ != "__main__")


class _Writer(pickle.Pickler):
    """Keeps lambdas and notebook classes by reference: pickle cannot name them."""

    def __init__(self, buffer: io.BytesIO) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self.local_code: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (type, FunctionType)) and not _is_importable(value):
            self.local_code.append(value)
            return _local, (len(self.local_code) - 1,)
        return NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, buffer: io.BytesIO, local_code: list[Any]) -> None:
        super().__init__(buffer)
        self._local_code = local_code

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _local.__name__):
            return self._local_code.__getitem__
        return super().find_class(module, name)


class AdaptedMember(BaseEstimator):
    """Casts X for a fitted learner, and turns its class numbers into labels.

    Other attributes are those of the learner, which is ``estimator``.
    """

    def __init__(
        self, estimator: Learner, labels: np.ndarray | None, dtype: type | None = None
    ) -> None:
        self.estimator = estimator
        self.labels = labels
        self.dtype = dtype

    @property
    def classes_(self) -> np.ndarray | None:
        return self.labels

    def cast(self, X: TableLike) -> TableLike:
        """Return X as the learner wants it."""
        if self.dtype is None:
            return X
        return check_array(
            X,
            accept_sparse="csr",
            dtype=self.dtype,
            allow_nd=True,
            force_writeable=True,
        )

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict targets, or labels."""
        output = self.estimator.predict(self.cast(X))
        if self.labels is not None:
            return self.labels[output.astype(np.intp)]
        return output[:, 0] if output.shape[1:] == (1,) else output

    @available_if(lambda self: self.labels is not None)
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict a probability for each of ``classes_``."""
        return self.estimator.predict_proba(self.cast(X))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __getstate__(self) -> Params:
        return super().__getstate__() | {"estimator": portable(self.estimator)}

    def __setstate__(self, state: Params) -> None:
        learner = state["estimator"]
        if isinstance(learner, _Attributes):  # from a shallow copy
            learner = learner.net
        super().__setstate__(state | {"estimator": learner})

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def portable(learner: Learner) -> object:
    """Return what to pickle in a learner's place. It loads as the learner.

    skorch pickles its module apart, with plain ``pickle``, which cannot send a class
    from a script or notebook to a worker. Only a net on a GPU gains from that.
    """
    pickled_by = getattr(type(learner).__getstate__, "__module__", None)
    is_plain_net = pickled_by == "skorch.net" and str(learner.device) == "cpu"
    return _Attributes(learner) if is_plain_net else learner


class _Attributes:
    def __init__(self, net: Learner) -> None:
        self.net = net

    def __reduce__(self) -> tuple[object, ...]:
        return with_attributes, (type(self.net), vars(self.net))


def with_attributes(kind: type[Learner], attributes: Params) -> Learner:
    """Return an instance that holds just these. Pickles name this function."""
    learner = object.__new__(kind)
    vars(learner).update(attributes)
    return learner


# Modules whose classifiers predict the likeliest class. Any other may have a rule of
# its own, which only a call of its `predict` can show.
_LIKELIEST = (
    "lightgbm.",
    "skbootstop.",
    "sklearn.ensemble.",
    "sklearn.neural_network.",
    "skorch.classifier",
    "xgboost.",
)


def threshold_of(classifier: Learner) -> float | None:
    """Return the probability above which it predicts its second class, if not 0.5."""
    learner = _innermost(classifier)
    if _home(learner) != "skorch.classifier":
        return None
    threshold = getattr(learner, "threshold", 0.5)
    return None if threshold == 0.5 else threshold


def predicts_likeliest(classifier: Learner) -> bool:
    """Tell whether its ``predict`` is known to pick the highest of its response."""
    learner = _innermost(classifier)
    if not hasattr(learner, "predict_proba"):
        return True  # the response is its vote
    if _home(learner).startswith("sklearn.linear_model."):
        # SGD's other probabilities are clipped, and tie where its decisions do not.
        return getattr(learner, "loss", None) == "log_loss"
    return _home(learner).startswith(_LIKELIEST) and threshold_of(learner) is None


def _innermost(classifier: Learner) -> Learner:
    if isinstance(classifier, Pipeline):
        return _innermost(classifier[-1])
    if isinstance(classifier, AdaptedMember):
        return classifier.estimator
    return classifier


def _home(learner: Learner) -> str:
    """Name the module that defines a learner's ``predict``."""
    owners = (kind for kind in type(learner).__mro__ if "predict" in vars(kind))
    return next(owners, object).__module__
