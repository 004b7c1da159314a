"""The manual's code runs."""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"code-block:: python\n\n((?: {3}.*\n|\n)+)")
FIRST_PAGES = ("README", "getting_started")
PAGES = [
    pytest.param(page, marks=() if page.stem in FIRST_PAGES else pytest.mark.slow)
    for page in [ROOT / "README.rst", *sorted(ROOT.glob("docs/*.rst"))]
    if BLOCK.search(page.read_text()) and page.stem != "dask"
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_without_a_warning(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    blocks = map(textwrap.dedent, BLOCK.findall(page.read_text()))
    exec("\n".join(blocks), {"__name__": "__main__"})
