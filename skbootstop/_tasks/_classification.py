"""Targets that are labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import softmax
from sklearn import metrics

from .._utils.notices import silenced
from .._utils.rows import check_labels
from .._utils.typing import Learner, TableLike
from .._utils.validation import check_real
from ..resampling import StratifiedBootstrap
from ._losses import ErrorRate, LogLoss, Loss
from ._outcomes import refuse_outcomes
from ._scores import (
    Predictions,
    Score,
    Share,
    calibration_scores,
    logistic_intercept,
    logistic_slope,
    negated_mean,
    net_benefit,
    ratio,
    roc_auc,
    roc_auc_ovr,
)
from ._task import Task, likeliest_weights

_N_MISS_DRAWS = 15
# y is an amount if it has this many labels, and more than this share of its rows, of
# which this share occur once.
_MANY_LABELS, _LABELS_PER_ROW, _LONE_SHARE = 30, 0.2, 0.25
# The scores that depend on which of two classes is positive.
_OF_ONE_CLASS = {
    "sensitivity": metrics.recall_score,
    "specificity": metrics.recall_score,
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "ppv": metrics.precision_score,
    "npv": metrics.precision_score,
    "net_benefit": None,
    "f1": metrics.f1_score,
    "jaccard": metrics.jaccard_score,
    "average_precision": metrics.average_precision_score,
}


def _negated_brier(
    response: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return -ratio(weights @ np.square(response[:, 1] - targets), weights.sum(axis=1))


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """A response has a probability, or a share of the votes, for each class."""

    estimator_type, default_scoring = "classifier", "accuracy"
    default_plan, response_name = StratifiedBootstrap, "Probability"
    # A few mistakes set the stop of every good classifier, and rightly so. They are
    # suspect only if the members give some label less than this chance.
    ordinary_loss = -np.log(0.001)
    classes: np.ndarray
    threshold: float | None = None  # on the second of two classes, if not one half
    declared: int | None = None  # the positive class, if an order or the user named it

    @staticmethod
    def read_targets(y: Any) -> np.ndarray:
        refuse_outcomes(y)
        with silenced():  # an amount gets our own words, and not scikit-learn's first
            labels = check_labels(y)
        return labels if describe_amount(labels) else check_labels(y)

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        if finding := describe_amount(y):
            raise ValueError(finding)
        if len(classes := np.unique(y)) < 2:
            raise ValueError(
                "y holds one class only, among the rows of positive sample_weight. A "
                "classifier needs two."
            )
        return cls(classes)

    def named(self, y: Any) -> Self:
        task, labels = super().named(y), self.classes.tolist()
        order = [label for label in _declared_order(y) if label in labels]
        if len(order) != 2 or self._find({"true", "yes"}) is not None:
            return task
        return replace(task, declared=labels.index(order[-1]))

    @property
    def positive(self) -> int | None:
        """Return the position of the positive one of two classes, if that is known."""
        if self.declared is not None:
            return self.declared
        return self._find({"true", "yes", "1", "1.0"})

    @property
    def shown(self) -> int:
        """Return the positive class, or else the second."""
        return 1 if self.positive is None else self.positive

    def _find(self, words: set[str]) -> int | None:
        found = [str(label).strip().lower() in words for label in self.classes]
        return found.index(True) if len(found) == 2 and sum(found) == 1 else None

    def focused(self, pos_label: Any, threshold: float | None = None) -> Self:
        if len(labels := self.classes.tolist()) != 2:
            return super().focused(pos_label, threshold)
        if pos_label is not None and pos_label not in labels:
            raise ValueError(f"pos_label must be one of {labels}; got {pos_label!r}.")
        task = self
        if pos_label is not None:
            task = replace(self, declared=labels.index(pos_label))
        if threshold is None:
            return task
        threshold = check_real(threshold, "threshold", minimum=0, maximum=1)
        # A probability that equals the threshold predicts the negative class.
        on_second = threshold if task.shown else np.nextafter(1 - threshold, -1)
        return task.with_threshold(on_second)

    def for_decisions(self, y: np.ndarray) -> Self:
        if len(self.classes) != 2:
            return super().for_decisions(y)
        return replace(self, declared=self.shown)

    def check_targets(self, y: np.ndarray, weights: np.ndarray, name: str) -> None:
        if new := set(y[weights > 0].tolist()) - set(self.classes.tolist()):
            raise ValueError(
                f"{name} holds classes that y lacks: {sorted(new, key=str)}. The fit "
                f"knows only {self.classes.tolist()}."
            )

    def default_loss(self, has_probabilities: bool = True) -> Loss:
        return (LogLoss if has_probabilities else ErrorRate)(self.classes)

    def labels(self) -> np.ndarray:
        return self.classes

    def labels_in(self, y: np.ndarray) -> np.ndarray:
        return np.unique(y)

    def absent_labels(self, y: np.ndarray) -> np.ndarray:
        return np.setdiff1d(self.classes, y)

    def with_threshold(self, threshold: float | None) -> Self:
        return replace(self, threshold=threshold)

    def respond(self, member: Learner, X: TableLike) -> np.ndarray:
        if hasattr(member, "predict_proba"):
            return self.as_response(member.predict_proba(X), member.classes_)
        return self.extreme_responses(member.predict(X))[0]  # a vote

    def ask(self, estimator: Learner, X: TableLike, needs: str) -> np.ndarray:
        if needs == "labels" and self.threshold is None:
            return self.extreme_responses(np.ravel(estimator.predict(X)))[0]
        if hasattr(estimator, "predict_proba"):
            return self.respond(estimator, X)
        if needs != "order" or not hasattr(estimator, "decision_function"):
            raise ValueError(
                f"The score needs probabilities, and {type(estimator).__name__} has no "
                "predict_proba. Choose a score of labels, such as 'accuracy', or wrap "
                "it in CalibratedClassifierCV."
            )
        # The inverse sine keeps far decisions apart, where the softmax rounds to 1.
        decisions = np.arcsinh(estimator.decision_function(X))
        if decisions.ndim == 1:
            decisions = np.column_stack([0 * decisions, decisions])
        return self.as_response(softmax(decisions, axis=1), estimator.classes_)

    def as_response(self, output: Any, known: Any) -> np.ndarray:
        matrix = super().as_response(output, known)
        if matrix.shape[1] == 1 and len(known) == 2:
            matrix = np.hstack([1 - matrix, matrix])
        if matrix.shape[1] != len(known):
            raise ValueError(
                f"The base gives {matrix.shape[1]} probability columns for "
                f"{len(known)} classes. It needs one output a class."
            )
        response = np.zeros((len(matrix), len(self.classes)))
        response[:, np.searchsorted(self.classes, known)] = matrix
        return response

    def predict(self, response: np.ndarray) -> np.ndarray:
        return self.classes[self._decide(response)]

    def _decide(self, response: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return response.argmax(axis=1)
        return (response[:, 1] > self.threshold).astype(np.intp)

    def outputs(self, n_responses: int) -> dict[str, int]:
        shown = [self.shown] if len(self.classes) == 2 else range(len(self.classes))
        return {str(self.classes[k]): k for k in shown}

    def fit_mixture(
        self, responses: np.ndarray, y: np.ndarray, counts: np.ndarray, loss: Loss
    ) -> np.ndarray:
        chances = responses[:, np.arange(len(y)), loss.encode(y)]
        return likeliest_weights(chances, counts)

    def scores(self, loss: Loss) -> dict[str, Score]:
        lines = (partial(f, self.shown) for f in (logistic_slope, logistic_intercept))
        scores = calibration_scores(*lines)
        log_loss = partial(negated_mean, LogLoss(self.classes))
        scores["neg_log_loss"] = Score("Log loss", log_loss, is_error=True)
        auc = roc_auc if len(self.classes) == 2 else roc_auc_ovr
        scores[auc.__name__] = Score("AUC", auc, needs="order")
        of_labels = partial(Score, needs="labels")
        rates = {"accuracy": Share(self._decide)}
        if len(self.classes) == 2:
            scores["neg_brier_score"] = Score("Brier score", _negated_brier, True)
        if (positive := self.positive) is not None:
            rates["sensitivity"] = rates["recall"] = Share(self._decide, positive)
            rates["specificity"] = Share(self._decide, 1 - positive)
            rates["precision"] = Share(self._decide, positive, by_prediction=True)
            for name, among in (("ppv", positive), ("npv", 1 - positive)):
                share = Share(self._decide, among, by_prediction=True)
                scores[name] = of_labels(name.upper(), share)
            scores["net_benefit"] = of_labels("Net benefit", self._net_benefit)
        return scores | {k: of_labels(k.capitalize(), v) for k, v in rates.items()}

    def _net_benefit(
        self, response: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        on_second = 0.5 if self.threshold is None else self.threshold
        threshold = round(on_second if self.shown else 1 - on_second, 14)
        is_flagged = self._decide(response) == self.shown
        return net_benefit(threshold, is_flagged, targets == self.shown, weights)

    def get_scorer(self, scoring: Any) -> Any:
        labels = self.classes.tolist()
        if scoring == "neg_brier_score" and len(labels) == 2:  # either class will do
            return metrics.make_scorer(
                metrics.brier_score_loss,
                response_method="predict_proba",
                greater_is_better=False,
                pos_label=labels[1],
            )
        is_of_one_class = isinstance(scoring, str) and scoring in _OF_ONE_CLASS
        if len(labels) > 2 or not is_of_one_class:
            return super().get_scorer(scoring)
        if self.positive is None:
            raise ValueError(
                f"scoring={scoring!r} depends on which of the classes {labels} is "
                "positive. Name it as pos_label, or fit on a flag, such as "
                f"y == {labels[1]!r}."
            )
        if scoring == "net_benefit":
            raise ValueError(
                "scoring='net_benefit' needs a threshold, and so serves only in the "
                "functions of skbootstop.inspection."
            )
        ranks = scoring == "average_precision"
        method = ("decision_function", "predict_proba") if ranks else "predict"
        metric = _OF_ONE_CLASS[scoring]
        label = labels[self.positive ^ (scoring in ("specificity", "npv"))]
        return metrics.make_scorer(metric, response_method=method, pos_label=label)

    def describe_subject(self) -> str:
        name = self.subject() or "y"
        if len(self.classes) > 2:
            return f"It predicts which of {len(self.classes):,} classes {name} is."
        risk, other = self.classes[[self.shown, 1 - self.shown]].tolist()
        return f"It predicts the chance that {name} is {risk!r}, and not {other!r}."

    def describe_targets(self, y: np.ndarray) -> str:
        each = (f"{label} ({np.sum(y == label):,})" for label in self.classes)
        return f"The {len(y):,} rows fall into the classes {', '.join(each)}."

    def usual_scorings(self) -> list[str]:
        auc = "roc_auc" if len(self.classes) == 2 else "roc_auc_ovr"
        return [auc, "neg_log_loss", "accuracy"]

    def scarce_rows(self, y: np.ndarray) -> np.ndarray:
        if len(self.classes) > 2:  # a mean over classes does not rest on one of them
            return super().scarce_rows(y)
        return y != self.classes[self._commoner(y)]

    def name_scarce_rows(self, y: np.ndarray) -> str:
        if len(self.classes) > 2:
            return "rows"
        return f"events (rows of class {self.classes[1 - self._commoner(y)]})"

    def _commoner(self, y: np.ndarray) -> int:
        return int(np.mean(y == self.classes[1]) > 0.5)

    def extreme_responses(self, y: np.ndarray) -> list[np.ndarray]:
        right = np.eye(len(self.classes))[np.searchsorted(self.classes, y)]
        return [right, np.roll(right, 1, axis=1)]

    def is_alone(self, y: np.ndarray) -> np.ndarray:
        codes = np.searchsorted(self.classes, y)
        return np.bincount(codes)[codes] == 1

    def add_misses(
        self,
        sample: Predictions,
        losses: np.ndarray,
        units: np.ndarray,
        n_misses: int,
        rng: np.random.RandomState,
    ) -> tuple[Predictions, np.ndarray]:
        """Add any units, with the model's second choice as their truth."""
        response, y = sample.response, sample.y
        is_first = self._decide(response)[:, None] == np.arange(len(self.classes))
        second = self.classes[np.where(is_first, -1, response).argmax(axis=1)]
        drawn = rng.randint(units.max() + 1, size=(_N_MISS_DRAWS, n_misses, 1))
        added = (drawn == units).sum(axis=1)
        counts = np.hstack([np.ones_like(added), added])
        twice = sample.take(np.tile(np.arange(len(y)), 2))
        return replace(twice, y=np.append(y, second)), counts


def describe_amount(y: np.ndarray) -> str:
    """Say so if labels look like the values of an amount; else return nothing."""
    counts = np.unique(y, return_counts=True)[1]
    is_many = len(counts) > max(_MANY_LABELS, _LABELS_PER_ROW * len(y))
    if not (is_many and np.mean(counts == 1) > _LONE_SHARE):
        return ""
    return (
        f"y has {len(counts):,} different values in {len(y):,} rows, many of them "
        "once, as an amount has. To predict an amount, use a regressor, such as "
        "BootstrapBlendRegressor. If they are classes, merge the rare ones."
    )


def _declared_order(y: Any) -> list[Any]:
    """Return the levels of an ordered category, and nothing for any other y."""
    if nw.dependencies.is_into_dataframe(y):
        y = next(nw.from_native(y, eager_only=True).iter_columns()).to_native()
    if not nw.dependencies.is_into_series(y):
        return list(y.categories) if getattr(y, "ordered", False) else []
    column = nw.from_native(y, series_only=True)
    is_ordered = nw.is_ordered_categorical(column)
    return column.cat.get_categories().to_list() if is_ordered else []
