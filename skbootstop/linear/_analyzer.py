"""The scikit-learn face of the linear theory."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._tables import validate_table
from .._utils.notices import warn
from .._utils.numbers import SEED_LIMIT
from .._utils.rows import is_frame
from .._utils.typing import Seed
from .._utils.validation import (
    Stored,
    atomic_fit,
    check_flag,
    check_integer,
    check_memory,
    check_option,
    check_real,
)
from ._flow import (
    ErrorAlongFlow,
    GradientFlow,
    StoppingPlane,
    find_plane,
    find_surface,
    solve_flow,
)
from ._fractions import SplitSimulation, ValidationFractionCurve
from ._law import StoppingLaw, StoppingModel, simulate_law
from ._rows import (
    LARGEST,
    ReducedRows,
    check_per_feature,
    check_rows,
    densify,
    hold_out,
    reduce_sets,
)
from ._summary import SplitFacts, check_copies, check_law, describe, leave_out
from ._truth import GivenTruth, factor_covariance, infer_truth

# A filter that keeps less than this share of every direction has erased X.
_LEAST_KEPT_SHARE = 0.01
# More draws than this would take hours, and can only be a slip.
_MOST_DRAWS = 10**8
_TRANSFORM_MODES = ("passthrough", "filter")


class LinearEarlyStopAnalyzer(OneToOneFeatureMixin, TransformerMixin, Stored):
    """Find where a validation set stops a linear model, and what its luck costs.

    Training is gradient descent, in continuous time, on
    ``(|X w - y|^2 + alpha |w|^2) / 2``. It stops when the validation error first
    ceases to fall. The analyzer finds that stop for one split, and its distribution
    over all the validation sets that could have been drawn. It also says how many
    rows to hold out: see :meth:`summary` and :meth:`best_validation_fraction`.

    Parameters
    ----------
    validation_fraction : float, default=0.2
        The share of the rows to hold out when `fit` gets no ``X_val``. The split is
        that of :func:`~sklearn.model_selection.train_test_split` with the same
        `shuffle` and `random_state`.
    shuffle : bool, default=True
        Whether to hold out random rows, or else the last ones.
    alpha : float, default=0.0
        Weight decay, on the scale of :class:`~sklearn.linear_model.Ridge`.
    fit_intercept : bool, default=True
        Whether to centre both sets on the training means. The intercept is neither
        descended nor penalized.
    initial_coef : array-like of shape (n_features,), default=None
        Where training starts. None is zero.
    true_coef : array-like of shape (n_features,), default=None
        The true weights, for studies; the training means then count as true too.
        None averages over a ridge posterior from the training rows.
    noise_std : float, default=None
        The true deviation of the noise. None infers it from the training rows.
    input_covariance : array-like of shape (n_features, n_features), default=None
        The true covariance of the inputs, or without an intercept their second
        moments. None takes a shrunk estimate from the training rows.
    n_times : int, default=200
        The number of points at which the path and the law are reported. Stops are
        located on finer grids of their own.
    n_draws : int, default=4000
        The number of simulated validation sets behind the law. Its probabilities
        have a standard error of at most ``0.5 / sqrt(n_draws)``. The work behind
        :meth:`best_validation_fraction` grows in proportion.
    transform_mode : {"passthrough", "filter"}, default="passthrough"
        What :meth:`transform` does.
    random_state : int, RandomState instance or None, default=None
        Seeds the split and the simulation.

    Attributes
    ----------
    times_ : ndarray of shape (n_times,)
        Zero, then times evenly spaced in the logarithm until the weights have
        converged. After k small steps of size h on the summed cost, the time is k h.
    coef_path_ : ndarray of shape (n_times, n_features)
        The weights at those times.
    arc_length_ : ndarray of shape (n_times,)
        The distance that the weights have travelled by then.
    coef_train_ : ndarray of shape (n_features,)
        The end of the path, which minimizes the training cost.
    coef_val_ : ndarray of shape (n_features,)
        The unpenalized least-squares weights of the validation rows; the shortest,
        if there are many.
    stop_time_ : float
        When this validation set stops training: 0 if at once, ``inf`` if never.
    coef_stop_ : ndarray of shape (n_features,)
        The weights at the stop.
    best_time_ : float
        When the expected test error is lowest along the whole path; ``times_[-1]``
        if that is at its end. The validation rows play no part in it.
    coef_best_ : ndarray of shape (n_features,)
        The weights at `best_time_`.
    ellipsoid_ : :class:`~skbootstop.linear.StoppingSurface`
        The surface through `coef_train_`, `coef_val_` and any stop on the way. On
        correlated inputs it is often a hyperboloid.
    plane_ : :class:`~skbootstop.linear.StoppingPlane`
        The plane at the stop. `coef_val_` lies on it if the stop is on the way.
    stopping_law_ : :class:`~skbootstop.linear.StoppingLaw`
        The law of the stop for validation sets of this size.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had string column names.

    Notes
    -----
    The path, the stop and the geometry are exact for any data. The law assumes
    independent Gaussian rows and a linear truth, and `fit` warns if the error on the
    validation rows contradicts it. Exact copies of rows count once in the law and the
    advice, and `fit` warns if they are over a tenth of the rows.

    References
    ----------
    R. Dodier, "Geometry of early stopping in linear networks", NIPS 1995.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import LinearEarlyStopAnalyzer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> analyzer = LinearEarlyStopAnalyzer(random_state=0).fit(X, y)
    >>> analyzer.ellipsoid_.kind
    'hyperboloid'
    >>> analyzer.stopping_law(500).excess_risk < analyzer.stopping_law(20).excess_risk
    True
    """

    def __init__(
        self,
        *,
        validation_fraction: float = 0.2,
        shuffle: bool = True,
        alpha: float = 0.0,
        fit_intercept: bool = True,
        initial_coef: ArrayLike | None = None,
        true_coef: ArrayLike | None = None,
        noise_std: float | None = None,
        input_covariance: ArrayLike | None = None,
        n_times: int = 200,
        n_draws: int = 4000,
        transform_mode: str = "passthrough",
        random_state: Seed = None,
    ) -> None:
        self.validation_fraction = validation_fraction
        self.shuffle = shuffle
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.initial_coef = initial_coef
        self.true_coef = true_coef
        self.noise_std = noise_std
        self.input_covariance = input_covariance
        self.n_times = n_times
        self.n_draws = n_draws
        self.transform_mode = transform_mode
        self.random_state = random_state

    @atomic_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Trace the path, find this split's stop and simulate the stopping law.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs. Without `X_val`, some rows are held out for validation.
        y : array-like of shape (n_samples,)
            The target.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
            Validation inputs, prepared in the same way as `X`.
        y_val : array-like of shape (n_val,), default=None
            The validation target.

        Returns
        -------
        self : LinearEarlyStopAnalyzer
            The fitted analyzer.
        """
        X, y = check_rows(self, X, y, reset=True)
        start, given = self._read_parameters(X.shape[1])
        if X_val is None and y_val is None:
            fraction = float(self.validation_fraction)
            sets = hold_out(X, y, fraction, self.shuffle, self.random_state)
        elif X_val is None or y_val is None:
            raise ValueError("Pass both X_val and y_val, or neither.")
        else:
            try:
                X_val, y_val = check_rows(self, X_val, y_val, reset=False)
            except ValueError as error:
                raise ValueError(f"X_val or y_val is invalid. {error}") from error
            sets = (X, y, np.arange(len(X))), (X_val, y_val, np.arange(len(X_val)))
        centred, n_draws = bool(self.fit_intercept), int(self.n_draws)
        rows = reduce_sets(*sets, centred)
        self._x_mean, self._y_mean = rows.train.origin[:-1], rows.train.origin[-1]
        flow = solve_flow(rows.train, start, float(self.alpha))
        seed = int(check_random_state(self.random_state).randint(SEED_LIMIT))
        train, pooled = rows.distinct_train, rows.distinct_pooled
        means_are_true = not centred or given.true_coef is not None
        self._model = model = StoppingModel(
            flow,
            *infer_truth(train, train.n_rows - centred, given),
            mean_error=0.0 if means_are_true else train.n_rows**-0.5,
            times=flow.times(int(self.n_times)),
            n_draws=n_draws,
            seed=seed,
        )
        truth = infer_truth(pooled, pooled.n_rows - centred, given)
        self._splits = SplitSimulation(
            *truth, start, flow.alpha, centred, pooled.n_rows, n_draws, seed
        )

        self.times_ = model.times.copy()
        self.coef_path_ = flow.coef(model.times)
        self.arc_length_ = flow.arc_length(model.times)
        self.coef_train_ = flow.end.copy()
        self._find_stop(flow, rows.validation)
        self.best_time_, n_minima = model.find_best()
        self.coef_best_ = flow.coef(self.best_time_)
        self.stopping_law_ = simulate_law(model, rows.validation.n_rows)

        copies = check_copies(rows)
        doubt = check_law(model, self.coef_best_, rows, given)
        left_out = None
        # A truth that the user gave is a hypothesis, which the rows must not overrule.
        if rows.table and not given.names:
            size = rows.validation.n_rows * pooled.n_rows // rows.n_rows
            left_out = leave_out(*rows.table, flow, centred, max(size, 2), seed)
        self._facts = SplitFacts(
            rows.train.n_rows,
            n_minima,
            rows.train.scale_spread,
            doubt,
            copies,
            left_out,
        )
        return self

    def _read_parameters(self, size: int) -> tuple[np.ndarray, GivenTruth]:
        """Check the parameters, and return the first weights and the given truth."""
        share = self.validation_fraction
        check_real(share, "validation_fraction", minimum=0, maximum=1, inclusive=False)
        check_flag(self.shuffle, "shuffle")
        check_real(self.alpha, "alpha", minimum=0, maximum=LARGEST**2)
        check_flag(self.fit_intercept, "fit_intercept")
        if (noise_std := self.noise_std) is not None:
            noise_std = check_real(noise_std, "noise_std", minimum=0, maximum=LARGEST)
        n_times = check_integer(self.n_times, "n_times", minimum=2)
        check_memory(8 * n_times * (4 * size + 1000), f"A path of n_times={n_times}")
        check_integer(self.n_draws, "n_draws", minimum=1, maximum=_MOST_DRAWS)
        check_option(self.transform_mode, "transform_mode", _TRANSFORM_MODES)

        def optional(name: str, *shape: int) -> np.ndarray | None:
            value = getattr(self, name)
            return None if value is None else check_per_feature(value, name, shape)

        start = optional("initial_coef", size)
        matrix = optional("input_covariance", size, size)
        covariance = None if matrix is None else factor_covariance(matrix)
        given = GivenTruth(optional("true_coef", size), noise_std, covariance)
        return np.zeros(size) if start is None else start, given

    def _find_stop(self, flow: GradientFlow, validation: ReducedRows) -> None:
        root = validation.inputs
        residual = validation.target - root @ flow.end
        time = float(ErrorAlongFlow(flow, flow.modes @ root.T, residual).minima()[0])
        self.stop_time_ = time
        self.coef_stop_ = flow.end.copy() if np.isinf(time) else flow.coef(time)
        self.coef_val_ = validation.least_squares()
        self.ellipsoid_ = find_surface(flow, root, self.coef_val_.copy())
        self.plane_ = find_plane(self.ellipsoid_, self.coef_stop_, flow.direction(time))

    def plane(self, coef: ArrayLike) -> StoppingPlane:
        """Find the plane of validation weights that would stop training at a point.

        Parameters
        ----------
        coef : array-like of shape (n_features,)
            A candidate stopping point, on the path or off it. At `coef_train_`,
            where the gradient vanishes, the plane is the limit along the path.

        Returns
        -------
        plane : :class:`~skbootstop.linear.StoppingPlane`
            The plane, for this validation set's inputs.
        """
        check_is_fitted(self)
        point = check_per_feature(coef, "coef", (self.n_features_in_,))
        flow = self._model.flow
        if np.array_equal(point, flow.end):
            return find_plane(self.ellipsoid_, point, flow.direction(np.inf))
        return find_plane(self.ellipsoid_, point, flow.times_hessian(flow.end - point))

    def stopping_law(self, n_validation: int) -> StoppingLaw:
        """Simulate the law of the stop for another number of validation rows.

        The training rows, and so the path, stay as they are: to share out the rows
        at hand, see :meth:`best_validation_fraction`. Repeated calls give the same
        result.

        Parameters
        ----------
        n_validation : int
            The number of validation rows. The cost does not grow with it.

        Returns
        -------
        law : :class:`~skbootstop.linear.StoppingLaw`
            The distribution of the stop over `times_`, and its cost.
        """
        check_is_fitted(self)
        size = check_integer(n_validation, "n_validation", minimum=1, maximum=10**18)
        return simulate_law(self._model, size)

    def best_validation_fraction(self) -> float:
        """Find the share of the rows to hold out for the least expected test error.

        A larger validation set stops training more surely, but leaves fewer rows to
        train on. Both effects are counted, for a model that is not refitted after
        its stop. All the rows given to `fit` are shared out, ``X_val`` included.

        Returns
        -------
        fraction : float
            A value for `validation_fraction`, from 0.01 to 0.9: the lowest point of
            :meth:`validation_fraction_curve`. Training on all rows to the end may be
            better than any split, and :meth:`summary` then says so.
        """
        return self.validation_fraction_curve().best_fraction

    def validation_fraction_curve(self) -> ValidationFractionCurve:
        """Simulate the expected test error for each share of rows held out.

        Each draw is a new table like the one given to `fit`, split in every way,
        trained and stopped. The first call takes a few seconds; its result is kept.
        If the rows' own leave-one-out errors belie the simulated ones by over a
        factor of two, they set the curve's level and the error at the end. Neither can
        foresee a kind of row that the table lacks.

        Returns
        -------
        curve : :class:`~skbootstop.linear.ValidationFractionCurve`
            The test error at each fraction, and with no rows held out.
        """
        check_is_fitted(self)
        return copy.deepcopy(self._facts.checked(self._splits.curve))

    def summary(self) -> str:
        """Advise whether to stop early, with how many rows, and say what that gains.

        Returns
        -------
        text : str
            A few lines, for people to read: the wording may change.
        """
        check_is_fitted(self)
        return describe(
            self._model,
            self.stopping_law_,
            self._facts,
            self._splits,
            self.stop_time_,
            self.best_time_,
        )

    def transform(self, X: ArrayLike) -> ArrayLike:
        """Pass X through, or keep of it what training has learned by `best_time_`.

        The filter multiplies centred X by ``I - exp(-(X'X + alpha I) best_time_)``,
        with X'X from the training rows. From zero initial weights,
        ``transform(X) @ coef_train_`` is then the centred prediction at `best_time_`.
        It warns if it keeps under 1% of every direction.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        X_new : array-like of shape (n_samples, n_features)
            X as it came, a data frame included; or the filtered float64 array.
        """
        check_is_fitted(self)
        check_option(self.transform_mode, "transform_mode", _TRANSFORM_MODES)
        checked = validate_table(self, X, reset=False, accept_sparse=["csr", "csc"])
        if self.transform_mode == "passthrough":
            # set_output renames a frame's columns in place, hence the copy.
            return copy.copy(X) if is_frame(X) else checked

        flow = self._model.flow
        if flow.learned_share(self.best_time_).max() < _LEAST_KEPT_SHARE:
            warn(
                f"The filter erases X: best_time_ is {self.best_time_:.3g}, so the "
                "best model learns next to nothing from the training rows. Use "
                "transform_mode='passthrough' to keep X."
            )
        return flow.filter(densify(checked) - self._x_mean, self.best_time_)

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Compute the R2 of the weights at `best_time_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Test inputs.
        y : array-like of shape (n_samples,)
            Their target.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row in the score.

        Returns
        -------
        score : float
            The coefficient of determination.
        """
        check_is_fitted(self)
        X, y = check_rows(self, X, y, reset=False)
        predicted = (X - self._x_mean) @ self.coef_best_ + self._y_mean
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags
