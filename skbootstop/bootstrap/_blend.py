"""What the blends of all tasks share: their learners, their fit and their weights."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from .._engine._path import train_path
from .._engine._trainer import DivergenceError
from .._oob._record import Dataset, OutOfBag, warn_of_dominant_rows
from .._oob._resamples import Draw
from .._tables import Table
from .._tasks import Task
from .._utils.notices import notify
from .._utils.numbers import one_blas_thread
from .._utils.typing import Learner, Params, Resampling, Seed, TableLike
from .._utils.validation import atomic_fit, check_integer, check_jobs, check_option
from ..neural import FeedForwardClassifier, FeedForwardRegressor
from ..paths import (
    KernelPathClassifier,
    KernelPathRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)
from ..resampling import BasePlan, GroupBootstrap, even_plan
from ._answers import ask_over_draws, checked_inputs
from ._ensemble import (
    Ask,
    BaseEnsemble,
    draw_for,
    keep_fingerprints,
    keep_memory,
    keep_notices,
    out_of_bag_of,
    read_rows,
)
from ._estimators import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
)
from ._inputs import Source, check_inputs, check_same_length
from ._members import Members
from ._new_rows import remember_rows
from ._wrapper import BaseBootstrapEarlyStopping as Wrapper
from ._wrapper import Job, describe_stop, keep_path, make_job, members_of

# The network hurries, since what it would find after a plateau, a kernel has found.
_NETWORK_PATIENCE, _DAMPING_DECAY = 3, 0.4
_PENALTY_DECAY = 0.125  # the mixing makes up for paths of few points
_LINEAR_TOL = 0.01  # on many separable classes, it would creep on to max_iter
_KERNEL_PATIENCE = 1  # its curve is smooth, and has one minimum
# A kernel's matrix grows as the rows squared. With relevance, each member has its own.
_KERNEL_ROWS, _RELEVANCE_ROWS = 5000, 1200
_TWO_KERNEL_ROWS = 2500  # beyond, the second gains less than 1%
_KERNEL_CELLS = 2**21  # of the table, which a kernel holds dense
_SKEWED = 0.5
# On more rows or groups than this, members agree so well that so many are enough.
_FEW_UNITS, _FEW_RESAMPLES = 500, 6


class Family(NamedTuple):
    """The wrapper and the learners of one task."""

    wrapper: Any
    network: Callable[..., Learner]
    linear: Callable[..., Learner]
    kernel: Callable[..., Learner]
    skewed_kernel: Callable[..., Learner] | None = None  # for prices and counts


REGRESSORS = Family(
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
    LinearPathRegressor,
    KernelPathRegressor,
    partial(KernelPathRegressor, loss="poisson"),
)
CLASSIFIERS = Family(
    BootstrapEarlyStoppingClassifier,
    FeedForwardClassifier,
    LinearPathClassifier,
    KernelPathClassifier,
)


def default_learners(
    family: Family, shape: tuple[int, ...], y: np.ndarray, wild_cells: str = "missing"
) -> list[tuple[str, Learner]]:
    """Return those that suit an encoded table of this shape, and its targets."""
    wrapper, network, linear, kernel, skewed_kernel = family
    hurried = network(damping_decay=_DAMPING_DECAY, wild_cells=wild_cells)
    straight = linear(penalty_decay=_PENALTY_DECAY, wild_cells=wild_cells)
    learners = {
        "network": wrapper(hurried, n_iter_no_change=_NETWORK_PATIENCE),
        "linear": wrapper(straight, tol=_LINEAR_TOL, refit=True),
    }
    kernels = {}
    if shape[0] <= _KERNEL_ROWS and shape[0] * shape[1] <= _KERNEL_CELLS:
        kernels["laplace"] = kernel()
        if shape[0] <= _RELEVANCE_ROWS:
            kernels["matern"] = kernel(kernel="matern", relevance=True)
        if skewed_kernel and _is_skewed_and_positive(y):
            kernels["poisson"] = skewed_kernel()
            if shape[0] > _TWO_KERNEL_ROWS:
                del kernels["laplace"]
    for name, each in kernels.items():
        each.penalty_decay, each.wild_cells = _PENALTY_DECAY, wild_cells
        learners[name] = wrapper(each, n_iter_no_change=_KERNEL_PATIENCE, refit=True)
    return list(learners.items())


def default_resampling(given: Dataset, task: Task) -> BasePlan | None:
    """Return a few even resamples for a long table, or None for the usual ones."""
    rows = given.take(np.flatnonzero(given.weights))
    groups, weights = rows.group_codes(), rows.weights / rows.weights.max()
    weights = weights if groups is None else np.bincount(groups, weights)
    # Unequal weights, or groups of unequal size, count as fewer.
    if weights.sum() ** 2 <= _FEW_UNITS * (weights @ weights):
        return None
    kind = task.default_plan if groups is None else GroupBootstrap
    return even_plan(kind, _FEW_RESAMPLES)


def is_stable(learner: Learner) -> bool:
    """Tell whether one fit on all rows beats the mean of fits on resamples."""
    return isinstance(
        learner,
        KernelPathClassifier
        | KernelPathRegressor
        | LinearPathClassifier
        | LinearPathRegressor,
    )


def _is_skewed_and_positive(y: np.ndarray) -> bool:
    """Prices and counts, on which effects tend to multiply."""
    if y.min() < 0 or not np.ptp(y, axis=0).all():
        return False
    centred = (y - y.mean(axis=0)) / np.ptp(y, axis=0)
    return bool(np.all((centred**3).mean(axis=0) > _SKEWED * centred.std(axis=0) ** 3))


_N_FOLDS = 10
_LEASH = 2.0  # as a multiple of a path's largest distance from the paths' median


def blend_records(
    records: Sequence[OutOfBag], task: Task
) -> tuple[np.ndarray, OutOfBag]:
    """Return the weights, and the blend's record under weights that missed each row."""
    first = records[0]
    assert first.y is not None and first.units is not None
    tested = np.flatnonzero(first.counts())
    folds = np.zeros(len(first.weights), np.intp)
    folds[tested] = np.unique(first.units[tested], return_inverse=True)[1] % _N_FOLDS
    # One fit without each fold, and a last one on all rows.
    is_used = folds[tested] != np.arange(_N_FOLDS + 1)[:, None]
    counts = first.weights[tested] / first.weights.max()  # or squares may underflow
    counts = is_used * counts * (counts.sum() / np.square(counts).sum())
    responses = np.array([record.mean_response()[tested] for record in records])
    kept = first.weights > 0
    loss = task.default_loss().for_targets(first.y[kept], first.weights[kept])
    weights = task.fit_mixture(responses, first.y[tested], counts, loss)
    mixed = [
        np.einsum("np,pnk->nk", weights[folds[rows]], np.array(by_path))
        for rows, *by_path in zip(
            first.rows, *(r.responses for r in records), strict=True
        )
    ]
    return weights[-1], replace(first, responses=mixed, loss=loss, task=task)


def fit_leash(records: Sequence[OutOfBag]) -> np.ndarray | None:
    """Return how far each path may stray on a new row, if they can outvote one."""
    if len(records) < 3 or not records[0].task.has_residuals:
        return None
    responses = np.array([record.mean_response() for record in records])
    responses = responses[:, records[0].counts() > 0]
    distances = abs(responses - np.median(responses, axis=0))
    return _LEASH * distances.max(axis=1, keepdims=True)


def hold_together(responses: np.ndarray, leash: np.ndarray) -> np.ndarray:
    """Keep one path from running away on a far row."""
    middle = np.median(responses, axis=0)
    return responses.clip(middle - leash, middle + leash)


Named = Sequence[tuple[str, Learner | str]]

_FEW_MEMBERS = 4
_SHARED_PARAMS = "n_estimators", "resampling", "n_jobs", "random_state", "verbose"


class BaseBlend(BaseEnsemble):
    """Trains a path for each learner, on one draw, and weighs them."""

    _family: ClassVar[Family]
    _leash: np.ndarray | None = None  # how far each path may stray from the others
    estimators: Named | None
    n_estimators: int | None
    resampling: Resampling
    wild_cells: str
    n_jobs: int | None
    random_state: Seed
    verbose: int

    @atomic_fit
    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Train and stop each learner on the same resamples, and fit their weights.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs. The default learners take text, dates and gaps (see
            :ref:`raw-tables`), and a ``Pipeline`` receives them untouched.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets; a classifier takes one column of labels.
        groups : array-like of shape (n_samples,), default=None
            Each row's subject or run. Without `resampling`, whole groups are drawn.
        **params : dict
            Passed to every learner, as a wrapper passes them. ``sample_weight`` also
            weights the scores, and the fit of the blend's weights.

        Returns
        -------
        self
            The fitted blend.
        """
        with keep_notices(self, passing_on=True), one_blas_thread():
            named = self._check_params()
            given, task = read_rows(self, X, y, groups, params)
            given = replace(given, X=check_inputs(self, given.X, None, reset=True))
            check_same_length(given.X, given.y, "X and y")
            source = Source(given, self.wild_cells)
            wrappers = self._wrap(named or self._default_learners(source))
            routed = self._route(wrappers, params)
            jobs = {
                n: make_job(w, source, task, routed[n]) for n, w in wrappers.items()
            }
            given = self._choose_rows(given, jobs)
            criteria = [wrapper.criterion for wrapper in wrappers.values()]
            options = {} if named else {"default": default_resampling}
            draw = draw_for(self, given, task, criteria, **options)
            sound = [n for n, w in wrappers.items() if _train(n, w, jobs[n], draw)]
            self._weigh(wrappers, sound, given, task)
            self._remember(given, {name: jobs[name] for name in sound})
            keep_fingerprints(self, given)
        return self

    def get_params(self, deep: bool = True) -> Params:
        """Return the parameters, and those of each named learner as ``name__alpha``.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the learners and their parameters.

        Returns
        -------
        dict
            Names and values.
        """
        params = super().get_params(deep)
        for name, base in self._named().items() if deep else ():
            params[name] = base
            if hasattr(base, "get_params") and not isinstance(base, type):
                params |= {f"{name}__{key}": v for key, v in base.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A learner's name replaces it, or with "drop" leaves it out.

        Parameters
        ----------
        **params : dict
            Names and values.

        Returns
        -------
        self
            The blend.
        """
        self.estimators = params.pop("estimators", self.estimators)
        if (named := self._named()).keys() & params.keys():
            self.estimators = [(n, params.pop(n, base)) for n, base in named.items()]
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe the metadata that the blend uses and passes on.

        Returns
        -------
        MetadataRouter
            ``groups`` and ``sample_weight`` are requested by default.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(method_mapping=mapping, **self._wrap(self._check_params()))

    def _named(self) -> Params:
        """Return the learners by name, or none if `estimators` is not yet valid."""
        given = self.estimators if isinstance(self.estimators, list | tuple) else ()
        is_valid = all(
            isinstance(pair, list | tuple)
            and len(pair) == 2
            and isinstance(pair[0], str)
            for pair in given
        )
        return dict(given) if is_valid else {}

    def _check_params(self) -> Named:
        if self.n_estimators is not None:
            check_integer(self.n_estimators, "n_estimators", minimum=1)
        check_jobs(self.n_jobs, self.verbose)
        check_option(self.wild_cells, "wild_cells", ("missing", "keep"))
        if self.estimators is None:
            return []
        named = self._named()
        kept = [
            (n, b) for n, b in named.items() if not (isinstance(b, str) and b == "drop")
        ]
        if not kept:
            raise ValueError(
                "estimators must be None, or a list of (name, estimator) pairs that "
                f"are not all dropped; got {self.estimators!r}."
            )
        taken = {*self.get_params(deep=False), "method_mapping"}
        if len(named) < len(self.estimators) or any(
            "__" in n or n in taken for n in named
        ):
            raise ValueError(
                "The names in estimators must differ from each other and from the "
                "blend's parameters, and must not contain '__'; got "
                f"{[name for name, _ in self.estimators]}."
            )
        return kept

    def _default_learners(self, source: Source) -> Named:
        table = source.encode(self.wild_cells, self.categorical_features)
        y = source.given.y[source.given.weights > 0]
        shape = len(y), table.matrix.shape[1]
        return default_learners(self._family, shape, y, self.wild_cells)

    def _choose_rows(self, given: Dataset, jobs: dict[str, Job]) -> Dataset:
        """Take the encoding that most learners share, if any of them has one."""
        tables = [j.rows.X for j in jobs.values() if isinstance(j.rows.X, Table)]
        X = max(tables, key=tables.count, default=given.X)
        self._encoding = X.encoding if isinstance(X, Table) else None
        return replace(given, X=X)

    def _remember(self, given: Dataset, jobs: dict[str, Job]) -> None:
        paths, record = self.named_estimators_, self._out_of_bag
        members = [paths[name].estimators_[0] for name in jobs]
        self._memory = remember_rows(
            given.X, record, members, self.categorical_features
        )
        for name, job in jobs.items():
            has_own = isinstance(job.rows.X, Table) and job.rows.X is not given.X
            own = remember_rows(job.rows.X, record, members, None) if has_own else None
            keep_memory(paths[name], own or self._memory)

    def _wrap(self, named: Named) -> dict[str, Wrapper]:
        wrappers = {}
        for name, base in named:
            if isinstance(base, self._family.wrapper):
                wrapper = clone(base)
            else:
                wrapper = self._family.wrapper(base, refit=is_stable(base))
            for shared in _SHARED_PARAMS:
                setattr(wrapper, shared, getattr(self, shared))
            if self.categorical_features is not None:
                wrapper.categorical_features = self.categorical_features
            if hasattr(self, "interval"):
                # One that is refitted gives no intervals, and these cost the least.
                wrapper.interval = "constant" if wrapper.refit else self.interval
            wrappers[name] = wrapper
        return wrappers

    def _route(self, wrappers: dict[str, Wrapper], params: Params) -> dict[str, Params]:
        if self.estimators is None or not get_config()["enable_metadata_routing"]:
            return dict.fromkeys(wrappers, params)
        routed = process_routing(self, "fit", **params)
        return {name: dict(routed[name]["fit"]) for name in wrappers}

    def _weigh(
        self, wrappers: dict[str, Wrapper], sound: list[str], given: Dataset, task: Task
    ) -> None:
        if not sound:
            raise DivergenceError("Every path of the blend diverged: see the warnings.")
        weights, record = blend_records(
            [out_of_bag_of(wrappers[n]) for n in sound], task
        )
        self.estimators_samples_ = wrappers[sound[0]].estimators_samples_
        self.named_estimators_ = Bunch(**wrappers)
        self.weights_ = Bunch(**dict.fromkeys(wrappers, 0.0))
        self.weights_.update(zip(sound, weights.tolist(), strict=True))
        self._leash = fit_leash([out_of_bag_of(wrappers[n]) for n in self._weighted()])
        self._keep_out_of_bag(record, given)
        # As many as leave a row out, from whose spread the noise was learned. Each
        # costs a kernel of its own.
        self._n_for_spread = max(_FEW_MEMBERS, round(record.counts().mean()))
        warn_of_dominant_rows(record)

    def _weighted(self) -> dict[str, float]:
        return {name: weight for name, weight in self.weights_.items() if weight}

    def _mix(self, X: TableLike, ask: Ask) -> np.ndarray:
        paths = [self.named_estimators_[name] for name in self._weighted()]
        return self._sum(ask(members_of(w), checked_inputs(w, X)) for w in paths)

    def _respond(self, X: TableLike, ask: Ask = Members.respond) -> np.ndarray:
        if self._leash is None:
            return self._mix(X, ask)
        paths = [self.named_estimators_[name] for name in self._weighted()]
        found = np.array(
            [ask_over_draws(w, X, partial(ask, members_of(w))) for w in paths]
        )
        responses = found if ask is Members.respond else found[:, :, 0]
        responses[:] = hold_together(responses, self._leash)
        return self._sum(found)

    def _sum(self, answers: Iterable[np.ndarray]) -> np.ndarray:
        pairs = zip(self._weighted().values(), answers, strict=True)
        return np.asarray(sum(weight * answer for weight, answer in pairs))

    def _describe(self) -> list[str]:
        lines = [f"It blends {len(self.weights_)} learners, each stopped on its own:"]
        for name, wrapper in self.named_estimators_.items():
            if getattr(wrapper, "stop_reason_", "diverged") == "diverged":
                lines.append(f"- {name} diverged, and has no weight.")
            else:
                weight, stop = self.weights_[name], describe_stop(wrapper)
                lines.append(f"- {name} has a weight of {weight:.2f}, and {stop}.")
        return lines

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        named = [
            pair for pair in self._named().items() if hasattr(pair[1], "get_params")
        ]
        each = [get_tags(wrapper) for wrapper in self._wrap(named).values()]
        tags.input_tags.sparse = all(t.input_tags.sparse for t in each)
        tags.input_tags.allow_nan = all(t.input_tags.allow_nan for t in each)
        tags.target_tags.multi_output = all(t.target_tags.multi_output for t in each)
        return tags


def _train(name: str, wrapper: Wrapper, job: Job, draw: Draw) -> bool:
    """Fit one path, pass on its warnings under its name, and tell if it is sound."""
    with keep_notices(wrapper, passing_on=False) as notices:
        try:
            path = train_path(
                job.for_members, draw, job.learner, job.task, job.settings
            )
            keep_path(wrapper, path, job.rows)
        except DivergenceError as error:
            notify(ConvergenceWarning(str(error)))
    is_sound = hasattr(wrapper, "oob_score_") and wrapper.stop_reason_ != "diverged"
    outcome = "" if is_sound else ", which diverged and gets no weight"
    for notice in notices:
        notify(type(notice)(f"In the path {name!r}{outcome}: {notice}"))
    return is_sound
