"""What all plots share: axes, plain text and the colour-blind-safe Okabe-Ito hues."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

_Display = TypeVar("_Display")

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILLION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#777777"
BLACK = "#000000"


class Display:
    """A plot, whose attributes `finish` sets."""

    ax_: Any
    figure_: Any


def require_matplotlib(user: str = "Plots need") -> None:
    """Say how to get matplotlib, if it is missing."""
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"{user} matplotlib. Install skbootstop's 'plot' extra: "
            'pip install ".[plot]" in its checkout.'
        ) from error


def get_axes(ax: Any) -> Any:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    require_matplotlib()
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def shorten(name: str, most: int = 40) -> str:
    """Cut the middle out of a name that would crowd out the plot."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def add_legend(ax: Any, handles: Sequence[Any], **options: Any) -> None:
    """Draw a legend of users' names; matplotlib drops one that starts with "_"."""
    legend = ax.legend(handles, ["?"] * len(handles), fontsize="small", **options)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set_text(handle.get_label())


def finish(display: _Display, ax: Any) -> _Display:
    """Keep the axes on a display, and have every word on them drawn as it is written.

    Matplotlib would read ``$`` as mathematics, and draw a box for a letter that its
    one font lacks.
    """
    from matplotlib.ticker import FixedFormatter, FuncFormatter

    texts = [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
    if (legend := ax.get_legend()) is not None:
        texts += [legend.get_title(), *legend.get_texts()]
    for axis in (ax.xaxis, ax.yaxis):
        # Other formatters write numbers, and a logarithmic one needs mathematics.
        if isinstance(axis.get_major_formatter(), FixedFormatter | FuncFormatter):
            texts += axis.get_majorticklabels()
    for text in texts:
        text.set(parse_math=False, usetex=False)
        spare = {_font_with(c) for c in text.get_text() if not c.isascii()} - {""}
        text.set_fontfamily([*text.get_fontfamily(), *sorted(spare)])
    vars(display).update(ax_=ax, figure_=ax.figure)
    return display


@functools.cache
def _font_with(letter: str) -> str:
    """Name an installed font that has a letter, or none if the usual one has it."""
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

    fonts: dict[str, str] = {findfont(FontProperties()): ""}
    # The last resort has a box for every letter.
    fonts |= {
        font.fname: font.name
        for font in fontManager.ttflist
        if font.fname not in fonts and not font.name.startswith("Last Resort")
    }
    for path, name in fonts.items():
        with suppress(OSError, RuntimeError):  # removed since it was listed, or broken
            if get_font(path).get_char_index(ord(letter)):
                return name
    return ""
