"""Lets the estimators of several tasks share the entries of their docstrings."""

import re
from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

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
