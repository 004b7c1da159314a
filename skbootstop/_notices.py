"""Warnings that a search can hold back, so that only its winner's are shown.

``warnings.catch_warnings`` would mix up candidates that run in threads.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


def _show(warning: Warning) -> None:
    warnings.warn(warning, stacklevel=3)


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
