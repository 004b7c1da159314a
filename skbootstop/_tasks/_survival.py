"""Targets that are a time to an event, or to the end of follow-up.

Given the baseline cumulative hazard H0, Cox's likelihood is Poisson: the count is the
event flag, and its mean is ``H0(t) exp(f)``. So the learners get a regression.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.stats import rankdata
from sklearn.metrics import make_scorer

from .._utils.notices import notify
from .._utils.numbers import effective_counts, reciprocal, weighted_quantile
from .._utils.rows import check_weights
from .._utils.typing import Learner, Params, TableLike
from .._utils.validation import check_real
from ..exceptions import FewRowsWarning
from ..resampling import StratifiedBootstrap
from ._censoring import (
    RiskSets,
    StepFunction,
    breslow,
    concordance,
    cox_slope,
    log_excess,
    log_likelihood,
    relative_hazard,
    uno_concordance,
)
from ._curves import AVERAGE, ByTime, Hazards, Tabulated, negated_brier_score
from ._losses import Loss
from ._outcomes import (
    OUTCOME,
    OutcomeForm,
    cause_of_interest,
    has_durations,
    read_outcomes,
    read_times,
)
from ._regression import Regression
from ._scores import Forecasts, QuickScore, Score, calibration_scores
from ._task import Task

FEW_EVENTS = 10
# The Brier score runs from 0 to this quantile of follow-up. Later, few rows are left.
_LAST_HORIZON, _N_HORIZONS = 0.9, 50
_AT_A_THRESHOLD = {"net_benefit": "Net benefit", "ppv": "PPV", "npv": "NPV"}
_AT_A_TIME = "roc_auc", "neg_brier_score", *_AT_A_THRESHOLD
# The pull of the paths' shares towards equal, and of their sum towards 1, in events.
_PULL_ON_SHARES, _PULL_ON_SUM = 8.0, 1.0


def _deviance(risk: np.ndarray, event: Any, exposure: Any, own: Any) -> np.ndarray:
    return 2 * (exposure * relative_hazard(risk) - event * risk - own)


@dataclass(frozen=True, eq=False)
class HazardDeviance(Loss):
    """The Poisson deviance of the event flag, from a log hazard and its baseline."""

    name = "Mean hazard deviance"
    baseline: StepFunction
    curves: Hazards | Tabulated  # for the scores of risks, which get this loss

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.column_stack([y[name] for name in y.dtype.names or ()])

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.zeros(1)

    def for_constant(self, y: np.ndarray, weights: np.ndarray) -> Self:
        curves = Hazards.average(y, weights)
        baseline = StepFunction(curves.times, curves.steps[curves.cause].cumsum(), 0.0)
        return replace(self, baseline=baseline, curves=curves)

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return _deviance(response[..., 0], *self._split(targets))

    def no_information(
        self, response: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> float:
        means = np.array(self._split(targets)) @ shares
        return float(shares @ _deviance(response[:, 0], *means))

    def _split(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the flags, the exposures, and the term that no response changes."""
        (event, time), steps = targets.T[:2], self.baseline.y
        # A new row's event may come before any that the baseline knows.
        first = steps[np.argmax(steps > 0)] or 1.0
        exposure = np.maximum(self.baseline(time), event * first)
        return event, exposure, event * (1 + np.log(np.where(event, exposure, 1)))


@dataclass(frozen=True, eq=False)
class Survival(Task):
    """A response is the log of the relative hazard of the event, over all times.

    Further columns may hold that of a competing cause, or of one period.
    """

    estimator_type, default_scoring = "regressor", "concordance"
    default_plan = StratifiedBootstrap
    response_name = "Log hazard"
    sets_own_calibration = response_is_relative = True
    ordinary_loss = np.inf  # an event that comes early or late is no wrong value
    baseline: StepFunction  # Nelson and Aalen's to train by, and then Breslow's
    horizons: np.ndarray  # the times of the integrated Brier score
    hazards: Hazards
    # The Nelson-Aalen baseline flattens strong effects, which this stretches again.
    factor: float = 1.0
    has_durations: bool = False  # whether y gave its times so, and not as numbers
    cause: int | None = None  # the code of interest, if others compete with it
    form: OutcomeForm | None = None
    time: float | None = None  # of the scores that speak of one time
    threshold: float = 0.5  # the risk by then above which a row is treated

    @staticmethod
    def read_targets(y: Any) -> np.ndarray:
        return read_outcomes(y)

    def read_more_targets(self, y: Any) -> np.ndarray:
        status = self.form and self.form.names[self.form.flag]
        return read_outcomes(y, self.cause, status)

    def as_given(self, y: np.ndarray) -> Any:
        return self.form.restore(y, self.has_durations) if self.form else y

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        if not (n_events := int(y["event"].sum())):
            raise ValueError(
                "y holds no events, among the rows of positive sample_weight, so there "
                "is no hazard to learn. Check the flag: True or 1 means that the event "
                "was seen. With competing risks, check event_of_interest."
            )
        if n_events < FEW_EVENTS:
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
        hazards = Hazards.average(y, shares)
        columns = np.where(hazards.codes == hazards.codes[hazards.cause], 0, AVERAGE)
        hazards = replace(hazards, columns=columns[:, None])
        hazards = hazards.fitted(np.zeros((len(y), 1)), y, shares)
        horizons = np.linspace(0, last, _N_HORIZONS)
        return cls(breslow(y, shares), horizons, hazards, cause=cause_of_interest(y))

    def named(self, y: Any) -> Self:
        form = OutcomeForm.of(y, self.cause)
        return replace(super().named(y), has_durations=has_durations(y), form=form)

    def focused(self, pos_label: Any, threshold: float | None = None) -> Self:
        task = super().focused(pos_label)
        if threshold is None:
            return task
        threshold = check_real(threshold, "threshold", minimum=0, maximum=1)
        return replace(task, threshold=threshold)

    def for_decisions(self, y: np.ndarray) -> Self:
        last = min(self.baseline.x[-1], y["time"].max())
        # Late in a cohort's follow-up, few of its rows are left.
        usual = min(np.median(self.baseline.x), np.quantile(y["time"], _LAST_HORIZON))
        if (time := self.time or min(float(f"{usual:.2g}"), last)) > last:
            raise ValueError(
                f"time must be no later than these rows' follow-up, which ends at "
                f"{last:g}; got {time:g}."
            )
        return replace(self, time=time)

    def at(self, time: Any) -> Self:
        if time is None:
            return self
        read, last = read_times(time, self.has_durations), self.baseline.x[-1]
        if read.ndim or not 0 < read <= last:
            raise ValueError(
                "time must be one time above 0, and no later than the follow-up of the "
                f"training rows, which ends at {last:g}; got {time}."
            )
        return replace(self, time=float(read))

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y["event" if self.cause is None else "cause"].astype(int)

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
        return HazardDeviance(self.baseline, self.hazards)

    def stopping_loss(self, of_learner: Loss) -> Loss:
        return self.default_loss()

    def fit_rival(
        self, rival: Learner, X: TableLike, y: np.ndarray, params: Params
    ) -> Any:
        y = y[["event", "time"]].astype(OUTCOME)
        rival.fit(X, y, **params)
        # Some predict a risk and some a time, and only their own rows tell which.
        order = self.as_response(rival.predict(X), None)
        targets = self.default_loss().encode(y)
        (share,) = concordance(order, targets, np.ones((1, len(y))))
        return _Rival(rival, -1 if share < 0.5 else 1)

    def ask(self, estimator: Any, X: TableLike, needs: str) -> np.ndarray:
        if needs == "own":
            return np.asarray(estimator._fit.respond(estimator._read_new(X)))
        if needs in ("order", "labels"):
            return super().ask(estimator, X, needs)
        rival = estimator.inner
        has_curves = self.cause is None and hasattr(rival, "predict_survival_function")
        if needs == "curves" and has_curves:
            return self._tabulated().respond(rival.predict_survival_function(X))
        raise ValueError(
            f"The predictions of {type(rival).__name__} are taken only as an order of "
            "risk. Compare by 'concordance', 'uno_concordance' or 'roc_auc'. A Brier "
            "score needs predict_survival_function, and no competing risks."
        )

    def rival_loss(self, loss: Loss, needs: str) -> Loss:
        if needs != "curves":
            return loss
        return HazardDeviance(self.baseline, self._tabulated())

    def _tabulated(self) -> Tabulated:
        return Tabulated(np.union1d(self.horizons, self.time or 0))

    def predict(self, response: np.ndarray) -> np.ndarray:
        return response[:, 0]

    def outputs(self, n_responses: int) -> dict[str, int]:
        return {"": 0}

    def predictions(self, response: np.ndarray) -> np.ndarray:
        if self.time is None:
            return response[:, :1]
        return self.hazards.risks(response, np.array([self.time]))

    def name_prediction(self) -> tuple[str, bool]:
        if self.time is None:
            return "log hazard", False
        return f"risk by time {self.time:g}", True

    def forecasts(
        self, response: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> Forecasts:
        task = self.for_decisions(y)
        by_time = ByTime(self.hazards, task.time or 0, self.threshold)
        came, weights = by_time.fates(self.default_loss().encode(y), weights)
        risks = by_time.risks(response)
        return Forecasts(risks, 1.0 * came[:, None], weights, *task.name_prediction())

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
        """Maximize the likelihood. The weights need not sum to 1."""
        risks, sets, n_paths = responses[..., 0], RiskSets(y["time"]), len(responses)

        # The fits share nothing, and one search for them all costs about one.
        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            weights = np.exp(logs).reshape(len(counts), n_paths)
            sums = weights.sum(axis=1, keepdims=True)
            fit, slopes = log_likelihood(weights @ risks, y["event"], counts, sets)
            # A Dirichlet prior on the shares, and a gamma prior on their sum.
            pull = -_PULL_ON_SHARES * np.log(weights / sums).mean(axis=1).sum()
            pull += _PULL_ON_SUM * (sums - np.log(sums)).sum()
            rise = _PULL_ON_SUM + (_PULL_ON_SHARES - _PULL_ON_SUM) / sums
            gradient = weights * (rise - slopes @ risks.T) - _PULL_ON_SHARES / n_paths
            return pull - fit.sum(), gradient.ravel()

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
        counts, loss = effective_counts(weights), self.default_loss()
        return self.fit_mixture(response[None], y, counts[None], loss).item()

    def scores(self, loss: Loss) -> dict[str, Score]:
        assert isinstance(loss, HazardDeviance)
        brier = partial(negated_brier_score, loss.curves)
        of_risks = partial(Score, is_error=True, needs="curves")
        scores = {
            "concordance": Score("Concordance", concordance, needs="order"),
            "uno_concordance": Score("Uno concordance", uno_concordance, needs="order"),
            "neg_integrated_brier_score": of_risks(
                "Integrated Brier score", partial(brier, self.horizons)
            ),
        }
        if time := self.time:
            judge, when = ByTime(loss.curves, time, self.threshold), f"by time {time:g}"
            scores["roc_auc"] = Score(f"AUC {when}", judge.auc, needs="order")
            scores["neg_brier_score"] = of_risks(
                f"Brier score at time {time:g}", partial(brier, np.array([time]))
            )
            for name, words in _AT_A_THRESHOLD.items():
                rate = partial(judge.decided, name)
                scores[name] = Score(f"{words} {when}", rate, needs="curves")
        intercept = partial(log_excess, self.baseline)
        return scores | calibration_scores(cox_slope, intercept)

    def get_scorer(self, scoring: Any) -> Any:
        if not isinstance(scoring, str):
            return scoring
        if scoring not in (scores := self.scores(self.default_loss())):
            if scoring in _AT_A_TIME:
                raise ValueError(
                    f"For a censored outcome, scoring={scoring!r} speaks of one time. "
                    "Pass time= to a function of skbootstop.inspection."
                )
            raise ValueError(
                f"scoring={scoring!r} does not serve a censored outcome. Use 'loss', "
                f"a callable, or one of {list(scores)}."
            )
        return make_scorer(_Metric(scoring, scores[scoring].compute, self))

    def subject(self) -> str:
        return ""  # y's names are those of a time and a flag

    def describe_subject(self) -> str:
        names = " and ".join(map(repr, self.names)) or "y"
        event = "the event" if self.cause is None else f"event {self.cause}"
        return f"It predicts the hazard of {event} in {names}."

    def describe_targets(self, y: np.ndarray) -> str:
        text = f"Of the {len(y):,} rows, {y['event'].sum():,} have "
        if self.cause is None:
            return f"{text}an event."
        n_others = np.count_nonzero(y["cause"]) - y["event"].sum()
        return f"{text}event {self.cause}, and {n_others:,} a competing one."

    def describe_model(self) -> list[str]:
        lines, hazards = [], self.hazards
        for code, columns in zip(hazards.codes, hazards.columns, strict=True):
            found = "hazard ratios are constant: the out-of-bag rows show no change"
            if np.ptp(columns):
                cuts = " and ".join(f"{cut:.3g}" for cut in hazards.cuts)
                found = f"hazard ratios change over time, in periods that end at {cuts}"
            elif columns[0] == AVERAGE:
                found = "hazard is the average one, whatever the inputs"
            whose = "The" if self.cause is None else f"For event {code}, the"
            lines.append(f"{whose} {found}.")
        return lines

    def describe_method(self) -> str:
        text = (
            "Times are censored on the right, and censoring is taken to be independent "
            "of the risk. The Brier score and the calibration curve weigh rows by the "
            "inverse of Kaplan and Meier's chance of being followed. The learners "
            "model the log hazard by a Poisson likelihood, with tied times as grouped. "
        )
        if self.cause is not None:
            text += (
                "Each competing cause has its own hazard, and Aalen and Johansen's "
                "formula gives the cumulative incidence. "
            )
        return text + " ".join([*self.describe_model(), ""])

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
        risk = response[:, 0]
        slopes = log_likelihood(risk, y["event"], weights, RiskSets(y["time"]))[1]
        expected = breslow(y, weights, risk)(y["time"]) * relative_hazard(risk)
        return (slopes * reciprocal(weights))[:, None], expected[:, None]


class _Rival(NamedTuple):
    """Another estimator, whose predictions are made to rise with the risk."""

    inner: Learner
    sign: int

    def predict(self, X: TableLike) -> np.ndarray:
        return self.sign * np.asarray(self.inner.predict(X))


class _Metric:
    """A quick score for ``make_scorer``, which would print a partial at every call."""

    def __init__(self, name: str, score: QuickScore, task: Task) -> None:
        self.__name__, self._score, self._task = name, score, task

    def __call__(self, y: Any, risks: np.ndarray, sample_weight: Any = None) -> float:
        targets = self._task.default_loss().encode(self._task.read_more_targets(y))
        weights = check_weights(sample_weight, len(targets))
        return float(self._score(risks[:, None], targets, weights[None])[0])
