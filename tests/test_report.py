"""The report page."""

import base64
import itertools
import pickle
import re
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import LeaveOneGroupOut

import skbootstop
from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
    BootstrapEarlyStoppingRegressor,
)
from skbootstop.inspection import oob_evaluate
from skbootstop.report import make_report

NAMES = ["<b>dose</b>", "$\\frac$ & größe", "部位", "constant"]
LABELS = ["<script>", "_$a$", "北\x01"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.drawn = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            kind, _, data = dict(attrs)["src"].partition(",")
            assert kind == "data:image/svg+xml;base64"
            self.drawn += ElementTree.fromstring(base64.b64decode(data)).itertext()

    def handle_data(self, data):
        self.text += data


def draw(n_rows, seed):
    rng = np.random.RandomState(seed)
    columns = *rng.uniform(-2, 2, (2, n_rows)), rng.choice(LABELS, n_rows), 1.0
    X = pd.DataFrame(dict(zip(NAMES, columns, strict=True)))
    y = 2 * abs(columns[0]) + columns[1] + 2 * (columns[2] == LABELS[0])
    return X, y + 0.3 * rng.randn(n_rows)


@pytest.mark.parametrize(
    ("kind", "outcome", "scoring"),
    [
        (BootstrapBlendRegressor, lambda y: y, "r2"),
        (BootstrapBlendClassifier, lambda y: np.where(y > 2.7, "<i>", "$"), "roc_auc"),
        pytest.param(
            BootstrapBlendClassifier,
            lambda y: np.array(LABELS)[np.digitize(y, [2, 3.5])],
            "roc_auc_ovr",
            marks=pytest.mark.slow,
        ),
        (BootstrapBlendSurvival, lambda y: np.rec.fromarrays([y > 1, 9 - y]), None),
    ],
    ids=["numbers", "two classes", "three classes", "survival"],
)
def test_a_page_for_each_task(kind, outcome, scoring, tmp_path):
    (X, y), (X_test, y_test) = draw(150, 0), draw(60, 1)
    X_test.iloc[7, 1] = 9
    model = kind(random_state=3).fit(X, y := outcome(y))
    report = make_report(model, X, y, X_test=X_test, y_test=outcome(y_test))
    report.save(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    assert html == pickle.loads(pickle.dumps(report)).to_html()
    assert report._repr_html_() in html and not plt.get_fignums()
    page = Page(html)
    assert not page.tags & {"b", "i", "script", "link"} and "://" not in html
    assert all(name in page.text for name in NAMES)
    assert {*NAMES[:3], *LABELS[:2]} <= set(page.drawn)
    assert not any(f"{value:.4f}" in page.text for value in X[NAMES[0]][:20])

    found = oob_evaluate(model, X, y, scoring=scoring, random_state=0)
    assert f"{found.score:.3f} (95% interval {found.low:.3f} to" in page.text
    assert "It beats a constant" in page.text and "It beats a penalized" in page.text
    assert "row 7, counting from 0. Most to blame: column $\\frac$" in page.text
    for part in ("random_state=3", sklearn.__version__, skbootstop.__version__):
        assert part in page.text
    assert "could not" not in page.text
    assert ("only the curve's shape" in page.text) == (kind is BootstrapBlendSurvival)


@pytest.mark.slow
def test_noise_beats_nothing_and_the_fits_warnings_are_kept(monkeypatch, capsys):
    # The progress bar waits for a slow report, so its clock gains a minute a look.
    monkeypatch.setattr("tqdm.std.time", itertools.count(step=60).__next__)
    X, y = np.hsplit(np.random.RandomState(0).randn(80, 4), [3])
    X[5, 2] = -999
    with pytest.warns(UserWarning, match="wild") as caught:
        model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    html = make_report(model, X, y, random_state=1).to_html()
    text = Page(html).text
    assert "It beats" not in text and "Test cohort" not in text
    assert all(text.count(str(each.message)) == 1 for each in caught)
    assert "Report: " in capsys.readouterr().err
    assert html == make_report(model, X, y, random_state=1).to_html()


def test_a_section_that_the_plan_cannot_serve_says_so(regression):
    model = BootstrapEarlyStoppingRegressor(resampling=LeaveOneGroupOut())
    model.fit(
        *regression, groups=np.arange(60) % 6, sample_weight=1 + np.arange(60) % 2
    )
    text = Page(make_report(model, *regression).to_html()).text
    assert re.search("Importance.*nothing to shuffle", text)
    assert "6 groups or blocks of rows (LeaveOneGroupOut)" in text
    assert "weights apply" in text and "no recorded seed" in text


def test_refusals(regression, monkeypatch):
    X, y = regression
    model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="given together"):
        make_report(model, X, y, X_test=X)
    with pytest.raises(ValueError, match="not the model's training"):
        make_report(model, X[::-1], y[::-1])
    with pytest.raises(ValueError, match="features"):
        make_report(model, X, y, X_test=X[:9, :2], y_test=y[:9])
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        make_report(model, X, y)
