"""Any score with its confidence interval, out of bag or on a test cohort."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._oob._evaluation import Evaluation, Scored, describe_lean, evaluate_record
from .._oob._record import OutOfBag
from .._tables import Table, listing
from .._tasks._scores import Scoring
from .._utils.notices import hold_notices, notify, warn
from .._utils.rows import check_same_length, check_weights, encode_groups, own_copy
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from .._utils.validation import check_real, warn_of_index
from ..exceptions import FewRowsWarning
from ..resampling import BlockBootstrap, label_blocks
from ._fitted import (
    Fitted,
    Scorings,
    find_ensemble,
    find_reader_of_y,
    for_each_scoring,
    is_training_table,
    pair_with_data,
)


def oob_evaluate(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    scoring: Scorings = None,
    confidence_level: float = 0.95,
    groups: ArrayLike | None = None,
    subset: ArrayLike | None = None,
    pos_label: Any = None,
    threshold: float | None = None,
    time: Any = None,
    random_state: Seed = None,
) -> Evaluation | dict[str, Evaluation]:
    """Score a fitted model on its out-of-bag rows, with a confidence interval.

    Each row is predicted by the members that left it out, and nothing is trained. The
    interval is for the score that the model would get on new data. It resamples the
    fit's independent units: rows, groups or blocks. The fit's ``sample_weight``
    weights the score. See :ref:`reporting-a-score`.

    Parameters
    ----------
    model : estimator
        A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one and whose
        other steps do not read y. With ``refit=True``, an out-of-bag figure is that of
        the members' mean, and not of the refit.
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The training inputs, in the order that ``fit`` had them.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The training targets.
    scoring : str, callable, list or dict, default=None
        A scikit-learn scorer or its name, or several. "loss" is the model's own loss,
        negated. None is what the model's ``score`` uses, such as R2 or accuracy.
        There are also "calibration_slope" and "calibration_intercept" and, for two
        classes, "sensitivity", "specificity", "ppv", "npv" and "net_benefit".
    confidence_level : float, default=0.95
        How often such an interval should hold the true score, between 0 and 1.
    groups : array-like of shape (n_samples,), default=None
        The units to resample. None is those of the fit, its groups included.
    subset : array-like of bool or int, default=None
        A mask or the positions of the rows to score, such as one sex or one site. The
        model stays the one that was fitted on all rows.
    pos_label : label, default=None
        The positive one of two classes. None is True, 1, "yes" or the last level of an
        ordered category. With other labels, a score that depends on it is refused, and
        anything else speaks of ``classes_[1]``.
    threshold : float, default=None
        A score of labels takes a risk above this as a prediction of the positive class,
        or of the event by `time`. None is the model's own rule, or one half.
    time : float or duration, default=None
        For a survival model, the time by which "roc_auc", "neg_brier_score", "ppv",
        "npv" and "net_benefit" judge the risk. They need it, and no others read it.
    random_state : int, RandomState instance or None, default=None
        Seeds the resampling. It moves the bounds a little, and never the score. None
        is the same as 0, and gives the intervals of ``summary``.

    Returns
    -------
    Evaluation or dict of Evaluation
        It has ``score``, ``low`` and ``high``, signed so that greater is better, and
        ``n_rows``. Several scorers give a dict, by name.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import oob_evaluate
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    >>> r2 = oob_evaluate(model, X, y, random_state=0)
    >>> round(r2.low, 1), round(r2.score, 1), round(r2.high, 1)
    (0.4, 0.5, 0.6)
    """
    level, fitted = check_level(confidence_level), pair_with_data(model, X, y, subset)
    record = fitted.record if groups is None else _regroup(fitted, groups)
    record = record.focused(pos_label, threshold, time).restricted(subset)

    def compute(scorings: list[Scoring | None]) -> list[Evaluation]:
        scores = [Scored(record, each, X).score for each in scorings]
        results = [evaluate_record(record, s, level, random_state, X) for s in scores]
        warn_of_few_units(results)
        if caution := max(describe_lean(record, each) for each in scores):
            notify(FewRowsWarning(caution))
        return results

    scoring = fitted.default_scoring if scoring is None else scoring
    return for_each_scoring(scoring, compute)


@borrows_docs(oob_evaluate)
def evaluate(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    scoring: Scorings = None,
    confidence_level: float = 0.95,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    threshold: float | None = None,
    time: Any = None,
    random_state: Seed = None,
) -> Evaluation | dict[str, Evaluation]:
    """Score a fitted model on a test cohort, with a confidence interval.

    The interval is for the model's score in the population that the cohort comes from.
    See :ref:`reporting-test-cohort`.

    Parameters
    ----------
    model : estimator
        A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        Rows that the model has never seen. Training rows are refused, if they are more
        than chance explains.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Their targets.
    %(scoring confidence_level)s
    groups : array-like of shape (n_samples,), default=None
        Each row's subject, so that whole subjects are resampled. If the model was
        fitted with a ``BlockBootstrap``, blocks are resampled, within these runs.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights the score.
    %(pos_label threshold time random_state)s

    Returns
    -------
    Evaluation or dict of Evaluation
        As from :func:`oob_evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import evaluate
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X[:300], y[:300])
    >>> r2 = evaluate(model, X[300:], y[300:])
    >>> round(r2.score, 1), r2.n_rows
    (0.5, 142)
    """
    level = check_level(confidence_level)
    fitted = pair_with_cohort(model, X, y, groups, sample_weight)
    cohort = fitted.record.focused(pos_label, threshold, time)

    def compute(scorings: list[Scoring | None]) -> list[Evaluation]:
        results = []
        for each in scorings:
            scored, record = Scored(cohort, each, X), cohort
            if threshold is None and scored.score.needs == "labels":
                # A refit's labels need not be those of its probabilities.
                with hold_notices():
                    votes = cohort.task.ask(model, own_copy(X), "labels")
                record = replace(cohort, responses=[votes[cohort.rows[0]]])
            results.append(evaluate_record(record, each, level, random_state, X))
        warn_of_few_units(results)
        return results

    scoring = fitted.default_scoring if scoring is None else scoring
    return for_each_scoring(scoring, compute)


def pair_with_cohort(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    groups: ArrayLike | None,
    sample_weight: ArrayLike | None,
) -> Fitted:
    """Find the ensemble, with a record as if one member had left out the cohort."""
    fitted = find_ensemble(model, out_of_bag=False)
    known = fitted.record
    task, targets = known.task, known.task.read_more_targets(y)
    check_same_length(X, targets, "X and y")
    weights = check_weights(sample_weight, len(targets))
    rows = np.flatnonzero(weights)
    task.check_targets(targets, weights, "The cohort")
    warn_of_index(X, y=y, groups=groups, sample_weight=sample_weight)
    if known.y.shape[1:] != targets.shape[1:]:
        raise ValueError("y must have as many targets as the model was fitted on.")
    inputs = fitted.transform(X)
    response = task.ask(fitted.ensemble, inputs, "own")[rows]
    with hold_notices():  # the model has just given them
        table = fitted.fit.reader.read(fitted.ensemble, inputs)
    shared = fitted.fit.find_training_rows(table[rows], targets[rows])
    has_same_y = np.array_equal(known.y, targets)
    if shared is None:
        shared = np.arange(len(rows) * (has_same_y and is_training_table(fitted, X)))
    # A target encoder gives the training rows other values than in the fit, so only y
    # can tell. Two cohorts may have the same labels if both are sorted.
    if has_same_y and find_reader_of_y(fitted.steps):
        rises = np.diff(np.unique(targets, return_inverse=True)[1].ravel())
        shared = np.arange(len(rows)) if rises.min() < 0 < rises.max() else shared
    if len(shared):
        raise ValueError(
            f"{len(shared):,} of the cohort's {len(rows):,} rows equal training rows "
            "in X and y. That is more than chance explains, and the result would "
            f"flatter. Drop {listing('row', rows[shared].tolist())} (counting from 0), "
            "or score the training rows with oob_evaluate or oob_calibration."
        )
    units = _cohort_units(fitted, table, groups, len(targets))
    record = OutOfBag([rows], [response], weights, task, known.loss, targets, units)
    return replace(fitted, record=record)


def check_level(confidence_level: float) -> float:
    """Refuse a level that is not between 0 and 1."""
    name = "confidence_level"
    return check_real(confidence_level, name, minimum=0, maximum=1, inclusive=False)


def warn_of_few_units(results: list[Any]) -> None:
    """Say why bounds are missing."""
    if any(np.isnan(result.low) for result in results):
        notify(
            FewRowsWarning(
                "The bounds are NaN: the score rests on only one independent unit, or "
                "is undefined on most resamples of the units. It takes more groups, "
                "more rows of the rarest classes, or another scorer."
            )
        )


def _cohort_units(
    fitted: Fitted, table: Table, groups: ArrayLike | None, n_rows: int
) -> np.ndarray:
    codes, record = encode_groups(groups, n_rows), fitted.record
    if isinstance(plan := fitted.ensemble.resampling, BlockBootstrap):
        with suppress(ValueError):  # the cohort is no longer than one block
            return label_blocks(plan, n_rows, codes)
        return np.zeros(n_rows, np.intp) if codes is None else codes
    if codes is not None:
        return codes
    if (found := fitted.fit.label_units(table)) is not None:
        return found
    kept = record.weights > 0
    if len(np.unique(record.units[kept])) < kept.sum():
        warn(
            "The model was fitted with groups, but the cohort has none, so its rows "
            "count as independent. If they come several to a subject, the intervals "
            "are too narrow. Pass the cohort's own groups= to inspection.evaluate or "
            "inspection.calibration."
        )
    return np.arange(n_rows)


def _regroup(fitted: Fitted, groups: ArrayLike) -> OutOfBag:
    """Return the record with these groups as its units, and warn if they leak."""
    record = fitted.record
    units = np.asarray(encode_groups(groups, len(record.weights)))
    sizes = np.bincount(units, record.weights > 0)
    tested = np.array([np.bincount(units[r], None, len(sizes)) for r in record.rows])
    # Blocks cut a run by design, and keep a gap between its parts.
    has_blocks = isinstance(fitted.ensemble.resampling, BlockBootstrap)
    if ((tested > 0) & (tested < sizes)).any() and not has_blocks:
        warn(
            "The fit did not keep these groups together, so members were trained and "
            "tested on rows of the same group. The score is too good for new groups, "
            "and no interval makes up for that. Pass groups= to fit."
        )
    return replace(record, units=units)
