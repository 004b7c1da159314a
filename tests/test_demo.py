"""The demo runs, and its figures are right."""

import re
import runpy
import sys


def test_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["skbootstop"])
    runpy.run_module("skbootstop", run_name="__main__")
    figures = re.findall(r"^  .* (\d\.\d+)$", capsys.readouterr().out, re.MULTILINE)
    estimated, measured, ensemble, at_the_end, _ = map(float, figures)
    assert 0.7 < estimated / measured < 1.3 and ensemble < measured < at_the_end / 2
    assert (tmp_path / "sunspots.png").read_bytes().startswith(b"\x89PNG")
