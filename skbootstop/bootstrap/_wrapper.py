"""The wrapper of one learner: its parameters, and its path as attributes."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._engine._criteria import CRITERIA
from .._engine._path import Job, Settings, train_path
from .._engine._trainer import Trainer, make_trainer, share_requests, tags_of
from .._oob._record import Dataset, warn_of_influence, warn_of_tiny_weights
from .._tasks import Task
from .._tasks._scores import Scoring
from .._utils.rows import check_same_length
from .._utils.typing import Learner, Params, Resampling, Seed, TableLike
from .._utils.validation import (
    atomic_fit,
    check_flag,
    check_integer,
    check_jobs,
    check_option,
    check_real,
    declares_parameters,
)
from ..training._composite import check_inner_learner
from ._ensemble import BaseEnsemble, Source, has_pipeline, learn_distribution
from ._fit import Fit, describe_stop


@declares_parameters()
class BaseBootstrapEarlyStopping(BaseEnsemble):
    """Wraps one learner: trains its path, and keeps the result as attributes."""

    estimator: Learner | None = None
    _: KW_ONLY
    n_estimators: int | None = None
    max_iter: int = 500
    n_iter_no_change: int | str | None = "auto"
    tol: float = 1e-4
    criterion: str = "oob"
    scoring: Scoring = "loss"
    resampling: Resampling = None
    refit: bool = False
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0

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
        with self._fitting():
            source = self._read_rows(X, y, groups, params)
            job = self._make_job(source, params)
            reader, table = job.reader, job.rows.X
            if self.categorical_features is not None and reader.encoding is None:
                raise ValueError(
                    "categorical_features has no effect on a Pipeline, which gets X as "
                    "it is. Encode those columns in the Pipeline."
                )
            test = self._check_test(X_test, y_test, job)
            draw = self._draw(source, table, [self.criterion])
            path, unit_losses = train_path(job, draw, test)
            follows_loss = self.scoring == "loss" and self.criterion == "oob"
            stop = path.curves.best_iter
            warn_of_influence(path.record, unit_losses, stop, follows_loss)
            if reader.encoding is None or reader.scaler is not None:
                warn_of_tiny_weights(path.record)  # our own learners scale the weights
            training = learn_distribution(source, table, path.record, path.members[:1])
            reader = replace(reader, training=training)
            record = self._rescale(path.record)
            path = replace(path, reader=reader, record=record)
            fit = Fit(reader, [path], [1.0], record, dependence=draw.dependence)
            self._keep(fit, source, table, {"base": job}, draw)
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
            nested = self._family().network().get_params()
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
            params["estimator"] = self._family().network()
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe the metadata that the wrapper uses and passes on.

        Returns
        -------
        MetadataRouter
            ``groups`` and ``sample_weight`` are requested by default.
        """
        base = share_requests(clone(self._base()))
        mapping = MethodMapping().add(caller="fit", callee=_callee(base))
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=base, method_mapping=mapping)

    def _base(self) -> Learner:
        return self._family().network() if self.estimator is None else self.estimator

    def _make_job(self, source: Source, params: Params) -> Job:
        """Check the parameters, and find how the members take X."""
        settings, base, given = self._check_params(), self._base(), source.given
        routed, task = _route_to_base(self, base, params, given.groups), source.task
        trainer = self._check_base(task.working_task, routed)
        if task.working_task is not task:
            _check_routes_weights(base)
        for name, value in routed.items():
            if value is params.get("sample_weight"):
                routed[name] = given.weights
        reader, table = source.fit_reader(trainer, self.categorical_features, routed)
        return Job(replace(given, X=table, params=routed), reader, base, task, settings)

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
        if isinstance(self.estimator, type) or not hasattr(self._base(), "get_params"):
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
        base = self._base()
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
        X_test = job.reader.read(self, X_test)
        y_test = self._read_targets(y_test)
        check_same_length(X_test, y_test, "X_test and y_test")
        if y_test.shape[1:] != job.rows.y.shape[1:]:
            raise ValueError("y_test must have as many targets as y.")
        job.task.check_targets(y_test, np.ones(len(y_test)), "y_test")
        return Dataset(X_test, y_test, np.ones(len(y_test)), None, {})

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        path = fit.paths[0]
        models = {"estimators": path.members, "estimator": path.refit}
        for name, value in (path.curves._asdict() | models).items():
            if value is not None:
                setattr(self, f"{name}_", value)

    def _describe(self) -> list[str]:
        base = " ".join(repr(self._base()).split())
        stop = describe_stop(self._fit.paths[0].curves)
        lines = [f"Its learner is {base}, which {stop}."]
        if (reason := self.stop_reason_) != "patience":
            cause = "reached max_iter" if reason == "max_iter" else "diverged"
            lines.append(f"Training ended because it {cause}.")
        if hasattr(self, "estimator_"):
            lines.append("One refit on all rows predicts; the scores are the members'.")
        return lines

    def __sklearn_tags__(self) -> Tags:
        tags, base = super().__sklearn_tags__(), tags_of(self._base())
        tags.input_tags.sparse = base.input_tags.sparse
        # Any base but a Pipeline gets the encoded table if it cannot take gaps.
        is_class = isinstance(self.estimator, type)
        is_valid = hasattr(self.estimator, "get_params") and not is_class
        is_piped = is_valid and has_pipeline(self.estimator)
        tags.input_tags.allow_nan = base.input_tags.allow_nan or not is_piped
        tags.target_tags.multi_output = base.target_tags.multi_output
        return tags


def _route_to_base(
    wrapper: Learner, base: Learner, params: Params, groups: ArrayLike | None
) -> Params:
    """Return the parameters for each of the base's steps."""
    params = {name: value for name, value in params.items() if value is not None}
    if not get_config()["enable_metadata_routing"]:
        return params
    base, callee = share_requests(clone(base)), _callee(base)
    if groups is not None and get_routing_for_object(base).consumes(callee, ["groups"]):
        params["groups"] = groups
    if not params:
        return {}
    return dict(process_routing(wrapper, "fit", **params)["estimator"][callee])


def _check_routes_weights(base: Learner) -> None:
    """Refuse a Pipeline that would keep a task's own weights from its learner."""
    if not (get_config()["enable_metadata_routing"] and isinstance(base, Pipeline)):
        return
    request = get_routing_for_object(share_requests(clone(base[-1])))
    if not request.consumes("fit", ["sample_weight"]):
        raise ValueError(
            "The Pipeline's last step must take each row's exposure as its weight. "
            "Call set_fit_request(sample_weight=True) on it."
        )


def _callee(base: Learner) -> str:
    """Name the method whose requests count."""
    return "partial_fit" if hasattr(base, "partial_fit") else "fit"
