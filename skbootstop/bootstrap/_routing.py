"""Which fit parameters reach the base, with metadata routing on or off."""

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._engine._trainer import share_requests
from .._utils.typing import Learner, Params


def make_router(wrapper: Learner, base: Learner) -> MetadataRouter:
    """Describe a wrapper: it consumes metadata itself, and passes some on."""
    base = share_requests(clone(base))
    mapping = MethodMapping().add(caller="fit", callee=_callee(base))
    router = MetadataRouter(owner=type(wrapper).__name__).add_self_request(wrapper)
    return router.add(estimator=base, method_mapping=mapping)


def route_to_base(
    wrapper: Learner, base: Learner, params: Params, groups: ArrayLike | None
) -> Params:
    """Return the parameters for each of the base's steps."""
    params = {name: value for name, value in params.items() if value is not None}
    if not get_config()["enable_metadata_routing"]:
        return params
    base, callee = share_requests(clone(base)), _callee(base)
    if groups is not None and get_routing_for_object(base).consumes(callee, ["groups"]):
        params["groups"] = groups
    if not params:
        return {}
    return dict(process_routing(wrapper, "fit", **params)["estimator"][callee])


def check_routes_weights(base: Learner) -> None:
    """Refuse a Pipeline that would keep a task's own weights from its learner."""
    if not (get_config()["enable_metadata_routing"] and isinstance(base, Pipeline)):
        return
    request = get_routing_for_object(share_requests(clone(base[-1])))
    if not request.consumes("fit", ["sample_weight"]):
        raise ValueError(
            "The Pipeline's last step must take each row's exposure as its weight. "
            "Call set_fit_request(sample_weight=True) on it."
        )


def _callee(base: Learner) -> str:
    """Name the method whose requests count."""
    return "partial_fit" if hasattr(base, "partial_fit") else "fit"
