"""Names for the kinds of object that users hand to the package."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator


class TableLike(Protocol):
    """An array, a sparse matrix, a frame of any library, or a list of rows."""

    def __getitem__(self, key: Any, /) -> Any: ...


class Splitter(Protocol):
    """A resampling plan, or one of scikit-learn's cross-validators."""

    def split(self, X: Any, y: Any = ..., groups: Any = ...) -> Iterable[Any]: ...


Learner: TypeAlias = BaseEstimator
Matrix: TypeAlias = "np.ndarray | sparse.csr_array"
Params: TypeAlias = dict[str, Any]
Resampling: TypeAlias = Splitter | Iterable[Any] | None
Seed: TypeAlias = int | np.random.RandomState | None
