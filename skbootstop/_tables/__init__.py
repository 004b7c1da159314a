"""Turns tables as people hold them into numbers without gaps."""

from ._changes import describe_unknown, warn_of_unlearned
from ._encoding import Encoded, Encoding, as_given, for_user_code
from ._fences import CODES, fit_fences
from ._kind import GAP, NEW_LABEL, UNREADABLE, WILD
from ._learning import encode_new
from ._names import select_columns, validate_table
from ._reading import Cells, listing, read_cells

__all__ = [
    "CODES",
    "GAP",
    "NEW_LABEL",
    "UNREADABLE",
    "WILD",
    "Cells",
    "Encoded",
    "Encoding",
    "as_given",
    "describe_unknown",
    "encode_new",
    "fit_fences",
    "for_user_code",
    "listing",
    "read_cells",
    "select_columns",
    "validate_table",
    "warn_of_unlearned",
]
