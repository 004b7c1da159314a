"""The page's elements. Any string that they are given stays text."""

import base64
import io
import re
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from .._utils.notices import silenced
from ..plot._display import own_settings

# Every rule is under one class, so that a notebook's own styles are left alone.
_STYLE = """
.skbootstop { max-width: 58rem; margin: 0 auto; padding: 1.5rem 1rem 3rem;
  font: 16px/1.5 system-ui, sans-serif; color: #1c2630; background: #fff;
  overflow-wrap: anywhere }
.skbootstop h1 { font-size: 1.7em; line-height: 1.2; margin: 0 }
.skbootstop h2 { font-size: 1.25em; margin: 2em 0 .5em; padding-top: .8em;
  border-top: 1px solid #d8dee4 }
.skbootstop p, .skbootstop ul { margin: .6em 0; max-width: 52em }
.skbootstop ul { padding-left: 1.2em }
.skbootstop .note { color: #55616d; font-size: .9em }
.skbootstop .verdict { margin: 1.2em 0; padding: .6em 1.1em; background: #eef5fa;
  border-left: 5px solid #0072b2 }
.skbootstop .verdict strong { font-size: 1.35em; line-height: 1.3 }
.skbootstop .scroll { overflow-x: auto; margin: .8em 0 }
.skbootstop table { border-collapse: collapse; width: 100%; font-size: .9em;
  font-variant-numeric: tabular-nums; overflow-wrap: break-word }
.skbootstop th, .skbootstop td { text-align: left; vertical-align: top;
  padding: .35em .8em .35em 0; border-bottom: 1px solid #e6eaee; max-width: 30em }
.skbootstop th { color: #55616d; font-weight: 600 }
.skbootstop span.note { display: inline-block; font-size: 1em }
.skbootstop .plots { display: flex; flex-wrap: wrap; gap: .5em 1em }
.skbootstop .beside { display: flex; flex-wrap: wrap; gap: 0 1.5em }
.skbootstop .beside > div { flex: 1 1 17em; min-width: 0 }
.skbootstop img { max-width: 100%; height: auto; align-self: start }
@media (max-width: 30em) { .skbootstop table { font-size: .8em } }
@media print { .skbootstop h2 { break-after: avoid } }
"""
# Text is left to the browser, which has more fonts. The salt makes a page repeatable.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "skbootstop", "font.size": 10}
SIZE = 4.7, 3.6  # inches, at which a plot's words can still be read on a phone
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Html(str):
    """Markup, which is not escaped again."""


def tag(name: str, *children: Any, kind: str = "") -> Html:
    """Return an element of the class `kind`."""
    inside = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children)
    attribute = f' class="{kind}"' if kind else ""
    return Html(f"<{name}{attribute}>{inside}</{name}>")


def figures(*values: float, form: str = "") -> list[str]:
    """Write numbers alike, with three figures of the largest; a gain has two."""
    size = max((abs(value) for value in values if np.isfinite(value)), default=0) or 100
    places = 2 - bool(form) - int(np.floor(np.log10(size)))
    form += f",.{max(places, 0)}f" if -7 < places < 7 else ".3g"
    return [format(v + 0.0, form) if np.isfinite(v) else "-" for v in values]


def note(text: str) -> Html:
    """Return a paragraph in small print."""
    return tag("p", text, kind="note")


def bullets(items: Iterable[str]) -> Html:
    """Return a list."""
    return tag("ul", *(tag("li", item) for item in items))


def table(head: Sequence[str], rows: Iterable[Sequence[Any]]) -> Html:
    """Return a table, which scrolls if the screen is too narrow for it."""
    top = tag("tr", *(tag("th", cell) for cell in head))
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", top, *lines), kind="scroll")


def picture(draw: Callable[[Any], Any], title: str, size: tuple[float, float]) -> Html:
    """Return what `draw` puts on axes of so many inches, as an embedded image."""
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    # Matplotlib would warn of glyphs that only the browser has to have.
    with own_settings(_SVG), silenced():
        figure, text = Figure(size), io.StringIO()
        figure.set_layout_engine("none")
        ax = figure.add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
        draw(ax)
        # Once, since a figure that keeps a layout engine is drawn twice.
        TightLayoutEngine(pad=0.3).execute(figure)
        figure.savefig(text, format="svg", metadata={"Date": None})
    data = base64.b64encode(_NOT_XML.sub("", text.getvalue()).encode()).decode()
    return Html(f'<img alt="{escape(title)}" src="data:image/svg+xml;base64,{data}">')


def beside(image: Html, *text: Html) -> Html:
    """Put text to the left of an image, or above it on a narrow screen."""
    return tag("div", tag("div", *text), image, kind="beside")


def fragment(*parts: Html) -> str:
    """Return the parts with their styles, to show within another page."""
    return f"<style>{_STYLE}</style>\n{tag('article', *parts, kind='skbootstop')}"


def document(title: str, body: str, head: str = "") -> str:
    """Return a whole page. `head` is further markup for its head."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{head}{tag('title', title)}\n</head>\n<body>\n{body}\n</body>\n</html>\n"
    )
