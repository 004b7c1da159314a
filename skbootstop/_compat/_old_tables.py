"""How release 0.2 read text, and the records in which it kept a table's labels."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import OneHotEncoder


class Roles(NamedTuple):
    """What the columns with text were used as."""

    categories: list[int]
    mixed: list[int]
    ignored: list[int]


class LabelCoding:
    """The one-hot coding of all columns of labels."""

    encoder: OneHotEncoder
    sources: np.ndarray  # for each of the encoder's outputs, its column of labels
    shares: np.ndarray  # and its mean

    def column(self, i: int) -> tuple[dict[str, int], np.ndarray]:
        """Return each label's indicator, and the indicators of a new label."""
        labels, rare = (
            self.encoder.categories_[i],
            self.encoder.infrequent_categories_[i],
        )
        fill = self.shares[self.sources == i]
        if rare is None:
            return {text: level for level, text in enumerate(labels)}, fill
        levels = dict.fromkeys(rare, len(fill) - 1)
        own = [text for text in labels if text not in levels]
        levels |= {text: level for level, text in enumerate(own)}
        return levels, np.eye(len(fill))[-1]


def as_read_before(value: Any) -> Any:
    """Return what is read today as `value` was: "1_2" was 12, and b"a" no "a"."""
    if not isinstance(value, str | bytes):
        return float(value) if isinstance(value, int | np.integer) else value
    try:
        number = float(value if value.strip() else "nan")
    except ValueError:
        return str(value)
    is_word = np.isinf(number) or (np.isnan(number) and value.istitle())
    return str(value) if is_word else number
