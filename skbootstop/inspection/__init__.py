"""What a fitted ensemble's out-of-bag rows say about it, with no test set."""

from .._oob._evaluation import Comparison, Evaluation
from ._calibration import Calibration, CalibrationCurve, calibration, oob_calibration
from ._compare import oob_compare
from ._decision import DecisionCurve, decision_curve, oob_decision_curve
from ._effects import ColumnEffect, column_effect
from ._evaluate import evaluate, oob_evaluate
from ._explain import Explanation, explain
from ._fitted import RowCheck, check_rows
from ._holdout_law import HoldoutStoppingLaw, holdout_stopping_law
from ._importance import oob_permutation_importance
from ._stability import Stability, stability

__all__ = [
    "Calibration",
    "CalibrationCurve",
    "ColumnEffect",
    "Comparison",
    "DecisionCurve",
    "Evaluation",
    "Explanation",
    "HoldoutStoppingLaw",
    "RowCheck",
    "Stability",
    "calibration",
    "check_rows",
    "column_effect",
    "decision_curve",
    "evaluate",
    "explain",
    "holdout_stopping_law",
    "oob_calibration",
    "oob_compare",
    "oob_decision_curve",
    "oob_evaluate",
    "oob_permutation_importance",
    "stability",
]
