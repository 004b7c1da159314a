"""The package's warnings: shown once, held back or silenced, in threads too.

``warnings.catch_warnings`` swaps one list for the whole process. When two threads
overlap in it, the last to leave puts back the other's list, filters included, and
scikit-learn enters it in every check of an array.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from inspect import currentframe
from traceback import walk_stack

_is_silenced = ContextVar("is_silenced", default=False)


class _MatchesWhileSilenced(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_silenced.get()


class _Silenced(Warning, metaclass=_MatchesWhileSilenced):
    """As a filter's category: any warning of a silenced thread, and no other."""


def shared_by_threads(
    enter: Callable[[ExitStack], None],
) -> Callable[[], AbstractContextManager[None]]:
    """Make a context that its first holder enters, and its last one leaves."""
    lock, stack, n_holders = threading.Lock(), ExitStack(), 0

    @contextmanager
    def hold() -> Iterator[None]:
        nonlocal n_holders
        with lock:
            if n_holders == 0:
                enter(stack)
            n_holders += 1
        try:
            yield
        finally:
            with lock:
                n_holders -= 1
                if n_holders == 0:
                    stack.close()

    return hold


@shared_by_threads
def keep_filters(stack: ExitStack) -> None:
    """Put the filters back as they were when the last overlapping holder leaves."""
    stack.enter_context(warnings.catch_warnings())
    # From the start, so that every list that a thread may put back has it.
    warnings.simplefilter("ignore", _Silenced)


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


def _show(warning: Warning) -> None:
    """Point at the line that called into the package."""
    names = [
        frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())
    ]
    inside = [i for i, name in enumerate(names) if name.startswith("skbootstop.")]
    warnings.warn(warning, stacklevel=max(inside, default=0) + 2)


_sink: ContextVar[Callable[[Warning], None]] = ContextVar("sink", default=_show)


def notify(warning: Warning) -> None:
    """Show a warning, unless warnings are being held."""
    _sink.get()(warning)


def warn(message: str) -> None:
    """Notify of a UserWarning."""
    notify(UserWarning(message))


@contextmanager
def hold_notices(passing_on: bool = False) -> Iterator[list[Warning]]:
    """Collect what `notify` is given, each text once, and perhaps pass it on."""
    held: list[Warning] = []
    outer = _sink.get()

    def hold(warning: Warning) -> None:
        if str(warning) not in map(str, held):
            held.append(warning)
            if passing_on:
                outer(warning)

    token = _sink.set(hold)
    try:
        yield held
    finally:
        _sink.reset(token)
