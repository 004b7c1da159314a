"""Marks that let one test give one warning, where that is beside its point.

Any other warning is an error. A test that is about a warning uses ``pytest.warns``.
"""

import pytest


def message(start):
    return pytest.mark.filterwarnings(f"ignore:{start}")


# Fits that are cut short, or have few members, to be quick.
untested_rows = message(".* rows are never out of bag, so")
few_left_out = message("The plan leaves few rows out of bag")
still_falling = message("The estimated error was still falling")
divergence = message("A member diverged")
hardly_better = message("The model is hardly better than a constant")

# Tables that are small or dependent on purpose.
error_in_few_rows = message(".* of the out-of-bag error is in row")
stop_by_few_rows = message(r"The stop at iteration \d+ is decided by")
ranking_of_few_rows = message("The ranking rests on only")
few_events = message(r"y holds only \d+ event")
duplicates = message(r"The \S+ rows are exact duplicates")
repeats = message(r"The \S+ rows repeat")
short_runs = message("The runs in groups are so short")

# Cells that are flawed on purpose.
wild_cells = message("X has wild values")
gaps = message("X has gaps in")
new_labels = message("X has new labels in")
unreadable_text = message("X has text in")
numbers_as_text = message("X seems to hold numbers typed as text")
identifiers = message("X has a different text in nearly every row")
unfamiliar_rows = message(r"\S+ of the rows of X are unlike the training rows")
worse_than_constant = message("Even at the best iteration")

# The warnings of dependencies.
no_array_api = message("Skipping check check_array_api_input")
clipped_search = message("Values in x were outside bounds")
