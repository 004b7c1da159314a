"""The text of a table: which columns hold categories, and their indicator columns."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import OneHotEncoder

from .._utils.notices import warn
from ._reading import Cells

_MAX_LEVELS = 128  # the rarest of a column's other labels share one indicator
# Identifiers: of at least this many cells, this share have a label to themselves.
_LEAST_IDENTIFIERS, _IDENTIFIER_SHARE = 10, 0.9
# So many different numbers are no labels, however often a text such as "NA" occurs.
_MANY_VALUES = 10
# A number with a sign of comparison, a currency or a decimal comma, and then its unit.
_NUMBER = re.compile(
    r"[-+\u2212<>≤≥=~$€£ ]*[.,]?\d[\d.,' ]*?( ?[^\W\d][\w/]{0,5}| ?[%$€£°]\w?)?"
)
_DAY = r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d{4}-\d\d|\d\d?[/.-]\d\d?[/.-]\d{2,4}"
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_CLOCK = r"(?!1:)\d\d?:[0-5]\d(:[0-5]\d)?( ?[ap]m)?"  # "1:10" is likely a dilution
_NAMED_DAY = rf"(?=.*\d)(.*[^a-z])?({_MONTH})([^a-z].*)?"
_DATE = re.compile(rf"({_DAY})([ T]\d.*)?|{_NAMED_DAY}|{_CLOCK}", re.IGNORECASE)


class Roles(NamedTuple):
    """What the columns with text are used as."""

    categories: list[int]
    mixed: list[int]  # numbers, with an indicator for each other text that recurs
    ignored: list[int]


def assign_roles(cells: Cells, rows: np.ndarray) -> Roles:
    """Decide from these rows, and warn of text that was likely meant otherwise."""
    roles, identifiers = Roles([], [], []), []
    for j, texts in cells.texts.items():
        counts = Counter(texts[rows].tolist())
        n_known = len(rows) - counts.pop("", 0)
        n_numbers = int(np.isfinite(cells.numbers[rows, j]).sum())
        n_single = sum(count == 1 for count in counts.values())
        # Yes, no and "unknown" are three labels.
        if is_yes_or_no := {"0", "1"} >= set(
            texts[rows][np.isfinite(cells.numbers[rows, j])]
        ):
            n_numbers = 0
        n_values = len(np.unique(cells.numbers[rows, j])) - 1  # less NaN
        is_varied = n_values >= _MANY_VALUES and 2 * n_values > len(counts)
        if 2 * n_numbers > n_known or is_varied:
            roles.mixed.append(j)
            use = "Its plain numbers are used, and other text counts as a gap or a flag"
        elif n_single >= _IDENTIFIER_SHARE * n_known and n_known >= _LEAST_IDENTIFIERS:
            roles.ignored.append(j)
            use = "It is ignored"
        else:
            roles.categories.append(j)
            use = "Its values are used as unordered categories"
        if is_yes_or_no:
            del counts["0"], counts["1"]
        meant = "numbers" if j in roles.mixed else _likely_meaning(counts)
        others = texts[rows][np.isnan(cells.numbers[rows, j]) & (texts[rows] != "")]
        if meant and len(others):
            warn(
                f"X seems to hold {meant} typed as text in {cells.name([j])}, such as "
                f"{others[0]!r}. {use}. Convert the column to {meant}."
            )
        elif j in roles.ignored:
            identifiers.append(j)
    for j, (first, second) in cells.merged.items():
        if j not in roles.ignored:
            warn(
                f"X has both {first!r} and {second!r} in {cells.name([j])}, which are "
                "read as one number. If they are different codes, write a letter "
                "before each. If not, convert the column to numbers."
            )
    if identifiers:
        warn(
            f"X has a different text in nearly every row of {cells.name(identifiers)}, "
            "as identifiers do. Nothing can be learned from that, so it is ignored. "
            "Drop it from X."
        )
    return roles


def _likely_meaning(counts: Counter[str]) -> str | None:
    def is_most(texts: Iterable[str]) -> bool:
        return 2 * sum(counts[text] for text in texts) > counts.total()

    if is_most(filter(_DATE.fullmatch, counts)):
        return "dates or times"
    units = {text: m[1] for text in counts if (m := _NUMBER.fullmatch(text))}
    # Labels such as "1st" and "2nd" differ in their letters, and a unit does not.
    return (
        "numbers" if is_most(units) and len(set(units.values()) - {None}) < 2 else None
    )


@dataclass(frozen=True, eq=False)
class LabelCoding:
    """One-hot coding, in which a label not seen before is the average label."""

    encoder: OneHotEncoder
    sources: np.ndarray  # for each of the encoder's outputs, its column of labels
    shares: np.ndarray  # and its mean
    is_kept: np.ndarray

    def apply(self, labels: np.ndarray) -> np.ndarray:
        """Return the indicators of a table of labels."""
        return self._finish(self.encoder.transform(labels))

    def _finish(self, indicators: np.ndarray) -> np.ndarray:
        starts = np.flatnonzero(np.diff(self.sources, prepend=-1))
        is_unseen = np.add.reduceat(indicators, starts, axis=1) == 0
        indicators += is_unseen[:, self.sources] * self.shares
        return indicators[:, self.is_kept]


def fit_labels(
    labels: np.ndarray, weights: np.ndarray
) -> tuple[LabelCoding, np.ndarray]:
    """Learn the coding from the rows of positive weight; apply it to all."""
    # Labels of one row share an indicator, which then also stands for unseen ones.
    encoder = OneHotEncoder(
        sparse_output=False,
        handle_unknown="infrequent_if_exist",
        min_frequency=2,
        max_categories=_MAX_LEVELS,
    ).set_output(transform="default")
    indicators = encoder.fit(labels[weights > 0]).transform(labels)
    widths = np.array(
        [
            len(every) - (0 if rare is None else len(rare) - 1)
            for every, rare in zip(
                encoder.categories_, encoder.infrequent_categories_, strict=True
            )
        ]
    )
    # Of two labels, one indicator says all.
    is_kept = np.ones(widths.sum(), bool)
    is_kept[np.cumsum(widths)[widths == 2] - 2] = False
    sources = np.repeat(np.arange(len(widths)), widths)
    coding = LabelCoding(
        encoder, sources, weights @ indicators / weights.sum(), is_kept
    )
    return coding, coding._finish(indicators)
