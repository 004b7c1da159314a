"""What all plots share: axes, plain text and the colour-blind-safe Okabe-Ito hues."""

import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from sklearn.utils.validation import check_is_fitted

from ..inspection import HoldoutStoppingLaw
from ..linear import LinearEarlyStopAnalyzer

_Display = TypeVar("_Display")
_drawing = threading.Lock()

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


@contextmanager
def own_settings(changes: Mapping[str, Any]) -> Iterator[None]:
    """Let this thread alone read matplotlib's default settings, with some changes.

    ``rc_context`` would write them into the one ``rcParams`` that all threads share.
    """
    from matplotlib import rcParams, rcParamsDefault

    with _drawing:
        usual, thread = type(rcParams), threading.get_ident()

        def read(self: Any, key: Any) -> Any:
            # The first reading of the epoch holds for the whole process.
            is_own = threading.get_ident() == thread and key != "date.epoch"
            if is_own and self is rcParams:
                return changes[key] if key in changes else rcParamsDefault[key]
            return usual.__getitem__(self, key)

        rcParams.__class__ = type(usual.__name__, (usual,), {"__getitem__": read})
        try:
            yield
        finally:
            rcParams.__class__ = usual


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
    from matplotlib.font_manager import findfont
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
        rare = [c for c in text.get_text() if not c.isascii()]
        spare = {_font_with(c, findfont(text.get_fontproperties())) for c in rare} - {
            ""
        }
        text.set_fontfamily([*text.get_fontfamily(), *sorted(spare)])
    vars(display).update(ax_=ax, figure_=ax.figure)
    return display


@functools.cache
def _font_with(letter: str, usual: str) -> str:
    """Name an installed font that has a letter, or none if the usual one has it."""
    from matplotlib.font_manager import fontManager, get_font

    fonts = {usual: ""}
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


def check_analyzer(estimator: object) -> None:
    """Refuse anything but a fitted analyzer."""
    if not isinstance(estimator, LinearEarlyStopAnalyzer):
        raise TypeError(
            "This plot needs a fitted LinearEarlyStopAnalyzer; got "
            f"{type(estimator).__name__}. From a Pipeline, pass the analyzer's step. "
            "For other learners, pass a holdout_stopping_law to from_law."
        )
    check_is_fitted(estimator)


def check_holdout_law(law: object) -> None:
    """Refuse anything but a measured law."""
    if not isinstance(law, HoldoutStoppingLaw):
        raise TypeError(
            "from_law needs the result of holdout_stopping_law; got "
            f"{type(law).__name__}. Pass a LinearEarlyStopAnalyzer to from_estimator."
        )


def name_output(quantity: str, target: str, outputs: Sequence[str]) -> str:
    """Return "probability of low = 1" or "value of price", as far as that is known."""
    if quantity == "probability" and len(outputs) == 1:
        return f"{quantity} of {shorten(target or 'y', 20)} = {shorten(outputs[0], 20)}"
    name = target or "".join(outputs if len(outputs) == 1 else ())
    return f"{quantity} of {shorten(name, 30)}" if name else quantity
