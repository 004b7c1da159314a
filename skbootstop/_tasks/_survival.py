"""Targets that are a time to an event, or to the end of follow-up.

Given the baseline cumulative hazard H0, Cox's likelihood is Poisson: the count is the
event flag, and its mean is ``H0(t) exp(f)``. So the learners are taught a regression.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.stats import rankdata
from sklearn.metrics import make_scorer

from .._utils.notices import notify
from .._utils.numbers import reciprocal, weighted_quantile
from .._utils.rows import check_weights
from .._utils.typing import Learner, Params, TableLike
from ..exceptions import FewRowsWarning
from ..resampling import StratifiedBootstrap
from ._censoring import (
    RiskSets,
    StepFunction,
    breslow,
    concordance,
    cox_slope,
    kaplan_meier,
    log_excess,
    negated_brier_score,
    partial_likelihood,
    relative_hazard,
    risks_by,
    uno_concordance,
)
from ._losses import LEAST_PROBABILITY, Loss
from ._outcomes import has_durations, read_outcomes
from ._regression import Regression
from ._scores import Forecasts, QuickScore, Score, calibration_scores
from ._task import Task

_FEW_EVENTS = 10
# The Brier score runs from 0 to this quantile of follow-up. Later, few rows are left.
_LAST_HORIZON, _N_HORIZONS = 0.9, 50
# The pull of the paths' shares towards equal, and of their sum towards 1, in events.
_PULL_ON_SHARES, _PULL_ON_SUM = 8.0, 1.0


@dataclass(frozen=True, eq=False)
class HazardDeviance(Loss):
    """The Poisson deviance of the event flag, from a log hazard and its baseline."""

    name = "Mean hazard deviance"
    baseline: StepFunction

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.column_stack([y["event"], y["time"]])

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.zeros(1)

    def for_constant(self, y: np.ndarray, weights: np.ndarray) -> Self:
        curve = kaplan_meier(y, weights)
        hazard = -np.log(np.maximum(curve.y, LEAST_PROBABILITY))
        return replace(self, baseline=StepFunction(curve.x, hazard, 0.0))

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        event, exposure, own = self._split(targets)
        risk = response[..., 0]
        return 2 * (exposure * relative_hazard(risk) - event * risk - own)

    def no_information(
        self, response: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> float:
        event, exposure, own = np.array(self._split(targets)) @ shares
        risk = response[:, 0]
        return float(
            2 * shares @ (exposure * relative_hazard(risk) - event * risk - own)
        )

    def _split(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the flags, the exposures, and the term that no response changes."""
        (event, time), steps = targets.T, self.baseline.y
        # A new row's event may come before any that the baseline knows.
        first = steps[np.argmax(steps > 0)] or 1.0
        exposure = np.maximum(self.baseline(time), event * first)
        return event, exposure, event * (1 + np.log(np.where(event, exposure, 1)))


@dataclass(frozen=True, eq=False)
class Survival(Task):
    """A response is the log of the relative hazard."""

    estimator_type, default_scoring = "regressor", "concordance"
    default_plan = StratifiedBootstrap
    response_name = "Log hazard"
    sets_own_calibration = True
    ordinary_loss = np.inf  # an event that comes early or late is no wrong value
    baseline: StepFunction  # Nelson and Aalen's to train by, and then Breslow's
    horizons: np.ndarray  # the times of the Brier score
    # The Nelson-Aalen baseline flattens strong effects, which this stretches again.
    factor: float = 1.0
    has_durations: bool = False  # whether y gave its times so, and not as numbers

    @staticmethod
    def read_targets(y: Any) -> np.ndarray:
        return read_outcomes(y)

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        if not (n_events := int(y["event"].sum())):
            raise ValueError(
                "y holds no events, among the rows of positive sample_weight, so there "
                "is no hazard to learn. Check the flag: True or 1 means that the event "
                "was seen."
            )
        if n_events < _FEW_EVENTS:
            notify(
                FewRowsWarning(
                    f"y holds only {n_events} event{'s' * (n_events > 1)}. A survival "
                    "model learns from events, not rows, so its risks, curves and "
                    "scores are mostly chance. Check that True or 1 means the event; "
                    "if it does, collect more events, or report a Kaplan-Meier curve."
                )
            )
        times, shares = y["time"][None], weights / weights.sum()
        (last,) = weighted_quantile(times, shares, _LAST_HORIZON)
        return cls(breslow(y, shares), np.linspace(0, last, _N_HORIZONS))

    def named(self, y: Any) -> Self:
        return replace(super().named(y), has_durations=has_durations(y))

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y["event"].astype(int)

    @property
    def working_task(self) -> Task:
        return Regression()

    def check_objective(self, objective: object, has_scorer: bool) -> None:
        if isinstance(objective, str) and "poisson" not in objective.lower():
            raise ValueError(
                "A survival model needs a base with a Poisson loss, but this one has "
                f"{objective!r}. Set loss='poisson'; for LightGBM, "
                "objective='poisson'; for XGBoost, objective='count:poisson'."
            )

    def working_targets(
        self, y: np.ndarray, weights: np.ndarray, params: Params
    ) -> tuple[np.ndarray, Params]:
        exposure = self.baseline(y["time"])
        # A Pipeline's learner may have been given weights under its step's name.
        named = {
            name: exposure * np.asarray(value)
            for name, value in params.items()
            if name.endswith("__sample_weight")
        }
        params = params | (named or {"sample_weight": exposure * weights})
        return y["event"] * reciprocal(exposure), params

    def from_working(self, response: np.ndarray) -> np.ndarray:
        if (response < 0).any():
            raise ValueError(
                "The base predicts a negative hazard. A survival model needs a base "
                "with a Poisson loss, whose predictions are positive."
            )
        # A member whose groups hold no event predicts zero, and knows of no effect.
        return self.factor * np.log(np.where(response == 0, 1, response))

    def default_loss(self, has_probabilities: bool = True) -> Loss:
        return HazardDeviance(self.baseline)

    def stopping_loss(self, of_learner: Loss) -> Loss:
        return self.default_loss()

    def ask(self, estimator: Learner, X: TableLike, needs: str) -> np.ndarray:
        if needs == "values":
            raise ValueError(
                f"The predictions of {type(estimator).__name__} are taken only as an "
                "order of risk. Compare by 'concordance' or 'uno_concordance'."
            )
        return super().ask(estimator, X, needs)

    def forecasts(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray, time: Any
    ) -> Forecasts:
        return risks_by(time, self.baseline, response, y, weights)

    def level(self, mean: np.ndarray, rows: list, responses: list) -> np.ndarray:
        """Fit each member's level by least squares, and make them all equal.

        It leans against the rows that the member missed, which would rank noise worse
        than chance.
        """
        tests = np.array([np.bincount(own, None, len(mean)) for own in rows], float)
        shares = tests * reciprocal(tests.sum(axis=0))
        pairs = zip(rows, responses, strict=True)
        excess = np.array([(each - mean[own]).sum(axis=0) for own, each in pairs])
        overlap = np.diag(tests.sum(axis=1)) - shares @ tests.T
        return mean - shares.T @ np.linalg.lstsq(overlap, excess, rcond=1e-9)[0]

    def fit_mixture(
        self, responses: np.ndarray, y: np.ndarray, counts: np.ndarray, loss: Loss
    ) -> np.ndarray:
        """Maximize the partial likelihood. The weights need not sum to 1."""
        risks, sets, n_paths = responses[..., 0], RiskSets(y["time"]), len(responses)

        # The fits share nothing, and one search for them all costs about one.
        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            weights = np.exp(logs).reshape(len(counts), n_paths)
            sums = weights.sum(axis=1, keepdims=True)
            fit, slopes = partial_likelihood(weights @ risks, y["event"], counts, sets)
            # A Dirichlet prior on the shares, and a gamma prior on their sum.
            pull = -_PULL_ON_SHARES * np.log(weights / sums).mean(axis=1).sum()
            pull += _PULL_ON_SUM * (sums - np.log(sums)).sum()
            rise = _PULL_ON_SUM + (_PULL_ON_SHARES - _PULL_ON_SUM) / sums
            gradient = weights * (rise - slopes @ risks.T) - _PULL_ON_SHARES / n_paths
            return pull - fit, gradient.ravel()

        start = np.full(len(counts) * n_paths, -np.log(n_paths))
        found = minimize(cost, start, jac=True, bounds=Bounds(-20, 10), tol=1e-9)
        weights = np.exp(found.x).reshape(len(counts), n_paths)
        # One sum for all fits: rows that they scaled differently would rank badly.
        sums = weights.sum(axis=1, keepdims=True)
        return weights * sums.mean() / sums

    def fit_factor(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> float:
        """Return the weight of a path that stands alone."""
        counts = weights / weights.max()
        counts *= counts.sum() / np.square(counts).sum()  # the rows that they are worth
        loss = self.default_loss()
        return self.fit_mixture(response[None], y, counts[None], loss).item()

    def scores(self, loss: Loss) -> dict[str, Score]:
        assert isinstance(loss, HazardDeviance)
        brier = partial(negated_brier_score, loss.baseline, self.horizons)
        return {
            "concordance": Score("Concordance", concordance, needs="order"),
            "uno_concordance": Score("Uno concordance", uno_concordance, needs="order"),
            "neg_integrated_brier_score": Score("Integrated Brier score", brier, True),
        } | calibration_scores(cox_slope, partial(log_excess, self.baseline))

    def get_scorer(self, scoring: Any) -> Any:
        if not isinstance(scoring, str):
            return scoring
        loss = self.default_loss()
        if scoring not in (scores := self.scores(loss)):
            raise ValueError(
                f"scoring={scoring!r} does not serve a censored outcome. Use 'loss', "
                f"a callable, or one of {list(scores)}."
            )
        return make_scorer(_Metric(scoring, scores[scoring].compute, loss))

    def subject(self) -> str:
        return ""  # y's names are those of a time and a flag

    def describe_subject(self) -> str:
        names = " and ".join(map(repr, self.names)) or "y"
        return f"It predicts the hazard of the event in {names}."

    def describe_targets(self, y: np.ndarray) -> str:
        return f"Of the {len(y):,} rows, {y['event'].sum():,} have an event."

    def usual_scorings(self) -> list[str]:
        return ["concordance", "neg_integrated_brier_score"]

    def extreme_responses(self, y: np.ndarray) -> list[np.ndarray]:
        turns = 2 * rankdata(y["time"]) - y["event"]
        wrong = (turns / len(y) - 1)[:, None]
        return [-wrong, wrong]

    def scarce_rows(self, y: np.ndarray) -> np.ndarray:
        return y["event"]

    def residuals(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        baseline = breslow(y, weights, response[:, 0])
        expected = baseline(y["time"])[:, None] * relative_hazard(response)
        return y["event"][:, None] - expected, expected


class _Metric:
    """A quick score for ``make_scorer``, which would print a partial at every call."""

    def __init__(self, name: str, score: QuickScore, loss: Loss) -> None:
        self.__name__, self._score, self._loss = name, score, loss

    def __call__(self, y: Any, risks: np.ndarray, sample_weight: Any = None) -> float:
        targets = self._loss.encode(read_outcomes(y))
        weights = check_weights(sample_weight, len(targets))
        return float(self._score(risks[:, None], targets, weights[None])[0])
