"""``MLPRegressor`` and ``MLPClassifier``, several members at a time.

A small network's epoch is nearly all the cost of calls, which stacked members share.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from scipy import sparse

from .._engine._trainer import DivergenceError, MemberData, Step, Trainer, join_runs
from .._oob._members import rewind_mlp
from .._utils.rows import check_weights, count_rows
from .._utils.typing import Learner, TableLike
from ._mlp_stack import OPTIMIZERS, Layout, MLPStack, Rows, minibatch_size
from ._partial_fit import PartialFitTrainer

# What a batch may work on. Larger ones gain little, as they outgrow a core's cache.
_CACHED_ENTRIES = 230_000
_WEIGHT_COPIES = 5  # the weights, their gradient and decay, and two moments
# From this many rows on, a fit is long enough to share, so workers get more batches.
_MANY_ROWS, _SHARED_BATCH = 1000, 4
# Adam's first step is nearly the gradient's sign. The second shows its moments.
_COMPARED_STEPS, _COMPARED_WIDTH = 2, 12


class MLPTrainer(PartialFitTrainer):
    """Trains stacked members where that gives what ``partial_fit`` would."""

    _groups: Sequence["_Group"] = ()
    _plain: Trainer | None = None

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
        return Trainer.start(self, seeds)  # the samples decide how it trains

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        if self._plain:
            return self._plain.block_length(wanted, spare_bytes)
        return super().block_length(wanted, spare_bytes)

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        if not self._groups and not self._plain:
            self._groups = self._form_groups(samples)
            if not self._groups:
                plain = PartialFitTrainer(self.estimator, self.task)
                self._plain = plain.start(self.seeds)
        if self._plain:
            return self._plain.run(samples, n_steps)
        groups = self._groups
        self.snapshot_bytes = max(group.stack.weights[0].nbytes for group in groups)
        members = self._as_arrays(samples, groups[0].stack.layout.dtype)
        runs = [islice(group.steps(members), n_steps) for group in groups]
        return join_runs(runs, [q for group in groups for q in group.positions])

    def _form_groups(self, samples: Sequence[MemberData]) -> list["_Group"]:
        """Stack the members, or return nothing if they need plain steps."""
        tables = [X for sample in samples for X in (sample.X, *sample.eval_sets)]
        is_plain = self.estimator.verbose or not _has_valid_sizes(self.estimator)
        if is_plain or any(map(sparse.issparse, tables)):
            return []
        size = minibatch_size(self.estimator)
        templates: dict[int, Learner] = {}
        for sample in samples:
            if id(sample.X) not in templates:
                # A real step on a few rows checks the table, and gives an MLP to fill.
                few = sample.train[: 2 if self.estimator.batch_size == "auto" else size]
                bag = replace(sample, train=few).in_bag()
                templates[id(sample.X)] = self.solo(0).step(*bag)
        mlps = [templates[id(sample.X)] for sample in samples]
        layout = _layout_of(mlps[0])
        members = self._as_arrays(samples, layout.dtype)
        arrays = {id(X): X for m in members for X in (m.X, m.goals, *m.eval_sets)}
        can_stack = (
            self.estimator.solver in OPTIMIZERS
            and all(mlp.coefs_[0].dtype == layout.dtype for mlp in mlps)
            and members[0].weights.min() > 0
            and all(np.isfinite(X.sum()) for X in arrays.values())
            and self._agrees_with_sklearn(samples[0], members[0], layout)
        )
        if not can_stack:
            return []
        n_updates = [math.ceil(len(sample.train) / size) for sample in samples]
        groups = []
        for count in sorted(set(n_updates)):
            positions = [q for q, each in enumerate(n_updates) if each == count]
            seeds = [self.seeds[q] for q in positions]
            groups.append(_Group(positions, [mlps[q] for q in positions], seeds))
        return groups

    def _agrees_with_sklearn(
        self, sample: MemberData, rows: Rows, layout: Layout
    ) -> bool:
        """Tell whether the installed scikit-learn trains a member as a stack does.

        The member is cut down to narrow layers and at most two minibatches.
        """
        seed, train = self.seeds[0], rows.train[: 2 * minibatch_size(self.estimator)]
        n_inputs, *hidden = (min(n, _COMPARED_WIDTH) for n in layout.widths[:-1])
        rows = rows._replace(X=rows.X[:, :n_inputs].copy(), train=train, eval_sets=())
        bag = replace(sample, X=rows.X, train=train).in_bag()
        solo = self.solo(seed)
        real = solo.estimator
        real.hidden_layer_sizes = hidden
        narrow = layout._replace(widths=(n_inputs, *hidden, layout.widths[-1]))
        stack = MLPStack(real, narrow, [n_inputs], [seed])
        start, precision = stack.weights[0].copy(), np.finfo(layout.dtype).eps
        ours = stack.epochs([rows])
        for solo.iteration in range(_COMPARED_STEPS):
            try:
                solo.step(*bag)
            except DivergenceError:
                return False
            next(ours)
            pairs = zip(real.coefs_, real.intercepts_, strict=True)
            theirs = np.concatenate([np.append(*pair) for pair in pairs])
            gap, move = (np.linalg.norm(theirs - w) for w in (stack.weights[0], start))
            rounding = precision * np.linalg.norm(start)
            has_weights = gap <= precision**0.5 * move + rounding
            has_loss = np.isclose(stack.loss_curves[0][-1], real.loss_, precision**0.5)
            if not (has_weights and has_loss):
                return False
        return True

    def _as_arrays(self, samples: Sequence[MemberData], dtype: np.dtype) -> list[Rows]:
        """Return each member's data. What the members share is converted once."""
        arrays: dict[int, np.ndarray] = {}
        for sample in samples:
            for X in (sample.X, *sample.eval_sets):
                if id(X) not in arrays:
                    arrays[id(X)] = np.ascontiguousarray(X, dtype)
            if id(sample.y) not in arrays:
                goals = self.loss().goals(sample.y, np.zeros(1), np.ones(1)).T
                arrays[id(sample.y)] = goals.astype(dtype, copy=False)
        given = samples[0].params.get("sample_weight")
        weights = check_weights(given, len(samples[0].y))
        return [
            Rows(
                arrays[id(sample.X)],
                arrays[id(sample.y)],
                weights,
                sample.train,
                tuple(arrays[id(X)] for X in sample.eval_sets),
            )
            for sample in samples
        ]


class _Group:
    """Members of a batch whose epochs have as many minibatches."""

    def __init__(
        self, positions: list[int], templates: list[Learner], seeds: Sequence[int]
    ) -> None:
        self.positions, self.templates, self.seeds = positions, templates, seeds
        n_inputs = [len(template.coefs_[0]) for template in templates]
        layout = _layout_of(templates[int(np.argmax(n_inputs))])
        self.stack = MLPStack(templates[0], layout, n_inputs, seeds)

    def steps(self, batch: Sequence[Rows]) -> Iterator[Step]:
        """Take steps without end."""
        stack, members = self.stack, [batch[q] for q in self.positions]
        fill = [
            partial(_fill, template, stack.layout, seed, curve, len(rows.train))
            for template, seed, curve, rows in zip(
                self.templates, self.seeds, stack.loss_curves, members, strict=True
            )
        ]
        for outputs in stack.epochs(members):
            weights, n_iter = stack.weights.copy(), len(stack.loss_curves[0])
            if not np.isfinite(weights).all():
                raise DivergenceError("An MLP's weights are not finite.")
            if stack.layout.output == "logistic":
                outputs = [np.concatenate((1 - each, each), axis=2) for each in outputs]
            builds = [partial(each, weights[q], n_iter) for q, each in enumerate(fill)]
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
    template: Learner,
    layout: Layout,
    seed: int,
    losses: list[float],
    n_drawn: int,
    weights: np.ndarray,
    n_iter: int,
) -> Learner:
    layers = layout.layers(weights)
    pairs = zip(layers, template.coefs_, strict=True)
    arrays = [layer[: len(own)] for layer, own in pairs] + [each[-1] for each in layers]
    member = rewind_mlp(template, arrays, losses[:n_iter], n_iter * n_drawn)
    member.random_state.seed(seed)
    return member
