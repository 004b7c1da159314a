"""The demo runs, and its figures are right."""

import re
import runpy
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skbootstop.__main__ import describe

INTERVAL = re.compile(r"gains (\S+) \(95% interval: (\S+) to (\S+)\)")


# The tests below have imported the module that this one runs.
@pytest.mark.filterwarnings("ignore:'skbootstop.__main__' found in sys.modules")
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.slow
def test_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["skbootstop"])
    runpy.run_module("skbootstop", run_name="__main__")
    output = capsys.readouterr().out
    figures = re.findall(r"^  .* (\d\.\d+)$", output, re.MULTILINE)
    estimated, measured, ensemble, at_the_end, _ = map(float, figures)
    assert 0.7 < estimated / measured < 1.3 and ensemble < measured < at_the_end / 2
    assert (tmp_path / "sunspots.png").read_bytes().startswith(b"\x89PNG")
    # Either method may win, but a gap of a quarter of the error must be visible.
    sunspots, fmri = np.array(INTERVAL.findall(output), dtype=float)
    for gain, low, high in (sunspots, fmri):
        assert low < gain < high < gain + ensemble / 4


@pytest.mark.parametrize(
    ("shift", "verdict"),
    [(3, "the ensemble is better"), (0, "cannot tell"), (-3, "holdout stopping is")],
)
def test_the_comparison_is_a_paired_t_interval(shift, verdict):
    errors = np.random.RandomState(0).randn(10, 2) + np.array([0, shift])
    paired = stats.ttest_rel(errors[:, 1], errors[:, 0]).confidence_interval()

    text = "\n".join(describe(errors, overlap=0))
    gain, *ends = map(float, INTERVAL.search(text).groups())
    assert_allclose(ends, paired, atol=1e-3)
    assert verdict in text

    # An overlap of 3 / n makes the variance four times as large.
    text = "\n".join(describe(errors, overlap=0.3))
    _, *ends = map(float, INTERVAL.search(text).groups())
    assert_allclose(ends, gain + 2 * (np.array(paired) - gain), atol=2e-3)
