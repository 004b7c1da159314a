"""A fitted ensemble as a value: its paths, the ways to ask them, and its summary."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._engine._path import Curves, Path
from .._learners import respond_each
from .._oob._dependence import Dependence
from .._oob._evaluation import describe_lean, evaluate_usual, score_constant
from .._oob._intervals import Adaptive, Jackknife
from .._oob._record import OutOfBag
from .._oob._scorers import adapt_scorer
from .._tables import Reader, Table
from .._tasks._scores import Scoring
from .._utils.notices import hold_notices
from .._utils.rows import find_shared_rows, fingerprint, take_rows
from .._utils.typing import Learner
from ..resampling import label_periods

SAME_DATA = "Pass the X and y that fit was given, in the same order."
_WIDTH = 88
_EVENTS_PER_COLUMN = 5  # fewer are pointed out

# A question to one path, about rows that are as its members take them.
Ask = Callable[[Path, Any], np.ndarray]


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a wrapper or a blend has learned."""

    reader: Reader
    paths: Sequence[Path]  # those that have any weight
    weights: Sequence[Any]  # a number, or one for each column of the response
    record: OutOfBag
    max_deviations: np.ndarray | None = None  # of each path from the paths' median
    n_for_spread: int | None = None  # the members that show the spread; None is all
    adaptive: Adaptive | None = None
    dependence: Dependence | None = None  # among the rows, if the fit itself found it
    fingerprints: np.ndarray | None = None  # of the training rows; sorted, to name none
    notices: tuple[str, ...] = ()

    def respond(self, table: Table) -> np.ndarray:
        """Return the model's response, averaged over what unknown cells may be."""
        return self.reader.over_draws(table, self.respond_as_is)

    def respond_as_is(self, table: Table) -> np.ndarray:
        """Return the response to the cells as they stand."""
        return self.record.task.bound(self._clip_and_mix(table, _respond))

    def respond_with_members(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return that, and the responses of enough members to show their spread."""
        ask = partial(_respond_with_members, self.n_for_spread)
        both = self._clip_and_mix(table, ask)
        return self.record.task.bound(both[:, 0]), both[:, 1:].swapaxes(0, 1)

    def ask_all(self, table: Table) -> np.ndarray:
        """Return every member's response, in the shape (members, rows, outputs)."""
        return self.mix(table, lambda path, X: np.stack(_ask(path, path.members, X)))

    def ask_members(self, table: Table, rows: Sequence[np.ndarray]) -> np.ndarray:
        """Stack each member's responses to its own rows of the table."""

        def ask(path: Path, X: Any) -> np.ndarray:
            pairs = zip(path.members, rows, strict=True)
            asked = [([member], take_rows(X, own)) for member, own in pairs if len(own)]
            return np.concatenate([_ask(path, *each)[0] for each in asked])

        return self.mix(table, ask)

    def mix(self, table: Table, ask: Ask) -> np.ndarray:
        """Put a question to each path, and weigh the answers."""
        return self._weigh(_put(path, ask, table) for path in self.paths)

    def jackknife(self) -> Jackknife:
        """Return what intervals of a constant width need."""
        return Jackknife.of(self.record)

    def record_for(self, y: np.ndarray | None, again: OutOfBag) -> OutOfBag:
        """Return the record of these targets, given the members' answers to their X."""
        kept = self.record.weights > 0
        if y is not None and not np.array_equal(self.record.y[kept], y[kept]):
            raise ValueError(f"y is not the model's training targets. {SAME_DATA}")
        return self.record

    def fingerprint(self, table: Table, y: np.ndarray) -> np.ndarray | None:
        """Return a number for each row and its target, if X can be read as a table."""
        if (encoded := self.reader.as_in_training(table)) is None:
            return None
        return fingerprint(encoded.matrix, self.record.loss.encode(y))

    def find_training_rows(self, table: Table, y: np.ndarray) -> np.ndarray | None:
        """Return a cohort's training rows, if more than by chance; None if unknown."""
        if self.fingerprints is None or (found := self.fingerprint(table, y)) is None:
            return None
        return find_shared_rows(self.fingerprints, found)

    def label_units(self, table: Table) -> np.ndarray | None:
        """Number a cohort's units by the dependence that the fit found, if any."""
        found = self.dependence
        if found is None or (encoded := self.reader.as_in_training(table)) is None:
            return None
        labels = found.label(encoded)
        return labels if found.date_column is None else label_periods(labels)

    def describe_rows(self, n_columns: int | None) -> str:
        """Say what was fitted on, and what was resampled."""
        record = self.record
        kept = record.weights > 0
        columns = f" of {n_columns:,} columns" if n_columns else ""
        text = f"{kept.sum():,} rows{columns}"
        if (n := len(np.unique(record.units[kept]))) < kept.sum():
            text += f", in {n:,} groups or blocks"
        return f"{text}, with {len(record.rows)} resamples"

    def describe_events(self, n_columns: int | None) -> list[str]:
        """Count the events, and say where to look if they are few."""
        task, y = self.record.task, self.record.y[self.record.weights > 0]
        if (n_events := int(task.scarce_rows(y).sum())) == len(y):
            return []
        line = f"It rests on {n_events:,} {task.name_scarce_rows(y)}."
        if n_events < _EVENTS_PER_COLUMN * (n_columns or 0):
            line += (
                " That is few for so many columns: inspection.stability tells how far "
                "a row's risk would move in another study."
            )
        return [line]

    def describe_dependence(self) -> list[str]:
        """Say so if the fit chose to keep some rows together."""
        if (found := self.dependence) is None:
            return []
        units, new = "each set of them as one group", "new inputs"
        if found.date_column is not None:
            units, new = "blocks of consecutive dates", "dates between the blocks"
        return [
            f"{found.finding}, so it draws {units}. The scores hold for {new}. To draw "
            "otherwise, pass groups or resampling."
        ]

    def describe_scores(self, stopped_by: Scoring) -> list[str]:
        """Give each usual score with its interval, beside a constant model's."""
        record, lines = self.record, []
        found = evaluate_usual(record, stopped_by)
        for score, evaluation in found.items():
            value, low, high = map(_round, score.show(evaluation))
            interval = f"95% interval {low} to {high}"
            if np.isnan(evaluation.low):
                interval = "too few rows or groups for an interval"
            line = f"- {score.name}: {value} ({interval})"
            if not np.isnan(constant := score_constant(record, score)):
                line += f"; a constant model has {_round(constant)}"
            lines.append(f"{line}.")
        if stopped_by != "loss" and stopped_by in [score.scoring for score in found]:
            lines.append("The first of these scores chose the stop.")
        elif stopped_by != "loss":
            name = adapt_scorer(stopped_by, record.task, has_probabilities=True).name
            lines.insert(
                0,
                f"- {name} chose the stop, but needs more than these predictions. The "
                "members' own scores are in gamma_curve_, negated.",
            )
        lines += {describe_lean(record, score) for score in found} - {""}
        if record.y.ndim > 1:
            lines.append(
                f"These scores pool {record.y.shape[1]} targets, and the error mixes "
                "their units. For each one's own, compare oob_prediction_ with y."
            )
        if n_lone := len(record.lone_rows()):
            lines.append(
                f"Rows that are alone in their class cannot be tested, and there are "
                f"{n_lone:,}. The accuracy counts them as misses, and the log loss "
                "leaves them out."
            )
        n_tested = np.count_nonzero(record.counts())
        head = f"Scores on {n_tested:,} rows, each predicted without having been seen:"
        return [head, *lines]

    def _clip_and_mix(self, table: Table, ask: Ask) -> np.ndarray:
        """Keep one path from running away on a far row."""
        if (limits := self.max_deviations) is None:
            return self.mix(table, ask)
        found = np.array(
            [p.reader.over_draws(table, partial(_put, p, ask)) for p in self.paths]
        )
        responses = found if ask is _respond else found[:, :, 0]
        middle = np.median(responses, axis=0)
        responses[:] = responses.clip(middle - limits, middle + limits)
        return self._weigh(found)

    def _weigh(self, answers: Iterable[np.ndarray]) -> np.ndarray:
        pairs = zip(self.weights, answers, strict=True)
        return np.asarray(sum(weight * answer for weight, answer in pairs))


def describe_stop(curves: Curves) -> str:
    """Say where a path stops, and how clearly."""
    first, last = curves.best_iter_range
    others = "its neighbours are clearly worse"
    if first < last:
        others = f"{first} to {last} are about as good"
    elif last == curves.n_iter:
        others = "the last one that was tried"
    return f"stops at iteration {curves.best_iter} ({others})"


def wrap_lines(lines: list[str]) -> str:
    """Join sentences and list items into a text of bounded width."""
    fill = partial(textwrap.fill, width=_WIDTH, break_on_hyphens=False)
    return "\n".join(
        fill(line, subsequent_indent="  " * line.startswith("- ")) for line in lines
    )


def _round(value: float) -> str:
    """Keep three figures, without an exponent in ordinary units."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def _put(path: Path, ask: Ask, table: Table) -> np.ndarray:
    return ask(path, path.reader.for_members(table))


def _ask(path: Path, members: list[Learner], X: Any) -> list[np.ndarray]:
    with hold_notices(passing_on=True):  # once, and not once a member
        return list(respond_each(members, X, path.record.task))


def _respond(path: Path, X: Any) -> np.ndarray:
    """Return the refit's response, or else the members' mean."""
    members = path.members if path.refit is None else [path.refit]
    with hold_notices(passing_on=True):  # summed as they come, to spare memory
        total = sum(respond_each(members, X, path.record.task))
    return np.asarray(total) / len(members)


def _respond_with_members(n_members: int | None, path: Path, X: Any) -> np.ndarray:
    """Return for each row the path's response, and then the first members'."""
    if path.refit is not None:
        return np.stack(_ask(path, [path.refit, *path.members[:n_members]], X), axis=1)
    found = _ask(path, path.members, X)
    return np.stack([np.asarray(sum(found)) / len(found), *found[:n_members]], axis=1)
