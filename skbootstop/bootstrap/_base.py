"""The fit that the regressor and the classifier share."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from .._rows import check_weights, encode_groups, own_copy, take_rows
from .._validation import (
    atomic_fit,
    check_flag,
    check_integer,
    check_jobs,
    check_option,
    check_real,
)
from ..resampling._plans import BasePlan, Split
from ..training._cohort import Cohort, Workload
from ..training._responses import respond
from ..training._stepper import Stepper, make_stepper
from ._criteria import CRITERIA, NEED_FULL_FIT, Criterion, check_criterion
from ._judge import Judge
from ._leaks import warn_about_splits
from ._loop import Run, StoppingRule, run_for, run_until_stop
from ._losses import Loss
from ._routing import make_router, route_to_base
from ._scoring import Scorer
from ._splits import choose_plan, draw_splits, label_units
from ._table import Table, check_inputs, check_same_length
from ._uncertainty import MAX_UNITS, plausible_range, standard_errors

SEED_LIMIT = 2**31 - 1


class BaseBootstrapEarlyStopping(MetaEstimatorMixin, BaseEstimator):
    """Trains the cohort; subclasses say what the targets and responses mean."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "groups": True,
        "sample_weight": True,
    }
    _default_base: ClassVar[type[BaseEstimator]]
    _default_plan: ClassVar[type[BasePlan]]

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int | None = None,
        max_iter: int = 500,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 1e-4,
        criterion: str = "oob",
        scoring: Any = "loss",
        resampling: Any = None,
        refit: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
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
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic_fit
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        X_test: Any = None,
        y_test: Any = None,
        **params: Any,
    ) -> Self:
        """Train a member on each resample, and keep those of the best iteration.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs. A ``Pipeline`` base receives them untouched.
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
        self._check_params()
        base = self._base()
        base_params = route_to_base(self, base, params, groups)
        probe = self._check_base(base, base_params)
        self._array_checks = probe._array_checks(X)
        given = self._check_table(
            X, y, params.get("sample_weight"), groups, base_params
        )
        kept = np.flatnonzero(given.weights)
        table = given.take(kept)
        if table.n_rows < 2:
            raise ValueError(
                "Early stopping needs at least 2 rows of positive weight, one to "
                f"train on and one to leave out; got {table.n_rows} sample."
            )
        self._learn_targets(table.y)
        template = make_stepper(probe.estimator, self._classes())
        test = self._check_test(X_test, y_test, table)

        rng = check_random_state(self.random_state)
        plan_seed, full_seed = rng.randint(SEED_LIMIT, size=2).tolist()
        plan = choose_plan(
            self.resampling, self._default_plan, self.n_estimators, table
        )
        splits = draw_splits(plan, self.n_estimators, given, kept, plan_seed)
        seeds = [*rng.randint(SEED_LIMIT, size=len(splits)).tolist(), full_seed]
        judge = self._make_judge(table, test, splits, label_units(plan, table))
        warn_about_splits(plan, splits, table)

        run = self._train(judge, len(splits), seeds, template)
        self.estimators_ = [build() for build in run.best_builds[: len(splits)]]
        self.estimators_samples_ = [kept[train] for train, _ in splits]
        self._record_curves(run, has_test=test is not None)
        self._measure_out_of_bag(given, [kept[left_out] for _, left_out in splits])
        if self.refit:
            everything = [np.arange(table.n_rows)]
            workload = Workload(table.X, table.y, table.params, everything, ())
            cohort = Cohort([template._spawn(full_seed)], workload, n_jobs=1)
            self.estimator_ = run_for(cohort, self.best_iter_)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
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
        return make_router(self, self._base())

    def _base(self) -> Any:
        return self._default_base() if self.estimator is None else self.estimator

    def _check_params(self) -> None:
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
                f"got {self.estimator!r}."
            )

    def _check_base(self, base: Any, base_params: dict[str, Any]) -> Stepper:
        probe = make_stepper(clone(base), None)
        probe.check(base_params)
        wanted, found = (_tags(each).estimator_type for each in (self, base))
        is_transformer = not hasattr(base, "predict")
        if is_transformer or found not in (wanted, None):
            raise ValueError(
                f"{type(self).__name__} needs a {wanted} as its base, but "
                f"{type(base).__name__} is a {found or 'transformer'}."
            )
        return probe

    def _check_table(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, params: dict[str, Any]
    ) -> Table:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None."
            )
        X = check_inputs(self, X, self._array_checks, reset=True)
        y = self._check_targets(y)
        check_same_length(X, y, "X and y")
        encode_groups(groups, len(y))
        weights = check_weights(sample_weight, len(y))
        params = {
            name: weights if value is sample_weight else value
            for name, value in params.items()
        }
        return Table(X, y, weights, groups, params)

    def _check_test(self, X_test: Any, y_test: Any, table: Table) -> Table | None:
        if X_test is None and y_test is None:
            return None
        if X_test is None or y_test is None:
            raise ValueError("X_test and y_test must be given together.")
        X_test = check_inputs(self, X_test, self._array_checks, reset=False)
        y_test = self._check_targets(y_test)
        check_same_length(X_test, y_test, "X_test and y_test")
        if y_test.shape[1:] != table.y.shape[1:]:
            raise ValueError("y_test must have as many targets as y.")
        classes = self._classes()
        if classes is not None and (
            new := set(y_test.tolist()) - set(classes.tolist())
        ):
            raise ValueError(f"y_test holds classes that y lacks: {sorted(new)}.")
        return Table(X_test, y_test, np.ones(len(y_test)), None, {})

    def _make_judge(
        self, table: Table, test: Table | None, splits: list[Split], units: np.ndarray
    ) -> Judge:
        scorer = None
        if not (isinstance(self.scoring, str) and self.scoring == "loss"):
            has_probabilities = hasattr(self._base(), "predict_proba")
            scorer = Scorer(self.scoring, self._classes(), has_probabilities)
        check_criterion(self.criterion, scorer, splits, table)
        n_members = len(splits)
        responding = range(n_members if self.criterion == "ensemble" else 0)
        if self.criterion in NEED_FULL_FIT:
            splits = [*splits, (np.arange(table.n_rows),) * 2]
        if self.criterion == ".632+":
            responding = range(n_members, n_members + 1)
        return Judge(
            table=table,
            splits=splits,
            units=units % MAX_UNITS,
            loss=self._make_loss(table.y),
            scorer=scorer,
            test=test,
            test_loss=None if test is None else self._make_loss(test.y),
            counts_repeats=self.criterion == "hansen",
            responding=responding,
        )

    def _train(
        self, judge: Judge, n_members: int, seeds: list[int], template: Stepper
    ) -> Run:
        table, classes = judge.table, self._classes()
        trains = [train for train, _ in judge.splits]
        watched = (table.X,) if judge.test is None else (table.X, judge.test.X)
        cohort = Cohort(
            [template._spawn(seed) for seed in seeds[: len(trains)]],
            Workload(table.X, table.y, table.params, trains, watched, judge),
            self.n_jobs,
        )
        patience: Any = self.n_iter_no_change
        rule = StoppingRule(
            int(self.max_iter),
            template._patience() if patience == "auto" else patience,
            self.tol,
            judge.alarms(),
        )
        criterion = Criterion(self.criterion, judge, n_members)
        self.beta_ = criterion.beta
        size = judge.verdict_bytes(
            table.y[:1].size if classes is None else len(classes)
        )
        return run_until_stop(cohort, criterion, rule, size, bool(self.verbose))

    def _record_curves(self, run: Run, has_test: bool) -> None:
        gamma, train, full, test, _, _, deviations = (
            np.array(curve) for curve in zip(*run.estimates, strict=True)
        )
        self.gamma_curve_, self.train_curve_, self.full_curve_ = gamma, train, full
        if has_test:
            self.test_curve_ = test
        self.n_iter_ = len(gamma)
        self.best_iter_ = run.best_iter
        self.best_gamma_ = float(gamma[run.best_iter - 1])
        self.stop_reason_ = run.reason
        self.gamma_se_ = standard_errors(deviations)
        self.best_iter_range_ = plausible_range(gamma, deviations)

    def _measure_out_of_bag(self, table: Table, left_out: list[np.ndarray]) -> None:
        classes = self._classes()
        is_left_out = np.zeros((len(left_out), table.n_rows), dtype=bool)
        n_columns = table.y[:1].size if classes is None else len(classes)
        total = np.zeros((table.n_rows, n_columns))
        for q, rows in enumerate(left_out):
            if len(rows):
                is_left_out[q, rows] = True
                member = self.estimators_[q]
                total[rows] += respond(member, take_rows(table.X, rows), classes)
        self.oob_counts_ = counts = is_left_out.sum(axis=0)
        response = total / np.where(counts, counts, np.nan)[:, None]
        self._record_out_of_bag(response, table, is_left_out)

    def _check_new_inputs(self, X: Any) -> Any:
        check_is_fitted(self)
        return check_inputs(self, X, self._array_checks, reset=False)

    def _respond(self, X: Any) -> np.ndarray:
        X = self._check_new_inputs(X)
        members = [self.estimator_] if hasattr(self, "estimator_") else self.estimators_
        total: Any = sum(self._ask(member, X) for member in members)
        return total / len(members)

    def _ask(self, member: Any, X: Any) -> np.ndarray:
        is_raw = self._array_checks is None
        return respond(member, own_copy(X) if is_raw else X, self._classes())

    def _classes(self) -> np.ndarray | None:
        return getattr(self, "classes_", None)

    def _check_targets(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _learn_targets(self, y: np.ndarray) -> None:
        """Note what the rows of positive weight hold."""

    def _make_loss(self, y: np.ndarray) -> Loss:
        raise NotImplementedError

    def _record_out_of_bag(
        self, response: np.ndarray, table: Table, is_left_out: np.ndarray
    ) -> None:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags, base = super().__sklearn_tags__(), _tags(self._base())
        tags.input_tags.sparse = base.input_tags.sparse
        tags.input_tags.allow_nan = base.input_tags.allow_nan
        tags.target_tags.multi_output = base.target_tags.multi_output
        return tags


def _tags(estimator: Any) -> Tags:
    """Return an estimator's tags, or the defaults for what is not yet checked."""
    has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(
        estimator, type
    )
    return get_tags(estimator if has_tags else BaseEstimator())
