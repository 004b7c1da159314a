"""LightGBM, a round an iteration."""

import copy
from collections.abc import Collection
from functools import partial

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from ..._utils.rows import count_rows
from ..._utils.typing import Learner, Params, TableLike
from .._trainer import comes_from, refuse_own_stopping
from ._aims import ABSOLUTE, RELATIVE, pinball
from ._foreign_boosting import (
    ForeignBoosterTrainer,
    Round,
    refuse_booster,
    refuse_objective,
)

# Settings and values under all the names that LightGBM knows them by.
_STOPPING = "early_stopping early_stopping_round early_stopping_rounds n_iter_no_change"
_COUNTS = """max_iter n_iter nrounds num_boost_round num_iteration num_iterations
    num_round num_rounds num_tree num_trees"""
_BOOSTING = "boosting_type boosting boost"
_OBJECTIVE = "objective_type app application loss objective"
_ABSOLUTE = "l1 mae mean_absolute_error regression_l1"
_RELATIVE = "mape mean_absolute_percentage_error"
_PROBABILITIES = """binary cross_entropy xentropy multiclass softmax multiclassova
    multiclass_ova ova ovr"""
_STATELESS = """alpha cat_l2 cat_smooth class_weight deterministic force_col_wise
    force_row_wise importance_type is_unbalance lambda_l1 lambda_l2 learning_rate
    max_bin max_depth metric min_child_samples min_child_weight min_data_in_bin
    min_data_in_leaf min_data_per_group min_split_gain n_estimators n_jobs num_leaves
    num_threads objective random_state reg_alpha reg_lambda scale_pos_weight verbose
    verbosity"""
_DEFAULT_QUANTILE = 0.9


class LightGBMTrainer(ForeignBoosterTrainer):
    """Steps ``LGBMRegressor`` and ``LGBMClassifier``."""

    _RESUMABLE = frozenset(_STATELESS.split())

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return comes_from(estimator, "lightgbm")

    def check(self, param_names: Collection[str]) -> None:
        model = self.estimator
        settings = model.get_params()
        for name in _STOPPING.split():
            if (settings.get(name) or 0) > 0:
                raise refuse_own_stopping(model, f"Remove {name}.")
        for name in _BOOSTING.split():
            if str(settings.get(name)).lower() in ("dart", "rf", "random_forest"):
                raise refuse_booster(model, name, settings[name])
        objective = self.objective()
        if is_classifier(model) and objective not in (None, *_PROBABILITIES.split()):
            raise refuse_objective(objective)
        super().check(param_names)

    def matching_scorer(self) -> str | None:
        if (objective := self.objective()) == "quantile":
            return pinball(self.estimator.get_params().get("alpha", _DEFAULT_QUANTILE))
        if objective in _ABSOLUTE.split():
            return ABSOLUTE
        return RELATIVE if objective in _RELATIVE.split() else None

    def seed(self, seed: int) -> None:
        given = self.estimator.get_params()
        settings: Params = {"n_jobs": given["n_jobs"] or 1, "metric": "None"}
        if not given.keys() & {"verbose", "verbosity"}:
            settings["verbose"] = -1
        if not given.get("force_row_wise"):
            # Otherwise it picks a layout by timing both, and rounding follows.
            settings["force_col_wise"] = True
        self.estimator.set_params(**settings)
        super().seed(seed)

    def objective(self) -> object:
        settings = self.estimator.get_params()
        given = (settings.get(name) for name in _OBJECTIVE.split())
        objective = next((each for each in given if each is not None), None)
        if objective is None and not is_classifier(self.estimator):
            return "regression"
        return objective.lower() if isinstance(objective, str) else objective

    def _own_settings(self) -> Params:
        from lightgbm import LGBMModel

        defaults = LGBMModel().get_params()
        return {
            name: value
            for name, value in self.estimator.get_params().items()
            if value is not None and (name not in defaults or value != defaults[name])
        }

    def _fit(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        kept: int,
    ) -> list[Round]:
        model, n_known = self.estimator, self.iteration - kept
        _set_count(model, model.n_estimators)
        # A round that finds no split adds no tree, so count them as they come.
        n_trees: list[int] = []
        outputs: list[np.ndarray] = []

        # A metric is handed the running predictions, which cost next to nothing.
        def metric(_: np.ndarray, output: np.ndarray) -> tuple[str, float, bool]:
            if len(n_trees) >= n_known:
                outputs.append(np.array(output))
            return "watched", 0.0, False

        model.fit(
            X,
            y,
            eval_metric=metric,
            callbacks=[lambda env: n_trees.append(env.model.current_iteration())],
            init_model=model.booster_ if kept else None,
            **self._evaluation(y, watched),
            **params,
        )
        size = len(watched)
        return [
            (outputs[i * size : (i + 1) * size], partial(self._cut, count))
            for i, count in enumerate(n_trees[n_known:])
        ]

    def _evaluation(self, y: np.ndarray, watched: tuple[TableLike, ...]) -> Params:
        """Name the watched inputs, with valid targets that the metric never reads."""
        if not watched:
            return {}
        if has_fit_parameter(self.estimator, "eval_X"):
            zeros = tuple(np.zeros(count_rows(rows)) for rows in watched)
            return {"eval_X": watched, "eval_y": zeros}
        return {
            "eval_set": [(rows, y[:1].repeat(count_rows(rows))) for rows in watched]
        }

    def _cut(self, n_trees: int) -> Learner:
        member = copy.deepcopy(self.estimator)
        booster = member.booster_
        booster.model_from_string(booster.model_to_string(num_iteration=n_trees))
        member.evals_result_.clear()
        _set_count(member, n_trees)
        return member


def _set_count(model: Learner, n_rounds: int) -> None:
    names = model.get_params().keys() & {"n_estimators", *_COUNTS.split()}
    model.set_params(**dict.fromkeys(names, n_rounds))
