"""Any scorer's out-of-bag value, with a confidence interval."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._oob._evaluation import Evaluation, evaluate_record
from .._oob._record import OutOfBag
from .._oob._scoring import Scoring
from .._utils.notices import warn
from .._utils.rows import encode_groups
from .._utils.typing import Learner, Seed, TableLike
from .._utils.validation import check_real
from ..resampling import BlockBootstrap
from ._training_data import Fitted, Scorings, for_each_scoring, pair_with_data


def oob_evaluate(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    scoring: Scorings = None,
    confidence_level: float = 0.95,
    groups: ArrayLike | None = None,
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
        A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one. With
        ``refit=True``, the score is that of the members' mean, and not of the refit.
    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The training inputs, in the order that ``fit`` had them.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The training targets.
    scoring : str, callable, list or dict, default=None
        A scikit-learn scorer or its name, or several. "loss" is the model's own loss,
        negated. None is what the model's ``score`` uses, such as R2 or accuracy.
    confidence_level : float, default=0.95
        How often such an interval should hold the true score, between 0 and 1.
    groups : array-like of shape (n_samples,), default=None
        The units to resample. None is those of the fit, its groups included.
    random_state : int, RandomState instance or None, default=None
        Seeds the resampling. It moves the bounds a little, and never the score.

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
    level = check_real(
        confidence_level, "confidence_level", minimum=0, maximum=1, inclusive=False
    )
    fitted = pair_with_data(model, X, y)
    record = fitted.record if groups is None else _regroup(fitted, groups)

    def compute(scorings: list[Scoring | None]) -> list[Evaluation]:
        results = [
            evaluate_record(record, each, level, random_state, X) for each in scorings
        ]
        if any(np.isnan(result.low) for result in results):
            warn(
                "The bounds are NaN: there is only one independent unit out of bag, or "
                "the score is undefined on most resamples of the units. It takes more "
                "groups, more rows of the rarest classes, or another scorer."
            )
        return results

    scoring = fitted.default_scoring if scoring is None else scoring
    return for_each_scoring(scoring, compute)


def _regroup(fitted: Fitted, groups: ArrayLike) -> OutOfBag:
    """Return the record with these groups as its units, and warn if they leak."""
    record = fitted.record
    units = np.asarray(encode_groups(groups, len(record.weights)))
    sizes = np.bincount(units, record.weights > 0)
    tested = np.array([np.bincount(units[r], None, len(sizes)) for r in record.rows])
    # Blocks cut a run by design, and keep a gap between its parts.
    has_blocks = isinstance(
        getattr(fitted.ensemble, "resampling", None), BlockBootstrap
    )
    if ((tested > 0) & (tested < sizes)).any() and not has_blocks:
        warn(
            "The fit did not keep these groups together, so members were trained and "
            "tested on rows of the same group. The score is too good for new groups, "
            "and no interval makes up for that. Pass groups= to fit."
        )
    return replace(record, units=units)
