"""Boosting, a round an iteration: the shared part, and scikit-learn's boosters."""

import copy
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from .._engine._trainer import Build, MemberData, SoloTrainer, Step, refuse_own_stopping
from .._utils.rows import column_names, is_arrow, is_frame, is_pandas
from .._utils.typing import Learner, Params, TableLike
from ._partial_fit import ABSOLUTE

_AGREEMENT = 1e-4  # of two sums of the same trees, in single precision
_STEERING_PARAMS = (
    "X_val",
    "y_val",
    "base_margin",
    "callbacks",
    "init_model",
    "init_score",
    "monitor",
    "verbose",
    "xgb_model",
)
# Objectives that do not fit the mean, under all the names that the libraries give them.
_ABSOLUTE = "absolute_error l1 mae mean_absolute_error regression_l1 reg:absoluteerror"
_RELATIVE = "mape mean_absolute_percentage_error"
_QUANTILE = "quantile reg:quantileerror"
_DEFAULT_QUANTILE = 0.9

Round = tuple[list[np.ndarray], Build]  # the output on each evaluation set


class Rows(NamedTuple):
    """What a booster is fitted on, and the inputs to predict after each round."""

    X: TableLike
    y: np.ndarray
    params: Params
    eval_sets: tuple[TableLike, ...]


class BoosterTrainer(SoloTrainer):
    """Grows many rounds in one call, and cuts a member back to any of them."""

    _quantile_param = "alpha"
    _class_weight: dict[object, float] | None = None

    def check(self, param_names: Collection[str]) -> None:
        for name in param_names:
            steers_training = name.startswith("eval_") or name in _STEERING_PARAMS
            if steers_training or not has_fit_parameter(self.estimator, name):
                raise ValueError(
                    f"{name} cannot be passed to {type(self.estimator).__name__} "
                    "while it is trained a round at a time. Leave it out."
                )

    def matching_scorer(self) -> str | None:
        objective, settings = self.objective(), self.estimator.get_params()
        quantiles = np.ravel(settings.get(self._quantile_param, _DEFAULT_QUANTILE))
        if objective in _QUANTILE.split() and len(quantiles) == 1:
            options = f"alpha={quantiles[0]}, greater_is_better=False"
            return f"make_scorer(mean_pinball_loss, {options})"
        if objective in _RELATIVE.split():
            return "'neg_mean_absolute_percentage_error'"
        return ABSOLUTE if objective in _ABSOLUTE.split() else None

    def array_checks(self, X: TableLike) -> Params | None:
        # Boosters read a frame's categories and names themselves.
        return None if is_frame(X) else super().array_checks(X)

    def block_length(self, wanted: int, spare_bytes: int) -> int:
        # Each resumption goes over all earlier rounds again. Blocks that grow with
        # the model keep that cost linear, for a few rounds past the stop.
        return max(wanted, 10, self.iteration // 2)

    def run(self, samples: Sequence[MemberData], n_steps: int) -> Iterator[Step]:
        (sample,) = samples
        X, y, params = sample.in_bag()
        rounds: Iterable[Round]
        if is_classifier(self.estimator) and len(np.unique(y)) == 1:
            # Boosters refuse a single class, which drawing whole groups can leave.
            constant = DummyClassifier().fit(X, y)
            responses = [self.task.respond(constant, x) for x in sample.eval_sets]
            rounds = [(responses, partial(copy.copy, constant))] * n_steps
        else:
            data = Rows(X, y, self._weigh_classes(y, params), sample.eval_sets)
            rounds = self._grow(data, n_steps)
        for responses, build in rounds:
            yield Step([each[None] for each in responses], [build])
        if self.iteration == 0 and sample.eval_sets:
            self._verify(build(), sample.eval_sets[0], responses[0])
        self.iteration += n_steps

    def _weigh_classes(self, y: np.ndarray, params: Params) -> Params:
        """Turn class weights into the rows' if a class is missing.

        The boosters would raise, or hand its weight to the next class.
        """
        given = getattr(self.estimator, "class_weight", None)
        absent = self.task.absent_labels(y).tolist() if isinstance(given, dict) else []
        if absent and set(given or ()) <= {*y.tolist(), *absent}:
            self._class_weight = given
            self.estimator.set_params(class_weight=None)
        if self._class_weight is None:
            return params
        weights = np.array([self._class_weight.get(label, 1) for label in y.tolist()])
        return params | {"sample_weight": weights * params.get("sample_weight", 1.0)}

    def _verify(self, member: Learner, X: TableLike, summed: np.ndarray) -> None:
        predicted = self.task.respond(member, X)
        tolerance = _AGREEMENT * np.abs(predicted).max()
        if (np.abs(summed - predicted) > tolerance).any():
            raise ValueError(
                f"{type(self.estimator).__name__} predicts other values than its "
                "rounds add up to, so their errors would not be its own. If it "
                "overrides predict, use the plain booster, in a "
                "TransformedTargetRegressor if need be."
            )

    def _grow(self, data: Rows, n_steps: int) -> Iterator[Round]:
        """Add rounds to the member, and yield its responses after each."""
        raise NotImplementedError


class _WarmStartTrainer(BoosterTrainer):
    _count_param: str

    def _grow(self, data: Rows, n_steps: int) -> Iterator[Round]:
        model, done = self.estimator, self.iteration
        model.set_params(warm_start=True, **{self._count_param: done + n_steps})
        model.fit(data.X, data.y, **data.params)
        known = getattr(model, "classes_", None)
        staged = model.staged_predict if known is None else model.staged_predict_proba
        stages = [islice(staged(rows), done, None) for rows in data.eval_sets]
        for n_rounds in range(done + 1, done + n_steps + 1):
            responses = [self.task.as_response(next(stage), known) for stage in stages]
            yield responses, partial(self._cut, n_rounds)

    def _cut(self, n_rounds: int) -> Learner:
        member = copy.copy(self.estimator)
        self._drop_later_rounds(member, n_rounds)
        return member.set_params(warm_start=False, **{self._count_param: n_rounds})

    def _drop_later_rounds(self, member: Learner, n_rounds: int) -> None:
        raise NotImplementedError


class GradientBoostingTrainer(_WarmStartTrainer):
    """Steps ``GradientBoostingRegressor`` and ``GradientBoostingClassifier``."""

    _count_param = "n_estimators"

    def check(self, param_names: Collection[str]) -> None:
        if self.estimator.n_iter_no_change is not None:
            raise refuse_own_stopping(self.estimator, "Set its n_iter_no_change=None.")
        super().check(param_names)

    def _drop_later_rounds(self, member: Learner, n_rounds: int) -> None:
        member.n_estimators_ = n_rounds
        for name in ("estimators_", "train_score_", "oob_improvement_", "oob_scores_"):
            if hasattr(member, name):
                setattr(member, name, getattr(member, name)[:n_rounds].copy())
        if hasattr(member, "oob_scores_"):
            member.oob_score_ = member.oob_scores_[-1]


class HistBoostingTrainer(_WarmStartTrainer):
    """Steps ``HistGradientBoostingRegressor`` and its classifier."""

    _count_param, _quantile_param = "max_iter", "quantile"

    def check(self, param_names: Collection[str]) -> None:
        if self.estimator.early_stopping not in ("auto", False):
            raise refuse_own_stopping(self.estimator, "Set early_stopping=False.")
        super().check(param_names)

    def seed(self, seed: int) -> None:
        # "auto" would hold out rows of a large table, and their repeats would leak.
        self.estimator.set_params(random_state=seed, early_stopping=False)

    def _grow(self, data: Rows, n_steps: int) -> Iterator[Round]:
        return super()._grow(data._replace(X=_fill_empty_columns(data.X)), n_steps)

    def _drop_later_rounds(self, member: Learner, n_rounds: int) -> None:
        # This attribute is private, but the public way is to fit all over again.
        member._predictors = member._predictors[:n_rounds]


def _fill_empty_columns(X: Any) -> TableLike:
    """Put zeros in the numeric columns of which a resample drew only gaps.

    Binning fails on them. No tree can split such a column, filled or not.
    """
    if not is_frame(X):
        X = np.asarray(X)
        is_empty = (X != X).all(axis=0)
        return np.where(is_empty, 0, X) if is_empty.any() else X
    if is_pandas(X):
        numbers = X.select_dtypes(exclude="category")
        return X.fillna(dict.fromkeys(numbers.columns[numbers.isna().all()], 0))
    if is_arrow(X, "Table", "RecordBatch"):
        for j, name in enumerate(column_names(X)):
            is_empty = np.all(X[name].is_null(nan_is_null=True))
            if is_empty and not hasattr(X[name].type, "ordered"):
                X = X.set_column(j, name, [np.zeros(len(X))])
        return X
    numbers = [X[name].cast(float) for name in X.columns if X[name].dtype.is_numeric()]
    empty = [each for each in numbers if each.fill_nan(None).is_null().all()]
    return X.with_columns(each.fill_nan(0).fill_null(0) for each in empty)
