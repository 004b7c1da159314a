"""XGBoost, a round an iteration."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..._utils.notices import warn
from ..._utils.typing import Learner, Params, TableLike
from .._adapted import AdaptedMember
from .._trainer import MemberStep, comes_from, refuse_own_stopping
from ._aims import ABSOLUTE, pinball
from ._foreign_boosting import (
    ForeignBoosterTrainer,
    Round,
    refuse_booster,
    refuse_objective,
)

if TYPE_CHECKING:
    from xgboost import Booster

_STATELESS = """base_score booster enable_categorical eval_metric gamma grow_policy
    importance_type learning_rate max_bin max_delta_step max_depth max_leaves
    min_child_weight missing n_estimators n_jobs objective quantile_alpha random_state
    reg_alpha reg_lambda scale_pos_weight tree_method verbosity"""
_NO_PROBABILITIES = ("binary:hinge", "binary:logitraw", "multi:softmax")


class XGBoostTrainer(ForeignBoosterTrainer):
    """Steps ``XGBRegressor`` and ``XGBClassifier``."""

    _RESUMABLE = frozenset(_STATELESS.split())
    _labels: np.ndarray | None = None

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return comes_from(estimator, "xgboost")

    def check(self, param_names: Collection[str]) -> None:
        import xgboost

        model = self.estimator
        if model.early_stopping_rounds:
            raise refuse_own_stopping(model, "Set early_stopping_rounds=None.")
        if model.callbacks:
            raise ValueError(
                "XGBoost callbacks would start over each time training resumes. Set "
                "callbacks=None."
            )
        if model.booster in ("dart", "gblinear"):
            raise refuse_booster(model, "booster", model.booster)
        if model.objective in _NO_PROBABILITIES:
            raise refuse_objective(model.objective)
        if isinstance(model, xgboost.XGBRFRegressor | xgboost.XGBRFClassifier):
            raise ValueError("A random forest has no rounds to stop. Use a booster.")
        super().check(param_names)

    def objective(self) -> object:
        return self.estimator.objective

    def matching_scorer(self) -> str | None:
        model = self.estimator
        quantiles = np.ravel(model.get_params().get("quantile_alpha", ()))
        if model.objective == "reg:quantileerror" and len(quantiles) == 1:
            return pinball(quantiles[0])
        return ABSOLUTE if model.objective == "reg:absoluteerror" else None

    def _own_settings(self) -> Params:
        settings = self.estimator.get_params()
        return {name: value for name, value in settings.items() if value is not None}

    def _grow(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        n_steps: int,
    ) -> Iterator[MemberStep]:
        if self.iteration == 0 and (names := _garbled_columns(X)):
            self._can_resume = False
            warn(
                f"The columns {names} have categories with names outside ASCII, which "
                "XGBoost 3.1 and 3.2 can mistake for one another. Rename those "
                "categories, or number them."
            )
        return super()._grow(X, y, params, watched, n_steps)

    def _fit(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        kept: int,
    ) -> list[Round]:
        import xgboost

        model, n_known = self.estimator, self.iteration - kept
        if isinstance(model, xgboost.XGBClassifier):
            # XGBoost insists on the labels 0 to K - 1, none missing.
            labels, y = np.unique(y, return_inverse=True)
            is_plain = labels.dtype.kind in "iu" and np.array_equal(
                labels, np.arange(len(labels))
            )
            self._labels = None if is_plain else labels
        # An eval_set would be binned by the resample's cuts, and predicted wrongly.
        # A booster keeps its running predictions on these as well.
        matrices = [
            xgboost.DMatrix(
                rows,
                missing=model.missing,
                feature_types=model.feature_types,
                enable_categorical=model.enable_categorical,
                nthread=model.n_jobs,
            )
            for rows in watched
        ]
        rounds: list[Round] = []
        cut = self._cut

        class Watcher(xgboost.callback.TrainingCallback):
            def after_iteration(self, model: "Booster", epoch: int, *_: object) -> bool:
                if epoch >= n_known:
                    outputs = [
                        model.predict(each, validate_features=epoch == n_known)
                        for each in matrices
                    ]
                    rounds.append((outputs, partial(cut, kept + epoch + 1)))
                return False

        model.callbacks = [Watcher()]
        start = model.get_booster() if kept else None
        model.fit(X, y, verbose=False, xgb_model=start, **params)
        model.callbacks = None
        return rounds

    def _cut(self, n_rounds: int) -> Learner:
        model = self.estimator
        member = type(model)(**model.get_params())
        member.load_model(_first_rounds(model.get_booster(), n_rounds))
        # Loading fills in what the fit estimated, which a clone must estimate again.
        member.n_estimators, member.base_score = n_rounds, model.base_score
        if callable(model.objective):
            member.objective = model.objective
        return member if self._labels is None else AdaptedMember(member, self._labels)


def _garbled_columns(X: TableLike) -> list[str]:
    """Name a pandas frame's columns whose categories XGBoost cuts at wrong bytes."""
    types = getattr(X, "dtypes", {})
    return [
        name
        for name, kind in (types.items() if hasattr(types, "items") else ())
        if not all(str(each).isascii() for each in getattr(kind, "categories", ()))
    ]


def _first_rounds(booster: "Booster", n_rounds: int) -> bytearray:
    """Serialize the start of an XGBoost model."""
    part = booster[:n_rounds]
    if "c" not in (booster.feature_types or ()):
        return part.save_raw()
    # A slice forgets the categories, and would read a new frame's codes as its own.
    whole, cut = (json.loads(each.save_raw("json")) for each in (booster, part))
    known = whole["learner"]["gradient_booster"]["model"]
    if "cats" in known:
        cut["learner"]["gradient_booster"]["model"]["cats"] = known["cats"]
    return bytearray(json.dumps(cut, ensure_ascii=False), "utf-8")
