"""What a model does with new rows that lack cells, or are unlike its training rows."""

from ._draws import over_draws
from ._familiarity import count_unknown, describe_cells, describe_unfamiliar, judge_rows
from ._memory import Memory, remember

__all__ = [
    "Memory",
    "count_unknown",
    "describe_cells",
    "describe_unfamiliar",
    "judge_rows",
    "over_draws",
    "remember",
]
