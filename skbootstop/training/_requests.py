"""Metadata requests, which users set on ``fit`` or on ``partial_fit``."""

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .._utils.typing import Learner
from ._trainer import parts_of

_METHODS = ("fit", "partial_fit")


def share_requests(estimator: Learner) -> Learner:
    """Make a request on either method count for both, in a clone and all its parts.

    A Pipeline routes by ``fit``, and a multi-output learner by ``partial_fit``.
    """
    if get_config()["enable_metadata_routing"]:
        for part in parts_of(estimator):
            if all(hasattr(part, f"set_{method}_request") for method in _METHODS):
                _share(part)
    return estimator


def _share(learner: Learner) -> None:
    routing = get_routing_for_object(learner)
    if not isinstance(routing, MetadataRequest):
        return  # a router, whose parts make the requests
    defaults = get_routing_for_object(type(learner)(**learner.get_params(deep=False)))
    # Where the two disagree, partial_fit is the one that is called.
    chosen = {
        name: alias
        for method in _METHODS
        for name, alias in getattr(routing, method).requests.items()
        if alias != getattr(defaults, method).requests.get(name)
    }
    for method in _METHODS:
        if known := chosen.keys() & getattr(routing, method).requests.keys():
            setter = getattr(learner, f"set_{method}_request")
            setter(**{name: chosen[name] for name in known})
