"""The matrix that a table becomes, which no public call returns.

The tests of exact encodings know the package's inside only through this file.
"""

import numpy as np

from skbootstop import _tables
from skbootstop._tables import _kind

CAUSES = {
    0: None,
    _kind.GAP: "gap",
    _kind.NEW_LABEL: "new label",
    _kind.UNREADABLE: "unreadable",
    _kind.WILD: "wild",
}


class Encoded:
    def __init__(self, table):
        self._table = table
        self.matrix = table.matrix

    @property
    def parts(self):
        """Say what each column of the matrix is, such as "indicator" or "trend"."""
        return self._table.encoding.parts().tolist()

    @property
    def unknown(self):
        """Say for each row why its first cell is unknown, or None if it is known."""
        if self._table.unknown is None:
            return [None] * self.matrix.shape[0]
        return [CAUSES[each] for each in self._table.unknown.toarray()[:, 0]]

    def apply(self, X):
        """Encode further rows as the training rows were."""
        return Encoded(self._table.encoding.apply(_tables.read_cells(X)))


def encode_table(X, y=None, categorical_features=None):
    """Encode a training table as a default model does."""
    cells, weights = _tables.read_cells(X), np.ones(np.shape(X)[0])
    return Encoded(_tables.encode_new(cells, weights, True, categorical_features, y))
