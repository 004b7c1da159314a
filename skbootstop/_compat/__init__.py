"""Opens what earlier releases pickled. No other package knows of older formats.

A pickle names a class by its module. To move or rename one, add a line to `_MOVED`;
``tests/stored/names.txt`` lists every name that has to be found. An estimator's state
passes through the file of its own format, and then through those of the later ones.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

from sklearn.base import BaseEstimator

from .._utils.typing import Params
from . import _format1, _format2, _format3

# "module:name" moves one name, and "module" every name that it held.
_MOVED = {
    "_intervals._adaptive": "_oob._intervals",
    "_intervals._jackknife": "_oob._intervals",
    "_intervals._noise": "_oob._noise",
    "_intervals._warps": "_oob._intervals",
    "_learners._scaling": "_learners._inputs",
    "_learners._targets": "_learners._method",
    "_losses": "_tasks._losses",
    "_oob._calibration_curve": "inspection._calibration",
    "_oob._comparison": "_oob._evaluation",
    "_tables._doubts": "_tables._kind",
    "_tables._encoding:Encoding": "_compat._format2:StoredEncoding",
    "_tables._fences": "_tables._numbers",
    "_tables._labels:LabelCoding": "_compat._format2",
    "_tables._labels:Roles": "_compat._format2",
    "_tables._numeric": "_tables._numbers",
    "_tables._stored": "_compat._format2",
    "_tasks._class_losses": "_tasks._losses",
    "_tasks._hazards": "_tasks._censoring",
    "_unknown._cloud:Cloud": "_tables._imputation:Gaussian",
    "_unknown._memory": "_tables._imputation",
    "_unknown._memory:Memory": "_compat._format3:StoredMemory",
    "bootstrap._adaptive": "_oob._intervals",
    "bootstrap._classifier": "bootstrap",
    "bootstrap._evaluation": "_oob._evaluation",
    "bootstrap._intervals": "_oob._intervals",
    "bootstrap._noise": "_oob._noise",
    "bootstrap._out_of_bag": "_oob._record",
    "bootstrap._regressor": "bootstrap",
    "bootstrap._estimators": "bootstrap",
    "bootstrap._row_losses": "inspection._holdout_law",
    "bootstrap._warps": "_oob._intervals",
    "bootstrap.blend._estimators": "bootstrap",
    "bootstrap.blend._survival": "bootstrap",
    "inspection._row_losses": "inspection._holdout_law",
    "inspection._rows": "inspection._fitted",
    "linear._geometry": "linear._flow",
    "neural._scaling": "_learners._inputs",
    "paths._kernel_estimators": "paths._estimators",
    "paths._linear_estimators": "paths._estimators",
    "paths._trend": "paths._kernels",
    "resampling._blocks": "resampling",
    "resampling._plans": "resampling",
    "training._adapted": "_oob._members",
    "training._translated:Translated": "_oob._members:AdaptedMember",
}


def upgrade(estimator: BaseEstimator, state: Params, written: int) -> None:
    """Turn the state that an earlier format wrote into today's."""
    for step in (_format1, _format2, _format3)[written - 1 :]:
        step.upgrade(estimator, state)


def serve_old_names() -> None:
    """Let each old module, or an empty one in its place, look up what has left it."""
    for old in {key.partition(":")[0] for key in _MOVED}:
        vars(_module(f"skbootstop.{old}"))["__getattr__"] = partial(_find, old)


def _module(path: str) -> ModuleType:
    try:
        return import_module(path)
    except ModuleNotFoundError:
        _module(path.rpartition(".")[0])
        return sys.modules.setdefault(path, ModuleType(path))


def _find(old: str, name: str) -> object:
    place = _MOVED.get(f"{old}:{name}", _MOVED.get(old))
    if place is None or name.startswith("__"):
        raise AttributeError(f"module 'skbootstop.{old}' has no attribute {name!r}")
    module, _, new_name = place.partition(":")
    return getattr(import_module(f"skbootstop.{module}"), new_name or name)
