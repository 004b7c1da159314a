"""What a scorecard shows, predicts, costs and keeps to itself."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clinic import ODD, TASKS, clinic
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from skbootstop import BootstrapEarlyStoppingClassifier, BootstrapEarlyStoppingRegressor
from skbootstop.inspection import oob_evaluate
from skbootstop.scorecard import Scorecard, make_scorecard


@cache
def made(task):
    model, X, y = clinic(task)
    return make_scorecard(model.fit(X, y), X, y), model, X, y


@pytest.mark.parametrize("task", TASKS)
def test_the_table_is_what_predicts(task):
    card, _, X, _ = made(task)
    entries, sums = json.loads(card.to_json()), card.intercept
    for term in entries["terms"]:
        cells = X[term["name"]]
        if term["kind"] == "label":
            known = dict(zip(term["labels"], term["values"], strict=True))
            sums += cells.map(known).fillna(term["other"]).to_numpy(float)
            continue
        if term["kind"] == "date":
            cells = (cells - pd.Timestamp("1970")).dt.days
        sums += np.nan_to_num(
            np.interp(cells, term["knots"], term["values"]), nan=term["gap"]
        )
        assert all(f"{value:.15g}" in str(card) for value in term["values"])
    assert_allclose(card.intercept + card.contributions(X).sum(axis=1), sums)
    if task == "classes":
        assert_allclose(card.predict_proba(X)[:, 1], expit(sums))
        assert_array_equal(card.predict(X) == "yes", sums > 0)
    else:
        assert_allclose(card.predict(X), sums)
    assert {"age", ODD, "dose", "day"} <= set(card.columns)


@pytest.mark.parametrize("task", TASKS)
def test_it_holds_no_row(task):
    card, _, X, _ = made(task)
    assert b"secret" not in pickle.dumps(card)
    for term in json.loads(card.to_json())["terms"]:
        if term["kind"] != "label":
            cells = X[term["name"]]
            cells = (
                (cells - pd.Timestamp("1970")).dt.days
                if term["kind"] == "date"
                else cells
            )
            assert not {np.sum(cells == knot) for knot in term["knots"]} & {1, 2, 3, 4}


def test_its_cost_and_its_interval_hold_on_new_rows():
    card, model, X, y = made("number")
    _, new, y_new = clinic("number", 3000, seed=1)
    errors = y_new - card.predict(new)
    assert card.comparison.model.score == oob_evaluate(model, X, y).score
    own = card.comparison.other
    assert own.low < 1 - np.mean(errors**2) / y_new.var() < own.high
    assert errors.between(
        *json.loads(card.to_json())["interval"]
    ).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("limits", [[0, None], [None, 1], [-1, 1]])
def test_it_keeps_to_the_floor_and_the_ceiling_of_its_target(limits):
    (model, X, y), (_, new, y_new) = clinic("number"), clinic("number", 3000, seed=1)
    y, y_new = y.clip(*limits), y_new.clip(*limits)
    card = make_scorecard(model.fit(X, y), X, y)
    entries = json.loads(card.to_json())
    assert entries["limits"] == limits
    sums = card.intercept + card.contributions(new).sum(axis=1)
    predicted = Scorecard.from_json(card.to_json()).predict(new)
    assert (predicted != sums).any()
    assert_array_equal(predicted, sums.clip(*limits))
    for side, end in zip(("below", "above"), limits, strict=True):
        assert (f"{side} {end} counts" in " ".join(str(card).split())) == (
            end is not None
        )
    own = card.comparison.other
    assert own.low < 1 - np.mean((y_new - predicted) ** 2) / y_new.var() < own.high
    low, high = ((predicted + reach).clip(*limits) for reach in entries["interval"])
    assert y_new.between(low, high).mean() == pytest.approx(0.9, abs=0.05)
    with pytest.raises(ValueError, match="damaged"):
        Scorecard.from_json(json.dumps(entries | {"limits": [1, 0]}))


def test_the_floor_of_an_amount_is_zero_and_no_rows_value():
    model, X, y = clinic("number")
    card = make_scorecard(model.fit(X, np.exp(y / 2)), X, np.exp(y / 2))
    assert json.loads(card.to_json())["limits"] == [0, None]
    assert card.predict(X).min() == 0


def test_the_choice_of_columns_does_not_flatter_it():
    scores = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 40)), rng.normal(size=60)
        model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
        scores.append(make_scorecard(model, X, y, max_columns=3).comparison.other.score)
    assert np.mean(scores) < 0.02


def test_a_survival_card_gives_true_chances_at_its_horizons():
    _, model, X, y = made("survival")
    card = make_scorecard(model, X, y, times=[1, 0.5])
    expected = [np.mean(y["time"] > time) for time in (1, 0.5)]
    assert_allclose(
        card.predict_survival(X, [1, 0.5]).mean(axis=0), expected, atol=0.03
    )
    assert "hazard ratio" in str(card)
    with pytest.raises(ValueError, match="only the times"):
        card.predict_survival(X, [2])


def test_constraints_and_the_most_columns_hold():
    _, model, X, y = made("classes")
    card = make_scorecard(model, X, y, monotonic_cst={"dose": 1, "age": -1})
    for name, sign in (("dose", 1), ("age", -1)):
        rows = X.iloc[[1] * 200].assign(**{name: np.linspace(-10, 120, 200)})
        assert (sign * np.diff(card.predict_proba(rows)[:, 1]) >= 0).all()
    assert len(make_scorecard(model, X, y, max_columns=2).columns) == 2


def test_cells_are_read_as_they_come_or_refused():
    card, _, X, _ = made("number")
    as_text = X[card.columns[::-1]].assign(
        day=X["day"].dt.strftime("%Y-%m-%d"), dose=X["dose"].map(repr)
    )
    assert_allclose(card.predict(as_text), card.predict(X))
    for changed in (X.assign(dose="high"), X.assign(day=5), X.drop(columns="dose")):
        with pytest.raises(ValueError, match=r"'dose'|'day'"):
            card.predict(changed)


def test_what_it_cannot_serve_is_refused():
    model, X, y = clinic("survival")
    y["event"] = y["event"] * (1 + np.arange(len(y)) % 2)
    with pytest.raises(ValueError, match="competing risks"):
        make_scorecard(model.set_params(event_of_interest=1).fit(X, y), X, y)
    model = BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y["event"])
    with pytest.raises(ValueError, match="two classes"):
        make_scorecard(model, X, y["event"])


@pytest.mark.parametrize("task", TASKS)
def test_its_json_loads_whole_and_any_damage_is_refused(task, tmp_path):
    card, _, X, _ = made(task)
    card.save(tmp_path / "card.json")
    loaded = Scorecard.from_json(text := (tmp_path / "card.json").read_text())
    assert_array_equal(loaded.predict(X), card.predict(X))
    assert (str(loaded), loaded.comparison) == (str(card), card.comparison)
    entries, term = json.loads(text), json.loads(text)["terms"][0]
    damaged = [entries | {key: None} for key in entries]
    damaged += [entries | {"terms": [term | {key: [[]]}]} for key in term]
    damaged += [
        [],
        entries | {"intercept": np.nan},
        entries | {"terms": [term | {"values": []}]},
    ]
    for each in [text[:-9], *map(json.dumps, damaged)]:
        with pytest.raises(ValueError, match="damaged"):
            Scorecard.from_json(each)
    with pytest.raises(ValueError, match="newer"):
        Scorecard.from_json(json.dumps(entries | {"format": 2}))


def test_its_cost_is_told_in_the_score_that_is_asked_for():
    _, model, X, y = made("classes")
    card = make_scorecard(model, X, y, scoring="roc_auc")
    tested = model.oob_counts_ > 0
    is_second = np.asarray(y)[tested] == model.classes_[1]
    auc = roc_auc_score(is_second, model.oob_decision_function_[tested, 1])
    assert_allclose(card.comparison.model.score, auc)
    assert "AUC out of bag" in " ".join(str(card).split())
    with pytest.raises(ValueError, match="cannot be told in 'calibration_slope'"):
        make_scorecard(model, X, y, scoring="calibration_slope")


def test_a_card_of_format_1_still_predicts():
    text = (Path(__file__).parent / "stored" / "scorecard-1.json").read_text()
    X = pd.DataFrame({"age": [50, 99, None], "arm": ["B", "C", None]})
    assert_allclose(Scorecard.from_json(text).predict(X), [11.25, 10 + 1, 10.1 + 0.5])


def test_names_stay_text_in_the_page(tmp_path):
    made("number")[0].save(tmp_path / "card.html")
    page = (tmp_path / "card.html").read_text("utf-8")
    assert page.count("</script>") == 2
    assert "<b>" not in page
