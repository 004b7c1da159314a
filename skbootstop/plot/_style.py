"""What all plots share: their axes, and the colour-blind-safe Okabe-Ito colours."""

from typing import Any

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILLION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#777777"
BLACK = "#000000"


def get_axes(ax: Any) -> Any:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install skbootstop's 'plot' extra: "
            'pip install ".[plot]" in its checkout.'
        ) from error
    return plt.subplots(layout="constrained")[1]
