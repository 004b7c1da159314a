"""LightGBM and XGBoost, which report each round's predictions as they go.

Neither can pause. Training on from a saved model restarts its random generators and
its counters, so a member is resumed only if its settings are known to need neither.
Any other is grown again from its first round, to a greater length each time.
"""

import copy
import json
from collections.abc import Collection, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from .._engine._trainer import refuse_own_stopping
from .._oob._members import AdaptedMember
from .._utils.notices import warn
from .._utils.rows import count_rows
from .._utils.typing import Learner, Params, TableLike
from ._boosting import BoosterTrainer, Round, Rows

if TYPE_CHECKING:
    from xgboost import Booster

_FIRST_REGROWTH = 60  # rounds: enough for many fits on small tables to end in one go
_REGROWTH_FACTOR = 3  # on average, a factor near e wastes the fewest rounds

# Settings and values under all the names that LightGBM knows them by.
_STOPPING = "early_stopping early_stopping_round early_stopping_rounds n_iter_no_change"
_COUNTS = """max_iter n_iter nrounds num_boost_round num_iteration num_iterations
    num_round num_rounds num_tree num_trees"""
_BOOSTING = "boosting_type boosting boost"
_OBJECTIVE = "objective_type app application loss objective"
_PROBABILITIES = """binary cross_entropy xentropy multiclass softmax multiclassova
    multiclass_ova ova ovr"""
_LIGHTGBM_STATELESS = """alpha cat_l2 cat_smooth class_weight deterministic
    force_col_wise force_row_wise importance_type is_unbalance lambda_l1 lambda_l2
    learning_rate max_bin max_depth metric min_child_samples min_child_weight
    min_data_in_bin min_data_in_leaf min_data_per_group min_split_gain n_estimators
    n_jobs num_leaves num_threads objective random_state reg_alpha reg_lambda
    scale_pos_weight verbose verbosity"""

_XGBOOST_STATELESS = """base_score booster enable_categorical eval_metric gamma
    grow_policy importance_type learning_rate max_bin max_delta_step max_depth
    max_leaves min_child_weight missing n_estimators n_jobs objective quantile_alpha
    random_state reg_alpha reg_lambda scale_pos_weight tree_method verbosity"""
_NO_PROBABILITIES = ("binary:hinge", "binary:logitraw", "multi:softmax")


class _ForeignTrainer(BoosterTrainer):
    """Grows the member that one plain fit of the same seed would."""

    # Settings with which a round depends on nothing but the trees before it.
    _RESUMABLE: ClassVar[frozenset[str]]
    _can_resume: bool

    def seed(self, seed: int) -> None:
        model = self.estimator
        # Any other seed would win over ours, and be the same for all members.
        others = [name for name in model.get_params() if name.endswith("seed")]
        model.set_params(random_state=seed, **dict.fromkeys(others))
        defaults, settings = self._defaults(), model.get_params()
        self._can_resume = not callable(model.objective) and all(
            value is None or (name in defaults and value == defaults[name])
            for name, value in settings.items()
            if name not in self._RESUMABLE
        )

    def _defaults(self) -> Params:
        """Return the library's default settings, where they are not None."""
        return {}

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        if self._can_resume:
            return super().block_length(wanted, spare_bytes)
        return max(wanted, _FIRST_REGROWTH, (_REGROWTH_FACTOR - 1) * self.iteration)

    def _grow(self, data: Rows, n_steps: int) -> Iterator[Round]:
        kept = self.iteration if self._can_resume else 0
        self.estimator.set_params(n_estimators=self.iteration + n_steps - kept)
        known = self.task.labels_in(data.y)
        for outputs, build in self._fit(data, kept):
            yield [self.task.as_response(each, known) for each in outputs], build

    def _fit(self, data: Rows, kept: int) -> list[Round]:
        """Train on from `kept` rounds, and return those beyond `iteration`."""
        raise NotImplementedError


def _refuse_booster(model: Learner, name: str, kind: str) -> ValueError:
    """Build the error for a kind of boosting that has no path to cut."""
    return ValueError(
        f"{type(model).__name__} with {name}={kind!r} revises earlier rounds, so it "
        "cannot be cut back to the best one. Use its default booster."
    )


def _refuse_objective(objective: object) -> ValueError:
    """Build the error for a classifier's objective that gives no probabilities."""
    return ValueError(
        f"objective={objective!r} gives no probabilities. Leave the objective at its "
        "default."
    )


class LightGBMTrainer(_ForeignTrainer):
    """Steps ``LGBMRegressor`` and ``LGBMClassifier``."""

    _RESUMABLE = frozenset(_LIGHTGBM_STATELESS.split())

    def check(self, param_names: Collection[str]) -> None:
        model = self.estimator
        settings = model.get_params()
        for name in _STOPPING.split():
            if (settings.get(name) or 0) > 0:
                raise refuse_own_stopping(model, f"Remove {name}.")
        for name in _BOOSTING.split():
            if str(settings.get(name)).lower() in ("dart", "rf", "random_forest"):
                raise _refuse_booster(model, name, settings[name])
        objective = self.objective()
        if is_classifier(model) and objective not in (None, *_PROBABILITIES.split()):
            raise _refuse_objective(objective)
        super().check(param_names)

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

    def _defaults(self) -> Params:
        from lightgbm import LGBMModel

        return LGBMModel().get_params()

    def _fit(self, data: Rows, kept: int) -> list[Round]:
        X, y, params, eval_sets = data
        model, n_known = self.estimator, self.iteration - kept
        _set_count(model, model.n_estimators)
        # A round that finds no split adds no tree, so count them as they come.
        n_trees: list[int] = []
        outputs: list[np.ndarray] = []

        # A metric is handed the running predictions, which cost next to nothing.
        def metric(_: np.ndarray, output: np.ndarray) -> tuple[str, float, bool]:
            if len(n_trees) >= n_known:
                outputs.append(np.array(output))
            return "unused", 0.0, False

        model.fit(
            X,
            y,
            eval_metric=metric,
            callbacks=[lambda env: n_trees.append(env.model.current_iteration())],
            init_model=model.booster_ if kept else None,
            **self._evaluation(y, eval_sets),
            **params,
        )
        size = len(eval_sets)
        return [
            (outputs[i * size : (i + 1) * size], partial(self._cut, count))
            for i, count in enumerate(n_trees[n_known:])
        ]

    def _evaluation(self, y: np.ndarray, eval_sets: tuple[TableLike, ...]) -> Params:
        """Name the evaluation sets, with valid targets that the metric never reads."""
        if not eval_sets:
            return {}
        if has_fit_parameter(self.estimator, "eval_X"):
            zeros = tuple(np.zeros(count_rows(rows)) for rows in eval_sets)
            return {"eval_X": eval_sets, "eval_y": zeros}
        return {"eval_set": [(X, y[:1].repeat(count_rows(X))) for X in eval_sets]}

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


class XGBoostTrainer(_ForeignTrainer):
    """Steps ``XGBRegressor`` and ``XGBClassifier``."""

    _RESUMABLE = frozenset(_XGBOOST_STATELESS.split())
    _quantile_param = "quantile_alpha"
    _labels: np.ndarray | None = None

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
            raise _refuse_booster(model, "booster", model.booster)
        if model.objective in _NO_PROBABILITIES:
            raise _refuse_objective(model.objective)
        if isinstance(model, xgboost.XGBRFRegressor | xgboost.XGBRFClassifier):
            raise ValueError("A random forest has no rounds to stop. Use a booster.")
        super().check(param_names)

    def objective(self) -> object:
        return self.estimator.objective

    def _grow(self, data: Rows, n_steps: int) -> Iterator[Round]:
        if self.iteration == 0 and (names := _garbled_columns(data.X)):
            self._can_resume = False
            warn(
                f"The columns {names} have categories with names outside ASCII, which "
                "XGBoost 3.1 and 3.2 can mistake for one another. Rename those "
                "categories, or number them."
            )
        return super()._grow(data, n_steps)

    def _fit(self, data: Rows, kept: int) -> list[Round]:
        import xgboost

        X, y, params, eval_sets = data
        model, n_known = self.estimator, self.iteration - kept
        if isinstance(model, xgboost.XGBClassifier):
            # XGBoost insists on the labels 0 to K - 1, none missing.
            labels, y = np.unique(y, return_inverse=True)
            codes = np.arange(len(labels))
            is_plain = labels.dtype.kind in "iu" and np.array_equal(labels, codes)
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
            for rows in eval_sets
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
