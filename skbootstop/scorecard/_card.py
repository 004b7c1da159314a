"""The scorecard that users hold."""

import json
import textwrap
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._oob._evaluation import Comparison, Evaluation
from .._tables import read_cells
from .._tasks._outcomes import read_times
from .._utils.rows import column_names, is_frame
from .._utils.typing import TableLike, borrows_docs
from ._format import CLASSES, NUMBER, SURVIVAL, Card, read_card
from ._page import write_page
from ._terms import (
    contribute,
    instructions,
    keep_within,
    read_column,
    tabulate,
    to_chances,
)


class Scorecard:
    """A short additive model in the columns' own units. Print it to see its table.

    :func:`make_scorecard` makes one, and :meth:`from_json` loads one. It holds no
    training row. See :ref:`scorecard`.

    Parameters
    ----------
    card : dict
        Its entries, as in its JSON.
    """

    def __init__(self, card: Card) -> None:
        self._card = card

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it uses."""
        return [term["name"] for term in self._card["terms"]]

    @property
    def intercept(self) -> float:
        """What the columns' contributions are added to."""
        return float(self._card["intercept"])

    @property
    def comparison(self) -> Comparison:
        """The model's out-of-bag score less the card's, as ``oob_compare`` gives it."""
        scores = self._card["scores"]
        rows = np.array([scores[k] for k in ("cost", "model", "card")], float).tolist()
        cost, model, card = (Evaluation(*[*row, scores["n_rows"]]) for row in rows)
        return Comparison(cost.score, cost.low, cost.high, model, card, cost.n_rows)

    def contributions(self, X: TableLike) -> np.ndarray:
        """Return what each column adds to the prediction, the log odds or log hazard.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs. A frame needs only the card's columns, in any order.

        Returns
        -------
        ndarray of shape (n_samples, n_columns)
            In the order of ``columns``.
        """
        card, terms = self._card, self._card["terms"]
        positions = [term["position"] for term in terms]
        if card["has_names"] and is_frame(X):
            names = list(map(str, column_names(X)))
            if lacking := [name for name in self.columns if names.count(name) != 1]:
                raise ValueError(f"X must have each of the columns {lacking} once.")
            cells, positions = read_cells(X), list(map(names.index, self.columns))
        elif (cells := read_cells(X)).numbers.shape[1] != card["n_columns"]:
            raise ValueError(
                f"X has {cells.numbers.shape[1]} columns, but the scorecard was made "
                f"from {card['n_columns']}."
            )
        added = np.empty((cells.numbers.shape[0], len(terms)))
        for k, (term, position) in enumerate(zip(terms, positions, strict=True)):
            added[:, k] = contribute(term, read_column(term, cells, position))
        return added

    @borrows_docs(contributions)
    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the number, the likelier class or the log of the relative hazard.

        Parameters
        ----------
        %(X)s

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions. A number keeps to any floor or ceiling of the target.
        """
        if self._card["task"] == CLASSES:
            return np.array(self._card["classes"])[self.predict_proba(X).argmax(axis=1)]
        if self._card["task"] == NUMBER:
            return keep_within(self._card["limits"], self._sum(X))
        return self._sum(X)

    @available_if(lambda self: self._card["task"] == CLASSES)
    @borrows_docs(contributions)
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of both classes.

        Parameters
        ----------
        %(X)s

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The columns follow the model's ``classes_``.
        """
        return to_chances(self._sum(X), self._card["positive"])

    @available_if(lambda self: self._card["task"] == SURVIVAL)
    @borrows_docs(contributions)
    def predict_survival(
        self, X: TableLike, times: ArrayLike | None = None
    ) -> np.ndarray:
        """Predict the chance of no event by some of the card's horizons.

        Parameters
        ----------
        %(X)s
        times : array-like of shape (n_times,), default=None
            Among the times that the card was made for. None is all of them.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
            The chances.
        """
        known = np.array(self._card["times"])
        wanted = known if times is None else read_times(times, True).ravel()
        matches = np.isclose(wanted[:, None], known, 1e-12, 0)
        if not matches.any(axis=1).all():
            raise ValueError(
                f"This scorecard knows only the times {known.tolist()}. For others, "
                "pass them to make_scorecard."
            )
        baseline = np.array(self._card["baseline"])[matches.argmax(axis=1)]
        return np.asarray(baseline ** np.exp(self._sum(X))[:, None])

    def to_json(self) -> str:
        """Return the whole card as JSON, which every later release reads.

        Returns
        -------
        str
            The text.
        """
        return json.dumps(self._card, indent=1, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Load a card. That runs no code, and a damaged or newer file is refused.

        Parameters
        ----------
        text : str
            What :meth:`to_json` gave.

        Returns
        -------
        Scorecard
            The card.
        """
        return cls(read_card(text))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a calculator page that works offline, or the JSON.

        Parameters
        ----------
        path : str or path
            A file that ends in ".html" or ".json". One that exists is replaced.
        """
        if (suffix := Path(path).suffix.lower()) not in (".html", ".htm", ".json"):
            raise ValueError(f"path must end in '.html' or '.json'; got {path!r}.")
        text = self.to_json() if suffix == ".json" else write_page(self._card)
        Path(path).write_text(text, "utf-8", "xmlcharrefreplace")

    def _sum(self, X: TableLike) -> np.ndarray:
        return np.asarray(self.intercept + self.contributions(X).sum(axis=1))

    def __repr__(self) -> str:
        rows = [["Column", "Value", "Adds", ""], *tabulate(self._card)]
        first, second, third = (max(len(row[k]) for row in rows) for k in range(3))
        lines = [
            f"{a:{first}}  {b:{second}}  {c:>{third}}  {d}".rstrip()
            for a, b, c, d in rows
        ]
        text = (textwrap.fill(each, 88) for each in instructions(self._card))
        return "\n".join([*lines, "", *text])
