"""scikit-learn's checks, its regressors' among them, with y turned into an outcome."""

import numpy as np
import pytest
import tolerate
from sklearn.utils import RegressorTags, column_or_1d
from sklearn.utils.estimator_checks import check_estimator

from skbootstop import BootstrapBlendSurvival, BootstrapEarlyStoppingSurvival


def as_outcome(y):
    """A higher target is a sooner event, and every fourth row is censored."""
    if y is None:
        return None
    values = column_or_1d(y, dtype=np.float64, warn=True)
    with np.errstate(invalid="ignore"):  # NaN and infinity are the model's to refuse
        time = values.max(initial=0) - values
    return np.rec.fromarrays([np.arange(len(time)) % 4 != 3, time])


class TakesNumbers:
    def fit(self, X, y, **params):
        return super().fit(X, as_outcome(y), **params)

    def score(self, X, y, sample_weight=None):
        return super().score(X, as_outcome(y), sample_weight)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


class Wrapper(TakesNumbers, BootstrapEarlyStoppingSurvival):
    pass


class Blend(TakesNumbers, BootstrapBlendSurvival):
    pass


@tolerate.untested_rows
@tolerate.few_events
@tolerate.no_array_api
@pytest.mark.slow
@pytest.mark.parametrize("adapted", [Wrapper, Blend])
def test_check_estimator(adapted):
    check_estimator(adapted(n_estimators=4))
