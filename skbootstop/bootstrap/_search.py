"""A grid search in which each candidate is scored by its own stopping curve."""

import copy
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from typing import Any, NamedTuple, Self, cast

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._engine._cohort import place_on_cluster
from .._utils.notices import hold_notices, notify, warn
from .._utils.numbers import SEED_LIMIT
from .._utils.typing import Learner, Params, TableLike, borrows_docs
from .._utils.validation import Stored, atomic_fit, check_jobs, declares_parameters
from ..exceptions import FewRowsWarning
from ._classification import EnsembleClassifier
from ._fit import wrap_lines
from ._regression import BootstrapEarlyStoppingRegressor, EnsembleRegressor
from ._survival import EnsembleSurvival
from ._wrapper import BaseBootstrapEarlyStopping

_SHARED_PARAMS = ("criterion", "random_state", "resampling", "scoring")
_MAX_CANDIDATES = 100_000  # hours of fitting, and more than any small table can rank
_COPIED = "best_iter_ classes_ feature_names_in_ n_features_in_ unique_times_ events_"


@dataclass(frozen=True)
class _Data:
    X: TableLike
    y: ArrayLike
    params: Params


class _Trial(NamedTuple):
    summary: Params
    error: Exception | None
    notices: list[Warning]


def _of_the_winner(method: Callable[..., Any]) -> Any:
    """Return a method that asks the best estimator, if the wrapper has it."""

    @wraps(method)
    def ask(self: "BootstrapSearchCV", *args: Any, **kwargs: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, method.__name__)(*args, **kwargs)

    return available_if(lambda self: hasattr(self.estimator, method.__name__))(ask)


@borrows_docs(BootstrapEarlyStoppingRegressor)
@declares_parameters()
class BootstrapSearchCV(MetaEstimatorMixin, Stored):
    """Choose parameters and the stopping iteration together, from one fit each.

    All candidates share the same resamples and seeds. The one with the lowest
    ``best_gamma_`` wins, and is not trained again.

    Parameters
    ----------
    estimator : BootstrapEarlyStoppingRegressor, ...Classifier or ...Survival
        The wrapper to tune. Preprocessing goes inside it, as a ``Pipeline`` base.
    param_grid : dict or list of dict
        Values to try, as in ``GridSearchCV``. It cannot vary ``scoring``,
        ``criterion``, ``resampling`` or ``random_state``.
    n_jobs : int, default=None
        How many candidates to fit at once.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    best_estimator_ : estimator
        The fitted winner.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        Minus its ``best_gamma_``.
    best_index_ : int
        Its position in ``cv_results_``.
    best_iter_ : int
        Its stopping iteration.
    cv_results_ : dict
        An entry a candidate under each of ``params``, ``param_<name>``,
        ``mean_test_score``, ``rank_test_score``, ``mean_fit_time``, ``best_iter``,
        ``stop_reason``, ``gamma_curve`` and ``gamma_se``. A candidate that failed
        has a score of NaN, empty curves and the reason "failed".
    classes_ : ndarray of shape (n_classes,)
        The labels, around a classifier.
    %(n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor, BootstrapSearchCV
    >>> wrapper = BootstrapEarlyStoppingRegressor(random_state=0)
    >>> search = BootstrapSearchCV(wrapper, {"estimator__alpha": [1, 1000]})
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_
    {'estimator__alpha': 1}
    """

    estimator: Learner
    param_grid: Any
    _: KW_ONLY
    n_jobs: int | None = None
    verbose: int = 0

    @atomic_fit
    def fit(self, X: TableLike, y: ArrayLike, **params: Any) -> Self:
        """Fit every candidate once.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        **params : dict
            Passed to the wrapper's ``fit``: ``groups``, ``sample_weight`` and so on.

        Returns
        -------
        self
            The fitted search.
        """
        check_jobs(self.n_jobs, self.verbose)
        points = ParameterGrid(self.param_grid)
        # Not len(), which overflows.
        n_points = sum(math.prod(map(len, each.values())) for each in points.param_grid)
        if n_points > _MAX_CANDIDATES:
            raise ValueError(
                f"param_grid has {n_points:,} candidates, above the limit of "
                f"{_MAX_CANDIDATES:,}, and each takes a whole fit. Use a coarser grid."
            )
        grid = list(points)
        with hold_notices(passing_on=True) as notices:
            candidates = self._make_candidates(grid)
        results = self._run(candidates, _Data(X, y, self._route("fit", params)))
        trials, best = [], None
        with tqdm(results, "Searching", len(grid), disable=not self.verbose) as bar:
            for index, (model, trial) in enumerate(bar):
                trials.append(trial)
                if model and (best is None or model.best_gamma_ < best.best_gamma_):
                    best, self.best_index_ = model, index
                    bar.set_postfix(best=best.best_gamma_, refresh=False)
        if best is None:
            raise cast(Exception, trials[0].error)

        self.cv_results_ = _tabulate(grid, [trial.summary for trial in trials])
        self.best_estimator_ = best
        self.best_params_ = grid[self.best_index_]
        self.best_score_ = -best.best_gamma_
        for name in _COPIED.split():
            if hasattr(best, name):
                setattr(self, name, getattr(best, name))
        of_losers = list(_notices_of_losers(grid, trials, self.best_index_))
        self._notices = tuple(map(str, notices + of_losers))  # not the winner's
        for notice in trials[self.best_index_].notices + of_losers:
            notify(notice)
        return self

    @borrows_docs(fit)
    def predict(self, X: TableLike, **params: Any) -> Any:
        """Predict with the best estimator.

        Parameters
        ----------
        %(X)s
        **params : dict
            Passed on: a regressor takes ``confidence_level``.

        Returns
        -------
        ndarray or tuple
            What its ``predict`` returns.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X, **self._route("predict", params))

    predict_proba = _of_the_winner(EnsembleClassifier.predict_proba)
    predict_interval = _of_the_winner(EnsembleRegressor.predict_interval)
    predict_survival = _of_the_winner(EnsembleSurvival.predict_survival)
    predict_survival_function = _of_the_winner(
        EnsembleSurvival.predict_survival_function
    )
    predict_cumulative_incidence = _of_the_winner(
        EnsembleSurvival.predict_cumulative_incidence
    )
    predict_time = _of_the_winner(EnsembleSurvival.predict_time)

    @borrows_docs(fit)
    def score(self, X: TableLike, y: ArrayLike, **params: Any) -> float:
        """Score the best estimator by its scorer, or else by its own ``score``.

        Parameters
        ----------
        %(X y)s
        **params : dict
            Passed on: ``sample_weight``.

        Returns
        -------
        float
            The score.
        """
        check_is_fitted(self)
        best, params = self.best_estimator_, self._route("score", params)
        if best.scoring == "loss":
            return best.score(X, y, **params)
        return best._fit.record.task.get_scorer(best.scoring)(best, X, y, **params)

    def summary(self) -> str:
        """Describe the search and its winner in a few lines.

        Returns
        -------
        str
            The chosen parameters, the best estimator's summary, and any warning about
            the other candidates.
        """
        check_is_fitted(self)
        chosen = (
            f"The best of {len(self.cv_results_['params'])} candidates has "
            f"{self.best_params_}. The same rows chose it and score it, so with many "
            "candidates its scores flatter."
        )
        parts = [wrap_lines([chosen]), self.best_estimator_.summary()]
        if self._notices:
            listed = (f"- {notice}" for notice in self._notices)
            parts.append(wrap_lines(["The search gave these warnings:", *listed]))
        return "\n".join(parts)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe the metadata that the search passes on.

        Returns
        -------
        MetadataRouter
            Whatever the wrapper requests.
        """
        mapping = MethodMapping()
        for method in ("fit", "predict", "score"):
            mapping.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _route(self, method: str, params: Params) -> Params:
        if params and get_config()["enable_metadata_routing"]:
            return dict(process_routing(self, method, **params)["estimator"][method])
        return params

    def _make_candidates(self, grid: list[Params]) -> list[Learner]:
        if not isinstance(self.estimator, BaseBootstrapEarlyStopping):
            raise ValueError(
                "estimator must be a BootstrapEarlyStoppingRegressor, a "
                "BootstrapEarlyStoppingClassifier or a BootstrapEarlyStoppingSurvival; "
                f"got {self.estimator!r}. Put a Pipeline inside the wrapper, as its "
                "base."
            )
        if not grid:
            raise ValueError("param_grid holds no candidates.")
        for name in {name.partition("__")[0] for point in grid for name in point}:
            if name in _SHARED_PARAMS:
                raise ValueError(
                    f"param_grid cannot vary {name}: the candidates' scores could not "
                    "be compared. Set it on the wrapper."
                )
        if len({point.get("n_estimators") for point in grid}) > 1:
            warn(
                "Candidates that differ in n_estimators are scored on different "
                "resamples, so luck will choose among them. More is never worse."
            )
        template = copy.copy(self.estimator)
        if not isinstance(template.random_state, int | np.integer):
            rng = check_random_state(copy.deepcopy(template.random_state))
            template.random_state = int(rng.randint(SEED_LIMIT))
        if isinstance(template.resampling, Iterator):
            template.resampling = list(template.resampling)
        candidates = [
            clone(template).set_params(**clone(point, safe=False)) for point in grid
        ]
        kinds = {hasattr(each._base(), "predict_proba") for each in candidates}
        if is_classifier(template) and template.scoring == "loss" and len(kinds) > 1:
            raise ValueError(
                "Only some candidates have predict_proba, so scoring='loss' would "
                "compare log losses with error rates. Name a scorer, such as "
                "'accuracy'."
            )
        return candidates

    def _run(
        self, candidates: list[Learner], data: _Data
    ) -> Iterable[tuple[Any, _Trial]]:
        backend = None
        if self.n_jobs != 1:
            data, backend = place_on_cluster(data)
        # One at a time where the backend can, so that the losers are let go.
        is_lazy = get_active_backend()[0].supports_return_generator
        return_as = "generator" if is_lazy else "list"
        parallel = Parallel(self.n_jobs, backend=backend, return_as=return_as)
        return parallel(delayed(_try)(candidate, data) for candidate in candidates)

    def __sklearn_tags__(self) -> Tags:
        if isinstance(self.estimator, BaseBootstrapEarlyStopping):
            return get_tags(self.estimator)
        return super().__sklearn_tags__()


def _try(candidate: Learner, data: _Data) -> tuple[Any, _Trial]:
    """Return the fitted candidate, or None, and the record of its fit."""
    start = time.perf_counter()
    with hold_notices() as notices:
        try:
            model, error = copy.copy(candidate).fit(data.X, data.y, **data.params), None
        except Exception as failure:
            model, error = None, failure
    summary = {
        "mean_test_score": -getattr(model, "best_gamma_", np.nan),
        "mean_fit_time": time.perf_counter() - start,
        "best_iter": getattr(model, "best_iter_", 0),
        "stop_reason": getattr(model, "stop_reason_", "failed"),
        "gamma_curve": getattr(model, "gamma_curve_", np.empty(0)),
        "gamma_se": getattr(model, "gamma_se_", np.empty(0)),
    }
    return model, _Trial(summary, error, notices)


def _notices_of_losers(
    grid: list[Params], trials: list[_Trial], winner: int
) -> Iterator[Warning]:
    """Tell of whatever may have cost a candidate its chance."""
    errors, unfinished, outvoted = [], [], []
    for index, (point, trial) in enumerate(zip(grid, trials, strict=True)):
        if trial.error is not None:
            errors.append(f"\n{point}: {trial.error}")
        for notice in trial.notices if index != winner else ():
            if isinstance(notice, ConvergenceWarning):
                unfinished.append(f"\n{point}: {notice}")
            elif isinstance(notice, FewRowsWarning):
                outvoted.append(f"{point}: {notice}")
    if listed := "".join(errors):
        yield FitFailedWarning(f"These candidates failed and score NaN:{listed}")
    if listed := "".join(unfinished):
        yield ConvergenceWarning(f"These losing candidates ended badly:{listed}")
    is_told = any(isinstance(each, FewRowsWarning) for each in trials[winner].notices)
    if outvoted and not is_told:
        yield FewRowsWarning(
            f"A few rows decided the score of {len(outvoted)} of the losing "
            f"candidates, which may be better than the winner. One is {outvoted[0]}"
        )


def _tabulate(grid: list[Params], rows: list[Params]) -> Params:
    results: Params = {"params": grid}
    for name in sorted({name for point in grid for name in point}):
        column = results[f"param_{name}"] = np.ma.masked_all(len(grid), dtype=object)
        for index, point in enumerate(grid):
            if name in point:
                column.data[index], column.mask[index] = point[name], False
    for name in rows[0]:
        values = [row[name] for row in rows]
        results[name] = values if name.startswith("gamma") else np.array(values)
    losses = np.nan_to_num(-results["mean_test_score"], nan=np.inf)
    results["rank_test_score"] = rankdata(losses, method="min").astype(np.int32)
    return results
