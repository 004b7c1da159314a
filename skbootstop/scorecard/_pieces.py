"""The pieces that a card may be built of, and the choice among them.

The pieces are fixed from X alone. Their choice is part of a learner, which can so be
trained on each resample and judged on the rows that it never saw.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from .._learners import state_of
from .._tables import read_cells
from .._tasks import Survival, Task
from .._utils.numbers import reciprocal, signed_least_squares, standardize
from ._format import Term
from ._terms import contribute, keep_within, to_chances

LEAST_ROWS = 5  # that must share a value or a label before a card may show it
_INNER_KNOTS, _MOST_BENDS = np.linspace(0.1, 0.9, 9), 4
_REACH = 0.25  # of the outer knots beyond the fifth values, as a share of their span
# A piece must lower the error by this share of the noise's variance.
_LEAST_GAIN = 0.002
_STEPS_IN_SPREAD = 100  # values are rounded to about so fine a part of the sum's spread


def round_to(values: Any, size: float) -> np.ndarray:
    """Round to the power of ten at or below `size`."""
    places = -int(np.floor(np.log10(size))) if size > 0 else 0
    return np.array([round(float(v), places) + 0.0 for v in np.ravel(values)])


def choose_knots(known: np.ndarray) -> list[float]:
    """Return round numbers along a column; none is the value of just a few rows."""
    known = np.sort(known)
    if len(known) < 2 * LEAST_ROWS or known[LEAST_ROWS - 1] == known[-LEAST_ROWS]:
        return []
    low, high = known[LEAST_ROWS - 1], known[-LEAST_ROWS]
    reach = _REACH * (high - low)  # so that a far row's value never shows
    low, high = max(known[0], low - reach), min(known[-1], high + reach)
    inner = np.quantile(known, _INNER_KNOTS, method="nearest").clip(low, high)
    wanted, knots = np.unique([low, *inner, high]), []
    # Each is rounded as far as its distance from its neighbours allows.
    for knot, room in zip(wanted, np.gradient(wanted), strict=True):
        (knot,), step = round_to(knot, room), 10.0 ** np.floor(np.log10(room))
        while 0 < np.isclose(known, knot, 0, 1e-9 * step).sum() < LEAST_ROWS:
            step /= 2
            knot = float(f"{knot + step:.15g}")
        knots.append(float(knot))
    return sorted(set(knots)) if len(set(knots)) > 1 else []


@dataclass(frozen=True, eq=False)
class Column:
    """A user's column, with every knot or label that its term may have."""

    term: Term
    cells: np.ndarray  # its numbers or texts, in every row
    sign: float  # the direction that the term must have, or 0

    def inputs(self) -> np.ndarray:
        """Return its numbers and a flag of the gaps, or an indicator of each label."""
        if self.term["kind"] == "label":
            labels = np.array([*self.term["labels"], ""], object)
            return 1.0 * (self.cells[:, None] == labels)
        is_gap, knots = np.isnan(self.cells), self.term["knots"]
        filled = np.where(is_gap, np.nanmedian(self.cells), self.cells)
        return np.column_stack([filled.clip(knots[0], knots[-1]), is_gap])

    def unseen(self) -> list[str]:
        """Name what too few rows show, and so gets the average: gaps, other labels."""
        if self.term["kind"] != "label":
            return ["gap"] * int(np.isnan(self.cells).sum() < LEAST_ROWS)
        is_other = ~np.isin(self.cells, [*self.term["labels"], ""])
        counts = {"gap": np.sum(self.cells == ""), "other": is_other.sum()}
        return [key for key, n in counts.items() if n < LEAST_ROWS]

    def pieces(self, inputs: np.ndarray) -> np.ndarray:
        """Return the inputs, and for a number a hinge at each inner knot."""
        hinges = np.maximum(inputs[:, :1] - self.term.get("knots", [])[1:-1], 0)
        return np.hstack([inputs, hinges])

    def basis(self, chosen: np.ndarray) -> list[Term]:
        """Return a term for each coefficient that these of its pieces call for."""
        term, zero = self.term, {"gap": 0.0, "other": 0.0}
        if term["kind"] == "label":
            units = np.eye(len(term["labels"]) + 1)[chosen]
            return [term | zero | {"values": u[:-1], "gap": u[-1]} for u in units]
        knots = np.array(term["knots"])[[0, *np.sort(chosen[chosen > 1] - 1), -1]]
        middle, found = np.nanmedian(self.cells), []
        for ramp in 1.0 - np.tri(len(knots) - 1, len(knots)):
            gap = np.interp(middle, knots, ramp)
            found.append(term | {"knots": knots, "values": ramp, "gap": gap})
        if 1 in chosen:
            found.append(term | {"knots": knots, "values": 0 * knots} | {"gap": 1.0})
        return found


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that is fixed before a card is fitted to some rows."""

    columns: list[Column]
    inputs: list[np.ndarray]  # of each column
    task: Task
    learner: Any  # additive, and stopped by its max_iter
    factor: float  # on a log hazard
    noise: float  # the variance of one row's outcome, on the scale of the sum
    max_columns: int
    limits: list[float | None]  # the floor and the ceiling of a number

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # a clone may share it


class CardLearner(BaseEstimator):
    """Fits the additive learner, and then the fewest pieces that follow it closely.

    Its X is a column of row numbers, since the recipe holds the table.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        """Find ``terms_`` and ``intercept_``."""
        recipe, rows = self.recipe, X[:, 0]
        weights = np.ones(len(rows)) if sample_weight is None else sample_weight
        inputs = [each[rows] for each in recipe.inputs]
        sums = self._fit_sums(np.hstack(inputs), y, weights)
        shares = weights / weights.sum()
        chosen = _select(recipe, inputs, sums, shares)
        self.terms_, self.intercept_ = _fit_terms(recipe, chosen, rows, sums, shares)
        self.classes_ = recipe.task.labels()
        return self

    def sums(self, X: np.ndarray) -> np.ndarray:
        """Return the intercept plus the contributions."""
        columns = {each.term["position"]: each.cells for each in self.recipe.columns}
        added = (contribute(t, columns[t["position"]][X[:, 0]]) for t in self.terms_)
        return sum(added, np.full(len(X), self.intercept_))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probabilities of two classes."""
        return to_chances(self.sums(X), self.recipe.task.shown)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the sum, or the likelier class."""
        if self.classes_ is None:
            return keep_within(self.recipe.limits, self.sums(X))
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def _fit_sums(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        task, y = self.recipe.task, as_targets(self.recipe.task, y)
        params = {"sample_weight": weights}
        if isinstance(task, Survival):
            y, params = task.working_targets(y, weights, {})
        learner = clone(self.recipe.learner).fit(X, y, **params)
        if task.has_residuals:
            return np.asarray(learner.predict(X))
        state, matrix = state_of(learner), learner._encoding.apply(read_cells(X)).matrix
        return self.recipe.factor * state.outputs_of([state], matrix)[0, 0]


def as_targets(task: Task, y: np.ndarray) -> np.ndarray:
    """Return y with two classes as a flag of the positive one."""
    labels = task.labels()
    return y if labels is None else y == labels[task.shown]


def _select(
    recipe: Recipe, inputs: list[np.ndarray], sums: np.ndarray, shares: np.ndarray
) -> dict[int, np.ndarray]:
    """Add the piece that follows the sums best, for as long as one earns its place."""
    blocks = [c.pieces(each) for c, each in zip(recipe.columns, inputs, strict=True)]
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    firsts = np.searchsorted(owners, owners)
    is_number = np.array([c.term["kind"] != "label" for c in recipe.columns])[owners]
    is_bend = is_number & (np.arange(len(owners)) > firsts + 1)
    design = np.hstack(blocks)
    # A piece that few rows show, on either side of a bend, could take any value.
    is_common = np.count_nonzero(design, axis=0) >= LEAST_ROWS
    knots = [k for c in recipe.columns for k in c.term.get("knots", [])[1:-1]]
    is_common[is_bend] &= (design[:, firsts[is_bend]] < knots).sum(axis=0) >= LEAST_ROWS
    design = np.column_stack([standardize(design), sums])
    design = np.sqrt(shares)[:, None] * (design - shares @ design)
    is_taken = np.zeros(len(owners), bool)
    while True:
        sizes, used = np.square(design[:, :-1]).sum(axis=0), np.unique(owners[is_taken])
        n_bends = np.bincount(owners, is_taken & is_bend)[owners]
        is_free = is_common & (sizes > 1e-8) & ~(is_bend & (n_bends >= _MOST_BENDS))
        if len(used) >= recipe.max_columns:
            is_free &= np.isin(owners, used)
        gains = is_free * np.square(design[:, -1] @ design[:, :-1]) * reciprocal(sizes)
        # A bend brings the straight piece with it, so that one alone comes first.
        gains /= 1 + (is_bend & ~is_taken[firsts])
        if gains[best := gains.argmax()] <= _LEAST_GAIN * recipe.noise:
            return {j: np.flatnonzero(is_taken[owners == j]) for j in used}
        for k in dict.fromkeys([firsts[best] if is_number[best] else best, best]):
            if (size := design[:, k] @ design[:, k]) > 1e-8:
                design -= np.outer(design[:, k], design[:, k] @ design / size)
            is_taken[k] = True


def _fit_terms(
    recipe: Recipe,
    chosen: dict[int, np.ndarray],
    rows: np.ndarray,
    sums: np.ndarray,
    shares: np.ndarray,
) -> tuple[list[Term], float]:
    """Return rounded terms that average about zero, and the intercept."""
    spread = np.sqrt(shares @ np.square(sums - shares @ sums))
    size = (spread or np.sqrt(recipe.noise)) / _STEPS_IN_SPREAD
    units = [(j, u) for j, own in chosen.items() for u in recipe.columns[j].basis(own)]
    terms, fitted, cells = [], 0.0, {j: recipe.columns[j].cells[rows] for j in chosen}
    if units:
        design = np.array([contribute(u, cells[j]) for j, u in units]).T
        signs = np.array([recipe.columns[j].sign * u["values"][-1] for j, u in units])
        means, roots = shares @ design, np.sqrt(shares)
        target = roots * (sums - shares @ sums) / spread
        centred = roots[:, None] * (design - means)
        coefs = spread * signed_least_squares(centred, target, signs)
    for j in chosen:
        own = [k for k, (owner, _) in enumerate(units) if owner == j]
        term, centre = dict(units[own[0]][1]), coefs[own] @ means[own]
        for key in term.keys() & {"values", "gap", "other"}:
            exact = coefs[own] @ np.array([units[k][1][key] for k in own])
            value = round_to(exact - centre, size)
            term[key] = value.tolist() if key == "values" else value.item()
        term |= dict.fromkeys(recipe.columns[j].unseen(), 0.0)
        if "knots" in term:
            term["knots"] = term["knots"].tolist()
        if np.ptp([*term["values"], term["gap"], term.get("other", term["gap"])]):
            terms.append(term)
            fitted += shares @ contribute(term, cells[j])
    return terms, round_to(shares @ sums - fitted, size).item()
