"""The scores that a summary or a report leads with, named and signed for people."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._oob._evaluation import Evaluation, Scored, evaluate_record
from .._oob._record import OutOfBag
from .._oob._scorers import Scoring

_QUANTILES = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class Headline:
    """One score of a fit. An error is shown as it is, and not negated."""

    name: str
    scoring: Scoring
    evaluation: Evaluation  # out of bag
    constant: float  # the score of a model that ignores X, as it is shown
    is_error: bool

    def show(self, found: Evaluation) -> tuple[float, float, float]:
        """Return a score of this kind and its bounds, as they are shown."""
        if self.is_error:
            return -found.score, -found.high, -found.low
        return found.score, found.low, found.high


def headline_scores(record: OutOfBag, stopped_by: Scoring) -> list[Headline]:
    """Return the score that chose the stop, then the task's usual ones, if defined."""
    task = record.task
    names: dict[Any, str] = {v: k for k, v in task.summary_scorings().items()}
    scorings: list[Scoring] = list(names)
    usual_losses = [type(task.default_loss(each)) for each in (True, False)]
    if stopped_by != "loss" or type(record.loss) not in usual_losses:
        scorings = [stopped_by, *(each for each in scorings if each != stopped_by)]
    names["loss"], headlines = record.loss.name, []
    for scoring in scorings:
        try:
            found = evaluate_record(record, scoring)
            constant = _best_constant(record, scoring)
        except Exception as error:
            # A user's scorer may fail in any way without X, or without a real member.
            if isinstance(scoring, str) and not isinstance(error, ValueError):
                raise
            continue
        name = names.get(scoring) if isinstance(scoring, str) else None
        is_error = bool(re.search("^'(neg_|loss)|_is_better=False", repr(scoring)))
        # Only an error has the target's units, which may be tiny.
        constant = -constant if is_error else round(constant, 12)
        name = name or name_scoring(scoring)
        headlines.append(Headline(name, scoring, found, constant, is_error))
    return headlines


def name_scoring(scoring: Scoring) -> str:
    """Turn a scorer's name, or what ``make_scorer`` was given, into words."""
    text = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "")
    settings = ""
    if made := re.fullmatch(r"make_scorer\((\w+)(.*)\)", repr(scoring)):
        plumbing = r", (greater_is_better=\w+|response_method=('\w+'|\(.*?\)))"
        text, settings = made[1], re.sub(plumbing, "", made[2]).removeprefix(", ")
    words = text.removeprefix("neg_").replace("_", " ").strip().capitalize()
    words = words if words[:1].isalpha() else "The given scorer"
    return f"{words} ({settings})" if settings else words


def _best_constant(record: OutOfBag, scoring: Scoring) -> float:
    assert record.y is not None
    tested = np.flatnonzero(record.counts())
    y, weights = record.y[tested], record.weights[tested]
    constants = [record.loss.constant(y, weights)]
    if (
        record.task.has_residuals
        and scoring not in record.task.summary_scorings().values()
    ):
        # The mean is a poor constant for a score that aims at a quantile.
        constants += list(np.quantile(record.loss.encode(y), _QUANTILES, axis=0))
    scores, loss = [], record.loss.for_constant(y, weights)
    for constant in constants:
        responses = [np.tile(constant, (len(tested), 1))]
        alike = replace(record, rows=[tested], responses=responses, loss=loss)
        scored = Scored(alike, scoring)
        with suppress(ValueError):  # as a deviance refuses a prediction of zero
            scores.append(scored.scorer(scored.sample))
    return float(np.fmax.reduce(scores, initial=np.nan))
