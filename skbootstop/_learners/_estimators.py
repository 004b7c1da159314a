"""The bases of the package's own learners: a method, and numbers or classes."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from .._tables import (
    Cells,
    Encoding,
    Table,
    describe_unknown,
    encode_new,
    read_cells,
    validate_table,
    warn_of_unlearned,
)
from .._tasks import Classification, Regression
from .._tasks._classification import describe_amount
from .._tasks._losses import ClassWeight, LogLoss, Loss, PoissonDeviance, SquaredError
from .._utils.notices import notify, warn
from .._utils.numbers import one_blas_thread
from .._utils.rows import check_weights, count_rows
from .._utils.typing import Matrix, Seed, TableLike
from .._utils.validation import (
    Stored,
    atomic_fit,
    check_integer,
    check_option,
    declares_parameters,
)
from ..exceptions import DoubtfulCellsWarning
from ._method import Bag, Stack, State, make_bag

BATCH_ROWS = 4096  # rows to predict at a time
_LOSSES = {"squared_error": SquaredError, "poisson": PoissonDeviance}


class BaseLearner(Stored):
    """One subclass gives the method, and another says what the targets mean.

    Each declares its parameters. A learner derives from both, and so gets a
    constructor that takes those of the method and then those of the targets.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    __metadata_request__partial_fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    # A stack is kept between blocks only while it holds this little for each member.
    _kept_bytes: ClassVar[int] = 2**20
    _task: ClassVar[type[Regression | Classification]]
    _encoding: Encoding
    _state: State
    max_iter: int
    wild_cells: str
    categorical_features: Any
    _is_member = False  # an ensemble warns of unknown cells for all of its members

    @atomic_fit
    def fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train from the start for `max_iter` iterations.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs, in any units, with text and gaps; see :ref:`raw-tables`.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets; a classifier takes one column of labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice. Weights that average less than 1 are
            scaled up to that.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._train(X, y, sample_weight, None, self.max_iter)

    def _train(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: ArrayLike | None,
        n_steps: int,
    ) -> Self:
        self._check_params()
        is_new = not self.__sklearn_is_fitted__()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None."
            )
        targets = self._task.read_targets(y)
        if is_new:
            table = learn_encoding(self, X, sample_weight, targets)
            weights = check_weights(sample_weight, len(table))
        else:
            cells = _read(self, X, reset=False)
            weights = check_weights(sample_weight, count_rows(cells.numbers))
            self._encoding = self._encoding.widened(cells, weights)
            table = self._encoding.apply(cells)
        check_consistent_length(weights, targets)
        loss = self._check_loss(targets[weights > 0], classes, is_new)
        bag = make_bag(table, targets, np.ones(len(targets)), weights, loss)
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            if is_new:
                seed = getattr(self, "random_state", None)
                (state,) = self._start(loss, [bag], [seed])
            else:
                unlearned = self._check_continuation(state := self._state, bag)
                warn_of_unlearned(self._encoding, cells, weights, unlearned)
            stack = self._stack([state], [bag])
            for _ in range(n_steps):
                stack.step()
        self._adopt(stack.snapshot()[0]())
        return self

    def _adopt(self, state: State) -> None:
        self._state = state
        self.loss_curve_, self.n_iter_ = list(state.costs), len(state.costs)

    def _respond(self, X: TableLike) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        table = encode(self, X)
        is_told = self._is_member or table is X
        if not is_told and (lines := describe_unknown(table)):
            notify(DoubtfulCellsWarning(" ".join(lines)))
        matrix = table.matrix
        if matrix.shape[0] <= BATCH_ROWS:
            return self._state.respond(matrix)
        parts = (matrix[i : i + BATCH_ROWS] for i in range(0, len(table), BATCH_ROWS))
        return np.vstack(list(map(self._state.respond, parts)))

    def _check_params(self) -> None:
        """Say which parameter is invalid."""
        check_integer(self.max_iter, "max_iter", minimum=1)
        check_option(self.wild_cells, "wild_cells", ("missing", "keep"))

    def _patience(self) -> int:
        """Return how many iterations without a gain end a run."""
        return 2

    def _min_iter(self, X: "Matrix | None", weights: np.ndarray) -> int:
        """Return the iterations that pass any plateau on X, or on any X if None."""
        return 0

    def _batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        """Return the most members to stack on a dense table of this shape."""
        raise NotImplementedError

    def _can_stack(self, first: Matrix, other: Matrix) -> bool:
        """Tell whether members with these tables can train as one array."""
        return other is first

    def _start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[Any]:
        """Return each member's state before its first iteration."""
        raise NotImplementedError

    def _stack(self, states: Sequence[Any], bags: Sequence[Bag]) -> Stack:
        """Make members ready to train on from these states."""
        raise NotImplementedError

    def _check_continuation(self, state: Any, bag: Bag) -> np.ndarray:
        """Refuse what ``partial_fit`` cannot change; return the columns it misreads."""
        raise NotImplementedError

    def _make_loss(self, classes: Any) -> Loss:
        """Return the loss that the parameters ask for."""
        raise NotImplementedError

    def _check_loss(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> Loss:
        """Return the loss; refuse targets that it, or the first call, rules out."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def refuse_change(names: str) -> ValueError:
    """Build the error for parameters that the first call has fixed."""
    return ValueError(
        f"{names} cannot change between calls of partial_fit. Call fit to start again."
    )


def state_of(learner: BaseLearner) -> State:
    """Return all that a fitted learner has learned."""
    return learner._state


def is_constrained(learner: BaseLearner) -> bool:
    """Tell whether it must be monotonic, which a fence or an imputation would undo."""
    return getattr(learner, "monotonic_cst", None) is not None


def learn_encoding(
    learner: BaseLearner, X: TableLike, sample_weight: ArrayLike | None, y: np.ndarray
) -> Table:
    """Return X encoded, and keep the encoding: a new one, or that of a wrapper."""
    if isinstance(X, Table):
        table, learner.n_features_in_ = X, X.shape[1]
        # A member of a numeric table takes a plain array without complaint.
        if not X.encoding.is_numeric:
            validate_table(learner, X.given, reset=True, skip_check_array=True)
    else:
        cells = _read(learner, X, reset=True)
        weights = check_weights(sample_weight, count_rows(cells.numbers))
        check_consistent_length(weights, y)
        fences = learner.wild_cells == "missing" and not is_constrained(learner)
        table = encode_new(cells, weights, fences, learner.categorical_features, y)
    learner._encoding = table.encoding
    return table


def encode(learner: BaseLearner, X: TableLike) -> Table:
    """Encode X as the training table was, unless a wrapper has."""
    if isinstance(X, Table):
        return X
    return learner._encoding.apply(_read(learner, X, reset=False))


def _read(learner: BaseLearner, X: TableLike, reset: bool) -> Cells:
    cells = read_cells(X)
    validate_table(learner, X, reset=reset, skip_check_array=True)
    return cells


@declares_parameters()
class NumberLearner(RegressorMixin, BaseLearner):
    """Predicts numbers.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
        "poisson" is for counts and costs. It takes targets that are not negative,
        and predicts positive means through a log link, which goes on straight beyond
        the largest training target. A wrapper then stops on the Poisson deviance.
    categorical_features : array-like of str, int or bool, default=None
        Names, positions or a mask of the columns that are labels whatever they hold.
    wild_cells : {"missing", "keep"}, default="missing"
        What to do with a value that lies far outside the rest of its column, as a
        code of -999 does: warn and treat it as missing, or use it as it is.
    max_iter : int, default=4
        The iterations that :meth:`fit` takes. A wrapper chooses this itself.

    Attributes
    ----------
    n_iter_ : int
        The iterations taken so far.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if X had any.
    """

    _task = Regression
    loss: str = "squared_error"
    categorical_features: Any = None
    wild_cells: str = "missing"
    max_iter: int = 4

    def partial_fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take one iteration on these rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs. Those of the first call fix the encoding and the scaling.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self
            The estimator.
        """
        return self._train(X, y, sample_weight, None, 1)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions; a single target gives a vector.
        """
        return Regression().predict(self._respond(X))

    def _make_loss(self, classes: Any) -> Loss:
        check_option(self.loss, "loss", _LOSSES)
        return _LOSSES[self.loss]()

    def _check_loss(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> Loss:
        loss = self._make_loss(None)
        loss.check_targets(y)
        if is_new:
            return loss
        first = self._state.targets
        if type(loss) is not type(first.loss):
            raise refuse_change("loss")
        if y[0].size != first.n_outputs:
            raise ValueError(
                f"y has {y[0].size} target(s), but had {first.n_outputs} in the first "
                "call. Call fit to start again."
            )
        is_constant = first.scale[:, 0] == 0
        now = y.reshape(len(y), -1)[:, is_constant]
        if not np.allclose(now, first.mean[is_constant, 0], rtol=1e-12, atol=0):
            raise ValueError(
                "A target was constant in the first call, which fixed its scale. "
                "Call fit, or start with more rows."
            )
        return loss

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags


@declares_parameters()
class ClassLearner(ClassifierMixin, BaseLearner):
    """Predicts labels and their probabilities.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default=None
        A factor on the loss of each class; "balanced" makes all classes weigh the
        same. A wrapper stops on the loss with these factors. They shift the
        probabilities, which are then no calibrated risks.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    """

    _task = Classification
    class_weight: ClassWeight = None
    categorical_features: Any = None
    wild_cells: str = "missing"
    max_iter: int = 4

    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Take one iteration on these rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs. Those of the first call fix the encoding and the scaling.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            All labels that will ever occur; None takes those of the first call.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self
            The estimator.
        """
        return self._train(X, y, sample_weight, classes, 1)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        return self._respond(X)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the likeliest class.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        chances = self._respond(X)
        return self.classes_[chances.argmax(axis=1)]

    def _adopt(self, state: State) -> None:
        super()._adopt(state)
        self.classes_ = cast(LogLoss, state.targets.loss).classes

    def _make_loss(self, classes: Any) -> Loss:
        return LogLoss(classes, class_weight=self.class_weight)

    def _check_loss(
        self, y: np.ndarray, classes: ArrayLike | None, is_new: bool
    ) -> Loss:
        given = y if classes is None else classes
        known = np.unique(given) if is_new else self.classes_
        if len(known) < 2:
            raise ValueError(
                "y holds one class only; a classifier needs two. Add rows of another, "
                "or pass every label to partial_fit as classes."
            )
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise refuse_change(f"classes, at first {known},")
        if len(unknown := np.setdiff1d(y, known)):
            raise ValueError(
                f"y holds {unknown.tolist()}, which classes_ lacks. Pass every label "
                "as classes in the first call."
            )
        if classes is None and is_new and (finding := describe_amount(y)):
            warn(finding)
        return self._make_loss(known)
