"""Format 1 had no encodings, and kept neither the targets nor the units of a fit."""

import numpy as np
from sklearn.base import BaseEstimator

from .._learners._method import Targets
from .._tasks._losses import LogLoss, SquaredError
from .._utils.typing import Params
from ..neural._core import NetworkState
from ..neural._estimators import BaseFeedForward
from ._format2 import encoding_of_clean_numbers


def upgrade(estimator: BaseEstimator, state: Params) -> None:
    """Turn a state of format 1 into one of format 2."""
    if isinstance(estimator, BaseFeedForward):
        _upgrade_network(state)
    if hasattr(estimator, "_upgrade"):
        estimator._upgrade(state, 1)


def _upgrade_network(state: Params) -> None:
    state.setdefault("wild_cells", "keep")
    if "_network" not in state:
        return
    loss = LogLoss(state["classes_"]) if "classes_" in state else SquaredError()
    targets = Targets(
        loss,
        state.pop("_target_mean", np.zeros((1, 1))),
        state.pop("_target_scale", np.ones((1, 1))),
    )
    state["_encoding"] = encoding_of_clean_numbers(state["n_features_in_"])
    parts = map(state.pop, ("_network", "_columns", "_weights", "_damping"))
    state["_state"] = NetworkState(targets, tuple(state["loss_curve_"]), *parts)
