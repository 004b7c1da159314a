"""Keeps the caller's warning filters whole while fits run in threads.

``warnings.catch_warnings`` swaps one list for the whole process. When two threads
overlap in it, the last to leave puts back the other's list, filters included, and
scikit-learn enters it in every check of an array.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_is_silenced = ContextVar("is_silenced", default=False)
_lock = threading.Lock()
_saved = ExitStack()
_holders = 0


class _MatchesWhileSilenced(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_silenced.get()


class _Silenced(Warning, metaclass=_MatchesWhileSilenced):
    """As a filter's category: any warning of a silenced thread, and no other."""


@contextmanager
def keep_filters() -> Iterator[None]:
    """Put the filters back as they were when the last overlapping holder leaves."""
    global _holders
    with _lock:
        if _holders == 0:
            _saved.enter_context(warnings.catch_warnings())
            # From the start, so that every list that a thread may put back has it.
            warnings.simplefilter("ignore", _Silenced)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _saved.close()


@contextmanager
def silenced() -> Iterator[None]:
    """Ignore this thread's warnings, while other threads' still show."""
    with keep_filters():
        warnings.simplefilter("ignore", _Silenced)  # ahead of any added since
        token = _is_silenced.set(True)
        try:
            yield
        finally:
            _is_silenced.reset(token)
