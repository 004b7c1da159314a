"""``MLPRegressor`` and ``MLPClassifier``, several members at a time.

A small network's epoch is nearly all the cost of calls, which stacked members share.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.neural_network import MLPClassifier, MLPRegressor

from .._engine._trainer import (
    Abreast,
    Build,
    DivergenceError,
    MemberData,
    Step,
    Trainer,
    side_by_side,
)
from .._oob._members import rewind_mlp
from .._utils.rows import check_weights, count_rows
from .._utils.typing import Learner, TableLike
from ._mlp_stack import HIDDEN, OPTIMIZERS, OUTPUTS, Layout, Passes
from ._partial_fit import PartialFitTrainer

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


# What a batch may work on. Larger ones gain little, as they outgrow a core's cache.
_CACHED_ENTRIES = 230_000
_WEIGHT_COPIES = 5  # the weights, their gradient and decay, and two moments
# From this many rows on, a fit is long enough to share, so workers get more batches.
_MANY_ROWS, _SHARED_BATCH = 1000, 4
# Adam's first step is nearly the gradient's sign. The second shows its moments.
_REHEARSED_STEPS, _REHEARSED_WIDTH = 2, 12


class MLPTrainer(PartialFitTrainer):
    """Trains stacked members where that gives what ``partial_fit`` would."""

    _seeds: Sequence[int]
    _groups: Sequence["_Group"] = ()
    _plain: Abreast | None = None

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return type(estimator) in (MLPRegressor, MLPClassifier)

    def batch_size(self, X: TableLike) -> int:
        mlp, shape = self.estimator, getattr(X, "shape", ())
        if sparse.issparse(X) or not _has_valid_sizes(mlp):
            return 1
        hidden = np.ravel(mlp.hidden_layer_sizes).tolist()
        labels = self.task.labels()
        n_rows, n_outputs = count_rows(X), 1 if labels is None else len(labels)
        widths = np.array([math.prod(shape[1:]), *hidden, n_outputs])
        entries = min(n_rows, minibatch_size(mlp)) * widths.sum()
        entries += _WEIGHT_COPIES * widths[:-1] @ widths[1:]
        most = max(1, int(_CACHED_ENTRIES // entries))
        return most if n_rows < _MANY_ROWS else min(most, _SHARED_BATCH)

    def start(self, seeds: Sequence[int]) -> Trainer:
        batch = MLPTrainer(self.estimator, self.task)
        batch._seeds = seeds
        return batch

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        if self._plain:
            return self._plain.block_length(wanted, spare_bytes)
        return super().block_length(wanted, spare_bytes)

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        if not self._groups and not self._plain:
            self._groups = self._form_groups(samples)
            if not self._groups:
                self._plain = Abreast([self.solo(seed) for seed in self._seeds])
        if self._plain:
            return self._plain.run(samples, n_steps)
        groups = self._groups
        self.snapshot_bytes = max(group.stack.weights[0].nbytes for group in groups)
        members = self._as_arrays(samples, groups[0].stack.layout.dtype)
        runs = [islice(group.steps(members), n_steps) for group in groups]
        return side_by_side(runs, [q for group in groups for q in group.positions])

    def _form_groups(self, samples: Sequence[MemberData]) -> list["_Group"]:
        """Stack the members, or return nothing if they need plain steps."""
        tables = [X for sample in samples for X in (sample.X, *sample.watched)]
        is_plain = self.estimator.verbose or not _has_valid_sizes(self.estimator)
        if is_plain or any(map(sparse.issparse, tables)):
            return []
        size = minibatch_size(self.estimator)
        shells: dict[int, Learner] = {}
        for sample in samples:
            if id(sample.X) not in shells:
                # A real step on a few rows checks the table, and gives an MLP to fill.
                few = sample.train[: 2 if self.estimator.batch_size == "auto" else size]
                bag = replace(sample, train=few).in_bag()
                shells[id(sample.X)] = self.solo(0).step(*bag)
        mlps = [shells[id(sample.X)] for sample in samples]
        layout = _layout_of(mlps[0])
        members = self._as_arrays(samples, layout.dtype)
        arrays = {id(X): X for m in members for X in (m.X, m.goals, *m.watched)}
        can_stack = (
            layout.hidden in HIDDEN
            and layout.output in OUTPUTS
            and self.estimator.solver in OPTIMIZERS
            and all(mlp.coefs_[0].dtype == layout.dtype for mlp in mlps)
            and members[0].weights.min() > 0
            and all(np.isfinite(X.sum()) for X in arrays.values())
            and self._rehearse(samples[0], members[0], layout)
        )
        if not can_stack:
            return []
        n_updates = [math.ceil(len(sample.train) / size) for sample in samples]
        groups = []
        for count in sorted(set(n_updates)):
            positions = [q for q, each in enumerate(n_updates) if each == count]
            seeds = [self._seeds[q] for q in positions]
            groups.append(_Group.of(positions, [mlps[q] for q in positions], seeds))
        return groups

    def _rehearse(self, sample: MemberData, rows: Rows, layout: Layout) -> bool:
        """Tell whether the installed scikit-learn trains a member as a stack does.

        The member is cut down to narrow layers and at most two minibatches.
        """
        seed, train = self._seeds[0], rows.train[: 2 * minibatch_size(self.estimator)]
        n_inputs, *hidden = (min(n, _REHEARSED_WIDTH) for n in layout.widths[:-1])
        rows = rows._replace(X=rows.X[:, :n_inputs].copy(), train=train, watched=())
        bag = replace(sample, X=rows.X, train=train).in_bag()
        solo = self.solo(seed)
        real = solo.estimator
        real.hidden_layer_sizes = hidden
        narrow = layout._replace(widths=(n_inputs, *hidden, layout.widths[-1]))
        stack = MLPStack(real, narrow, [n_inputs], [seed])
        start, precision = stack.weights[0].copy(), np.finfo(layout.dtype).eps
        ours = stack.epochs([rows])
        for solo.iteration in range(_REHEARSED_STEPS):
            try:
                solo.step(*bag)
            except DivergenceError:
                return False
            next(ours)
            pairs = zip(real.coefs_, real.intercepts_, strict=True)
            theirs = np.concatenate([np.append(*pair) for pair in pairs])
            gap, move, size = map(
                np.linalg.norm, (theirs - stack.weights[0], theirs - start, start)
            )
            has_weights = gap <= precision**0.5 * move + precision * size
            has_loss = np.isclose(stack.loss_curves[0][-1], real.loss_, precision**0.5)
            if not (has_weights and has_loss):
                return False
        return True

    def _as_arrays(self, samples: Sequence[MemberData], dtype: np.dtype) -> list[Rows]:
        """Return each member's data. What the members share is converted once."""
        arrays: dict[int, np.ndarray] = {}
        for sample in samples:
            for X in (sample.X, *sample.watched):
                if id(X) not in arrays:
                    arrays[id(X)] = np.ascontiguousarray(X, dtype)
            if id(sample.y) not in arrays:
                arrays[id(sample.y)] = self._goals(sample.y).astype(dtype, copy=False)
        given = samples[0].params.get("sample_weight")
        weights = check_weights(given, len(samples[0].y))
        return [
            Rows(
                arrays[id(sample.X)],
                arrays[id(sample.y)],
                weights,
                sample.train,
                tuple(arrays[id(X)] for X in sample.watched),
            )
            for sample in samples
        ]

    def _goals(self, y: np.ndarray) -> np.ndarray:
        return self.loss().goals(y, np.zeros(1), np.ones(1)).T


@dataclass(frozen=True)
class _Group:
    """Members of a batch whose epochs have as many minibatches."""

    positions: list[int]
    shells: list[Learner]
    seeds: Sequence[int]
    stack: MLPStack

    @classmethod
    def of(
        cls, positions: list[int], shells: list[Learner], seeds: Sequence[int]
    ) -> "_Group":
        """Start the members at these positions; each shell is an MLP like them."""
        n_inputs = [len(shell.coefs_[0]) for shell in shells]
        layout = _layout_of(shells[int(np.argmax(n_inputs))])
        return cls(
            positions, shells, seeds, MLPStack(shells[0], layout, n_inputs, seeds)
        )

    def steps(self, batch: Sequence[Rows]) -> Iterator[Step]:
        """Take steps without end."""
        stack, members = self.stack, [batch[q] for q in self.positions]
        fill = [
            partial(_fill, shell, stack.layout, seed, curve, len(rows.train))
            for shell, seed, curve, rows in zip(
                self.shells, self.seeds, stack.loss_curves, members, strict=True
            )
        ]
        for outputs in stack.epochs(members):
            weights, n_iter = stack.weights.copy(), len(stack.loss_curves[0])
            if not np.isfinite(weights).all():
                raise DivergenceError("An MLP's weights are not finite.")
            if stack.layout.output == "logistic":
                outputs = [np.concatenate((1 - each, each), axis=2) for each in outputs]
            builds: list[Build] = [
                partial(each, weights[q], n_iter) for q, each in enumerate(fill)
            ]
            yield Step([each.astype(float, copy=False) for each in outputs], builds)


def _has_valid_sizes(mlp: Learner) -> bool:
    """Tell whether to rely on them. If not, scikit-learn says what is wrong."""
    sizes = np.ravel(mlp.hidden_layer_sizes).tolist()
    sizes.append(1 if mlp.batch_size == "auto" else mlp.batch_size)
    return all(isinstance(size, int | np.integer) and size > 0 for size in sizes)


def _layout_of(mlp: Learner) -> Layout:
    widths = (len(mlp.coefs_[0]), *map(len, mlp.intercepts_))
    return Layout(widths, mlp.activation, mlp.out_activation_, mlp.coefs_[0].dtype)


def _fill(
    shell: Learner,
    layout: Layout,
    seed: int,
    losses: list[float],
    n_drawn: int,
    weights: np.ndarray,
    n_iter: int,
) -> Learner:
    layers = layout.layers(weights)
    pairs = zip(layers, shell.coefs_, strict=True)
    arrays = [layer[: len(own)] for layer, own in pairs] + [each[-1] for each in layers]
    member = rewind_mlp(shell, arrays, losses[:n_iter], n_iter * n_drawn)
    member.random_state.seed(seed)
    return member
