"""The package's warnings, to filter by. Each is a kind of ``UserWarning``."""

__all__ = [
    "DoubtfulCellsWarning",
    "FewRowsWarning",
    "LeakWarning",
    "UnfamiliarRowsWarning",
]


class DoubtfulCellsWarning(UserWarning):
    """Cells of X are wild, missing or new, or may not be read as they are meant."""


class LeakWarning(UserWarning):
    """Out-of-bag rows resemble the drawn rows too closely, so the scores flatter."""


class UnfamiliarRowsWarning(UserWarning):
    """Many rows to predict are unlike the training rows, and have unsure answers."""


class FewRowsWarning(UserWarning):
    """A result rests on a few rows, which dominate a loss or are all there are."""
