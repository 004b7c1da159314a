"""One hidden layer: its weights, its forward pass and its derivatives.

Stored models refer to `Network` by name: keep its module and its fields.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._inputs import Inputs

ACTIVATIONS = ("squareplus", "tanh")


class Pass(NamedTuple):
    """What a forward pass leaves behind."""

    hidden: np.ndarray  # (n_hidden + 1, n_rows), the last row ones
    outputs: np.ndarray  # (n_outputs, n_rows)


@dataclass(frozen=True)
class Network:
    """The architecture. Weights are one flat vector, which is passed in."""

    n_features: int
    n_hidden: int
    n_outputs: int
    activation: str

    @property
    def n_weights(self) -> int:
        """Count the weights, biases included."""
        n_first = self.n_hidden * (self.n_features + 1)
        return n_first + self.n_outputs * (self.n_hidden + 1)

    def layers(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a view of each layer: a row a unit, its bias last."""
        n_first = self.n_hidden * (self.n_features + 1)
        return (
            weights[:n_first].reshape(self.n_hidden, -1),
            weights[n_first:].reshape(self.n_outputs, -1),
        )

    def draw_weights(self, rng: Any, spread: bool) -> np.ndarray:
        """Draw within 1 / sqrt(fan-in); `spread` draws hidden biases within 1."""
        weights = rng.uniform(-1, 1, self.n_weights)
        first, second = self.layers(weights)
        first[:, : -1 if spread else None] /= np.sqrt(self.n_features)
        second /= np.sqrt(self.n_hidden)
        return weights

    def forward(self, weights: np.ndarray, inputs: Inputs) -> Pass:
        """Run the inputs through both layers."""
        first, second = self.layers(weights)
        hidden = np.empty((self.n_hidden + 1, inputs.n_rows))
        hidden[-1] = 1
        for rows, part in inputs.parts(self.n_hidden):
            drive = part.forward(first)
            if self.activation == "tanh":
                np.tanh(drive, out=hidden[:-1, rows])
            else:
                root = np.square(drive)
                root += 1
                drive += np.sqrt(root, out=root)
                np.multiply(drive, 0.5, out=hidden[:-1, rows])
        return Pass(hidden, second @ hidden)

    def slopes(self, hidden: np.ndarray) -> np.ndarray:
        """Return the activation's derivative, from its value."""
        squares = np.square(hidden[:-1])
        if self.activation == "tanh":
            return 1 - squares
        squares /= squares + 0.25
        return squares


class Jacobian:
    """The outputs' derivative with respect to the weights, never held whole."""

    def __init__(
        self, network: Network, weights: np.ndarray, inputs: Inputs, hidden: np.ndarray
    ) -> None:
        self.network = network
        self.inputs = inputs
        self.hidden = np.ascontiguousarray(hidden)
        self._weights = weights
        self.slopes = network.slopes(self.hidden)
        first, second = network.layers(weights)
        self._incoming = first[:, :-1]
        self._outgoing = second[:, :-1]

    def parts(self) -> list[tuple[slice, "Jacobian"]]:
        """Cut it into runs of rows that fit the cache."""
        return [
            (rows, Jacobian(self.network, self._weights, part, self.hidden[:, rows]))
            for rows, part in self.inputs.parts(self.network.n_hidden)
        ]

    def times(self, direction: np.ndarray) -> np.ndarray:
        """Return how the outputs move along a direction in weight space."""
        first, second = self.network.layers(direction)
        change = self.inputs.forward(first)
        change *= self.slopes
        return self._outgoing @ change + second @ self.hidden

    def transpose_times(self, signal: np.ndarray) -> np.ndarray:
        """Propagate a signal on the outputs back to the weights."""
        back = np.dot(self._outgoing.T, signal)
        back *= self.slopes
        return np.concatenate(
            (self.inputs.backward(back), signal @ self.hidden.T), axis=None
        )

    def factors(self, roots: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Factor the Jacobian of some rows, after mixing each one's outputs.

        `roots[l, k, n]` is the part of output l in mixture k of row n. Each pair
        (k, n) gets a column in both results: the signal at the hidden units, whose
        outer product with the inputs is the first layer's derivative; and the
        second layer's derivative itself.
        """
        n_outputs, _, n_rows = roots.shape
        if n_outputs == 1:
            back = self.slopes[:, rows] * roots[0]
            back *= self._outgoing.T
            return back, self.hidden[:, rows] * roots[0]
        back = np.dot(self._outgoing.T, roots.reshape(n_outputs, -1))
        back.reshape(-1, n_outputs, n_rows)[...] *= self.slopes[:, None, rows]
        second = roots[:, None] * self.hidden[:, None, rows]
        return back, second.reshape(-1, n_outputs * n_rows)

    def input_sensitivity(self, counts: np.ndarray) -> np.ndarray:
        """Return the summed squared gradient of the outputs in each input."""
        coupling = (self.slopes * counts) @ self.slopes.T
        coupling *= np.dot(self._outgoing.T, self._outgoing)
        return (self._incoming * (coupling @ self._incoming)).sum(axis=0)
