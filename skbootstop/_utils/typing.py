"""Names for the objects that users hand over, and the docs that estimators share."""

import re
from collections.abc import Callable, Iterable
from inspect import cleandoc
from typing import Any, Protocol, TypeAlias, TypeVar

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


_Documented = TypeVar("_Documented")
_ENTRY = re.compile(r"^\**(\w+)[\w, ]* : .*\n(?:    .*\n)+", re.MULTILINE)
_GAP = re.compile(r"^%\(([^)]*)\)s\n", re.MULTILINE)


def borrows_docs(*sources: object) -> Callable[[_Documented], _Documented]:
    """Fill each ``%(alpha solver)s`` with the sources' entries of those names."""

    def fill(target: _Documented) -> _Documented:
        if target.__doc__:  # python -OO drops them
            text = "\n".join(cleandoc(each.__doc__ or "") for each in sources[::-1])
            entries = {entry[1]: entry[0] for entry in _ENTRY.finditer(f"{text}\n")}
            target.__doc__ = _GAP.sub(
                lambda gap: "".join(entries[name] for name in gap[1].split()),
                f"{cleandoc(target.__doc__)}\n",
            )
        return target

    return fill
