"""Names on an axis what is predicted."""

from collections.abc import Sequence

from ._style import shorten


def name_output(quantity: str, target: str, outputs: Sequence[str]) -> str:
    """Return "probability of low = 1" or "value of price", as far as that is known."""
    if quantity == "probability" and len(outputs) == 1:
        return f"{quantity} of {shorten(target or 'y', 20)} = {shorten(outputs[0], 20)}"
    name = target or "".join(outputs if len(outputs) == 1 else ())
    return f"{quantity} of {shorten(name, 30)}" if name else quantity
