"""What the regression and the classification network share."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._learners import BaseLearner, Targets
from .._tables import Encoding
from .._utils.typing import Params
from ._core import NetworkMethod, NetworkState


class BaseFeedForward(BaseLearner):
    """A learner whose method is the network."""

    _method = NetworkMethod
    _state: NetworkState

    @property
    def coefs_(self) -> list[np.ndarray]:
        """The two weight matrices, inputs by units, on the scaled data.

        The first has a row for each numeric column, and then for each indicator of a
        category. It leaves out the flags of gaps.
        """
        first, second = self._layers()
        n_shown = np.count_nonzero(self._encoding.parts() != "flag")
        return [first[:, :n_shown].T, second[:, :-1].T]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """The biases of the two layers, on the scaled data."""
        return [layer[:, -1] for layer in self._layers()]

    def _upgrade(self, state: Params, written: int) -> None:
        super()._upgrade(state, written)
        if written > 1:
            return
        state.setdefault("wild_cells", "keep")
        if "_network" in state:
            targets = Targets(
                self._make_loss(state.get("classes_")),
                state.pop("_target_mean", np.zeros((1, 1))),
                state.pop("_target_scale", np.ones((1, 1))),
            )
            state["_encoding"] = Encoding.of_clean_numbers(state["n_features_in_"])
            parts = map(state.pop, ("_network", "_columns", "_weights", "_damping"))
            state["_state"] = NetworkState(targets, tuple(state["loss_curve_"]), *parts)

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        return self._state.network.layers(self._state.weights)
