"""How a classifier gets from its probabilities to the label that it predicts."""

from sklearn.pipeline import Pipeline

from .._utils.typing import Learner
from ._adapted import AdaptedMember

# Modules whose classifiers predict the likeliest class. Any other may have a rule of
# its own, which only a call of its `predict` can show.
_LIKELIEST = (
    "lightgbm.",
    "skbootstop.",
    "sklearn.ensemble.",
    "sklearn.neural_network.",
    "skorch.classifier",
    "xgboost.",
)


def threshold_of(classifier: Learner) -> float | None:
    """Return the probability above which it predicts its second class, if not 0.5."""
    learner = _innermost(classifier)
    if _home(learner) != "skorch.classifier":
        return None
    threshold = getattr(learner, "threshold", 0.5)
    return None if threshold == 0.5 else threshold


def predicts_likeliest(classifier: Learner) -> bool:
    """Tell whether its ``predict`` is known to pick the highest of its response."""
    learner = _innermost(classifier)
    if not hasattr(learner, "predict_proba"):
        return True  # the response is its vote
    if _home(learner).startswith("sklearn.linear_model."):
        # SGD's other probabilities are clipped, and tie where its decisions do not.
        return getattr(learner, "loss", None) == "log_loss"
    return _home(learner).startswith(_LIKELIEST) and threshold_of(learner) is None


def _innermost(classifier: Learner) -> Learner:
    if isinstance(classifier, Pipeline):
        return _innermost(classifier[-1])
    if isinstance(classifier, AdaptedMember):
        return classifier.estimator
    return classifier


def _home(learner: Learner) -> str:
    """Name the module that defines a learner's ``predict``."""
    owners = (kind for kind in type(learner).__mro__ if "predict" in vars(kind))
    return next(owners, object).__module__
