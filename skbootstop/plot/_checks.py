"""Refuses what the plots of a stopping law cannot draw."""

from sklearn.utils.validation import check_is_fitted

from ..inspection import HoldoutStoppingLaw
from ..linear import LinearEarlyStopAnalyzer


def check_analyzer(estimator: object) -> None:
    """Refuse anything but a fitted analyzer."""
    if not isinstance(estimator, LinearEarlyStopAnalyzer):
        raise TypeError(
            "This plot needs a fitted LinearEarlyStopAnalyzer; got "
            f"{type(estimator).__name__}. From a Pipeline, pass the analyzer's step. "
            "For other learners, pass a holdout_stopping_law to from_law."
        )
    check_is_fitted(estimator)


def check_holdout_law(law: object) -> None:
    """Refuse anything but a measured law."""
    if not isinstance(law, HoldoutStoppingLaw):
        raise TypeError(
            "from_law needs the result of holdout_stopping_law; got "
            f"{type(law).__name__}. Pass a LinearEarlyStopAnalyzer to from_estimator."
        )
