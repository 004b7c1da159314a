"""What every estimator shares: its parameters and their checks, its fit and pickle.

``sklearn.utils.check_scalar`` will not do: it lets NaN through, and ``True`` as
an integer.
"""

import functools
import math
from collections.abc import Callable, Collection
from dataclasses import MISSING, make_dataclass
from importlib import import_module
from inspect import get_annotations
from numbers import Integral, Real
from typing import Any, TypeVar, cast, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator

from .notices import keep_filters, warn
from .rows import is_pandas
from .typing import Params

MEMORY_LIMIT = 16 * 2**30

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


@dataclass_transform(eq_default=False)
def declares_parameters(before: str | None = None) -> Callable[[Any], Any]:
    """Write a constructor from the annotations of a class and of its like bases.

    Its own come last, or `before` another. Only those above a ``_: KW_ONLY`` are
    positional. The class must not become a dataclass: Dask would know it by its
    parameters alone, and answer for one fitted model with another.
    """

    def declare(cls: Any) -> Any:
        cls._declared = get_annotations(cls)
        hints: Params = {}
        for kind in reversed(cls.__mro__[1:]):
            hints |= vars(kind).get("_declared", {})
        names, at = list(hints), list(hints).index(before) if before else len(hints)
        names[at:at] = [name for name in cls._declared if name not in hints]
        hints |= cls._declared
        fields = [(name, hints[name], getattr(cls, name, MISSING)) for name in names]
        model: Any = make_dataclass(cls.__name__, fields, kw_only="_" not in hints)
        cls.__init__ = model.__init__
        return cls

    return declare


def check_integer(
    value: Any, name: str, *, minimum: int, maximum: int | None = None
) -> int:
    """Return `value` as an int, or say why it is not one in range."""
    high = math.inf if maximum is None else maximum
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_integer and minimum <= int(value) <= high):
        upper = "" if maximum is None else f" and at most {maximum}"
        raise ValueError(
            f"{name} must be an integer of at least {minimum}{upper}; got {value!r}."
        )
    return int(value)


def check_real(
    value: Any,
    name: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    inclusive: bool = True,
) -> float:
    """Return `value` as a finite float, or say why it is not one in range."""
    low = -math.inf if minimum is None else minimum
    high = math.inf if maximum is None else maximum
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        inside = low <= number <= high if inclusive else low < number < high
        if inside and math.isfinite(number):
            return number
    opening = "[" if inclusive and minimum is not None else "("
    closing = "]" if inclusive and maximum is not None else ")"
    raise ValueError(
        f"{name} must be a finite number in {opening}{low}, {high}{closing}; "
        f"got {value!r}."
    )


def check_option(value: Any, name: str, options: Collection[str | None]) -> None:
    """Refuse a value that is not among `options`."""
    if not (value is None or isinstance(value, str)) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def check_flag(value: Any, name: str) -> None:
    """Refuse anything but a boolean, since every string but one is true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_jobs(n_jobs: Any, verbose: Any) -> None:
    """Check the two parameters that say how to run, not what to compute."""
    is_count = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and not (is_count and n_jobs != 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    if not isinstance(verbose, bool | np.bool_):
        check_integer(verbose, "verbose", minimum=0)


def check_memory(n_bytes: float, request: str) -> None:
    """Refuse a request before it allocates more than `MEMORY_LIMIT`."""
    if n_bytes > MEMORY_LIMIT:
        raise ValueError(
            f"{request} would need about {n_bytes / 2**30:,.0f} GiB of memory, above "
            f"the limit of {MEMORY_LIMIT // 2**30} GiB. Ask for less."
        )


def warn_of_index(X: Any, **others: Any) -> None:
    """Warn if X and another argument have the same index labels in two orders."""
    if not is_pandas(X):
        return
    indexes = {name: each.index for name, each in others.items() if is_pandas(each)}
    for name, index in indexes.items():
        is_other = len(index) == len(X) and not index.equals(X.index)
        if is_other and set(index) == set(X.index):
            warn(
                f"X and {name} have the same index labels in different orders, but "
                f"rows are paired by position. To pair them by label, pass "
                f"{name}.loc[X.index]. If the positions are right, reset the index."
            )


def atomic_fit(fit: _Fit) -> _Fit:
    """Make `fit` start clean, and leave the estimator as it was if it fails."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            for name in before:
                if name.endswith("_") and not name.startswith("_"):
                    delattr(self, name)
            with keep_filters():
                return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(_Fit, guarded)


FORMAT = 4
_KEY = "_skbootstop_format"  # absent in format 1


class Stored(BaseEstimator):
    """An estimator whose pickles carry their format, and are brought up to date."""

    def __getstate__(self) -> Params:
        return super().__getstate__() | {_KEY: FORMAT}

    def __setstate__(self, state: Params) -> None:
        state = dict(state)
        written = state.pop(_KEY, 1)
        if written > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {written}, by a "
                "later skbootstop than the one installed. Upgrade skbootstop."
            )
        if written < FORMAT:
            import_module("skbootstop._compat").upgrade(self, state, written)
        super().__setstate__(state)
