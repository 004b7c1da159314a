"""The fit that the regressor and the classifier share."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from .._oob._dataset import Dataset, check_inputs, check_same_length
from .._oob._draw import Draw, draw_resamples
from .._oob._influence import warn_of_influence, warn_of_tiny_weights
from .._oob._scoring import Scorer, Scoring
from .._stopping._criteria import CRITERIA
from .._stopping._loop import StoppingRule
from .._stopping._path import StoppedPath, train_on_all_rows, train_path
from .._tables import Encoded, as_given
from .._utils.notices import hold_notices, warn
from .._utils.rows import own_copy
from .._utils.threads import one_blas_thread
from .._utils.typing import Learner, Params, Resampling, Seed, TableLike
from .._utils.validation import (
    atomic_fit,
    check_flag,
    check_integer,
    check_jobs,
    check_option,
    check_real,
)
from ..training._decisions import threshold_of
from ..training._registry import make_trainer
from ..training._responses import respond
from ..training._trainer import Trainer
from ._ensemble import BaseEnsemble
from ._routing import make_router, route_to_base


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
            The inputs. The package's own learners take text, dates and gaps (see
            :ref:`raw-tables`), and a ``Pipeline`` base receives them untouched.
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
        with hold_notices(passing_on=True) as notices, one_blas_thread():
            given = self._prepare(X, y, groups, params)
            test = self._check_test(X_test, y_test, given)
            table, draw = self._draw(given)
            path = self._train(table, draw, test)
            self._keep_out_of_bag(path.out_of_bag, given)
            self._warn_of_influence(path)
        self._notices = tuple(map(str, notices))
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
        return make_router(self, self._base())

    def _base(self) -> Learner:
        return self._default_base() if self.estimator is None else self.estimator

    def _prepare(
        self, X: TableLike, y: ArrayLike, groups: ArrayLike | None, params: Params
    ) -> Dataset:
        """Check the parameters and the data; return all rows as members take them.

        A blend passes X encoded, to those of its learners that can take it so.
        """
        self._check_params()
        base_params = route_to_base(self, self._base(), params, groups)
        trainer = self._check_base(base_params)
        ready, X = X, as_given(X)
        self._array_checks, self._encoding = trainer.array_checks(X), None
        given = self._check_table(
            X, y, params.get("sample_weight"), groups, base_params
        )
        X = (
            ready
            if isinstance(ready, Encoded)
            else trainer.encode(given.X, given.weights)
        )
        if isinstance(X, Encoded):
            self._encoding = X.encoding
        return replace(given, X=X)

    def _draw(self, given: Dataset) -> tuple[Dataset, Draw]:
        plan, seed = self._default_plan, self.random_state
        return draw_resamples(given, self.resampling, plan, self.n_estimators, seed)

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

    def _check_base(self, base_params: Params) -> Trainer:
        base = self._base()
        probe = make_trainer(clone(base), None)
        probe.check(base_params)
        wanted, found = (_tags(each).estimator_type for each in (self, base))
        is_transformer = not hasattr(base, "predict")
        if is_transformer or found not in (wanted, None):
            raise ValueError(
                f"{type(self).__name__} needs a {wanted} as its base, but "
                f"{type(base).__name__} is a {found or 'transformer'}."
            )
        return probe

    def _check_test(
        self, X_test: TableLike | None, y_test: ArrayLike | None, table: Dataset
    ) -> Dataset | None:
        if X_test is None and y_test is None:
            return None
        if X_test is None or y_test is None:
            raise ValueError("X_test and y_test must be given together.")
        X_test = self._check_inputs(X_test)
        y_test = self._check_targets(y_test)
        check_same_length(X_test, y_test, "X_test and y_test")
        if y_test.shape[1:] != table.y.shape[1:]:
            raise ValueError("y_test must have as many targets as y.")
        classes = self._classes()
        if classes is not None and (
            new := set(y_test.tolist()) - set(classes.tolist())
        ):
            raise ValueError(f"y_test holds classes that y lacks: {sorted(new)}.")
        return Dataset(X_test, y_test, np.ones(len(y_test)), None, {})

    def _train(self, table: Dataset, draw: Draw, test: Dataset | None) -> StoppedPath:
        trainer = make_trainer(clone(self._base()), self._classes())
        path = train_path(
            table,
            draw,
            trainer,
            CRITERIA[self.criterion],
            self._stopping_rule(trainer),
            scorer=self._make_scorer(trainer),
            test=test,
            n_jobs=self.n_jobs,
            verbose=bool(self.verbose),
        )
        self._keep_path(path, has_test=test is not None)
        self.estimators_samples_ = [draw.kept[train] for train, _ in draw.resamples]
        if self.refit:
            self.estimator_ = train_on_all_rows(table, draw, trainer, path.best_iter)
        return path

    def _stopping_rule(self, trainer: Trainer) -> StoppingRule:
        patience: Any = self.n_iter_no_change
        patience = trainer.patience() if patience == "auto" else patience
        return StoppingRule(int(self.max_iter), patience, self.tol)

    def _warn_of_influence(self, path: StoppedPath) -> None:
        record = path.out_of_bag
        follows_loss = self.scoring == "loss" and self.criterion == "oob"
        warn_of_influence(record, path.unit_losses, path.best_iter, follows_loss)
        if self._encoding is None:  # the package's own learners scale the weights
            warn_of_tiny_weights(record)

    def _describe(self) -> list[str]:
        base = " ".join(repr(self._base()).split())
        lines = [f"Its learner is {base}, which {self._describe_stop()}."]
        if self.stop_reason_ != "patience":
            cause = (
                "reached max_iter" if self.stop_reason_ == "max_iter" else "diverged"
            )
            lines.append(f"Training ended because it {cause}.")
        if hasattr(self, "estimator_"):
            lines.append("One refit on all rows predicts; the scores are the members'.")
        return lines

    def _describe_stop(self) -> str:
        first, last = self.best_iter_range_
        others = "all others are clearly worse"
        if first < last:
            others = f"{first} to {last} are about as good"
        return f"stops at iteration {self.best_iter_} ({others})"

    def _make_scorer(self, trainer: Trainer) -> Scorer | None:
        if not (isinstance(self.scoring, str) and self.scoring == "loss"):
            has_probabilities = hasattr(self._base(), "predict_proba")
            threshold = threshold_of(self._base())
            return Scorer(self.scoring, self._classes(), has_probabilities, threshold)
        if (scorer := trainer.matching_scorer()) is not None:
            warn(
                "The base is trained on a loss that does not aim at the mean, but it "
                "is stopped on the squared error, which does. To stop it on its own "
                f"loss, take that from sklearn.metrics: pass scoring={scorer}."
            )
        return None

    def _keep_path(self, path: StoppedPath, has_test: bool) -> None:
        self.estimators_ = path.members
        self.gamma_curve_, self.gamma_se_ = path.gamma, path.gamma_se
        self.train_curve_, self.full_curve_ = path.curves.in_bag, path.curves.all_rows
        if has_test:
            self.test_curve_ = path.curves.test_set
        self.beta_, self.n_iter_ = path.beta, len(path.gamma)
        self.best_iter_, self.best_iter_range_ = path.best_iter, path.best_iter_range
        self.best_gamma_ = float(path.gamma[path.best_iter - 1])
        self.stop_reason_ = path.stop_reason

    def _check_inputs(self, X: TableLike, reset: bool = False) -> TableLike:
        if not reset and not hasattr(self, "_array_checks"):
            check_is_fitted(self)
        return check_inputs(self, X, self._array_checks, reset, self._encoding)

    def _respond(self, X: TableLike) -> np.ndarray:
        members = [self.estimator_] if hasattr(self, "estimator_") else self.estimators_
        with hold_notices(passing_on=True):  # once, and not once a member
            total = sum(self._ask(member, X) for member in members)
        return np.asarray(total) / len(members)

    def _ask_member(self, position: int, X: TableLike) -> np.ndarray:
        return self._ask(self.estimators_[position], X)

    def _ask(self, member: Learner, X: TableLike) -> np.ndarray:
        is_raw = self._array_checks is None
        return respond(member, own_copy(X) if is_raw else X, self._classes())

    def __sklearn_tags__(self) -> Tags:
        tags, base = super().__sklearn_tags__(), _tags(self._base())
        tags.input_tags.sparse = base.input_tags.sparse
        tags.input_tags.allow_nan = base.input_tags.allow_nan
        tags.target_tags.multi_output = base.target_tags.multi_output
        return tags


def _tags(estimator: Learner) -> Tags:
    """Return an estimator's tags, or the defaults for what is not yet checked."""
    has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(
        estimator, type
    )
    return get_tags(estimator if has_tags else BaseEstimator())
