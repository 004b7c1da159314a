"""Warnings that a search can hold back, so that only its winner's are shown.

``warnings.catch_warnings`` would mix up candidates that run in threads.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_held: ContextVar[list[Warning] | None] = ContextVar("held", default=None)


def notify(warning: Warning) -> None:
    """Show a warning, unless warnings are being held."""
    held = _held.get()
    if held is None:
        warnings.warn(warning, stacklevel=2)
    else:
        held.append(warning)


def warn(message: str) -> None:
    """Notify of a UserWarning."""
    notify(UserWarning(message))


@contextmanager
def hold_notices() -> Iterator[list[Warning]]:
    """Collect what `notify` is given."""
    held: list[Warning] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
