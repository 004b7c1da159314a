"""Pipelines and transformed targets: fitted once a resample, around a trainer."""

import copy
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from .._losses import Loss
from .._rows import count_rows, is_frame, own_copy
from .._typing import Learner, Params, TableLike
from ._registry import make_trainer
from ._trainer import Build, Sample, Step, Trainer, seed_params


class _CompositeTrainer(Trainer):
    """Leaves the stepping to the learner inside."""

    _inner: Trainer

    def patience(self) -> int:
        return self._inner.patience()

    def matching_scorer(self) -> str | None:
        return self._inner.matching_scorer()

    def batch_size(self, X: TableLike) -> int:
        return self._inner.batch_size(X)

    def start(self, seeds: Sequence[int]) -> Trainer:
        batch = copy.copy(self)
        batch._inner = self._inner.start(seeds)
        batch._prepare_members(seeds)
        return batch

    def _prepare_members(self, seeds: Sequence[int]) -> None:
        raise NotImplementedError

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        return self._inner.block_length(wanted, spare_bytes)


class PipelineTrainer(_CompositeTrainer):
    """Fits the transformers on the member's rows, then steps the last estimator."""

    def __init__(self, estimator: Learner, classes: np.ndarray | None) -> None:
        super().__init__(estimator, classes)
        self._name, learner = estimator.steps[-1]
        self._inner = make_trainer(learner, classes)
        self._head = estimator[:-1] if len(estimator) > 1 else None

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return isinstance(estimator, Pipeline)

    def check(self, param_names: Collection[str]) -> None:
        for name, step in self.estimator.steps:
            if hasattr(step, "fit_resample"):
                raise ValueError(
                    f"The step {name!r} changes the rows, so out-of-bag rows cannot "
                    "be told apart. Use sample_weight instead."
                )
        self._inner.check(self._split_params(dict.fromkeys(param_names, 0))[1])

    def array_checks(self, X: TableLike) -> None:
        return None

    def loss(self) -> Loss:
        return self._inner.loss()

    def _prepare_members(self, seeds: Sequence[int]) -> None:
        self._heads = [_Head(self._head, seed) for seed in seeds]

    def _split_params(self, params: Params) -> tuple[Params, Params]:
        """Return the transformers' fit parameters, and the learner's."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self.estimator, "fit", **params)
            wanted = get_routing_for_object(self._head).consumes("fit", params)
            learner = routed[self._name]["fit"] if params else {}
            return {name: params[name] for name in wanted}, dict(learner)
        head, learner = {}, {}
        for name, value in params.items():
            step, separator, rest = name.partition("__")
            if not separator or step == self._name:
                learner[rest or name] = value
            elif step in self.estimator.named_steps:
                head[name] = value
            else:
                raise ValueError(f"{name} names no step of the Pipeline.")
        return head, learner

    def run(self, samples: Sequence[Sample], n_steps: int) -> Iterator[Step]:
        head_params, learner_params = self._split_params(samples[0].params)
        transformed = [
            head.transform(replace(sample, params=learner_params), head_params)
            for head, sample in zip(self._heads, samples, strict=True)
        ]
        for responses, builds in self._inner.run(transformed, n_steps):
            pairs = zip(self._heads, builds, strict=True)
            yield Step(
                responses, [partial(_join, h.steps, self._name, b) for h, b in pairs]
            )


class _Head:
    """One member's copy of the transformers ahead of the learner."""

    def __init__(self, template: Pipeline | None, seed: int) -> None:
        self._pipeline = template and clone(template)
        self.steps: list[tuple[str, Learner]] = []  # once they are fitted
        self._training_output: TableLike | None = None
        if self._pipeline is not None:
            seed_params(self._pipeline, seed)

    def transform(self, sample: Sample, head_params: Params) -> Sample:
        """Return the sample as the learner sees it, fitting the steps at first."""
        if (head := self._pipeline) is None:
            return sample
        fitted_output = None
        if not self.steps:
            X, y, params = replace(sample, params=head_params).in_bag()
            with warnings.catch_warnings():
                # The seed is ours, so its deprecation is nothing a user can mend.
                warnings.filterwarnings("ignore", ".*random_state", FutureWarning)
                fitted_output = head.fit_transform(X, y, **params)
            self.steps = head.steps
        table = head.transform(own_copy(sample.X))
        watched = tuple(
            table if rows is sample.X else head.transform(own_copy(rows))
            for rows in sample.watched
        )
        transformed = replace(sample, X=table, watched=watched)
        # A cross-fitting step such as TargetEncoder trains on other values than
        # `transform` gives. Only then must the member keep rows of its own.
        if fitted_output is not None and not _same(
            fitted_output, transformed.in_bag()[0]
        ):
            self._training_output = fitted_output
        if self._training_output is None:
            return transformed
        _, y, params = sample.in_bag()
        return Sample(self._training_output, y, params, np.arange(len(y)), watched)


def _join(steps: list[tuple[str, Learner]], name: str, build: Build) -> Pipeline:
    return Pipeline([*steps, (name, build())])


def _same(first: Any, second: Any) -> bool:
    if sparse.issparse(first) and sparse.issparse(second):
        return bool(abs(first - second.astype(float)).max() <= 1e-9 * abs(first).max())
    if is_frame(first) and first.equals(second):
        return True
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape or first.dtype.kind not in "biuf":
        return False
    return np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True)


class TransformedTargetTrainer(_CompositeTrainer):
    """Steps the regressor on a transformed target, and responds in the user's."""

    def __init__(self, estimator: Learner, classes: np.ndarray | None) -> None:
        super().__init__(estimator, classes)
        if estimator.regressor is None:
            raise ValueError(
                "TransformedTargetRegressor's default LinearRegression cannot be "
                "trained a step at a time. Give it an iterative regressor."
            )
        self._inner = make_trainer(estimator.regressor, classes)

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return isinstance(estimator, TransformedTargetRegressor)

    def check(self, param_names: Collection[str]) -> None:
        self._inner.check(self._learner_params(dict.fromkeys(param_names, 0)))

    def array_checks(self, X: TableLike) -> Params | None:
        return self._inner.array_checks(X)

    def encode(self, X: TableLike, weights: np.ndarray) -> TableLike:
        return self._inner.encode(X, weights)

    def _prepare_members(self, seeds: Sequence[int]) -> None:
        # Fitted around a dummy, a shell does all its work on y and none on X.
        shell = clone(self.estimator).set_params(regressor=DummyRegressor())
        self._shells = [clone(shell) for _ in seeds]
        if not isinstance(shell.transformer, FrozenEstimator | None):
            for member, seed in zip(self._shells, seeds, strict=True):
                seed_params(member.transformer, seed)

    def _learner_params(self, params: Params) -> Params:
        if params and get_config()["enable_metadata_routing"]:
            return dict(process_routing(self.estimator, "fit", **params).regressor.fit)
        return params

    def run(self, samples: Sequence[Sample], n_steps: int) -> Iterator[Step]:
        shells = self._shells
        transformed = list(map(self._transform, shells, samples))
        transformers = [shell.transformer_ for shell in shells]
        for responses, builds in self._inner.run(transformed, n_steps):
            yield Step(
                [
                    np.stack(list(map(_invert, transformers, each)))
                    for each in responses
                ],
                [partial(_fill, *pair) for pair in zip(shells, builds, strict=True)],
            )

    def _transform(self, shell: Learner, sample: Sample) -> Sample:
        if not hasattr(shell, "transformer_"):
            shell.fit(np.zeros((len(sample.train), 1)), sample.y[sample.train])
        # In-bag rows only: another row may lie outside the transformer's domain.
        drawn = sample.y[sample.train].reshape(len(sample.train), -1)
        targets = np.asarray(shell.transformer_.transform(drawn))
        y = np.zeros((count_rows(sample.X), targets.shape[1]))
        y[sample.train] = targets
        return replace(
            sample,
            y=y[:, 0] if y.shape[1] == 1 else y,
            params=self._learner_params(sample.params),
        )


def _invert(transformer: Learner, response: np.ndarray) -> np.ndarray:
    if not np.isfinite(response).all():
        return response  # reported as divergence
    inverted = np.asarray(transformer.inverse_transform(response))
    if np.isnan(inverted).any():
        raise ValueError(
            "A member's prediction lies outside the range that the target's "
            f"{type(transformer).__name__} can invert. Use a transform that inverts "
            "any number, such as the logarithm."
        )
    return inverted


def _fill(shell: Learner, build: Build) -> TransformedTargetRegressor:
    member = copy.copy(shell)
    member.regressor_ = build()
    member.regressor = clone(member.regressor_)
    return member
