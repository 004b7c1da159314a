"""Epochs of a stack of MLPs: each member's rows, cut as scikit-learn cuts them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._utils.typing import Learner
from ._mlp_stack import OPTIMIZERS, Layout, Passes

_AUTO_MINIBATCH = 200
# Rows are gathered and predicted in pieces of this many numbers, to stay in cache.
_PIECE_ENTRIES = 2**16
_LEAST_PIECE_ROWS = 256  # with fewer, reading a wide layer's weights is the main cost
# One pass serves both training and prediction, unless the table dwarfs the bag.
_MOST_ROWS_PER_DRAW = 3


class Rows(NamedTuple):
    """One member's data as arrays. All but `train` and `watched` cover the table."""

    X: np.ndarray
    goals: np.ndarray
    weights: np.ndarray
    train: np.ndarray
    watched: tuple[np.ndarray, ...]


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
        """Train without end, and yield the outputs on each watched input."""
        passes = Passes(self.layout, self.weights)
        n_drawn = np.array([len(rows.train) for rows in members])
        is_whole = n_drawn.max() <= minibatch_size(self._mlp)
        run = self._whole_batches if is_whole else self._minibatches
        for losses, known in run(passes, members):
            for curve, loss in zip(self.loss_curves, losses.tolist(), strict=True):
                curve.append(loss)
            self._optimizer.end_epoch(losses, n_drawn * len(self.loss_curves[0]))
            watched = list(zip(*(rows.watched for rows in members), strict=True))
            yield known + [self._predict(passes, X) for X in watched[len(known) :]]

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
            rows.watched and rows.watched[0] is rows.X for rows in members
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
        return (
            np.array([rows.goals.take(drawn, axis=0) for rows, drawn in pairs]),
            np.array([rows.weights.take(drawn) for rows, drawn in pairs]),
        )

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
