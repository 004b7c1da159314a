"""Warnings that a search can hold back, so that only its winner's are shown.

``warnings.catch_warnings`` would mix up candidates that run in threads.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from traceback import walk_stack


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
