"""What every bootstrap ensemble does with its data, whatever trains its members."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.utils.validation import check_is_fitted

from .._compat import Stored
from .._oob._dataset import Dataset, check_same_length
from .._oob._record import OutOfBag
from .._tables import Encoding
from .._utils.rows import check_weights, encode_groups
from .._utils.typing import Params, TableLike
from ..resampling._plans import BasePlan
from ._summary import (
    describe_muted,
    describe_notices,
    describe_rows,
    describe_scores,
    wrap_lines,
)


class BaseEnsemble(MetaEstimatorMixin, Stored):
    """One subclass says what the targets mean, and another how members train."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "groups": True,
        "sample_weight": True,
    }
    _default_plan: ClassVar[type[BasePlan]]
    _encoding: Encoding | None = None  # only the package's own learners have one
    _notices: tuple[str, ...] | None = None  # the fit's warnings; format 1 kept none

    def summary(self) -> str:
        """Describe the fit in a few lines, to print or to paste into a report.

        Returns
        -------
        str
            What was fitted, the stop and its range, the out-of-bag scores with their
            intervals beside a constant model's, and any warning that the fit gave.
        """
        check_is_fitted(self, "oob_score_")
        rows = describe_rows(self._out_of_bag, getattr(self, "n_features_in_", None))
        return wrap_lines(
            [
                f"{type(self).__name__} was fitted on {rows}.",
                *describe_muted(
                    self._encoding, getattr(self, "feature_names_in_", None)
                ),
                *self._describe(),
                *describe_scores(self._out_of_bag, self.oob_score_),
                *describe_notices(self._notices),
            ]
        )

    def _describe(self) -> list[str]:
        """Say what was trained, and where it stopped."""
        raise NotImplementedError

    def _check_table(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        params: Params,
    ) -> Dataset:
        """Return all rows, and note the classes among those of positive weight."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None."
            )
        X, y = self._check_inputs(X, reset=True), self._check_targets(y)
        check_same_length(X, y, "X and y")
        encode_groups(groups, len(y))
        weights = check_weights(sample_weight, len(y))
        if (n_rows := np.count_nonzero(weights)) < 2:
            raise ValueError(
                "Early stopping needs at least 2 rows of positive weight, one to "
                f"train on and one to leave out; got {n_rows} sample."
            )
        self._learn_targets(y[weights > 0])
        params = {
            name: weights if value is sample_weight else value
            for name, value in params.items()
        }
        return Dataset(X, y, weights, groups, params)

    def _keep_out_of_bag(self, record: OutOfBag, given: Dataset) -> None:
        """Store the record; each task adds the attributes that follow from it."""
        self._out_of_bag = record
        self.oob_counts_ = record.counts()

    def _classes(self) -> np.ndarray | None:
        return getattr(self, "classes_", None)

    def _check_targets(self, y: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def _learn_targets(self, y: np.ndarray) -> None:
        """Note what the rows of positive weight hold."""

    def _check_inputs(self, X: TableLike, reset: bool = False) -> TableLike:
        """Return X as the members take it."""
        raise NotImplementedError

    def _ask_member(self, position: int, X: TableLike) -> np.ndarray:
        """Return one member's response to checked inputs."""
        raise NotImplementedError

    def _respond(self, X: TableLike) -> np.ndarray:
        """Return the model's response to checked inputs."""
        raise NotImplementedError

    def _upgrade(self, state: Params, written: int) -> None:
        super()._upgrade(state, written)
        if written == 1 and "oob_counts_" in state:
            state["_out_of_bag"] = self._rebuild_record(state)

    def _rebuild_record(self, state: Params) -> OutOfBag:
        """Format 1 kept no targets or units, and only the mean of the responses."""
        raise NotImplementedError


def out_of_bag_of(model: BaseEnsemble) -> OutOfBag:
    """Return a fitted ensemble's record, for other packages to read."""
    return model._out_of_bag
