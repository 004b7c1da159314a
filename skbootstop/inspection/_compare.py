"""A fitted model against any other estimator, on the same resamples."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._oob._comparison import Comparison, Rival, compare_records
from .._oob._evaluation import Scored, fixed_unless_given
from .._oob._scoring import Scoring
from .._utils.docs import borrows_docs
from .._utils.numbers import SEED_LIMIT
from .._utils.typing import Learner, Seed, TableLike
from ._evaluate import check_level, oob_evaluate, warn_of_few_units
from ._rivals import train_rival
from ._training_data import Scorings, for_each_scoring, pair_with_data


@borrows_docs(oob_evaluate)
def oob_compare(
    model: Learner,
    other: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    scoring: Scorings = None,
    confidence_level: float = 0.95,
    pos_label: Any = None,
    threshold: float | None = None,
    random_state: Seed = None,
) -> Comparison | dict[str, Comparison]:
    """Tell how much better a fitted model is than another estimator, with an interval.

    `other` is trained on the model's resamples and tested on the same rows, following
    the fit's groups, blocks and weights. Its score is that of one fit on all rows, as
    you would use it. That takes two fits for each resample, or a single fit if it is
    one of this package's ensembles. See :ref:`reporting-comparison`.

    Parameters
    ----------
    %(model)s
    other : estimator
        Any scikit-learn estimator for the same task. It is cloned, and gets each row
        of a resample once. If it cannot read X, it gets the table as scaled numbers.
    %(X y scoring confidence_level pos_label threshold)s
    random_state : int, RandomState instance or None, default=None
        Seeds the resampling, and `other` where it has no seed. None is the same as 0.

    Returns
    -------
    Comparison or dict of Comparison
        Its ``score``, ``low`` and ``high`` are above zero where the model is better.
        Several scorers give a dict, by name, and need no more fits than one.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import oob_compare
    >>> X, y = make_friedman1(200, 6, noise=1, random_state=0)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    >>> oob_compare(model, Ridge(), X, y).low > 0
    True
    """
    level, fitted = check_level(confidence_level), pair_with_data(model, X, y)
    fitted = fitted.focused(pos_label, threshold)
    record, rng = fitted.record, fixed_unless_given(random_state)
    seed = random_state or 0  # as a number, it gives the model oob_evaluate's interval
    seed = seed if isinstance(seed, int | np.integer) else rng.randint(SEED_LIMIT)

    def compute(scorings: list[Scoring | None]) -> list[Comparison]:
        each = [Scored(record, scoring, X) for scoring in scorings]
        if any(scored.scorer.is_calibration for scored in each):
            raise ValueError(
                "A greater calibration slope or intercept is not a better one, so a "
                "difference says nothing. Compare a loss, such as 'neg_log_loss'."
            )
        needs = [scored.scorer.needs(scored.sample) for scored in each]
        rivals = dict.fromkeys(needs, Rival(record))
        if other is not model:
            rivals = train_rival(other, fitted, X, y, sorted(rivals), rng)
        results = []
        for scoring, need in zip(scorings, needs, strict=True):
            rival = rivals[need]
            rival = replace(rival, record=rival.record.focused(pos_label, threshold))
            results.append(compare_records(record, rival, scoring, level, seed, X))
        warn_of_few_units(results)
        return results

    scoring = fitted.default_scoring if scoring is None else scoring
    return for_each_scoring(scoring, compute)
