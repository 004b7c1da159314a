"""How far a prediction would move in another study (Riley and Collins 2023)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._oob._evaluation import Estimate, Evaluation, Scored, fixed_unless_given
from .._oob._record import OutOfBag
from .._tasks._scores import Scoring
from .._utils.notices import hold_notices, silenced
from .._utils.numbers import reciprocal, student_quantile
from .._utils.rows import take_rows
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from .._utils.validation import check_integer, check_jobs
from ..resampling import BlockBootstrap
from ._compare import inner_ensemble, params_like, seeded
from ._evaluate import check_level, oob_evaluate
from ._fitted import Fitted, find_ensemble, pair_with_data

PATIENCE = 2  # the seconds before a progress bar shows
_LEAST_RISK = 1e-6
_MOST_STRETCH = 1.5  # the halves of a table of noise are level, whatever the model is


@dataclass(frozen=True, eq=False)
class Stability:
    """Each row's prediction, and its range had the study been repeated.

    Attributes
    ----------
    predicted : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The model's prediction or risk, with a column for each of several targets or of
        more than two classes.
    std : ndarray of the same shape
        Its standard deviation between independent studies of this size.
    low, high : ndarray of the same shape
        A range that would hold the predictions of most such studies. It is no interval
        for the outcome, and does not allow for errors that all studies would share.
    gain : Evaluation
        What the second half of the rows added to the score, with a 95% interval.
    quantity : str
        What is predicted, such as "probability".
    confidence_level : float
        That of the range.
    """

    predicted: np.ndarray
    std: np.ndarray
    low: np.ndarray
    high: np.ndarray
    gain: Evaluation
    quantity: str
    confidence_level: float


@borrows_docs(oob_evaluate)
def stability(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    X_new: TableLike | None = None,
    *,
    n_refits: int = 20,
    confidence_level: float = 0.9,
    scoring: Scoring | None = None,
    pos_label: Any = None,
    time: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Stability:
    """Refit the whole procedure, to tell whether there were enough rows.

    The rows, groups or blocks are cut at random into halves, and a clone is fitted on
    each. The halves are independent studies, so their differences give the spread. See
    :ref:`stability`.

    Parameters
    ----------
    %(model X y)s
    X_new : {array-like, sparse matrix, frame}, default=None
        The rows to predict. None is X.
    n_refits : int, default=20
        The number of fits, at least 4. They come in pairs, so an odd one is left out.
    confidence_level : float, default=0.9
        The share of studies that the range should hold.
    scoring : str or callable, default=None
        The score of ``gain``. None is what the model's ``score`` uses.
    %(pos_label)s
    time : float or duration, default=None
        For a survival model, speak of the risk of the event by this time. None speaks
        of the log hazard, as ``predict`` does.
    n_jobs : int, default=None
        The number of fits to run at once. It does not change the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the halves, and the model where it has no seed. None is the same as 0.

    Returns
    -------
    Stability
        It has ``predicted``, ``std``, ``low`` and ``high`` by row, and ``gain``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import stability
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    >>> bool(stability(model, X, y, n_refits=4).std.mean() < y.std() / 4)
    True
    """
    n_pairs = check_integer(n_refits, "n_refits", minimum=4) // 2
    level, rng = check_level(confidence_level), fixed_unless_given(random_state)
    check_jobs(n_jobs, 0)
    fitted = pair_with_data(model, X, y).focused(pos_label, None, time)
    record, X_new = fitted.record, X if X_new is None else X_new
    scored = Scored(record, scoring or fitted.default_scoring, X)
    if scored.score.needs == "curves" or scored.score.is_calibration:
        raise ValueError(
            f"The gain cannot be measured by scoring={scored.score.scoring!r}. Choose "
            "a score of the predictions' values, labels or order."
        )
    predicted = fitted.predict(X_new)
    study = _Study(X, y, X_new, record, time)
    with config_context(enable_metadata_routing=False):  # these calls are ours
        tasks = [
            delayed(_refit)(seeded(clone(model), rng), study, half)
            for _ in range(n_pairs)
            for half in _halves(record, rng)
        ]
        running = Parallel(n_jobs, return_as="generator")(tasks)
        refits = list(tqdm(running, "Refitting", len(tasks), False, delay=PATIENCE))
    pairs = [
        (first, second)
        for first, second in zip(refits[::2], refits[1::2], strict=True)
        if isinstance(first, _Refit) and isinstance(second, _Refit)
    ]
    if len(pairs) < max(n_pairs / 2, 2):
        cause = next(each for each in refits if isinstance(each, str))
        raise ValueError(
            "The rows are too few to repeat the study on halves of them, so take every "
            f"prediction as unstable. A fit on one half said: {cause}"
        )
    halves = np.array([[each.predicted for each in pair] for pair in pairs])
    stretch = _stretch(fitted, X, [each for pair in pairs for each in pair])
    std, reach = stretch * _spread(halves), student_quantile(len(pairs) + 1, level)
    low, high = predicted - reach * std, predicted + reach * std
    quantity, is_chance = record.task.name_prediction()
    if is_chance:  # a risk's range is lopsided, and that of its log odds is not
        ends = _LEAST_RISK, 1 - _LEAST_RISK
        odds = logit(predicted.clip(*ends))
        move = reach * stretch * _spread(logit(halves.clip(*ends)))
        low, high = expit(odds - move), expit(odds + move)
        low, high = np.minimum(low, predicted), np.maximum(high, predicted)
    elif record.task.has_residuals:
        low, high = record.task.bound(low), record.task.bound(high)
    arrays = np.array([predicted, std, low, high])
    predicted, std, low, high = arrays[..., 0] if arrays.shape[2] == 1 else arrays
    gain = _measure_gain(scored, pairs, rng)
    return Stability(predicted, std, low, high, gain, quantity, level)


class _Study(NamedTuple):
    X: Any
    y: Any
    X_new: Any
    record: OutOfBag
    time: Any


class _Refit(NamedTuple):
    rows: np.ndarray  # that it was fitted on
    response: np.ndarray  # to every row of X
    predicted: np.ndarray  # for X_new


def _halves(record: OutOfBag, rng: np.random.RandomState) -> list[np.ndarray]:
    """Cut the units in two. Strata would hide the luck of the outcome's own level."""
    rows = np.flatnonzero(record.weights)
    units = np.unique(record.units[rows], return_inverse=True)[1]
    is_first = (rng.permutation(units.max() + 1) % 2 == 0)[units]
    return [rows[is_first], rows[~is_first]]


def _refit(model: Learner, study: _Study, rows: np.ndarray) -> _Refit | str:
    """Fit a clone on some rows, or return why that fails."""
    record, inner = study.record, inner_ensemble(model)
    assert inner is not None
    plan = inner.resampling
    if isinstance(plan, BlockBootstrap) or not hasattr(plan, "split"):
        inner.resampling = None  # its rows are gone; whole blocks are drawn as groups
    params = {name: each[rows] for name, each in params_like(record, model).items()}
    with hold_notices(), silenced():
        try:
            model.fit(take_rows(study.X, rows), take_rows(study.y, rows), **params)
            own = find_ensemble(model)
            # It may lack a class, and the model's task makes room for that.
            place = partial(record.task.as_response, known=own.record.task.labels())
            response = new = place(own.respond(study.X))
            if study.time is not None:
                predicted = own.focused(None, None, study.time).predict(study.X_new)
            else:
                if study.X_new is not study.X:
                    new = place(own.respond(study.X_new))
                predicted = record.task.predictions(new)
        except ValueError as error:
            return str(error)
    if record.task.response_is_relative:  # so that it has the model's level
        tested = record.counts() > 0
        shift = (record.mean_response()[tested, 0] - response[tested, 0]).mean()
        response = response[:, :1] + shift
        predicted = predicted + shift * (study.time is None)
    return _Refit(rows, response, predicted)


def _spread(halves: np.ndarray) -> np.ndarray:
    """Two halves differ by twice a half's variance, and all rows have half of that."""
    return np.hypot.reduce(halves[:, 0] - halves[:, 1]) / np.sqrt(4 * len(halves))


def _stretch(fitted: Fitted, X: Any, refits: list[_Refit]) -> float:
    """Tell how much flatter the halves' fits are, which makes them too steady too."""
    mean = np.mean([each.response for each in refits], axis=0)
    with hold_notices():
        own = fitted.respond(X)[:, : mean.shape[1]]
    kept = fitted.record.weights > 0
    whole, halved = own[kept].std(axis=0), mean[kept].std(axis=0)
    return float(np.clip(whole * reciprocal(halved), 1, _MOST_STRETCH).mean())


def _measure_gain(
    scored: Scored, pairs: list[tuple[_Refit, _Refit]], rng: np.random.RandomState
) -> Evaluation:
    """Set the out-of-bag score against that of each half on the other."""
    counts, sample = scored.draw_counts(rng), scored.sample
    whole, crossed = scored.estimate(counts), []
    counts = np.vstack([np.ones_like(counts[0]), counts])
    for first, second in pairs:
        in_first = np.isin(np.arange(len(first.response)), first.rows)[:, None]
        response = np.where(in_first, second.response, first.response)[sample.rows]
        crossed.append(scored.redrawn(replace(sample, response=response), counts))
    halved = np.mean(crossed, axis=0)
    gain = float(whole.score - halved[0])
    estimate = Estimate(gain, whole.draws - halved[1:], whole.gains, whole.shortfall)
    return Evaluation(gain, *scored.bounds(estimate, 0.95), scored.n_rows)
