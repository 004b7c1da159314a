"""Which fit parameters reach the base, with metadata routing on or off."""

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._typing import Learner, Params


def make_router(wrapper: Learner, base: Learner) -> MetadataRouter:
    """Describe a wrapper: it consumes metadata itself, and passes some on."""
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
    callee = _callee(base)
    if groups is not None and get_routing_for_object(base).consumes(callee, ["groups"]):
        params["groups"] = groups
    if not params:
        return {}
    return dict(process_routing(wrapper, "fit", **params)["estimator"][callee])


def _callee(base: Learner) -> str:
    """Name the method whose requests count: users set them on either."""
    if not hasattr(base, "partial_fit"):
        return "fit"
    routing = get_routing_for_object(base)
    if isinstance(routing, MetadataRouter):
        return "partial_fit"

    def count_choices(method: str) -> int:
        defaults = getattr(get_routing_for_object(_fresh(base)), method).requests
        requests = getattr(routing, method).requests
        return sum(defaults.get(name) != alias for name, alias in requests.items())

    return (
        "fit" if count_choices("fit") > count_choices("partial_fit") else "partial_fit"
    )


def _fresh(base: Learner) -> Learner:
    return type(base)(**base.get_params(deep=False))
