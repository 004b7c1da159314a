"""The calculator page in Chromium, against Python."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from clinic import ODD, TASKS, clinic
from playwright.sync_api import sync_playwright

from skbootstop.scorecard import make_scorecard


@pytest.mark.parametrize("task", TASKS)
def test_typing_gives_what_python_gives(task, tmp_path):
    model, X, y = clinic(task)
    card = make_scorecard(model.fit(X, y), X, y)
    card.save(path := tmp_path / "card.html")
    rows = pd.DataFrame(
        {
            "age": ["55.5", "", "300"],
            ODD: [ODD, "north", ""],
            "dose": ["1e0", "3.25", "-4"],
            "day": ["2021-03-04", "2020-07-01", ""],
            "idle": ["0.3", "", "1"],
        }
    )
    sums = card.intercept + card.contributions(rows).sum(axis=1)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, errors = (
            browser.new_page(viewport={"width": 360, "height": 700}),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        result = page.locator("#result")
        fields = {
            name: page.locator(f"#field-{k}") for k, name in enumerate(card.columns)
        }
        for (_, row), expected in zip(rows.iterrows(), sums, strict=True):
            for name, field in fields.items():
                if name == ODD:
                    field.select_option(label=row[name] or "(missing)")
                else:
                    field.fill(row[name])
            assert float(result.get_attribute("data-sum")) == pytest.approx(expected)
        if task == "number":
            assert f"{sums[-1]:.4g}" in result.inner_text()
        else:
            chances = (
                card.predict_proba(rows)
                if task == "classes"
                else card.predict_survival(rows)
            )
            assert f"{1 - chances[-1, 0]:.1%}" in result.inner_text()
        assert page.get_by_text("outside the range").count() == 2
        for name, text in (("dose", "1,5"), ("dose", "0x10"), ("day", "2021-02-30")):
            fields[name].fill(text)
            assert result.inner_text() == "Correct the marked field first."
            fields[name].fill("")
        assert page.locator("b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert (requests, errors) == ([path.as_uri()], [])
        browser.close()


def test_the_page_keeps_to_the_floor_and_the_ceiling(tmp_path):
    model, X, y = clinic("number")
    card = make_scorecard(model.fit(X, y.clip(-1, 1)), X, y.clip(-1, 1))
    card.save(path := tmp_path / "card.html")
    reaches = np.array(json.loads(card.to_json())["interval"])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(path.as_uri())
        for end, cells in (
            (-1, ["30", "2", "2020-01-01"]),
            (1, ["90", "4", "2023-01-01"]),
        ):
            for name, text in zip(("age", "dose", "day"), cells, strict=True):
                page.fill(f"#field-{card.columns.index(name)}", text)
            assert end * float(page.get_attribute("#result", "data-sum")) > 1
            low, high = (end + reaches).clip(-1, 1)
            expected = f": {end}\n90% interval: {low:.4g} to {high:.4g}"
            assert page.text_content("#result").endswith(expected)
        browser.close()
