"""LightGBM and XGBoost, a round an iteration.

Both hand a custom metric their running predictions after every round, which is far
cheaper than predicting from each stage.
"""

import copy
import json
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from .._numbers import SEED_LIMIT
from .._rows import count_rows
from .._typing import Learner, Params, TableLike
from ._adapted import AdaptedMember
from ._boosting import BoosterTrainer
from ._responses import as_response, respond
from ._trainer import (
    Build,
    MemberStep,
    comes_from,
    refuse_own_stopping,
)

_LIGHTGBM_STOPPING = (
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "n_iter_no_change",
)
_LIGHTGBM_COUNTS = (
    "max_iter",
    "n_iter",
    "nrounds",
    "num_boost_round",
    "num_iteration",
    "num_iterations",
    "num_round",
    "num_rounds",
    "num_tree",
    "num_trees",
)


class _MetricTrainer(BoosterTrainer):
    def seed(self, seed: int) -> None:
        self._first_seed = seed

    def _grow(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        n_steps: int,
    ) -> Iterator[MemberStep]:
        known = None if self.classes is None else np.unique(y)
        outputs: list[np.ndarray] = []
        # A resumed fit restarts its generator, and would redraw the same subsamples.
        seed = (self._first_seed + self.iteration) % SEED_LIMIT
        self.estimator.set_params(n_estimators=n_steps, random_state=seed)
        builds = self._resume(
            X, y, params, watched, lambda output: outputs.append(np.array(output))
        )
        steps = [
            (
                [
                    as_response(output, known, self.classes)
                    for output in outputs[i * len(watched) : (i + 1) * len(watched)]
                ],
                build,
            )
            for i, build in enumerate(builds)
        ]
        if self.iteration == 0 and watched:
            self._verify(steps[-1], watched[0])
        return iter(steps)

    def _verify(self, step: MemberStep, rows: TableLike) -> None:
        responses, build = step
        predicted = respond(build(), rows, self.classes)
        tolerance = 1e-4 * np.abs(predicted).max()
        if not np.allclose(responses[0], predicted, rtol=0, atol=tolerance):
            raise ValueError(
                f"{type(self.estimator).__name__} reports other predictions during "
                "training than it makes afterwards. Use a built-in objective that "
                "gives targets or probabilities."
            )

    def _resume(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        report: Callable[[np.ndarray], None],
    ) -> list[Build]:
        """Add rounds, report each one's outputs, and return a builder for each."""
        raise NotImplementedError

    def _refuse_booster(self, kind: str) -> ValueError:
        return ValueError(
            f"{type(self.estimator).__name__} with {kind!r} revises earlier rounds, so "
            "it cannot be cut back to the best one. Use its default booster."
        )


def _evaluation_sets(
    y: np.ndarray, watched: tuple[TableLike, ...]
) -> list[tuple[Any, Any]]:
    """Pair each watched input with valid targets; the metric never reads them."""
    return [(rows, y[np.arange(count_rows(rows)) % len(y)]) for rows in watched]


class LightGBMTrainer(_MetricTrainer):
    """Steps ``LGBMRegressor`` and ``LGBMClassifier``."""

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return comes_from(estimator, "lightgbm")

    def check(self, param_names: Collection[str]) -> None:
        settings = self.estimator.get_params()
        for name in _LIGHTGBM_STOPPING:
            if settings.get(name):
                raise refuse_own_stopping(self.estimator, f"Remove {name}.")
        for name in ("boosting_type", "boosting", "boost"):
            if settings.get(name) in ("dart", "rf", "random_forest"):
                raise self._refuse_booster(settings[name])
        super().check(param_names)

    def seed(self, seed: int) -> None:
        super().seed(seed)
        given = self.estimator.get_params()
        settings: Params = {"n_jobs": given["n_jobs"] or 1, "metric": "None"}
        if not given.keys() & {"verbose", "verbosity"}:
            settings["verbose"] = -1
        if not given.get("force_row_wise"):
            # Otherwise it picks a layout by timing both, and rounding follows.
            settings["force_col_wise"] = True
        self.estimator.set_params(**settings)

    def _resume(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        report: Callable[[np.ndarray], None],
    ) -> list[Build]:
        model = self.estimator
        aliases = model.get_params().keys() & _LIGHTGBM_COUNTS
        model.set_params(**dict.fromkeys(aliases, model.n_estimators))
        if self.classes is not None and isinstance(model.class_weight, dict):
            # It raises on the weight of a class that this resample missed.
            drawn = set(y.tolist())
            model.class_weight = {
                label: weight
                for label, weight in model.class_weight.items()
                if label in drawn or label not in self.classes
            }
        # A round that finds no split adds no tree, so count them as they come.
        n_trees: list[int] = []

        def metric(_: np.ndarray, output: np.ndarray) -> tuple[str, float, bool]:
            report(output)
            return "watched", 0.0, False

        with warnings.catch_warnings():
            # Its successor, eval_y, does not encode a classifier's labels.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            model.fit(
                X,
                y,
                eval_set=_evaluation_sets(y, watched),
                eval_metric=metric,
                callbacks=[lambda env: n_trees.append(env.model.current_iteration())],
                init_model=model.booster_ if self.iteration else None,
                **params,
            )
        return [partial(self._cut, count) for count in n_trees]

    def _cut(self, n_trees: int) -> Learner:
        member = copy.deepcopy(self.estimator)
        booster = member.booster_
        booster.model_from_string(booster.model_to_string(num_iteration=n_trees))
        member.evals_result_.clear()
        return member.set_params(n_estimators=n_trees)


class XGBoostTrainer(_MetricTrainer):
    """Steps ``XGBRegressor`` and ``XGBClassifier``."""

    _labels: np.ndarray | None = None

    @classmethod
    def handles(cls, estimator: Learner) -> bool:
        return comes_from(estimator, "xgboost")

    def check(self, param_names: Collection[str]) -> None:
        model = self.estimator
        if model.early_stopping_rounds:
            raise refuse_own_stopping(model, "Set early_stopping_rounds=None.")
        if model.callbacks:
            raise ValueError(
                "XGBoost callbacks would start over each time training resumes. Set "
                "callbacks=None."
            )
        if model.booster in ("dart", "gblinear"):
            raise self._refuse_booster(model.booster)
        if model.objective in ("multi:softmax", "binary:hinge"):
            raise ValueError(
                f"objective={model.objective!r} gives no probabilities during "
                "training. Use 'multi:softprob' or 'binary:logistic'."
            )
        if type(model).__name__.startswith("XGBRF"):
            raise ValueError("A random forest has no rounds to stop. Use a booster.")
        super().check(param_names)

    def _resume(
        self,
        X: TableLike,
        y: np.ndarray,
        params: Params,
        watched: tuple[TableLike, ...],
        report: Callable[[np.ndarray], None],
    ) -> list[Build]:
        model = self.estimator
        if self.classes is not None:
            # XGBoost insists on the labels 0 to K - 1, none missing.
            labels, y = np.unique(y, return_inverse=True)
            is_plain = labels.dtype.kind in "iu" and np.array_equal(
                labels, np.arange(len(labels))
            )
            self._labels = None if is_plain else labels

        def metric(_: np.ndarray, output: np.ndarray) -> float:
            report(output)
            return 0.0

        model.set_params(disable_default_eval_metric=True)
        model.eval_metric = metric
        model.fit(
            X,
            y,
            eval_set=_evaluation_sets(y, watched),
            verbose=False,
            xgb_model=model.get_booster() if self.iteration else None,
            **params,
        )
        model.eval_metric = None
        first = self.iteration + 1
        return [partial(self._cut, first + i) for i in range(model.n_estimators)]

    def _cut(self, n_rounds: int) -> Learner:
        model = self.estimator
        member = type(model)(**model.get_params())
        member.load_model(_first_rounds(model.get_booster(), n_rounds))
        member.n_estimators = n_rounds
        return member if self._labels is None else AdaptedMember(member, self._labels)


def _first_rounds(booster: Any, n_rounds: int) -> bytearray:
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
