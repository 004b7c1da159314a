"""What the blends of all tasks share: their learners, their fit and their weights."""

import copy
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Any, Self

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

from .._engine._path import Job, Path, train_path
from .._engine._trainer import DivergenceError
from .._oob._record import Dataset, OutOfBag, warn_of_dominant_rows
from .._oob._resamples import Draw
from .._tables import Reader, Table
from .._tasks import Task
from .._utils.notices import hold_notices, notify
from .._utils.numbers import effective_counts
from .._utils.typing import Learner, Params, Resampling, Seed, TableLike, borrows_docs
from .._utils.validation import (
    atomic_fit,
    check_integer,
    check_jobs,
    check_option,
    declares_parameters,
)
from ..paths._relaxation import PenaltyPath
from ..resampling import BasePlan, GroupBootstrap, even_plan
from ._ensemble import BaseEnsemble, Family, Source, learn_distribution
from ._fit import Fit, describe_stop
from ._wrapper import BaseBootstrapEarlyStopping as Wrapper

Named = Sequence[tuple[str, Learner | str]]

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
_N_FOLDS = 10
_MAX_DEVIATION = 2.0  # times a path's largest distance from the paths' median
_FEW_MEMBERS = 4
_SHARED_PARAMS = "n_estimators", "resampling", "n_jobs", "random_state", "verbose"
_COLUMNS = "n_features_in_", "feature_names_in_", "_column_names"


@declares_parameters()
class BaseBlend(BaseEnsemble):
    """Trains a path for each learner, on one draw, and weighs them."""

    estimators: Named | None = None
    _: KW_ONLY
    n_estimators: int | None = None
    resampling: Resampling = None
    wild_cells: str = "missing"
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0

    @borrows_docs(Wrapper.fit)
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
        %(y groups)s
        **params : dict
            Passed to every learner, as a wrapper passes them. ``sample_weight`` also
            weights the scores, and the fit of the blend's weights.

        Returns
        -------
        self
            The fitted blend.
        """
        with self._fitting():
            named = self._check_params()
            source = self._read_rows(X, y, groups, params)
            wrappers = self._wrap(named or self._default_learners(source))
            routed = self._route(wrappers, params)
            jobs = {n: w._make_job(source, routed[n]) for n, w in wrappers.items()}
            # The blend itself takes the encoding that most learners share, if any.
            tables = [job.rows.X for job in jobs.values() if job.reader.encoding]
            table = max(tables, key=tables.count, default=source.given.X)
            criteria = [wrapper.criterion for wrapper in wrappers.values()]
            options = {} if named else {"default": _default_resampling}
            draw = self._draw(source, table, criteria, **options)
            self._wrappers = wrappers
            self._paths = {  # but for any that diverged in its first iteration
                name: replace(path, record=self._rescale(path.record))
                for name, job in jobs.items()
                if (path := train_named(name, job, draw))
            }
            fit = self._weigh(source, table, jobs)
            fit = replace(fit, dependence=draw.dependence)
            self._keep(fit, source, table, jobs, draw)
            warn_of_dominant_rows(fit.record)
        return self

    def default_learners(self, X: TableLike, y: ArrayLike) -> list[tuple[str, Learner]]:
        """Return the learners that ``estimators=None`` would fit on this table.

        Extend the list or tune its entries, and pass it as `estimators`. The blend
        itself is not changed. See :ref:`blend`.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.

        Returns
        -------
        list of (str, estimator)
            Each is an unfitted wrapper, so ``network__estimator__alpha`` names a
            parameter of the blend that is given the list.
        """
        blend = copy.copy(self)
        blend._check_params()
        with hold_notices():  # the fit will give them
            return blend._default_learners(blend._read_rows(X, y, None, {}))

    @cached_property
    def named_estimators_(self) -> Bunch:
        """Each path as a fitted wrapper, which is made when it is first asked for."""
        views = Bunch(**{name: copy.copy(w) for name, w in self._wrappers.items()})
        for name, path in self._paths.items():
            fit = Fit(path.reader, [path], [1.0], path.record, notices=path.notices)
            fit = replace(fit, dependence=self._fit.dependence)
            view = views[name]
            vars(view).update((k, v) for k, v in vars(self).items() if k in _COLUMNS)
            view._adopt(view._finish(fit, None))
        return views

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
        are_pairs = all(isinstance(p, list | tuple) and len(p) == 2 for p in given)
        is_valid = are_pairs and all(isinstance(name, str) for name, _ in given)
        return dict(given) if is_valid else {}

    def _check_params(self) -> Named:
        if self.n_estimators is not None:
            check_integer(self.n_estimators, "n_estimators", minimum=1)
        check_jobs(self.n_jobs, self.verbose)
        check_option(self.wild_cells, "wild_cells", ("missing", "keep"))
        if self.estimators is None:
            return []
        named = self._named()
        is_dropped = {n: isinstance(b, str) and b == "drop" for n, b in named.items()}
        kept = [(name, base) for name, base in named.items() if not is_dropped[name]]
        if not kept:
            raise ValueError(
                "estimators must be None, or a list of (name, estimator) pairs that "
                f"are not all dropped; got {self.estimators!r}."
            )
        taken = {*self.get_params(deep=False), "method_mapping"}
        has_repeats = len(named) < len(self.estimators)
        if has_repeats or any("__" in name or name in taken for name in named):
            raise ValueError(
                "The names in estimators must differ from each other and from the "
                "blend's parameters, and must not contain '__'; got "
                f"{[name for name, _ in self.estimators]}."
            )
        return kept

    def _default_learners(self, source: Source) -> list[tuple[str, Learner]]:
        table = source.encode(self.wild_cells, self.categorical_features)
        y = source.given.y[source.given.weights > 0]
        shape = len(y), table.matrix.shape[1]
        return _choose_learners(self._family(), shape, y, self.wild_cells)

    def _wrap(self, named: Named) -> dict[str, Wrapper]:
        wrappers = {}
        for name, base in named:
            if isinstance(base, kind := self._family().wrapper):
                wrapper = clone(base)
            else:
                # A penalty path is so stable that one fit on all rows beats the mean.
                wrapper = kind(base, refit=isinstance(base, PenaltyPath))
            for shared in _SHARED_PARAMS:
                setattr(wrapper, shared, getattr(self, shared))
            if hasattr(self, "event_of_interest"):
                wrapper.event_of_interest = self.event_of_interest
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

    def _weigh(self, source: Source, table: Table, jobs: dict[str, Job]) -> Fit:
        """Fit the paths' weights, and tell their readers of the training rows."""
        sound = {name: path for name, path in self._paths.items() if is_sound(path)}
        if not sound:
            raise DivergenceError("Every path of the blend diverged: see the warnings.")
        weights, record = blend_records([p.record for p in sound.values()], source.task)
        self.weights_ = Bunch(**dict.fromkeys(self._wrappers, 0.0))
        self.weights_.update(zip(sound, weights.tolist(), strict=True))

        members = [path.members[0] for path in sound.values()]
        shared = learn_distribution(source, table, record, members)
        for name, path in self._paths.items():
            training, own = shared, jobs[name].rows.X
            if path.reader.encoding and own is not table:
                training = learn_distribution(source, own, record, members)
            reader = replace(path.reader, training=training)
            self._paths[name] = replace(path, reader=reader)

        used = {name: weight for name, weight in self.weights_.items() if weight}
        paths = [self._paths[name] for name in used]
        return Fit(
            Reader(table.encoding if table.encoding.readers else None, training=shared),
            paths,
            list(used.values()),
            record,
            _fit_max_deviations([path.record for path in paths]),
            # As many as leave a row out, from whose spread the noise is learned. Each
            # costs a kernel of its own.
            n_for_spread=max(_FEW_MEMBERS, round(record.counts().mean())),
        )

    def _describe(self) -> list[str]:
        lines = [f"It blends {len(self.weights_)} learners, each stopped on its own:"]
        for name, weight in self.weights_.items():
            if is_sound(self._paths.get(name)):
                stop = describe_stop(self._paths[name].curves)
                lines.append(f"- {name} has a weight of {weight:.2f}, and {stop}.")
            else:
                lines.append(f"- {name} diverged, and has no weight.")
        return lines

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        named = [(n, b) for n, b in self._named().items() if hasattr(b, "get_params")]
        each = [get_tags(wrapper) for wrapper in self._wrap(named).values()]
        tags.input_tags.sparse = all(t.input_tags.sparse for t in each)
        tags.input_tags.allow_nan = all(t.input_tags.allow_nan for t in each)
        tags.target_tags.multi_output = all(t.target_tags.multi_output for t in each)
        return tags


def train_named(name: str, job: Job, draw: Draw) -> Path | None:
    """Train one path, and pass on its warnings under its name."""
    path = None
    with hold_notices() as notices:
        try:
            path = replace(train_path(job, draw)[0], notices=tuple(map(str, notices)))
        except DivergenceError as error:
            notify(ConvergenceWarning(str(error)))
    outcome = "" if is_sound(path) else ", which diverged and gets no weight"
    for notice in notices:
        notify(type(notice)(f"In the path {name!r}{outcome}: {notice}"))
    return path


def is_sound(path: Path | None) -> bool:
    return path is not None and path.curves.stop_reason != "diverged"


def _choose_learners(
    family: Family, shape: tuple[int, ...], y: np.ndarray, wild_cells: str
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


def _default_resampling(given: Dataset, task: Task) -> BasePlan | None:
    """Return a few even resamples for a long table, or None for the usual ones."""
    rows = given.take(np.flatnonzero(given.weights))
    groups, weights = rows.group_codes(), rows.weights / rows.weights.max()
    weights = weights if groups is None else np.bincount(groups, weights)
    # Unequal weights, or groups of unequal size, count as fewer.
    if weights.sum() ** 2 <= _FEW_UNITS * (weights @ weights):
        return None
    kind = task.default_plan if groups is None else GroupBootstrap
    return even_plan(kind, _FEW_RESAMPLES)


def _is_skewed_and_positive(y: np.ndarray) -> bool:
    """Prices and counts, on which effects tend to multiply."""
    if y.min() < 0 or not np.ptp(y, axis=0).all():
        return False
    centred = (y - y.mean(axis=0)) / np.ptp(y, axis=0)
    return bool(np.all((centred**3).mean(axis=0) > _SKEWED * centred.std(axis=0) ** 3))


def blend_records(
    records: Sequence[OutOfBag], task: Task
) -> tuple[np.ndarray, OutOfBag]:
    """Return the weights, and the blend's record under weights that missed each row."""
    first = records[0]
    tested = np.flatnonzero(first.counts())
    folds = np.zeros(len(first.weights), np.intp)
    folds[tested] = np.unique(first.units[tested], return_inverse=True)[1] % _N_FOLDS
    # One fit without each fold, and a last one on all rows.
    is_used = folds[tested] != np.arange(_N_FOLDS + 1)[:, None]
    counts = is_used * effective_counts(first.weights[tested])
    responses = np.array([record.mean_response()[tested] for record in records])
    kept = first.weights > 0
    loss = task.default_loss().for_targets(first.y[kept], first.weights[kept])
    weights = task.fit_mixture(responses, first.y[tested], counts, loss)
    by_member = zip(first.rows, *(each.responses for each in records), strict=True)
    mixed = [
        np.einsum("np,pnk->nk", weights[folds[rows]], np.array(by_path))
        for rows, *by_path in by_member
    ]
    return weights[-1], replace(first, responses=mixed, loss=loss, task=task)


def _fit_max_deviations(records: Sequence[OutOfBag]) -> np.ndarray | None:
    """Return how far each path may stray on a new row, if they can outvote one."""
    if len(records) < 3 or not records[0].task.has_residuals:
        return None
    responses = np.array([record.mean_response() for record in records])
    responses = responses[:, records[0].counts() > 0]
    distances = abs(responses - np.median(responses, axis=0))
    return _MAX_DEVIATION * distances.max(axis=1, keepdims=True)
