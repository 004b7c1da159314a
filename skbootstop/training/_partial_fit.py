"""Learners with ``partial_fit``: one call is one iteration."""

import inspect
from collections.abc import Collection

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier

from .._typing import Learner, Params, TableLike
from ._trainer import (
    DivergenceError,
    SoloTrainer,
    refuse_own_stopping,
    seed_params,
)

# SGD and MLP report non-finite weights as a plain ValueError.
_OVERFLOW_MESSAGES = ("under-/overflow", "non-finite parameter weights")


class PartialFitTrainer(SoloTrainer):
    """Steps MLPs, SGD models and whatever else has ``partial_fit``."""

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        # On the class, so that `check` can say why an instance hides the method.
        return hasattr(type(estimator), "partial_fit")

    def check(self, param_names: Collection[str]) -> None:
        nested = self.estimator.get_params().values()
        for learner in (self.estimator, *nested):
            if hasattr(learner, "get_params"):
                _check_learner(learner)
        name = type(self.estimator).__name__
        if not hasattr(self.estimator, "partial_fit"):
            raise ValueError(
                f"{name} has no partial_fit with these settings, so it cannot be "
                "trained a step at a time. Use an iterative learner."
            )
        accepted = inspect.signature(self.estimator.partial_fit).parameters
        if any(param.kind is param.VAR_KEYWORD for param in accepted.values()):
            return
        if unknown := sorted(set(param_names) - set(accepted)):
            raise ValueError(
                f"{name}.partial_fit does not take {', '.join(unknown)}. Leave it "
                "out, or use a base that does."
            )

    def step(self, X: TableLike, y: np.ndarray, params: Params) -> Learner:
        if self.classes is not None and self.iteration == 0:
            params = params | {"classes": self.classes}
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


def _check_learner(learner: Learner) -> None:
    name = type(learner).__name__
    if isinstance(learner, FrozenEstimator):
        raise ValueError("A frozen estimator cannot be trained. Pass it unfrozen.")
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
    if type(learner).__module__ == "sklearn.naive_bayes":
        raise ValueError(
            f"{name}.partial_fit only adds up counts, so there is no training path to "
            "stop on. Use an iterative learner."
        )
