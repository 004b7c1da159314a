"""Remembers a model's training table, and warns of later rows that are unlike it."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from .._oob._record import OutOfBag
from .._tables import (
    Table,
    TrainingDistribution,
    as_given,
    describe_cells,
    describe_unfamiliar,
    encode_new,
    fit_distribution,
    read_cells,
)
from .._utils.notices import hold_notices, notify, silenced
from .._utils.typing import Learner, TableLike
from ..exceptions import DoubtfulCellsWarning, UnfamiliarRowsWarning

NOT_STORED = (
    "This model was stored by a release that kept nothing of its training inputs. Fit "
    "it again."
)


def remember_rows(
    X: TableLike,
    record: OutOfBag,
    members: Iterable[Learner],
    categorical_features: Any,
) -> TrainingDistribution | str:
    """Sum up the training table, encoded or not, or say why that cannot be done."""
    if not isinstance(X, Table):
        try:
            with hold_notices():  # the base reads the table, in its own way
                cells = read_cells(_as_table(X))
                X = encode_new(cells, record.weights, False, categorical_features)
        except (TypeError, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            return f"The training inputs cannot be read as a table. {cause}"
    assert record.units is not None
    rows, guide = np.flatnonzero(record.weights), record.mean_response()[:, -1]
    guide = np.nan_to_num(guide, nan=np.nanmean(guide))
    is_used = np.any([_find_used(each, list(X.encoding.names)) for each in members], 0)
    table = X if len(rows) == len(X) else X[rows]
    return fit_distribution(table, record.units[rows], guide[rows], is_used)


def as_remembered(memory: TrainingDistribution, X: TableLike) -> Table:
    """Encode rows as the remembered ones were, unless they are so already."""
    if isinstance(X, Table) and X.encoding is memory.encoding:
        return X
    return memory.encoding.apply(read_cells(_as_table(as_given(X))))


def warn_of_rows(
    memory: TrainingDistribution, X: TableLike, of_reading: list[Warning]
) -> None:
    """Give one warning for all that is amiss with these rows, if anything is."""
    lines, unfamiliar = list(map(str, of_reading)), []
    # A base that gets the table as it is may take what the encoding refuses.
    with (
        hold_notices(),
        suppress(*() if isinstance(X, Table) else (TypeError, ValueError)),
    ):
        table = as_remembered(memory, X)
        lines += describe_cells(memory, table)
        unfamiliar = describe_unfamiliar(memory, table)
    if lines or unfamiliar:
        kind = UnfamiliarRowsWarning if unfamiliar else DoubtfulCellsWarning
        notify(kind("\n".join(lines + unfamiliar)))


def _as_table(X: Any) -> TableLike:
    """Give each pixel of an image a column."""
    return X.reshape(len(X), -1) if getattr(X, "ndim", 2) > 2 else X


def _find_used(member: Learner, names: list[Any]) -> np.ndarray:
    """Tell which columns a Pipeline's first step does not drop."""
    is_used = np.ones(len(names), bool)
    while isinstance(member, Pipeline):
        member = member[0]
    if isinstance(member, ColumnTransformer):
        for _, step, columns in member.transformers_:
            if step == "drop" and isinstance(columns, Collection):
                # Names or positions; a mask or a slice is rare, and keeps its columns.
                with silenced():  # scikit-learn 1.6 warns that they will become names
                    keys = np.ravel(np.array(columns))
                if keys.dtype.kind in "iu":
                    is_used[keys] = False
                elif keys.dtype != bool:
                    is_used &= ~np.isin(np.array(names, object), keys)
    return is_used
