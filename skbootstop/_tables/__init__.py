"""Turns tables as people hold them into numbers without gaps."""

from ._changes import warn_of_unlearned
from ._encoded import Encoded, as_given, for_user_code
from ._encoding import Encoding, encode_new
from ._fences import CODES, fit_fences
from ._reading import Cells, listing, read_cells

__all__ = [
    "CODES",
    "Cells",
    "Encoded",
    "Encoding",
    "as_given",
    "encode_new",
    "fit_fences",
    "for_user_code",
    "listing",
    "read_cells",
    "warn_of_unlearned",
]
