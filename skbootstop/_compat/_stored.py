"""The format of a pickle, and the hook by which a class upgrades its older state."""

from sklearn.base import BaseEstimator

from .._utils.typing import Params

FORMAT = 4
_KEY = "_skbootstop_format"  # absent in format 1


class Stored(BaseEstimator):
    """An estimator whose pickles carry their format, and are brought up to date."""

    def _upgrade(self, state: Params, written: int) -> None:
        """Bring the state of an earlier format up to date, after calling `super`."""

    def __getstate__(self) -> Params:
        return super().__getstate__() | {_KEY: FORMAT}

    def __setstate__(self, state: Params) -> None:
        state = dict(state)
        written = state.pop(_KEY, 1)
        if written > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {written}, by a "
                "later skbootstop than the one installed. Upgrade skbootstop."
            )
        if written < FORMAT:
            self._upgrade(state, written)
        super().__setstate__(state)
