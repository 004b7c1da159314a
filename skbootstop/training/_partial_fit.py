"""Learners with ``partial_fit``, of which one call is one iteration, and SGD models."""

import copy
import inspect
from collections.abc import Collection
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDRegressor
from sklearn.neural_network import MLPClassifier

from .._engine._trainer import (
    Build,
    DivergenceError,
    SoloTrainer,
    is_small,
    parts_of,
    refuse_own_stopping,
    seed_params,
)
from .._oob._members import with_attributes
from .._utils.notices import warn
from .._utils.rows import count_rows
from .._utils.typing import Learner, Params, TableLike

ABSOLUTE = "'neg_mean_absolute_error'"
# SGD and MLP report non-finite weights as a plain ValueError.
_OVERFLOW_MESSAGES = ("under-/overflow", "non-finite parameter weights")
# Members that are measured in one call. A long fit leaves more batches for workers.
_BATCH, _SHARED_BATCH, _MANY_ROWS = 8, 2, 1000


class PartialFitTrainer(SoloTrainer):
    """Steps MLPs, SGD models and whatever else has ``partial_fit``."""

    def check(self, param_names: Collection[str]) -> None:
        nested = self.estimator.get_params().values()
        if any(isinstance(each, FrozenEstimator) for each in nested):
            raise ValueError("A frozen estimator cannot be trained. Pass it unfrozen.")
        for learner in parts_of(self.estimator):
            _check_learner(learner)
        name = type(self.estimator).__name__
        if not hasattr(self.estimator, "partial_fit"):
            raise ValueError(
                f"{name} has no partial_fit with these settings, so it cannot be "
                "trained a step at a time. Use an iterative learner."
            )
        accepted = inspect.signature(self.estimator.partial_fit).parameters
        if not any(param.kind is param.VAR_KEYWORD for param in accepted.values()):
            refuse_unknown_params(self.estimator, param_names, accepted)

    def matching_scorer(self) -> str | None:
        losses = [each.loss for each in parts_of(self.estimator) if _is_sgd(each)]
        return ABSOLUTE if "epsilon_insensitive" in losses else None

    def step(self, X: TableLike, y: np.ndarray, params: Params) -> Learner:
        if self.iteration == 0 and sparse.issparse(X):
            # Not in `check`: what a Pipeline's steps give is known only here.
            for learner in parts_of(self.estimator):
                _check_sparse_penalty(learner)
        if self.iteration == 0 and (labels := self.task.labels()) is not None:
            params = params | {"classes": labels}
        try:
            self.estimator.partial_fit(X, y, **params)
        except ValueError as error:
            if any(message in str(error) for message in _OVERFLOW_MESSAGES):
                raise DivergenceError(str(error)) from error
            raise
        return self.estimator

    def seed(self, seed: int) -> None:
        # With an integer, MLP and SGD would repeat one row order on every call.
        seed_params(self.estimator, np.random.RandomState(seed))
        if isinstance(self.estimator, MLPClassifier):
            # In partial_fit, all that it does is refuse a resample that lacks a class.
            self.estimator.warm_start = False


def refuse_unknown_params(
    learner: Learner, given: Collection[str], accepted: Collection[str]
) -> None:
    """Refuse fit parameters that a learner's steps do not take."""
    if unknown := sorted(set(given) - set(accepted)):
        raise ValueError(
            f"{type(learner).__name__}.partial_fit does not take {', '.join(unknown)}. "
            "Leave it out, or use a base that does."
        )


def _check_learner(learner: Learner) -> None:
    name = type(learner).__name__
    if getattr(learner, "early_stopping", False):
        raise refuse_own_stopping(learner, "Set early_stopping=False.")
    if getattr(learner, "solver", None) == "lbfgs":
        raise ValueError(
            f"{name} with solver='lbfgs' runs to convergence in a single call. Use "
            "solver='adam' or 'sgd'."
        )
    if getattr(learner, "class_weight", None) == "balanced":
        raise ValueError(
            f"{name} cannot take class_weight='balanced' a step at a time. Give the "
            "weights as a dict, from sklearn.utils.compute_class_weight."
        )
    if _is_sgd(learner) and learner.learning_rate == "adaptive":
        raise ValueError(
            f"{name} with learning_rate='adaptive' forgets its progress between "
            "steps, so its rate would never adapt. Use 'invscaling' or 'constant'."
        )
    is_averaged = _is_sgd(learner) and getattr(learner, "average", False)
    if is_averaged and is_classifier(learner) and learner.fit_intercept:
        warn(
            f"{name} with average={learner.average!r} mixes up its plain and its "
            "averaged intercept between steps, so the members differ from one fit of "
            "as many epochs. Set average=False: the ensemble averages already."
        )
    if type(learner).__module__ == "sklearn.naive_bayes":
        raise ValueError(
            f"{name}.partial_fit only adds up counts, so there is no training path to "
            "stop on. Use an iterative learner."
        )


def _check_sparse_penalty(learner: Learner) -> None:
    penalty = learner.penalty if _is_sgd(learner) and learner.alpha else None
    if penalty == "l1" or (penalty == "elasticnet" and learner.l1_ratio):
        raise ValueError(
            f"{type(learner).__name__} with penalty={penalty!r} puts off a "
            "sparse column's penalty until its next nonzero value, and forgets it "
            "between steps. Use penalty='l2', or dense X."
        )


def _is_sgd(learner: Learner) -> bool:
    """Tell an SGD model, or a relative such as the perceptron."""
    home = SGDRegressor.__module__
    return any(kind.__module__ == home for kind in type(learner).__mro__)


class SGDTrainer(PartialFitTrainer):
    """Steps each member with ``partial_fit``, and saves on everything else."""

    def batch_size(self, X: TableLike) -> int:
        if not is_small(X):
            return 1
        return _BATCH if count_rows(X) < _MANY_ROWS else _SHARED_BATCH

    def respond(self, member: Learner, X: TableLike) -> np.ndarray:
        is_checked = self.iteration and type(X) is np.ndarray and X.dtype.kind == "f"
        if is_checked and type(member) is SGDRegressor:
            return (X @ member.coef_ + member.intercept_)[:, None].astype(float)
        return super().respond(member, X)

    def snapshot(self, member: Learner) -> tuple[Build, int]:
        # Only the arrays change in place. Some go by two names, and must stay one.
        arrays = [each for each in vars(member).values() if type(each) is np.ndarray]
        copies = {id(each): each.copy() for each in arrays}
        state = {name: copies.get(id(x), x) for name, x in vars(member).items()}
        size = 2 * member.coef_.nbytes  # with their average
        return partial(_restore, type(member), state), size


def _restore(kind: type[Learner], state: Params) -> Learner:
    return with_attributes(kind, copy.deepcopy(state))
