"""Turns tables as people hold them into numbers without gaps."""

from ._cells import Cells, listing, read_cells
from ._imputation import fit_distribution
from ._numbers import CODES, fit_fences
from ._reader import (
    Reader,
    count_unknown,
    describe_unknown,
    judge_rows,
    warn_of_unlearned,
)
from ._roles import select_columns, validate_table
from ._table import Encoding, Table, encode_new, for_user_code

__all__ = [
    "CODES",
    "Cells",
    "Encoding",
    "Reader",
    "Table",
    "count_unknown",
    "describe_unknown",
    "encode_new",
    "fit_distribution",
    "fit_fences",
    "for_user_code",
    "judge_rows",
    "listing",
    "read_cells",
    "select_columns",
    "validate_table",
    "warn_of_unlearned",
]
