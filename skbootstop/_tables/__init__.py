"""Turns tables as people hold them into numbers without gaps."""

from ._encoded import Encoded, as_given, numeric_view
from ._encoding import Encoding, encode_new
from ._reading import Cells, read_cells

__all__ = [
    "Cells",
    "Encoded",
    "Encoding",
    "as_given",
    "encode_new",
    "numeric_view",
    "read_cells",
]
