"""All that depends on the kind of target, so that nothing else asks which it is.

A *response* is a matrix with a row for each row of data, on the scale on which members
are averaged and paths are summed: predictions, or probabilities.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.optimize import nnls
from sklearn.metrics import get_scorer

from .._utils.rows import column_names, is_frame
from .._utils.typing import Learner, Params, TableLike
from ..resampling import BasePlan
from ._losses import Loss
from ._scores import Forecasts, Predictions, Score


@dataclass(frozen=True, eq=False)
class Task:
    """A task, with what a fit has learned of its targets."""

    estimator_type: ClassVar[str]  # of the learners that serve it
    default_plan: ClassVar[type[BasePlan]]
    default_scoring: ClassVar[str]
    response_name: ClassVar[str] = "Prediction"
    # Whether an error has a size: then it is never zero, and a few can dwarf the rest.
    has_residuals: ClassVar[bool] = False
    # Whether the fit sets the out-of-bag calibration slope and intercept.
    sets_own_calibration: ClassVar[bool] = False
    response_is_relative: ClassVar[bool] = False  # only differences have a meaning
    ordinary_loss: ClassVar[float] = 0.0  # up to this, a row's loss is a plain mistake

    names: tuple[str, ...] = field(default=(), kw_only=True)  # of y's columns

    # Reading y

    @staticmethod
    def read_targets(y: Any) -> np.ndarray:
        """Return y as an array, or say what is wrong with it."""
        raise NotImplementedError

    def read_more_targets(self, y: Any) -> np.ndarray:
        """Read y as the fit read its own."""
        return self.read_targets(y)

    def as_given(self, y: np.ndarray) -> Any:
        """Return read targets as a user's scorer expects them."""
        return y

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return the task of these rows, which have positive weight."""
        raise NotImplementedError

    def named(self, y: Any) -> Self:
        """Add what y's container says of it."""
        if nw.dependencies.is_into_series(y):
            names = [nw.from_native(y, series_only=True).name]
        else:
            names = column_names(y) if is_frame(y) else []
        return replace(self, names=tuple(str(n) for n in names if n not in (None, "")))

    def check_targets(self, y: np.ndarray, weights: np.ndarray, name: str) -> None:
        """Refuse targets of positive weight that cannot be learned or scored."""

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return what a splitter gets as y."""
        return y

    # Training

    @property
    def working_task(self) -> "Task":
        """Return the task as the learners see it."""
        return self

    def check_objective(self, objective: object, has_scorer: bool) -> None:
        """Refuse a learner for the loss that its parameters name."""

    def working_targets(
        self, y: np.ndarray, weights: np.ndarray, params: Params
    ) -> tuple[np.ndarray, Params]:
        """Return the targets and the fit parameters that the learners get."""
        return y, params

    def from_working(self, response: np.ndarray) -> np.ndarray:
        """Turn the learners' responses into this task's."""
        return response

    def default_loss(self, has_probabilities: bool = True) -> Loss:
        """Return the loss of a learner that names none."""
        raise NotImplementedError

    def stopping_loss(self, of_learner: Loss) -> Loss:
        """Return the loss to stop on, given the one that the learner descends."""
        return of_learner

    def labels(self) -> np.ndarray | None:
        """Return all class labels, for a learner that has to be told them."""
        return None

    def labels_in(self, y: np.ndarray) -> np.ndarray | None:
        """Return those that a learner trained on y knows."""
        return None

    def absent_labels(self, y: np.ndarray) -> np.ndarray:
        """Return the others."""
        return np.empty(0)

    def with_threshold(self, threshold: float | None) -> Self:
        """Return the task for a learner that decides at this probability."""
        return self

    def focused(self, pos_label: Any, threshold: float | None = None) -> Self:
        """Return the task as it speaks of one class, predicted above a probability."""
        if pos_label is not None:
            raise ValueError("pos_label applies only to a classifier of two classes.")
        if threshold is not None:
            raise ValueError("threshold applies only to two classes, or to survival.")
        return self

    def at(self, time: Any) -> Self:
        """Return the task as it speaks of the events that come by a time."""
        if time is not None:
            raise ValueError("time applies only to a survival model. Leave it out.")
        return self

    def for_decisions(self, y: np.ndarray) -> Self:
        """Return the task as it speaks of one risk, on which these rows are treated."""
        raise ValueError("Decision curves need a model of two classes or of survival.")

    # Responses

    def respond(self, member: Learner, X: TableLike) -> np.ndarray:
        """Return a fitted member's response."""
        return self.from_working(self.as_response(member.predict(X), None))

    def fit_rival(
        self, rival: Learner, X: TableLike, y: np.ndarray, params: Params
    ) -> Any:
        """Fit another estimator, and return what `ask` takes for it."""
        rival.fit(X, y, **params)
        return rival

    def rival_loss(self, loss: Loss, needs: str) -> Loss:
        """Return the loss that goes with such an estimator's responses."""
        return loss

    def ask(self, estimator: Learner, X: TableLike, needs: str) -> np.ndarray:
        """Return the response of any estimator that was fitted on this task's y.

        A score `needs` its "labels", only its "order", its survival "curves", or its
        very "values". "own" asks one of the package's ensembles.
        """
        return self.as_response(estimator.predict(X), None)

    def as_response(self, output: Any, known: Any) -> np.ndarray:
        """Copy a learner's output into a matrix; `known` are the labels it covers."""
        matrix = np.array(output, dtype=np.float64)
        return matrix.reshape(len(matrix), -1)

    def bound(self, response: np.ndarray) -> np.ndarray:
        """Keep a model's response to the values that its targets can have."""
        return response

    def bound_interval(self, bounds: np.ndarray) -> np.ndarray:
        """Do the same for bounds on a target, which have the shape of responses."""
        return bounds

    def predict(self, response: np.ndarray) -> np.ndarray:
        """Turn a response into what ``predict`` returns."""
        return response[:, 0] if response.shape[1] == 1 else response

    def level(self, mean: np.ndarray, rows: list, responses: list) -> np.ndarray:
        """Take out of the members' out-of-bag mean what only sets their levels."""
        return mean

    @property
    def shown(self) -> int:
        """Return the response's column to speak of, where there is one output."""
        return 0

    def outputs(self, n_responses: int) -> dict[str, int]:
        """Name the columns of a response that people read."""
        if len(set(self.names)) == n_responses:
            return {name: k for k, name in enumerate(self.names)}
        if n_responses == 1:
            return {"": 0}
        return {f"Target {k}": k for k in range(n_responses)}

    def predictions(self, response: np.ndarray) -> np.ndarray:
        """Return what a person is told of each row, with a column for each output."""
        return response[:, list(self.outputs(response.shape[1]).values())]

    def name_prediction(self) -> tuple[str, bool]:
        """Say what that is, and whether it is a chance."""
        return self.response_name.lower(), self.labels() is not None

    def residuals(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return observed less expected, and the expected's slope in the response."""
        return self.extreme_responses(y)[0] - response, np.ones_like(response)

    def forecasts(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> Forecasts:
        """Set each prediction beside what came."""
        came, (name, is_chance) = self.extreme_responses(y)[0], self.name_prediction()
        quantity = name if is_chance else "value"
        return Forecasts(response, came, weights, quantity, is_chance)

    def fit_mixture(
        self, responses: np.ndarray, y: np.ndarray, counts: np.ndarray, loss: Loss
    ) -> np.ndarray:
        """Return weights for the paths' responses, once for each row of `counts`."""
        raise NotImplementedError

    # Scores

    def scores(self, loss: Loss) -> dict[str, Score]:
        """Return, by name, the scores that need no scorer."""
        raise NotImplementedError

    def get_scorer(self, scoring: Any) -> Any:
        """Return the scorer of this name; a callable is its own."""
        if scoring in ("sensitivity", "specificity", "ppv", "npv", "net_benefit"):
            raise ValueError(
                f"scoring={scoring!r} serves only a classifier of two classes. For "
                "survival there are 'ppv', 'npv' and 'net_benefit' by a time."
            )
        return get_scorer(scoring)

    def subject(self) -> str:
        """Name what is predicted, as far as that is known."""
        return ", ".join(self.names)

    def describe_subject(self) -> str:
        """Say in a sentence what is predicted."""
        return f"It predicts {self.subject() or 'y'}."

    def describe_targets(self, y: np.ndarray) -> str:
        """Say in a sentence what the rows' targets are like."""
        spreads = zip(*np.atleast_1d(y.mean(axis=0), y.std(axis=0)), strict=True)
        each = (f"{mean:,.5g} (standard deviation {s:,.5g})" for mean, s in spreads)
        name = self.subject() or "y"
        return f"Over the {len(y):,} rows, {name} has a mean of {', '.join(each)}."

    def describe_model(self) -> list[str]:
        """Say what the fit chose that is particular to this task."""
        return []

    def describe_method(self) -> str:
        """Return such sentences for a paper's methods, each followed by a space."""
        return ""

    def usual_scorings(self) -> list[str]:
        """Name the scores that a summary gives."""
        raise NotImplementedError

    def extreme_responses(self, y: np.ndarray) -> list[np.ndarray]:
        """Return the response that is all right and, if there is one, all wrong."""
        raise NotImplementedError

    def scarce_rows(self, y: np.ndarray) -> np.ndarray:
        """Tell which rows a score of the predictions' order rests on."""
        return np.ones(len(y), bool)

    def name_scarce_rows(self, y: np.ndarray) -> str:
        """Say what those rows are, after their number."""
        return "rows" if self.scarce_rows(y).all() else "events"

    def is_alone(self, y: np.ndarray) -> np.ndarray:
        """Tell which rows no model could get right without having seen them."""
        return np.zeros(len(y), bool)

    def add_misses(
        self,
        sample: Predictions,
        losses: np.ndarray,
        units: np.ndarray,
        n_misses: int,
        rng: np.random.RandomState,
    ) -> tuple[Predictions, np.ndarray]:
        """Add copies of the unit with the highest weighted `losses`.

        Return the entries, and their counts with a row for each try.
        """
        is_worst = units == np.bincount(units, losses).argmax()
        return sample, 1 + n_misses * is_worst[None]


# The pull towards equal weights, as so many rows' worth of evidence.
_PULL_FOR_NUMBERS, _PULL_FOR_CLASSES = 30.0, 2.0
_EM_STEPS = 100
_LEAST_CHANCE = 1e-9  # a vote gives 0


def least_squares_weights(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Minimize the summed squares, in units of the best path's MSE, plus the pull."""
    n_paths = len(errors)
    errors = (errors * np.sqrt(counts)[:, None]).reshape(n_paths, -1)
    sizes = np.linalg.norm(errors, axis=1)
    if not sizes.all():
        return (sizes == 0) / np.sum(sizes == 0)
    # With weights that sum to 1, the pull is a multiple of their squares. The least
    # of any such form is the direction of a non-negative least-squares solution.
    design = np.vstack(
        (
            errors.T / sizes.min(),
            np.sqrt(_PULL_FOR_NUMBERS / counts.sum()) * np.eye(n_paths),
            np.ones(n_paths),
        )
    )
    scale = np.linalg.norm(design, axis=0)
    weights = nnls(design / scale, np.arange(len(design)) == len(design) - 1)[0] / scale
    return weights / weights.sum()


def likeliest_weights(chances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Fit a mixture by EM, with the pull as a Dirichlet prior; a row for each fit."""
    chances, n_paths = np.maximum(chances, _LEAST_CHANCE), len(chances)
    weights = np.full((len(counts), n_paths), 1 / n_paths)
    totals = counts.sum(axis=1, keepdims=True) + _PULL_FOR_CLASSES
    for _ in range(_EM_STEPS):
        credit = weights * ((counts / (weights @ chances)) @ chances.T)
        weights = (credit + _PULL_FOR_CLASSES / n_paths) / totals
    return weights
