"""The base of the displays, and what they share: colours and plain text."""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from inspect import cleandoc, unwrap
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._utils.typing import Learner, TableLike, borrows_docs

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"

# The Okabe-Ito hues, which colour-blind readers can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILLION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#777777"
BLACK = "#000000"
COLOURS = (BLUE, ORANGE, GREEN, VERMILLION, PURPLE, SKY)

_ATTRIBUTES = """ax_ : matplotlib Axes
    The axes drawn on.
figure_ : matplotlib Figure
    Their figure.
"""
_RETURNS = """
Returns
-------
display : {}
    The display, already drawn.
"""
_settings_lock = threading.Lock()


@dataclass_transform(eq_default=False, kw_only_default=True)
class Display:
    """A plot. A subclass lists its data as a dataclass does, and draws them in `_draw`.

    One with options has a `plot` of its own, which hands them to `_plot`. Its docs
    leave out ``ax_``, ``figure_`` and the methods' results, which are added here. They
    can borrow ``%(ax)s``, and the entries of the subclass's own `from_estimator`.
    """

    def __init_subclass__(cls, kw_only: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.rpartition(".")[0] != __package__:
            return  # users write their own
        if cls.__doc__:  # python -OO drops them
            docs = f"{cleandoc(cls.__doc__)}\n"
            heading = "\nAttributes\n----------\n"
            cls.__doc__ = docs + ("" if heading in docs else heading) + _ATTRIBUTES
            fill = borrows_docs(getattr(cls, "from_estimator", None), Display.plot)
            result = "object" if cls.__module__ == __name__ else cls.__name__
            for name in vars(cls).keys() & {"from_estimator", "from_law", "plot"}:
                fill(unwrap(vars(cls)[name])).__doc__ += _RETURNS.format(result)
        dataclass(kw_only=kw_only, eq=False, repr=False)(cls)

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw the display's data.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : object
            This display.
        """
        return self._plot(ax)

    def _plot(self, ax: "Axes | None", /, *args: Any) -> Self:
        if ax is None:
            require_matplotlib()
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        self._draw(ax, *args)
        _keep_text_plain(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw(self, ax: Axes, /, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError


class CohortDisplay(Display):
    """A display of what is measured out of bag, or else on a test cohort."""

    _measures: ClassVar[tuple[Callable[..., Any], Callable[..., Any]]]

    @classmethod
    def from_estimator(
        cls,
        estimator: Learner,
        X: TableLike,
        y: ArrayLike,
        *,
        out_of_bag: bool = True,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Measure a fitted model with a function that the class names, and draw it.

        Parameters
        ----------
        estimator : estimator
            A fitted wrapper, blend or search, or a ``Pipeline`` that ends in one.
        X, y : array-like
            The training data, or a test cohort.
        out_of_bag : bool, default=True
            True for the training data, and False for a test cohort.
        %(ax)s
        **options : dict
            Passed to that function.
        """
        measure = cls._measures[0 if out_of_bag else 1]
        return cls(measure(estimator, X, y, **options)).plot(ax)  # type: ignore[call-arg]


def check_kind(given: object, kind: type, name: str, advice: str = "") -> None:
    """Refuse anything unfitted, or not of `kind`, which users know as `name`."""
    if not isinstance(given, kind):
        raise TypeError(
            f"Expected {name}; got {type(given).__name__}. {advice}".strip()
        )
    if isinstance(given, BaseEstimator):
        check_is_fitted(given)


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

    with _settings_lock:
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


def spread_out(values: np.ndarray, most: int) -> np.ndarray:
    """Return the flat positions of an even sample of the sorted values."""
    return values.argsort(axis=None)[:: -(-values.size // most)]


def shorten(name: str, most: int = 40) -> str:
    """Cut the middle out of a name that would crowd out the plot."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def name_output(quantity: str, target: str, outputs: Sequence[str]) -> str:
    """Return "probability of low = 1" or "value of price", as far as that is known."""
    if quantity == "probability" and len(outputs) == 1:
        return f"{quantity} of {shorten(target or 'y', 20)} = {shorten(outputs[0], 20)}"
    name = target or "".join(outputs if len(outputs) == 1 else ())
    return f"{quantity} of {shorten(name, 30)}" if name else quantity


def name_class(label: str, target: str, most: int = 40) -> str:
    """Name a class in a legend, where a bare code such as "1" would say nothing."""
    is_code = label.lstrip("-").replace(".", "", 1).isdigit()
    return f"{shorten(target or 'y', 12)} = " * is_code + shorten(label, most)


def add_legend(ax: Any, handles: Sequence[Any], **options: Any) -> None:
    """Draw a legend of users' names; matplotlib drops one that starts with "_"."""
    legend = ax.legend(handles, ["?"] * len(handles), fontsize="small", **options)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set_text(handle.get_label())


def _keep_text_plain(ax: Any) -> None:
    """Have every word on the axes drawn as it is written.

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
        spare = {_font_with(c, findfont(text.get_fontproperties())) for c in rare}
        text.set_fontfamily([*text.get_fontfamily(), *sorted(spare - {""})])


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
