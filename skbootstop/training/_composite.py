"""Pipelines and transformed targets: fitted once a resample, around a trainer."""

import copy
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.multiclass import type_of_target

from .._engine._trainer import (
    Build,
    DivergenceError,
    MemberData,
    Step,
    Trainer,
    is_small,
    make_trainer,
    parts_of,
    seed_params,
)
from .._tasks import Task
from .._tasks._losses import Loss
from .._utils.rows import count_rows, distinct_rows, is_frame, own_copy, take_rows
from .._utils.typing import Learner, Params, TableLike

_END = "end of the transformers"
_GROUP_ENTRIES = 2**18  # of the responses that are inverted in one call


class _End(BaseEstimator):
    """Closes the steps: a Pipeline calls itself unfitted if its last is stateless."""

    def fit(self, X: TableLike, y: np.ndarray) -> Self:
        return self

    def transform(self, X: TableLike) -> TableLike:
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return True


class _Output(NamedTuple):
    table: TableLike
    eval_sets: tuple[TableLike, ...]


class _Preprocessor:
    """Fits the transformers once, on the distinct rows of the member's resample.

    A step with folds of its own would meet a repeated row on both sides of them.
    """

    def __init__(self, template: Pipeline | None, seed: int) -> None:
        self._pipeline = template
        self._seed = seed
        self.steps: list[tuple[str, Learner]] = []  # once they are fitted
        self._kept: _Output | None = None
        self._cross_fitted: TableLike | None = None

    def transform(self, sample: MemberData, params: Params) -> MemberData:
        """Return the sample as the learner sees it; `params` are for the steps."""
        if self._pipeline is None:
            return sample
        output = self._kept
        if output is None:
            output = self._apply(sample) if self.steps else self._fit(sample, params)
            tables = {id(each): each for each in (output.table, *output.eval_sets)}
            if sum(map(_size, tables.values())) <= sample.spare_bytes:
                self._kept = output
        table = output.table
        if self._cross_fitted is not None:
            # Each drawn row keeps its position. The others are never read.
            where = np.zeros(len(sample.y), dtype=np.intp)
            rows = distinct_rows(sample.train)
            where[rows] = np.arange(len(rows))
            table = take_rows(self._cross_fitted, where)
        return replace(sample, X=table, eval_sets=output.eval_sets)

    def _fit(self, sample: MemberData, params: Params) -> _Output:
        rows = distinct_rows(sample.train)
        own = replace(sample, params=params, train=rows)
        template = self._pipeline
        try:
            self._pipeline, trained_on = self._fit_copy(template, own)
        except ValueError:
            # A step such as PCA may need more rows than a resample has distinct ones.
            own = replace(own, train=sample.train)
            self._pipeline, trained_on = self._fit_copy(template, own)
        try:
            output = self._apply(sample)
        except ValueError:
            if not any(map(_is_strict, _parts(template))):
                raise
            # An encoder refuses a category that the resample missed.
            every = replace(own, train=np.arange(len(sample.y)))
            template = _with_categories(template, self._fit_copy(template, every)[0])
            self._pipeline, trained_on = self._fit_copy(template, own)
            output = self._apply(sample)
        self.steps = self._pipeline.steps[:-1]
        if own.train is not rows:
            _, firsts = np.unique(own.train, return_index=True)
            trained_on = take_rows(trained_on, firsts)
        # A cross-fitting step such as TargetEncoder trains on other values than
        # `transform` gives. Only then must the member keep rows of its own.
        if not _same(trained_on, take_rows(output.table, rows)):
            self._cross_fitted = trained_on
        return output

    def _fit_copy(
        self, template: Pipeline, sample: MemberData
    ) -> tuple[Pipeline, TableLike]:
        X, y, params = sample.in_bag()
        pipeline = clone(template)
        _seed_steps(pipeline, self._seed, y)
        return pipeline, pipeline.fit_transform(X, y, **params)

    def _apply(self, sample: MemberData) -> _Output:
        pipeline: Pipeline = self._pipeline
        table = pipeline.transform(own_copy(sample.X))
        eval_sets = tuple(
            table if rows is sample.X else pipeline.transform(own_copy(rows))
            for rows in sample.eval_sets
        )
        return _Output(table, eval_sets)


def _seed_steps(pipeline: Pipeline, seed: int, y: np.ndarray) -> None:
    seed_params(pipeline, seed)
    for part in parts_of(pipeline):
        folds = getattr(part, "cv", None)
        if hasattr(folds, "random_state"):
            part.cv = copy.copy(folds)
            part.cv.random_state = seed
        elif isinstance(part, TargetEncoder) and isinstance(folds, int):
            # From scikit-learn 1.9 on, only a splitter can seed its folds.
            is_seeded = getattr(part, "random_state", None) == seed
            if not is_seeded and getattr(part, "shuffle", True):
                kind = part.target_type
                kind = type_of_target(y) if kind == "auto" else kind
                splitter = KFold if kind == "continuous" else StratifiedKFold
                part.cv = splitter(folds, shuffle=True, random_state=seed)


def _is_strict(step: Learner) -> bool:
    return (
        isinstance(step, OneHotEncoder | OrdinalEncoder)
        and step.handle_unknown == "error"
        and isinstance(step.categories, str)
    )


def _with_categories(template: Pipeline, fitted: Pipeline) -> Pipeline:
    """Copy the steps, and list for each strict encoder what its fitted twin found."""
    pipeline = clone(template)
    for part, twin in zip(_parts(pipeline), _parts(fitted), strict=True):
        if _is_strict(part) and hasattr(twin, "categories_"):
            part.categories = twin.categories_
    return pipeline


def _parts(step: Learner) -> Iterator[Learner]:
    """Yield the innermost transformers; the fitted ones, of a fitted step."""
    if isinstance(step, ColumnTransformer):
        fitted = getattr(step, "named_transformers_", {})
        named = [*step.transformers, ("remainder", step.remainder)]
        inner = [fitted.get(k, t) for k, t, *_ in named if not isinstance(t, str)]
    elif isinstance(step, Pipeline | FeatureUnion):
        named = step.steps if isinstance(step, Pipeline) else step.transformer_list
        inner = [part for _, part in named]
    else:
        yield step
        return
    for part in inner:
        yield from _parts(part)


def _size(table: Any) -> float:
    """Return about how many bytes a table holds."""
    if sparse.issparse(table):
        return 12 * table.nnz
    return 8 * math.prod(table.shape) if hasattr(table, "shape") else math.inf


def _same(first: Any, second: Any) -> bool:
    if sparse.issparse(first) and sparse.issparse(second):
        return bool(abs(first - second.astype(float)).max() <= 1e-9 * abs(first).max())
    if is_frame(first) and first.equals(second):
        return True
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape or first.dtype.kind not in "biuf":
        return False
    return np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True)


def check_inner_learner(estimator: Learner) -> None:
    """Refuse a learner with which scikit-learn's own composites cannot predict."""
    if isinstance(estimator, Pipeline):
        inner = estimator.steps[-1][1]
    elif isinstance(estimator, TransformedTargetRegressor):
        inner = estimator.regressor
    else:
        return
    check_inner_learner(inner)
    try:
        if hasattr(inner, "predict"):
            inner.get_params()
            get_tags(inner)
    except (AttributeError, TypeError) as error:
        raise ValueError(
            f"A {type(estimator).__name__} needs an instance of a scikit-learn "
            f"estimator, but holds {inner!r}. Let your own class inherit from "
            "sklearn.base.BaseEstimator, after RegressorMixin or ClassifierMixin."
        ) from error


class _CompositeTrainer(Trainer):
    """Leaves the stepping to the learner inside."""

    def __init__(self, estimator: Learner, task: Task, inner: Learner) -> None:
        super().__init__(estimator, task)
        self._inner = make_trainer(inner, task)
        self.patience = self._inner.patience

    def min_iter(self, X: TableLike, weights: np.ndarray) -> int:
        return self._inner.min_iter(X, weights)

    def objective(self) -> object:
        return self._inner.objective()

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

    def __init__(self, estimator: Learner, task: Task) -> None:
        self._name, learner = estimator.steps[-1]
        super().__init__(estimator, task, learner)
        self._head = None
        if len(estimator) > 1:
            self._head = estimator[:-1]
            self._head.steps = [*self._head.steps, (_END, _End())]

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

    def batch_size(self, X: TableLike) -> int:
        # Each member of a batch holds a transformed table of its own.
        return self._inner.batch_size(X) if is_small(X) else 1

    def loss(self) -> Loss:
        return self._inner.loss()

    def _prepare_members(self, seeds: Sequence[int]) -> None:
        self._heads = [_Preprocessor(self._head, seed) for seed in seeds]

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

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        head_params, learner_params = self._split_params(samples[0].params)
        transformed = [
            head.transform(replace(sample, params=learner_params), head_params)
            for head, sample in zip(self._heads, samples, strict=True)
        ]
        for responses, builds in self._inner.run(transformed, n_steps):
            pairs = zip(self._heads, builds, strict=True)
            builds = [partial(_join, h.steps, self._name, build) for h, build in pairs]
            yield Step(responses, builds)


def _join(steps: list[tuple[str, Learner]], name: str, build: Build) -> Pipeline:
    return Pipeline([*steps, (name, build())])


class TargetTrainer(_CompositeTrainer):
    """Steps the regressor on a transformed target, and responds in the user's."""

    def __init__(self, estimator: Learner, task: Task) -> None:
        if estimator.regressor is None:
            raise ValueError(
                "TransformedTargetRegressor's default LinearRegression cannot be "
                "trained a step at a time. Give it an iterative regressor."
            )
        super().__init__(estimator, task, estimator.regressor)

    def check(self, param_names: Collection[str]) -> None:
        self._inner.check(self._learner_params(dict.fromkeys(param_names, 0)))

    def array_checks(self, X: TableLike) -> Params | None:
        return self._inner.array_checks(X)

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

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        shells = self._shells
        transformed = list(map(self._transform, shells, samples))
        transformers = [shell.transformer_ for shell in shells]
        for steps in _in_groups(self._inner.run(transformed, n_steps)):
            # For each evaluation set: members by steps by rows by outputs.
            stacks = zip(*(step.responses for step in steps), strict=True)
            inverted = [
                np.stack(list(map(_invert, transformers, np.stack(each, axis=1))))
                for each in stacks
            ]
            for i, (_, builds) in enumerate(steps):
                filled = [partial(_fill, *p) for p in zip(shells, builds, strict=True)]
                yield Step([each[:, i] for each in inverted], filled)

    def _transform(self, shell: Learner, sample: MemberData) -> MemberData:
        if not hasattr(shell, "transformer_"):
            shell.fit(np.zeros((len(sample.train), 1)), sample.y[sample.train])
        # In-bag rows only: another row may lie outside the transformer's domain.
        drawn = sample.y[sample.train].reshape(len(sample.train), -1)
        targets = np.asarray(shell.transformer_.transform(drawn))
        y = np.zeros((count_rows(sample.X), targets.shape[1]))
        y[sample.train] = targets
        params = self._learner_params(sample.params)
        return replace(sample, y=y[:, 0] if y.shape[1] == 1 else y, params=params)


def _in_groups(steps: Iterator[Step]) -> Iterator[list[Step]]:
    """Gather steps, since a transformer's call costs more than a small step."""
    group: list[Step] = []
    try:
        for step in steps:
            group.append(step)
            size = sum(each.size for each in step.responses)
            if len(group) * size >= _GROUP_ENTRIES:
                yield group
                group = []
    except DivergenceError:
        if group:
            yield group
        raise
    if group:
        yield group


def _invert(transformer: Learner, responses: np.ndarray) -> np.ndarray:
    """Invert one member's responses of several steps."""
    is_finite = np.isfinite(responses).all(axis=(1, 2))
    if not is_finite.any():
        return responses  # reported as divergence
    rows = responses[is_finite].reshape(-1, responses.shape[-1])
    inverted = np.asarray(transformer.inverse_transform(rows))
    if np.isnan(inverted).any():
        raise ValueError(
            "A member's prediction lies outside the range that the target's "
            f"{type(transformer).__name__} can invert. Use a transform that inverts "
            "any number, such as the logarithm."
        )
    inverted = inverted.reshape(is_finite.sum(), responses.shape[1], -1)
    whole = np.full((len(responses), *inverted.shape[1:]), np.nan)
    whole[is_finite] = inverted
    return whole


def _fill(shell: Learner, build: Build) -> TransformedTargetRegressor:
    member = copy.copy(shell)
    member.regressor_ = build()
    member.regressor = clone(member.regressor_)
    return member
