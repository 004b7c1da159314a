"""Format 1 had no encodings, and kept neither the targets nor the units of a fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._learners._method import Targets
from .._oob._intervals import Jackknife
from .._oob._record import OutOfBag
from .._oob._scorers import find_score
from .._tasks import Classification, Regression
from .._tasks._losses import LogLoss, SquaredError
from .._tasks._scores import Predictions, Scoring
from .._utils.typing import Params
from ..bootstrap._fit import SAME_DATA, Fit
from ..bootstrap._regression import EnsembleRegressor
from ..neural._core import NetworkState
from ..neural._estimators import BaseFeedForward
from ..resampling import BlockBootstrap, label_blocks
from ._format2 import encoding_of_clean_numbers

# Rows that share every member's bag are taken for a group, if two unrelated rows do
# so with at most this chance. That takes 8 bootstrap members.
_MERGED_BY_CHANCE = 0.01
_NOT_KEPT: Any = None, None  # y and the units


@dataclass(frozen=True, eq=False, kw_only=True)
class FitWithoutTargets(Fit):
    """Its record has predictions for targets, and the members' mean for a response."""

    oob_score: float
    resampling: Any
    residuals: Jackknife | None

    def jackknife(self) -> Jackknife:
        assert self.residuals is not None
        return self.residuals

    def describe_scores(self, stopped_by: Scoring) -> list[str]:
        task = self.record.task
        name = task.scores(self.record.loss)[task.default_scoring].name
        return [
            f"Its out-of-bag {name} is {self.oob_score:.3f}. For an interval, pass "
            "this stored model and its data to oob_evaluate."
        ]

    def record_for(self, y: np.ndarray | None, again: OutOfBag) -> OutOfBag:
        """Add the targets, the units and each member's own responses."""
        if y is None:
            raise ValueError("This stored model kept no targets. Fit it again.")
        record = self.record
        tested, mean = np.flatnonzero(record.counts()), record.mean_response()
        sample = Predictions(mean, y, record.weights, np.arange(len(y))).take(tested)
        score = find_score(None, record.task, record.loss, sample)
        if not np.isclose(score(sample), self.oob_score):
            raise ValueError(
                f"y does not give this stored model's oob_score_. {SAME_DATA} A "
                "classifier of skbootstop 0.1.0 kept no sample_weight: if it had any, "
                "fit it again."
            )
        if isinstance(self.resampling, BlockBootstrap):
            units = label_blocks(self.resampling, len(y), None)
        else:
            units = _recover_groups(record.is_left_out())
        # A classifier's test rows were not kept, and a gap makes the guess inexact.
        is_exact = np.allclose(again.mean_response()[tested], mean[tested])
        return replace(again if is_exact else record, y=y, units=units)


def upgrade(estimator: BaseEstimator, state: Params) -> None:
    """Turn a state of format 1 into one of format 2."""
    if isinstance(estimator, BaseFeedForward):
        _upgrade_network(state)
    if isinstance(estimator, EnsembleRegressor):
        state.setdefault("interval", "constant")
    if "oob_counts_" in state:
        recover = _record_of_labels if "classes_" in state else _record_of_numbers
        state["_out_of_bag"], state["_notices"] = recover(state), None


def _upgrade_network(state: Params) -> None:
    state.setdefault("wild_cells", "keep")
    if "_network" not in state:
        return
    loss = LogLoss(state["classes_"]) if "classes_" in state else SquaredError()
    targets = Targets(
        loss,
        state.pop("_target_mean", np.zeros((1, 1))),
        state.pop("_target_scale", np.ones((1, 1))),
    )
    state["_encoding"] = encoding_of_clean_numbers(state["n_features_in_"])
    parts = map(state.pop, ("_network", "_columns", "_weights", "_damping"))
    state["_state"] = NetworkState(targets, tuple(state["loss_curve_"]), *parts)


def _record_of_numbers(state: Params) -> OutOfBag:
    names = "_is_left_out", "_residuals", "_residual_weights"
    state["_jackknife"] = jackknife = Jackknife(*map(state.pop, names))
    counts, task = state["oob_counts_"], Regression()
    tested, weights = np.flatnonzero(counts), np.ones(len(counts))
    weights[tested] = jackknife.weights
    rows = [tested[mask] for mask in jackknife.is_left_out]
    responses = [state["oob_prediction_"].reshape(len(counts), -1)[r] for r in rows]
    return OutOfBag(rows, responses, weights, task, task.default_loss(), *_NOT_KEPT)


def _record_of_labels(state: Params) -> OutOfBag:
    counts, task = state["oob_counts_"], Classification(state["classes_"])
    tested, weights = np.flatnonzero(counts), np.ones(len(counts))
    rows = [np.setdiff1d(tested, drawn) for drawn in state["estimators_samples_"]]
    responses = [state["oob_decision_function_"][each] for each in rows]
    loss = task.default_loss(hasattr(state["estimators_"][0], "predict_proba"))
    return OutOfBag(rows, responses, weights, task, loss, *_NOT_KEPT)


def _recover_groups(is_left_out: np.ndarray) -> np.ndarray:
    """Number the sets of rows that are always left out together."""
    shares = is_left_out.mean(axis=1)
    if np.prod(shares**2 + (1 - shares) ** 2) > _MERGED_BY_CHANCE:
        raise ValueError(
            "This model was stored by skbootstop 0.1.0, which did not keep which rows "
            "belong together, and its members are too few to show that. Fit it again."
        )
    return np.unique(is_left_out, axis=1, return_inverse=True)[1].ravel()
