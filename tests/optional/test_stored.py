"""Stored models whose bases come from other libraries."""

from pathlib import Path

import pytest
import sklearn
import tolerate

STORED = Path(__file__).parents[1] / "stored"


@tolerate.untested_rows
@tolerate.unfamiliar_rows
@pytest.mark.parametrize(
    "path", sorted(STORED.glob(f"*/sklearn-{sklearn.__version__}/optional/*")), ids=str
)
def test_a_stored_estimator_opens_whole(path, check_stored):
    check_stored(path)
