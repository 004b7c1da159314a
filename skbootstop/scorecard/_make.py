"""From a fitted model to its scorecard, and what the card costs against it."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context

from .._oob._evaluation import Rival, Scored, compare_records, fixed_unless_given
from .._oob._record import OutOfBag
from .._tables import read_cells
from .._tasks import Regression, Survival
from .._tasks._losses import PoissonDeviance
from .._tasks._outcomes import read_times
from .._tasks._scores import Scoring
from .._utils.notices import hold_notices
from .._utils.numbers import SEED_LIMIT, one_blas_thread, weighted_quantile
from .._utils.rows import is_frame
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from .._utils.validation import check_integer
from ..inspection import oob_evaluate
from ..inspection._compare import params_like, train_rival
from ..inspection._fitted import Fitted, as_columns, names_in, pair_with_data
from ..inspection._importance import encode_table
from ..paths import AdditivePathClassifier, AdditivePathRegressor
from ..paths._additive import read_constraints
from ._card import Scorecard
from ._format import CLASSES, FORMAT, NUMBER, SURVIVAL, Card
from ._pieces import (
    LEAST_ROWS,
    CardLearner,
    Column,
    Recipe,
    as_targets,
    choose_knots,
    round_to,
)
from ._terms import read_column

_KINDS = {"numbers": "number", "durations": "number", "dates": "date"}


@borrows_docs(oob_evaluate)
def make_scorecard(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    monotonic_cst: Any = None,
    max_columns: int | None = None,
    times: ArrayLike | None = None,
    scoring: Scoring | None = None,
    pos_label: Any = None,
    random_state: Seed = None,
) -> Scorecard:
    """Make a short additive model to publish, and tell what it costs against a model.

    It serves one number, two classes, and survival without competing risks. It follows
    the fit's resamples, groups and weights. See :ref:`scorecard`.

    Parameters
    ----------
    %(model X y)s
    monotonic_cst : dict or array-like of int, default=None
        By name, or for each column: 1 if the prediction or risk must not fall as the
        column rises, -1 if it must not rise, and 0 if it is free.
    max_columns : int, default=None
        The most columns to use. None keeps all that earn their place.
    times : array-like, default=None
        The horizons of a survival card. None is about the quartiles of the events.
    scoring : str or callable, default=None
        The score in which the card's cost is told. None is what the model's ``score``
        uses. Accuracy hides the cost of a rare class, so name "roc_auc" for that.
    %(pos_label)s
    random_state : int, RandomState instance or None, default=None
        Seeds the comparison. None is the same as 0.

    Returns
    -------
    Scorecard
        Print it, predict with it, or save it as a page or as JSON.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapBlendRegressor
    >>> from skbootstop.scorecard import make_scorecard
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = BootstrapBlendRegressor(random_state=0).fit(X, y)
    >>> make_scorecard(model, X, y, max_columns=2).columns
    ['bmi', 's5']
    """
    fitted, X = pair_with_data(model, X, y).focused(pos_label), as_columns(X)
    record, rng = fitted.record, fixed_unless_given(random_state)
    kind = _check_task(record, times)
    most = X.shape[1] if max_columns is None else max_columns
    most = check_integer(most, "max_columns", minimum=1)
    numbers, kept = np.arange(len(record.y))[:, None], record.weights > 0
    # The warnings would be about our own columns, or repeat those of the model's fit.
    with (
        hold_notices(),
        one_blas_thread(),
        config_context(enable_metadata_routing=False),
    ):
        columns = _read_columns(fitted, X, monotonic_cst)
        learner = CardLearner(_stop(fitted, columns, most))
        score = Scored(record, scoring or fitted.default_scoring, X).score
        if score.needs == "curves" or score.is_calibration:
            if scoring:
                raise ValueError(
                    f"A card's cost cannot be told in {scoring!r}. Name a score of the "
                    "predictions themselves, or for survival a concordance."
                )
            score = Scored(record, None).score
        rivals = train_rival(learner, fitted, numbers, y, [score.needs], rng)
        rival, seed = rivals[score.needs], rng.randint(SEED_LIMIT)
        cost = compare_records(record, rival, score.scoring, 0.95, seed, X)
        learner.fit(numbers[kept], record.y[kept], record.weights[kept])
    scores = {"name": score.name + ", negated" * score.is_error, "n_rows": cost.n_rows}
    for key, found in (("cost", cost), ("model", cost.model), ("card", cost.other)):
        figures = found.score, found.low, found.high
        scores[key] = [None if np.isnan(each) else float(each) for each in figures]
    card: Card = {
        "format": FORMAT,
        "task": kind,
        "target": record.task.subject(),
        "n_columns": X.shape[1],
        "has_names": bool(is_frame(X)),
        "intercept": learner.intercept_,
        "terms": learner.terms_,
        "scores": scores,
    }
    if kind == NUMBER:
        card |= {"interval": _fit_interval(rival), "limits": learner.recipe.limits}
    elif isinstance(record.task, Survival):
        card |= _fit_baseline(record.task, record, learner.sums(numbers[kept]), times)
    else:
        card["classes"] = np.asarray(record.task.labels()).tolist()
        card["positive"] = record.task.shown
    return Scorecard(card)


def _check_task(record: OutOfBag, times: Any) -> str:
    task, labels = record.task, record.task.labels()
    if isinstance(task, Survival):
        if len(task.hazards.codes) > 1:
            raise ValueError(
                "A scorecard has one hazard, and so cannot serve competing risks. Make "
                "one for the first event of any cause, with the flag status > 0."
            )
        return SURVIVAL
    if times is not None:
        raise ValueError("times applies only to a survival model. Leave it out.")
    if labels is not None and len(labels) > 2:
        raise ValueError(
            f"A scorecard serves two classes, but the model has {len(labels)}. Fit a "
            "model of one class against the others."
        )
    if labels is None and record.y.ndim > 1 and record.y.shape[1] > 1:
        raise ValueError("A scorecard serves one target. Fit a model for each.")
    return NUMBER if labels is None else CLASSES


def _read_columns(fitted: Fitted, X: Any, monotonic_cst: Any) -> list[Column]:
    """Read the columns as the model does, and keep those that a card may show."""
    kept, cells, names = fitted.record.weights > 0, read_cells(X), names_in(X)
    encoding, columns = encode_table(fitted, X, fitted.record.weights).encoding, []
    signs = read_constraints(monotonic_cst, encoding.names)
    for j, kind in enumerate(encoding.kinds()):
        if signs[j] and kind not in _KINDS and j not in cells.texts:
            kind = "numbers"  # codes that were read as labels
        term = {"name": names[j], "position": j, "kind": _KINDS.get(kind, "label")}
        if kind in _KINDS:
            is_as_read = kind == encoding.kinds()[j]
            values = encoding.places(cells, j) if is_as_read else cells.column(j)
            mark = (encoding.decimal_marks or {}).get(j, "")
            keys: list[Any] = choose_knots(values[kept & ~np.isnan(values)])
            term |= {"knots": keys, "decimal_mark": mark}
        elif signs[j]:
            raise ValueError(
                f"monotonic_cst takes numbers and dates, not {names[j]!r}."
            )
        else:
            counts = Counter((values := read_column(term, cells, j))[kept])
            keys = sorted(t for t, n in counts.items() if t and n >= LEAST_ROWS)
            places = {label: k for k, label in enumerate(cells.declared.get(j, []))}
            term["labels"] = sorted(keys, key=lambda label: places.get(label, -1))
        if keys:
            columns.append(Column(term, values, signs[j]))
    if not columns:
        raise ValueError(
            f"No column varies in at least {LEAST_ROWS} rows, so a scorecard would "
            "show single rows' values."
        )
    return columns


def _stop(fitted: Fitted, columns: list[Column], max_columns: int) -> Recipe:
    """Find on the model's own resamples how long to train the additive learner."""
    record, task = fitted.record, fitted.record.task
    inputs = [column.inputs() for column in columns]
    pairs = zip(columns, inputs, strict=True)
    signs = np.concatenate([c.sign * (np.arange(z.shape[1]) == 0) for c, z in pairs])
    is_survival, y = isinstance(task, Survival), as_targets(task, record.y)
    learner: Any = AdditivePathClassifier()
    if task.labels() is None:
        loss = "poisson" if is_survival else "squared_error"
        learner = AdditivePathRegressor(loss=loss)
    learner.set_params(wild_cells="keep", monotonic_cst=signs)
    family = fitted.ensemble._family()
    wrapper = family.wrapper(learner, resampling=fitted.resamples(), random_state=0)
    y = y[["event", "time"]] if is_survival else y
    wrapper.fit(np.hstack(inputs), y, **params_like(record, wrapper))
    if task.has_residuals:
        tested = record.counts() > 0
        errors = wrapper.oob_prediction_.ravel()[tested] - y.ravel()[tested]
        noise = np.average(np.square(errors), weights=record.weights[tested])
    else:  # one over the information of a row
        came = y["event"] if is_survival else y
        share = record.weights @ came / record.weights.sum()
        noise = 1 / (share if is_survival else share * (1 - share))
    learner.max_iter = wrapper.best_iter_
    factor = getattr(wrapper._fit.record.task, "factor", 1.0)
    limits = _find_limits(record)
    return Recipe(columns, inputs, task, learner, factor, noise, max_columns, limits)


def _find_limits(record: OutOfBag) -> list[float | None]:
    """Return the floor and the ceiling that the model keeps to, or None for either."""
    task, low, high = record.task, -np.inf, np.inf
    if isinstance(task, Regression) and task.limits is not None:
        low, high = task.limits[:, 0]
        # The floor of an amount is a part of one row's value, which no card may show.
        low = low if low == task.floors else 0
    if isinstance(record.loss, PoissonDeviance):
        low = max(low, 0)
    return [float(end) if np.isfinite(end) else None for end in (low, high)]


def _fit_interval(rival: Rival) -> list[float]:
    """Return what holds 90% of the errors of cards on rows that they had not seen."""
    record, rows = rival.record, np.concatenate(rival.record.rows)
    errors = record.y.ravel()[rows] - np.concatenate(record.responses)[:, 0]
    shares = record.weights[rows] / record.weights[rows].sum()
    ends = [weighted_quantile(errors[None], shares, q)[0] for q in (0.05, 0.95)]
    return list(round_to(ends, np.ptp(ends) / 20).tolist())


def _fit_baseline(
    task: Survival, record: OutOfBag, sums: np.ndarray, times: Any
) -> Card:
    """Return the horizons, and the chance of no event by each at a sum of zero."""
    kept, last = record.weights > 0, task.baseline.x[-1]
    y, weights = record.y[kept], record.weights[kept]
    if times is None:
        quartiles = np.quantile(y["time"][y["event"]], [0.25, 0.5, 0.75])
        times = [t for q in quartiles if (t := float(f"{q:.2g}")) <= last] or [last]
    horizons = np.unique(read_times(times, task.has_durations))
    if not len(horizons) or horizons[-1] > last:
        raise ValueError(
            f"times must lie within the follow-up, which ends at {last:g}; got {times}."
        )
    hazards = Survival.learn(y, weights).hazards.fitted(sums[:, None], y, weights)
    chances = hazards.curves(np.zeros((1, 1)), horizons)[0, 0]
    # Three figures of whichever is the smaller, the chance or the risk.
    baseline = [round_to(s, min(s, 1 - s) / 100).item() for s in chances]
    return {"times": horizons.tolist(), "baseline": baseline}
