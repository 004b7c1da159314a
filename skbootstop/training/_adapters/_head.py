"""One member's copy of the transformers ahead of a Pipeline's learner."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils.multiclass import type_of_target

from ..._utils.rows import distinct_rows, is_frame, own_copy, take_rows
from ..._utils.typing import Learner, Params, TableLike
from .._trainer import MemberData, parts_of, seed_params

_END = "end of the transformers"


class _End(BaseEstimator):
    """Closes the steps: a Pipeline calls itself unfitted if its last is stateless."""

    def fit(self, X: TableLike, y: np.ndarray) -> Self:
        return self

    def transform(self, X: TableLike) -> TableLike:
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return True


def transformers_of(pipeline: Pipeline) -> Pipeline | None:
    """Return all but the last step as a Pipeline that transforms, if there are any."""
    if len(pipeline) == 1:
        return None
    head = pipeline[:-1]
    head.steps = [*head.steps, (_END, _End())]
    return head


class _Output(NamedTuple):
    table: TableLike
    watched: tuple[TableLike, ...]


class Head:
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
            tables = {id(each): each for each in (output.table, *output.watched)}
            if sum(map(_size, tables.values())) <= sample.spare_bytes:
                self._kept = output
        table = output.table
        if self._cross_fitted is not None:
            # Each drawn row keeps its position. The others are never read.
            where = np.zeros(len(sample.y), dtype=np.intp)
            rows = distinct_rows(sample.train)
            where[rows] = np.arange(len(rows))
            table = take_rows(self._cross_fitted, where)
        return replace(sample, X=table, watched=output.watched)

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
            trained_on = take_rows(
                trained_on, np.unique(own.train, return_index=True)[1]
            )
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
        watched = tuple(
            table if rows is sample.X else pipeline.transform(own_copy(rows))
            for rows in sample.watched
        )
        return _Output(table, watched)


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
        named = [
            *(each[:2] for each in step.transformers),
            ("remainder", step.remainder),
        ]
        inner = [
            fitted.get(name, part) for name, part in named if not isinstance(part, str)
        ]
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
