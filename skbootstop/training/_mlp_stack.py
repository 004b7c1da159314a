"""scikit-learn's multi-layer perceptron, on the stacked arrays of several members.

Every array has a member on its first axis. A member's weights are one flat row, so
that an optimizer's step is a few calls whatever the depth.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from .._utils.typing import Learner

_RATE_CUT, _LEAST_ADAPTED_RATE = 5.0, 1e-6  # of learning_rate="adaptive"
_AUTO_MINIBATCH = 200
# Rows are gathered and predicted in pieces of this many numbers, to stay in cache.
_PIECE_ENTRIES = 2**16
_LEAST_PIECE_ROWS = 256  # with fewer, reading a wide layer's weights is the main cost
# One pass serves both training and prediction, unless the table dwarfs the bag.
_MOST_ROWS_PER_DRAW = 3


class Layout(NamedTuple):
    """The shape of a stack. Members with fewer inputs have rows of zero weights."""

    widths: tuple[int, ...]
    hidden: str
    output: str
    dtype: np.dtype

    @property
    def n_weights(self) -> int:
        """Count one member's weights."""
        return sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.widths))

    def layers(self, flat: np.ndarray) -> list[np.ndarray]:
        """Return a view of each layer's matrix, whose last row is its intercepts."""
        layers, end = [], 0
        for n_in, n_out in pairwise(self.widths):
            start, end = end, end + (n_in + 1) * n_out
            layers.append(flat[..., start:end].reshape(*flat.shape[:-1], -1, n_out))
        return layers

    def first_weights(self, n_inputs: int, rng: np.random.RandomState) -> np.ndarray:
        """Draw one member's weights, as scikit-learn draws them."""
        flat = np.zeros(self.n_weights, self.dtype)
        factor = 2.0 if self.hidden == "logistic" else 6.0
        fans = pairwise((n_inputs, *self.widths[1:]))
        for layer, (n_in, n_out) in zip(self.layers(flat), fans, strict=True):
            bound = np.sqrt(factor / (n_in + n_out))
            layer[:n_in] = rng.uniform(-bound, bound, (n_in, n_out))
            layer[-1] = rng.uniform(-bound, bound, n_out)
        return flat


class Passes:
    """Forward and backward passes over some weights, in buffers that are reused."""

    def __init__(self, layout: Layout, weights: np.ndarray) -> None:
        self._layout = layout
        self._weights, self._gradient = weights, np.empty_like(weights)
        self._layers = layout.layers(weights)
        self._gradients = layout.layers(self._gradient)
        self._is_decayed = np.ones(layout.n_weights, layout.dtype)
        for layer in layout.layers(self._is_decayed):
            layer[-1] = 0
        self._buffers: dict[tuple[object, ...], np.ndarray] = {}

    def forward(
        self, inputs: np.ndarray, members: slice = slice(None)
    ) -> list[np.ndarray]:
        """Return the inputs and each layer's values, which the next pass overwrites.

        Inputs of the stack's full width may end in a column of ones, to save a pass.
        """
        values = [inputs]
        for depth, layer in enumerate(self._layers, 1):
            layer, n_in = layer[members], values[-1].shape[-1]
            out = self._buffer(depth, len(layer), inputs.shape[-2], layer.shape[-1])
            np.matmul(values[-1], layer[:, :n_in], out=out)
            if n_in < layer.shape[1]:
                out += layer[:, -1:]
            is_last = depth == len(self._layers)
            self._activate(self._layout.output if is_last else self._layout.hidden, out)
            values.append(out)
        return values

    def backward(
        self,
        values: Sequence[np.ndarray],
        goals: np.ndarray,
        shares: np.ndarray,
        decay: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each member's loss and gradient. The hidden `values` are spent.

        `shares` are the rows' weights, which sum to one, and `decay` is each member's
        penalty on half of its squared weights.
        """
        inputs, *hidden, outputs = values
        losses = (shares * self._losses(outputs, goals)).sum(axis=(1, 2))
        delta, scale = (outputs - goals) * shares, None
        for depth in range(len(hidden), 0, -1):
            below, gradient = hidden[depth - 1], self._gradients[depth]
            _correlate(below, delta, gradient)
            back = self._layers[depth][:, :-1].swapaxes(1, 2)
            slopes = self._to_slopes(below)
            if delta.shape[-1] > 1:
                spread = self._buffer("spread", *below.shape)
                slopes *= np.matmul(delta, back, out=spread)
            elif depth == 1 and inputs.shape[-1] == self._layers[0].shape[1]:
                # One output's factors cost less on the inputs and on the gradient.
                inputs, scale = inputs * delta, back
            else:
                slopes *= delta
                slopes *= back
            delta = slopes
        _correlate(inputs, delta, self._gradients[0])
        if scale is not None:
            self._gradients[0] *= scale
        decayed = self._buffer("decayed", *self._weights.shape)
        np.multiply(self._weights, self._is_decayed, out=decayed)
        decayed *= decay[:, None]
        losses += 0.5 * (decayed[:, None] @ self._weights[..., None])[:, 0, 0]
        self._gradient += decayed
        return losses, self._gradient

    def _buffer(self, use: int | str, *shape: int) -> np.ndarray:
        if (buffer := self._buffers.get((use, shape))) is None:
            buffer = self._buffers[use, shape] = np.zeros(shape, self._layout.dtype)
        return buffer

    def _activate(self, name: str, values: np.ndarray) -> None:
        if name == "relu":
            # Against an array of zeros it is four times as fast as against one zero.
            np.maximum(values, self._buffer("zeros", *values.shape[1:]), out=values)
        elif name == "tanh":
            np.tanh(values, out=values)
        elif name == "logistic":
            expit(values, out=values)
        elif name == "exp":
            np.exp(values, out=values)
        elif name == "softmax":
            values -= values.max(axis=-1, keepdims=True)
            np.exp(values, out=values)
            values /= values.sum(axis=-1, keepdims=True)

    def _to_slopes(self, values: np.ndarray) -> np.ndarray:
        """Overwrite hidden values with the activation's slopes at them."""
        name = self._layout.hidden
        if name == "relu":
            np.copyto(values, values > 0)
        elif name == "tanh":
            np.subtract(1, np.square(values, out=values), out=values)
        elif name == "logistic":
            values *= np.subtract(1, values, out=self._buffer("spread", *values.shape))
        else:
            values[...] = 1
        return values

    def _losses(self, outputs: np.ndarray, goals: np.ndarray) -> np.ndarray:
        name = self._layout.output
        if name == "identity":
            return np.square(outputs - goals) * (0.5 / goals.shape[-1])
        if name == "exp":
            return xlogy(goals, goals / outputs) - goals + outputs
        least = np.finfo(outputs.dtype).eps
        chances = outputs.clip(least, 1 - least)
        if name == "softmax":
            return -goals * np.log(chances)
        return -np.log(np.where(goals, chances, 1 - chances))


def _correlate(below: np.ndarray, delta: np.ndarray, gradient: np.ndarray) -> None:
    """Fill in a layer's gradient. Its inputs may end in a column of ones."""
    n_in = below.shape[-1]
    np.matmul(below.swapaxes(1, 2), delta, out=gradient[:, :n_in])
    if n_in < gradient.shape[1]:
        delta.sum(axis=1, out=gradient[:, -1])


class Adam:
    """Moves the weights as ``solver="adam"`` does. `mlp` holds the settings."""

    def __init__(self, mlp: Learner, weights: np.ndarray) -> None:
        self._mlp = mlp
        self._momentum, self._squares = np.zeros_like(weights), np.zeros_like(weights)
        self._n_updates = 0

    def update(self, weights: np.ndarray, gradient: np.ndarray) -> None:
        """Take one minibatch's step in place. The gradient is spent."""
        # The moments are kept without their factors of 1 - beta, to save two passes.
        mlp, squares, momentum = self._mlp, self._squares, self._momentum
        first, second = float(mlp.beta_1), float(mlp.beta_2)
        self._n_updates = count = self._n_updates + 1
        momentum *= first
        momentum += gradient
        squares *= second
        squares += np.square(gradient, out=gradient)
        root = (1 - second) ** 0.5
        rate = mlp.learning_rate_init * (1 - second**count) ** 0.5 / (1 - first**count)
        step = np.sqrt(squares, out=gradient)
        step += mlp.epsilon / root
        np.divide(momentum, step, out=step)
        step *= rate * (1 - first) / root
        weights -= step


class Momentum:
    """The same for ``solver="sgd"``."""

    def __init__(self, mlp: Learner, weights: np.ndarray) -> None:
        self._mlp, self._velocity = mlp, np.zeros_like(weights)
        self._rates = np.full(len(weights), float(mlp.learning_rate_init))
        self._best = np.full(len(weights), np.inf)
        self._n_stalled = np.zeros(len(weights), int)

    def update(self, weights: np.ndarray, gradient: np.ndarray) -> None:
        """Take one minibatch's step in place. The gradient is spent."""
        mlp, velocity = self._mlp, self._velocity
        gradient *= self._rates[:, None].astype(weights.dtype)
        velocity *= mlp.momentum
        velocity -= gradient
        looks_ahead = mlp.nesterovs_momentum
        weights += mlp.momentum * velocity - gradient if looks_ahead else velocity

    def end_epoch(self, losses: np.ndarray, n_seen: np.ndarray) -> None:
        """Follow the schedule of the learning rate."""
        mlp = self._mlp
        if mlp.learning_rate == "invscaling":
            self._rates = mlp.learning_rate_init / (n_seen + 1.0) ** mlp.power_t
        elif mlp.learning_rate == "adaptive":
            self._n_stalled = (self._n_stalled + 1) * (losses > self._best - mlp.tol)
            self._best = np.minimum(self._best, losses)
            is_cut = self._n_stalled > mlp.n_iter_no_change
            is_cut &= self._rates > _LEAST_ADAPTED_RATE
            self._rates[is_cut] /= _RATE_CUT
            self._n_stalled[is_cut] = 0


OPTIMIZERS: dict[str, type[Adam | Momentum]] = {"adam": Adam, "sgd": Momentum}


class Rows(NamedTuple):
    """One member's data as arrays. All but `train` and `eval_sets` cover the table."""

    X: np.ndarray
    goals: np.ndarray
    weights: np.ndarray
    train: np.ndarray
    eval_sets: tuple[np.ndarray, ...]


def minibatch_size(mlp: Learner) -> int:
    """Return the rows of a full minibatch."""
    return _AUTO_MINIBATCH if mlp.batch_size == "auto" else int(mlp.batch_size)


class MLPStack:
    """The weights, optimizer and generators of members that train together.

    Their epochs must have the same number of minibatches.
    """

    def __init__(
        self,
        mlp: Learner,
        layout: Layout,
        n_inputs: Sequence[int],
        seeds: Sequence[int],
    ) -> None:
        self.layout = layout
        self._mlp = mlp
        self._rngs = [np.random.RandomState(seed) for seed in seeds]
        self.weights = np.stack(list(map(layout.first_weights, n_inputs, self._rngs)))
        self._optimizer = OPTIMIZERS[mlp.solver](mlp, self.weights)
        self.loss_curves: list[list[float]] = [[] for _ in seeds]

    def epochs(self, members: Sequence[Rows]) -> Iterator[list[np.ndarray]]:
        """Train without end, and yield the outputs on each evaluation set."""
        passes = Passes(self.layout, self.weights)
        n_drawn = np.array([len(rows.train) for rows in members])
        is_whole = n_drawn.max() <= minibatch_size(self._mlp)
        run = self._whole_batches if is_whole else self._minibatches
        for losses, known in run(passes, members):
            for curve, loss in zip(self.loss_curves, losses.tolist(), strict=True):
                curve.append(loss)
            if isinstance(self._optimizer, Momentum):
                self._optimizer.end_epoch(losses, n_drawn * len(self.loss_curves[0]))
            eval_sets = list(zip(*(rows.eval_sets for rows in members), strict=True))
            yield known + [self._predict(passes, X) for X in eval_sets[len(known) :]]

    def _whole_batches(
        self, passes: Passes, members: Sequence[Rows]
    ) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """Yield each epoch's losses, and the outputs on the table if they come free.

        The order of a single minibatch is immaterial, so it is the distinct rows with
        their counts. With the other rows behind them, the pass that predicts the
        table is also the first half of the next step.
        """
        n_rows = len(members[0].goals)
        counts = np.array([np.bincount(rows.train, None, n_rows) for rows in members])
        order = np.argsort(counts == 0, axis=1, kind="stable")
        n_own = np.count_nonzero(counts, axis=1).max()
        own = order[:, :n_own]
        goals, weights = self._targets(members, own)
        shares, decay = self._weigh(weights * np.take_along_axis(counts, own, 1))
        predicts = n_rows <= _MOST_ROWS_PER_DRAW * len(members[0].train) and all(
            rows.eval_sets and rows.eval_sets[0] is rows.X for rows in members
        )
        inputs = self._gather(members, order if predicts else own)
        places = np.argsort(order, axis=1) + n_rows * np.arange(len(members))[:, None]
        values = passes.forward(inputs)
        while True:
            values = [each[:, :n_own] for each in values]
            losses, gradient = passes.backward(values, goals, shares, decay)
            self._optimizer.update(self.weights, gradient)
            if predicts:
                values = passes.forward(inputs)
                outputs = values[-1].reshape(places.size, -1)
                yield losses, [outputs.take(places, axis=0)]
            else:
                yield losses, []
                values = passes.forward(inputs)

    def _minibatches(
        self, passes: Passes, members: Sequence[Rows]
    ) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """Yield each epoch's losses. Shorter resamples end in rows of no weight."""
        size = minibatch_size(self._mlp)
        n_drawn = np.array([len(rows.train) for rows in members])
        is_real = np.arange(n_drawn.max()) < n_drawn[:, None]
        starts = np.arange(0, n_drawn.max(), size)
        parts = np.add.reduceat(is_real, starts, axis=1, dtype=int) / n_drawn[:, None]
        entries = len(members) * size * (self.layout.widths[0] + 1)
        span = size * max(1, _PIECE_ENTRIES // entries)
        order = np.empty(is_real.shape, np.intp)
        losses = np.empty(parts.shape)
        while True:
            for drawn, rows, rng in zip(order, members, self._rngs, strict=True):
                train = rng.permutation(rows.train) if self._mlp.shuffle else rows.train
                drawn[: len(train)], drawn[len(train) :] = train, train[0]
            goals, weights = self._targets(members, order)
            weights *= is_real
            for i, start in enumerate(starts.tolist()):
                if (offset := start % span) == 0:
                    inputs = self._gather(members, order[:, start : start + span])
                batch = slice(start, start + size)
                losses[:, i], gradient = passes.backward(
                    passes.forward(inputs[:, offset : offset + size]),
                    goals[:, batch],
                    *self._weigh(weights[:, batch]),
                )
                self._optimizer.update(self.weights, gradient)
            yield (losses * parts).sum(axis=1), []

    def _gather(self, members: Sequence[Rows], order: np.ndarray) -> np.ndarray:
        """Return each member's inputs in this order.

        A last column of ones stands for the intercepts where that is the less work.
        """
        n_inputs, n_units = self.layout.widths[:2]
        has_ones = n_inputs < n_units
        inputs = np.empty((*order.shape, n_inputs + has_ones), self.layout.dtype)
        for out, rows, drawn in zip(inputs, members, order, strict=True):
            if (width := rows.X.shape[1]) == out.shape[1]:
                rows.X.take(drawn, axis=0, out=out, mode="clip")  # "raise" would buffer
            else:
                out[:, :width] = rows.X.take(drawn, axis=0)
                out[:, width:] = np.arange(width, out.shape[1]) == n_inputs
        return inputs

    def _targets(
        self, members: Sequence[Rows], order: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        pairs = list(zip(members, order, strict=True))
        goals = np.array([rows.goals.take(drawn, axis=0) for rows, drawn in pairs])
        return goals, np.array([rows.weights.take(drawn) for rows, drawn in pairs])

    def _weigh(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shares of a minibatch's rows, and each member's decay."""
        weights = weights.astype(self.layout.dtype, copy=False)
        totals = weights.sum(axis=1)
        return (weights / totals[:, None])[..., None], float(self._mlp.alpha) / totals

    def _predict(self, passes: Passes, tables: Sequence[np.ndarray]) -> np.ndarray:
        widths, n_rows = self.layout.widths, len(tables[0])
        outputs = np.empty((len(tables), n_rows, widths[-1]), self.layout.dtype)
        n_sharing = len(tables) if all(X is tables[0] for X in tables) else 1
        size = max(_LEAST_PIECE_ROWS, _PIECE_ENTRIES // (n_sharing * max(widths[1:])))
        for first in range(0, len(tables), n_sharing):
            members = slice(first, first + n_sharing)
            for start in range(0, n_rows, size):
                piece = tables[first][start : start + size]
                values = passes.forward(piece, members)
                outputs[members, start : start + size] = values[-1]
        return outputs
