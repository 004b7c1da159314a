"""Opens estimators that an earlier release pickled.

Whatever changes the stored state of an estimator gets a step here. Pickles also name
private classes by module, so one that moves leaves its old name behind, as
``training/_translated.py`` does. A new field of a stored record needs only a default.
"""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ._losses import choose_loss
from ._typing import Params

FORMAT = 2
_KEY = "_skbootstop_format"  # absent in format 1

# For each class: parameters that format 1 lacks, set to what it did without them.
_ADDED_PARAMS: dict[str, Params] = {
    "BootstrapEarlyStoppingRegressor": {"interval": "constant"},
    "BaseFeedForward": {"wild_cells": "keep"},
    "FeedForwardClassifier": {"class_weight": None},
    "FeedForwardRegressor": {"loss": "squared_error"},
}


class Stored(BaseEstimator):
    """An estimator whose pickles carry their format, and are brought up to date."""

    def __getstate__(self) -> Params:
        return super().__getstate__() | {_KEY: FORMAT}

    def __setstate__(self, state: Params) -> None:
        state = dict(state)
        written = state.pop(_KEY, 1)
        if written > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {written}, by a "
                "later skbootstop than the one installed. Upgrade skbootstop."
            )
        if written == 1:
            for kind in type(self).__mro__:
                state = _ADDED_PARAMS.get(kind.__name__, {}) | state
            if "_network" in state:
                _gather_network_state(state)
            if "gamma_curve_" in state:
                _gather_out_of_bag(state)
        super().__setstate__(state)


def _gather_network_state(stored: Params) -> None:
    # Imported here, because these packages import this module.
    from ._learners import Targets
    from ._tables import Encoding
    from .neural._core import NetworkState

    targets = Targets(
        choose_loss(stored.get("classes_"), has_probabilities=True),
        stored.pop("_target_mean", np.zeros((1, 1))),
        stored.pop("_target_scale", np.ones((1, 1))),
    )
    stored["_encoding"] = Encoding.of_clean_numbers(stored["n_features_in_"])
    stored["_state"] = NetworkState(
        targets,
        tuple(stored["loss_curve_"]),
        stored.pop("_network"),
        stored.pop("_columns"),
        stored.pop("_weights"),
        stored.pop("_damping"),
    )


def _gather_out_of_bag(stored: Params) -> None:
    """Format 1 kept no targets or units, and only the mean of the responses."""
    from .bootstrap._intervals import Jackknife
    from .bootstrap._out_of_bag import OutOfBag

    counts, classes = stored["oob_counts_"], stored.get("classes_")
    tested, weights = np.flatnonzero(counts), np.ones(len(counts))
    if classes is None:
        mean = stored["oob_prediction_"].reshape(len(counts), -1)
        old: list[Any] = [
            stored.pop(name)
            for name in ("_is_left_out", "_residuals", "_residual_weights")
        ]
        stored["_jackknife"] = Jackknife(*old)
        rows, weights[tested] = [tested[mask] for mask in old[0]], old[2]
    else:
        mean = stored["oob_decision_function_"]
        rows = [np.setdiff1d(tested, drawn) for drawn in stored["estimators_samples_"]]
    loss = choose_loss(classes, hasattr(stored["estimators_"][0], "predict_proba"))
    responses = [mean[each] for each in rows]
    stored["_out_of_bag"] = OutOfBag(rows, responses, weights, loss, None, None)
