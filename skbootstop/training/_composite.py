"""Pipelines and transformed targets: fitted once a resample, around a stepper."""

import copy
import warnings
from collections.abc import Collection, Iterator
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

from .._rows import count_rows, is_frame, own_copy
from ._stepper import Sample, Step, Stepper, make_stepper, seed_params


class _CompositeStepper(Stepper):
    """Leaves the stepping to the learner inside."""

    _inner: Stepper

    def _patience(self) -> int:
        return self._inner._patience()

    def _block_length(self, wanted: int, spare_bytes: int) -> int:
        return self._inner._block_length(wanted, spare_bytes)


class PipelineStepper(_CompositeStepper):
    """Fits the transformers on the member's rows, then steps the last estimator."""

    def __init__(self, estimator: Any, classes: np.ndarray | None) -> None:
        super().__init__(estimator, classes)
        self._name, learner = estimator.steps[-1]
        self._inner = make_stepper(learner, classes)
        self._head = estimator[:-1] if len(estimator) > 1 else None
        self._head_is_fitted = False
        self._training_output: Any = None

    @classmethod
    def handles(cls, estimator: Any) -> bool:
        return isinstance(estimator, Pipeline)

    def check(self, param_names: Collection[str]) -> None:
        for name, step in self.estimator.steps:
            if hasattr(step, "fit_resample"):
                raise ValueError(
                    f"The step {name!r} changes the rows, so out-of-bag rows cannot "
                    "be told apart. Use sample_weight instead."
                )
        self._inner.check(self._split_params(dict.fromkeys(param_names, 0))[1])

    def _array_checks(self, X: Any) -> None:
        return None

    def _seed(self, seed: int) -> None:
        if self._head is not None:
            seed_params(self._head, seed)
        self._inner._seed(seed)

    def _split_params(
        self, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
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

    def _run(self, sample: Sample, n_steps: int) -> Iterator[Step]:
        head_params, learner_params = self._split_params(sample.params)
        inner_sample = replace(sample, params=learner_params)
        steps = []
        if self._head is not None:
            inner_sample = self._transform(inner_sample, head_params)
            steps = self._head.steps
        for responses, build in self._inner._run(inner_sample, n_steps):
            yield Step(responses, partial(_join, steps, self._name, build))

    def _transform(self, sample: Sample, head_params: dict[str, Any]) -> Sample:
        head: Any = self._head
        fitted_output = None
        if not self._head_is_fitted:
            X, y, params = replace(sample, params=head_params).in_bag()
            with warnings.catch_warnings():
                # The seed is ours, so its deprecation is nothing a user can mend.
                warnings.filterwarnings("ignore", ".*random_state", FutureWarning)
                fitted_output = head.fit_transform(X, y, **params)
            self._head_is_fitted = True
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


def _join(steps: list[tuple[str, Any]], name: str, build: Any) -> Pipeline:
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


class TransformedTargetStepper(_CompositeStepper):
    """Steps the regressor on a transformed target, and responds in the user's."""

    def __init__(self, estimator: Any, classes: np.ndarray | None) -> None:
        super().__init__(estimator, classes)
        if estimator.regressor is None:
            raise ValueError(
                "TransformedTargetRegressor's default LinearRegression cannot be "
                "trained a step at a time. Give it an iterative regressor."
            )
        self._inner = make_stepper(estimator.regressor, classes)
        self._shell: Any = None

    @classmethod
    def handles(cls, estimator: Any) -> bool:
        return isinstance(estimator, TransformedTargetRegressor)

    def check(self, param_names: Collection[str]) -> None:
        self._inner.check(self._learner_params(dict.fromkeys(param_names, 0)))

    def _array_checks(self, X: Any) -> dict[str, Any] | None:
        return self._inner._array_checks(X)

    def _seed(self, seed: int) -> None:
        transformer = self.estimator.transformer
        if transformer is not None and not isinstance(transformer, FrozenEstimator):
            seed_params(transformer, seed)
        self._inner._seed(seed)

    def _learner_params(self, params: dict[str, Any]) -> dict[str, Any]:
        if params and get_config()["enable_metadata_routing"]:
            return dict(process_routing(self.estimator, "fit", **params).regressor.fit)
        return params

    def _run(self, sample: Sample, n_steps: int) -> Iterator[Step]:
        if self._shell is None:
            # Fitted around a dummy, it does all its work on y and none on X.
            self._shell = clone(self.estimator).set_params(regressor=DummyRegressor())
            self._shell.fit(np.zeros((len(sample.train), 1)), sample.y[sample.train])
        transformer = self._shell.transformer_
        # In-bag rows only: another row may lie outside the transformer's domain.
        drawn = sample.y[sample.train].reshape(len(sample.train), -1)
        targets = np.asarray(transformer.transform(drawn))
        y = np.zeros((count_rows(sample.X), targets.shape[1]))
        y[sample.train] = targets
        inner_sample = replace(
            sample,
            y=y[:, 0] if y.shape[1] == 1 else y,
            params=self._learner_params(sample.params),
        )
        for responses, build in self._inner._run(inner_sample, n_steps):
            responses = [_invert(transformer, response) for response in responses]
            yield Step(responses, partial(_fill, self._shell, build))


def _invert(transformer: Any, response: np.ndarray) -> np.ndarray:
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


def _fill(shell: Any, build: Any) -> TransformedTargetRegressor:
    member = copy.copy(shell)
    member.regressor_ = build()
    member.regressor = clone(member.regressor_)
    return member
