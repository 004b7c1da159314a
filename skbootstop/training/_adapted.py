"""A fitted member for learners that cannot take the user's data as it is."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.metaestimators import available_if

from .._utils.typing import Learner, Params, TableLike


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
