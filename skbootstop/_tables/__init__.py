"""Turns tables as people hold them into numbers without gaps."""

from ._cells import Cells, listing, read_cells
from ._imputation import TrainingDistribution, fit_distribution, over_draws
from ._kind import GAP, NEW_LABEL, UNREADABLE, WILD
from ._numbers import CODES, fit_fences
from ._reader import (
    count_unknown,
    describe_cells,
    describe_unfamiliar,
    describe_unknown,
    judge_rows,
    warn_of_unlearned,
)
from ._roles import select_columns, validate_table
from ._table import Encoding, Table, as_given, encode_new, for_user_code

__all__ = [
    "CODES",
    "GAP",
    "NEW_LABEL",
    "UNREADABLE",
    "WILD",
    "Cells",
    "Encoding",
    "Table",
    "TrainingDistribution",
    "as_given",
    "count_unknown",
    "describe_cells",
    "describe_unfamiliar",
    "describe_unknown",
    "encode_new",
    "fit_distribution",
    "fit_fences",
    "for_user_code",
    "judge_rows",
    "listing",
    "over_draws",
    "read_cells",
    "select_columns",
    "validate_table",
    "warn_of_unlearned",
]
