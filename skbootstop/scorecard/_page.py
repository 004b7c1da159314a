"""The calculator page. Names and labels stay text, in the page and in its script."""

import base64
import hashlib
import json
from importlib.resources import files

from ..report._html import Html, document, note, table, tag
from ._format import Card
from ._terms import instructions, tabulate, write_knot


def write_page(card: Card) -> str:
    """Return one document, whose policy lets it load nothing and send nothing."""
    script, style = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("calculator.js", "calculator.css")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "form-action 'none'; base-uri 'none'"
    )
    ranges = [[write_knot(t, k) for k in t.get("knots", ())] for t in card["terms"]]
    data = json.dumps({"card": card, "knots": ranges}).replace("<", "\\u003c")
    title = f"Scorecard for {card['target']}" if card["target"] else "Scorecard"
    how, result, scores = instructions(card)
    body = tag(
        "main",
        tag("h1", title),
        note("An empty field counts as missing. Nothing you type leaves this page."),
        Html('<div id="result" role="status"></div><div id="fields"></div>'),
        tag("noscript", "The calculator needs JavaScript. The table works without it."),
        tag("h2", "The table"),
        table(["Column", "Value", "Adds", ""], tabulate(card)),
        tag("p", how),
        tag("p", result),
        tag("h2", "How well it predicts"),
        tag("p", scores),
    )
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<style>{style}</style>\n"
    )
    entries = f'<script id="card" type="application/json">{data}</script>'
    return document(title, f"{body}\n{entries}\n<script>{script}</script>", head)
