"""What a fitted ensemble's out-of-bag rows say about it, with no test set."""

from .._oob._evaluation import Comparison, Evaluation
from ._calibration import Calibration, CalibrationCurve, calibration, oob_calibration
from ._compare import oob_compare
from ._effects import ColumnEffect, column_effect
from ._evaluate import evaluate, oob_evaluate
from ._fitted import RowCheck, check_rows
from ._holdout_law import HoldoutStoppingLaw, holdout_stopping_law
from ._importance import oob_permutation_importance

__all__ = [
    "Calibration",
    "CalibrationCurve",
    "ColumnEffect",
    "Comparison",
    "Evaluation",
    "HoldoutStoppingLaw",
    "RowCheck",
    "calibration",
    "check_rows",
    "column_effect",
    "evaluate",
    "holdout_stopping_law",
    "oob_calibration",
    "oob_compare",
    "oob_evaluate",
    "oob_permutation_importance",
]
