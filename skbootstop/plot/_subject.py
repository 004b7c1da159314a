"""Names on an axis what is predicted."""

from collections.abc import Sequence

from ._style import shorten


def name_output(quantity: str, target: str, outputs: Sequence[str]) -> str:
    """Return "probability of low = 1" or "value of price", as far as that is known."""
    names = [target] if len(outputs) > 1 else [target, *outputs]
    names = [shorten(name, 20) for name in dict.fromkeys(names) if name]
    return f"{quantity} of {' = '.join(names)}" if names else quantity
