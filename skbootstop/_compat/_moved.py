"""Where each name that a pickle may hold now lives.

A pickle names a class by its module. To move or rename one, add a line here;
``tests/stored/names.txt`` lists every name that has to be found.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

# "module:name" moves one name, and "module" every name that it held.
_MOVED = {
    "_losses": "_tasks._losses",
    "_losses:ErrorRate": "_tasks._class_losses",
    "_losses:LogLoss": "_tasks._class_losses",
    "_tables._labels:LabelCoding": "_compat._old_tables",
    "_tables._labels:Roles": "_compat._old_tables",
    "bootstrap._adaptive": "_intervals._adaptive",
    "bootstrap._classifier": "bootstrap._estimators",
    "bootstrap._evaluation": "_oob._evaluation",
    "bootstrap._intervals": "_intervals._jackknife",
    "bootstrap._noise": "_intervals._noise",
    "bootstrap._out_of_bag": "_oob._record",
    "bootstrap._regressor": "bootstrap._estimators",
    "bootstrap._row_losses": "inspection._row_losses",
    "bootstrap._warps": "_intervals._warps",
    "neural._scaling": "_learners._scaling",
    "training._translated:Translated": "training._adapted:AdaptedMember",
}


def serve_old_names() -> None:
    """Let each old module, or an empty one in its place, look up what has left it."""
    for old in {key.partition(":")[0] for key in _MOVED}:
        path = f"skbootstop.{old}"
        try:
            module = import_module(path)
        except ModuleNotFoundError:
            module = sys.modules[path] = ModuleType(path)
        vars(module)["__getattr__"] = partial(_find, old)


def _find(old: str, name: str) -> object:
    place = _MOVED.get(f"{old}:{name}", _MOVED.get(old))
    if place is None or name.startswith("__"):
        raise AttributeError(f"module 'skbootstop.{old}' has no attribute {name!r}")
    module, _, new_name = place.partition(":")
    return getattr(import_module(f"skbootstop.{module}"), new_name or name)
