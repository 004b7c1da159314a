"""The wrapper of one learner: its parameters, and its path as attributes."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter

from .._engine._criteria import CRITERIA
from .._engine._path import Settings, StoppedPath, train_path
from .._engine._trainer import Trainer, make_trainer, tags_of
from .._oob._record import Dataset, warn_of_influence, warn_of_tiny_weights
from .._oob._scorers import Scoring
from .._tasks import Task
from .._utils.numbers import one_blas_thread
from .._utils.typing import Learner, Params, Resampling, Seed, TableLike
from .._utils.validation import (
    atomic_fit,
    check_flag,
    check_integer,
    check_jobs,
    check_option,
    check_real,
)
from ..training._composite import check_inner_learner
from ._ensemble import (
    Ask,
    BaseEnsemble,
    draw_for,
    keep_fingerprints,
    keep_notices,
    read_rows,
)
from ._inputs import (
    Source,
    check_inputs,
    check_same_length,
    for_members,
    has_pipeline,
    learn_inputs,
)
from ._members import Members
from ._new_rows import remember_rows
from ._routing import check_routes_weights, make_router, route_to_base


class Job(NamedTuple):
    """What a wrapper asks for, with the user's rows."""

    rows: Dataset  # checked or encoded
    for_members: Dataset
    learner: Learner
    task: Task
    settings: Settings


class BaseBootstrapEarlyStopping(BaseEnsemble):
    """Wraps one learner: trains its path, and keeps the result as attributes."""

    _default_base: ClassVar[type[BaseEstimator]]

    def __init__(
        self,
        estimator: Learner | None = None,
        *,
        n_estimators: int | None = None,
        max_iter: int = 500,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 1e-4,
        criterion: str = "oob",
        scoring: Scoring = "loss",
        resampling: Resampling = None,
        refit: bool = False,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_iter = max_iter
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.criterion = criterion
        self.scoring = scoring
        self.resampling = resampling
        self.refit = refit
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic_fit
    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        X_test: TableLike | None = None,
        y_test: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Train a member on each resample, and keep those of the best iteration.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs, which may hold text, dates and gaps: see :ref:`raw-tables`. A
            ``Pipeline`` base receives them untouched.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets; a classifier takes one column of labels.
        groups : array-like of shape (n_samples,), default=None
            Each row's subject or run. Without `resampling`, whole groups are drawn.
        X_test, y_test : array-like, default=None
            For studies: they give ``test_curve_``, and never affect the fit.
        **params : dict
            Passed to the base, per-row values resampled with their rows.
            ``sample_weight`` also weights the score. A weighted row is in or out of
            the bag as a whole, so a weight is not a repeat.

        Returns
        -------
        self
            The fitted estimator.
        """
        with keep_notices(self, passing_on=True), one_blas_thread():
            given, task = read_rows(self, X, y, groups, params)
            job = make_job(self, Source(given), task, params)
            if self.categorical_features is not None and self._encoding is None:
                raise ValueError(
                    "categorical_features has no effect on a Pipeline, which gets X as "
                    "it is. Encode those columns in the Pipeline."
                )
            test = self._check_test(X_test, y_test, job)
            draw = draw_for(self, job.rows, task)
            path = train_path(
                job.for_members, draw, job.learner, task, job.settings, test
            )
            keep_path(self, path, job.rows)
            if test is not None:
                self.test_curve_ = path.curves.test_set
            self._warn_of_influence(path)
            self._memory = remember_rows(
                job.rows.X, path.out_of_bag, path.members[:1], None
            )
            keep_fingerprints(self, job.rows)
        return self

    def get_params(self, deep: bool = True) -> Params:
        """Return the parameters, those of the default network among them.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the base's parameters.

        Returns
        -------
        dict
            Names and values.
        """
        params = super().get_params(deep)
        if deep and self.estimator is None:
            nested = self._default_base().get_params()
            params |= {f"estimator__{name}": value for name, value in nested.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of the base can be set with ``estimator=None`` too.

        Parameters
        ----------
        **params : dict
            Names and values.

        Returns
        -------
        self
            The estimator.
        """
        sets_nested = any(name.startswith("estimator__") for name in params)
        if sets_nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = self._default_base()
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe the metadata that the wrapper uses and passes on.

        Returns
        -------
        MetadataRouter
            ``groups`` and ``sample_weight`` are requested by default.
        """
        return make_router(self, base_of(self))

    def _check_params(self) -> Settings:
        if self.n_estimators is not None:
            check_integer(self.n_estimators, "n_estimators", minimum=1)
        check_integer(self.max_iter, "max_iter", minimum=1)
        if self.n_iter_no_change not in ("auto", None):
            name = "n_iter_no_change, unless 'auto' or None,"
            check_integer(self.n_iter_no_change, name, minimum=1)
        check_real(self.tol, "tol", minimum=0)
        check_option(self.criterion, "criterion", CRITERIA)
        check_flag(self.refit, "refit")
        check_jobs(self.n_jobs, self.verbose)
        if isinstance(self.estimator, type) or not hasattr(base_of(self), "get_params"):
            raise ValueError(
                "estimator must be None or an instance of a scikit-learn estimator; "
                f"got {self.estimator!r}. Let your own class inherit BaseEstimator."
            )
        return Settings(
            int(self.max_iter),
            self.n_iter_no_change,
            self.tol,
            CRITERIA[self.criterion],
            self.scoring,
            self.refit,
            self.n_jobs,
            bool(self.verbose),
        )

    def _check_base(self, task: Task, base_params: Params) -> Trainer:
        base = base_of(self)
        check_inner_learner(base)
        probe = make_trainer(clone(base), task)
        probe.check(base_params)
        wanted, found = task.estimator_type, tags_of(base).estimator_type
        is_transformer = not hasattr(base, "predict")
        if is_transformer or found not in (wanted, None):
            raise ValueError(
                f"{type(self).__name__} needs a {wanted} as its base, but "
                f"{type(base).__name__} is a {found or 'transformer'}."
            )
        return probe

    def _check_test(
        self, X_test: TableLike | None, y_test: ArrayLike | None, job: Job
    ) -> Dataset | None:
        if X_test is None and y_test is None:
            return None
        if X_test is None or y_test is None:
            raise ValueError("X_test and y_test must be given together.")
        X_test = check_inputs(self, X_test, self._array_checks, False, self._encoding)
        y_test = self._read_targets(y_test)
        check_same_length(X_test, y_test, "X_test and y_test")
        if y_test.shape[1:] != job.rows.y.shape[1:]:
            raise ValueError("y_test must have as many targets as y.")
        job.task.check_targets(y_test, np.ones(len(y_test)), "y_test")
        X_test = for_members(X_test, self._scaler)
        return Dataset(X_test, y_test, np.ones(len(y_test)), None, {})

    def _warn_of_influence(self, path: StoppedPath) -> None:
        record = path.out_of_bag
        follows_loss = self.scoring == "loss" and self.criterion == "oob"
        warn_of_influence(record, path.unit_losses, path.best_iter, follows_loss)
        # The package's own learners scale the weights.
        if self._encoding is None or self._scaler is not None:
            warn_of_tiny_weights(record)

    def _describe(self) -> list[str]:
        base = " ".join(repr(base_of(self)).split())
        lines = [f"Its learner is {base}, which {describe_stop(self)}."]
        if self.stop_reason_ != "patience":
            cause = (
                "reached max_iter" if self.stop_reason_ == "max_iter" else "diverged"
            )
            lines.append(f"Training ended because it {cause}.")
        if hasattr(self, "estimator_"):
            lines.append("One refit on all rows predicts; the scores are the members'.")
        return lines

    def _mix(self, X: TableLike, ask: Ask) -> np.ndarray:
        return ask(members_of(self), X)

    def __sklearn_tags__(self) -> Tags:
        tags, base = super().__sklearn_tags__(), tags_of(base_of(self))
        tags.input_tags.sparse = base.input_tags.sparse
        # Any base but a Pipeline gets the encoded table if it cannot take gaps.
        is_valid = hasattr(self.estimator, "get_params") and not isinstance(
            self.estimator, type
        )
        is_piped = is_valid and has_pipeline(self.estimator)
        tags.input_tags.allow_nan = base.input_tags.allow_nan or not is_piped
        tags.target_tags.multi_output = base.target_tags.multi_output
        return tags


def base_of(wrapper: BaseBootstrapEarlyStopping) -> Learner:
    """Return the learner that a wrapper trains."""
    return wrapper._default_base() if wrapper.estimator is None else wrapper.estimator


def make_job(
    wrapper: BaseBootstrapEarlyStopping, source: Source, task: Task, params: Params
) -> Job:
    """Check a wrapper's parameters, and let it learn how its members take X."""
    settings, base, given = wrapper._check_params(), base_of(wrapper), source.given
    routed = route_to_base(wrapper, base, params, given.groups)
    trainer = wrapper._check_base(task.working_task, routed)
    if task.working_task is not task:
        check_routes_weights(base)
    for name, value in routed.items():
        if value is params.get("sample_weight"):
            routed[name] = given.weights
    X = learn_inputs(wrapper, source, trainer, task, routed)
    rows = replace(given, X=X, params=routed)
    taken = replace(rows, X=for_members(X, wrapper._scaler))
    return Job(rows, taken, base, task, settings)


def keep_path(
    wrapper: BaseBootstrapEarlyStopping, path: StoppedPath, rows: Dataset
) -> None:
    """Give a wrapper the attributes of a path that was trained for it."""
    wrapper.estimators_, wrapper.estimators_samples_ = path.members, path.samples
    if path.refit is not None:
        wrapper.estimator_ = path.refit
    wrapper.gamma_curve_, wrapper.gamma_se_ = path.gamma, path.gamma_se
    wrapper.train_curve_, wrapper.full_curve_ = path.curves.in_bag, path.curves.all_rows
    wrapper.beta_, wrapper.n_iter_ = path.beta, len(path.gamma)
    wrapper.best_iter_, wrapper.best_iter_range_ = path.best_iter, path.best_iter_range
    wrapper.best_gamma_ = float(path.gamma[path.best_iter - 1])
    wrapper.stop_reason_ = path.stop_reason
    wrapper._keep_out_of_bag(path.out_of_bag, rows)


def members_of(wrapper: BaseBootstrapEarlyStopping) -> Members:
    """Return a fitted wrapper's members."""
    refit = getattr(wrapper, "estimator_", None)
    return Members(wrapper.estimators_, refit, wrapper._task, wrapper._scaler)


def describe_stop(wrapper: BaseBootstrapEarlyStopping) -> str:
    """Say where a fitted wrapper stops, and how clearly."""
    first, last = wrapper.best_iter_range_
    others = "its neighbours are clearly worse"
    if first < last:
        others = f"{first} to {last} are about as good"
    elif last == wrapper.n_iter_:
        others = "the last one that was tried"
    return f"stops at iteration {wrapper.best_iter_} ({others})"
