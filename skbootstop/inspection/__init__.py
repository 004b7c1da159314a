"""What a fitted ensemble's out-of-bag rows say about it, with no test set."""

from .._oob._evaluation import Evaluation
from ._evaluate import oob_evaluate
from ._holdout_law import HoldoutStoppingLaw, holdout_stopping_law
from ._importance import oob_permutation_importance
from ._rows import RowCheck, check_rows

__all__ = [
    "Evaluation",
    "HoldoutStoppingLaw",
    "RowCheck",
    "check_rows",
    "holdout_stopping_law",
    "oob_evaluate",
    "oob_permutation_importance",
]
