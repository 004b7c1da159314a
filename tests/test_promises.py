"""Programs and pickles from earlier releases keep working."""

import inspect
import io
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name
from runpy import run_path

import pytest
import sklearn
import tolerate
from numpy.testing import assert_allclose, assert_equal

import skbootstop
from skbootstop.scorecard import Scorecard

STORED = Path(__file__).parent / "stored"


def pinned_interface():
    """Yield each name, and a function with its signature if users call it."""
    for line in (STORED / "interface.txt").read_text().splitlines():
        name, is_called, parameters = line.partition("(")
        yield name, eval(f"lambda {parameters[:-1]}: None") if is_called else None


def breaks(old, new):
    """List how a call that bound to `old` could fail, or mean otherwise, with `new`."""
    old, new = (list(inspect.signature(f).parameters.values()) for f in (old, new))
    by_name = {each.name: each for each in new}
    faults = []
    for position, was in enumerate(old):
        now = by_name.pop(was.name, None)
        is_positional = was.kind is was.POSITIONAL_OR_KEYWORD
        if now is None:
            faults.append(f"{was.name} is gone")
        elif is_positional and (now.kind is not was.kind or new[position] is not now):
            faults.append(f"{was.name} has moved")
        elif was.default is not was.empty and now.default != was.default:
            faults.append(f"{was.name} has another default")
    for added in by_name.values():
        is_variadic = added.kind in (added.VAR_KEYWORD, added.VAR_POSITIONAL)
        if added.default is added.empty and not is_variadic:
            faults.append(f"{added.name} is required")
    return faults


def test_every_old_call_still_binds():
    pairs = {name: (old, resolve_name(name)) for name, old in pinned_interface()}
    faults = {name: breaks(old, new) for name, (old, new) in pairs.items() if old}
    assert {name: found for name, found in faults.items() if found} == {}


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (lambda a, b=1, extra=0, *, c=2, more=0: None, None),
        (lambda a, extra=0, b=1, *, c=2: None, "b has moved"),
        (lambda a, *, b=1, c=2: None, "b has moved"),
        (lambda a, b=1: None, "c is gone"),
        (lambda a, b=3, *, c=2: None, "b has another default"),
        (lambda a, b=1, *, c=2, more: None, "more is required"),
    ],
)
def test_what_counts_as_a_break(new, fault):
    assert breaks(lambda a, b=1, *, c=2: None, new) == ([fault] if fault else [])


PICKLES = sorted(STORED.glob(f"*/sklearn-{sklearn.__version__}/*.pickle"))


def name_of(path):
    return f"{path.parents[1].name}-{path.stem}"


@tolerate.untested_rows
@tolerate.error_in_few_rows
@tolerate.stop_by_few_rows
@tolerate.wild_cells
@tolerate.unreadable_text
@tolerate.numbers_as_text
@tolerate.identifiers
@tolerate.new_labels
@tolerate.unfamiliar_rows
@pytest.mark.parametrize("path", PICKLES, ids=name_of)
def test_a_stored_estimator_opens_whole(path, check_stored):
    check_stored(path)


@pytest.mark.parametrize(
    "path", [path for path in PICKLES if path.stem.endswith("-continued")], ids=name_of
)
def test_a_stored_network_trains_on_as_it_would_have(path):
    _, _, calls = pickle.loads(path.read_bytes())
    earlier = path.with_name(path.name.replace("-continued", ""))
    network, _, _ = pickle.loads(earlier.read_bytes())
    network.partial_fit(*calls[-1][1])
    assert network.n_iter_ == len(network.loss_curve_) == 13
    for method, arguments, expected in calls:
        assert_allclose(getattr(network, method)(*arguments), expected, atol=1e-7)


RESULTS = sorted(STORED.glob(f"*/sklearn-{sklearn.__version__}/results/*.pickle"))
WRITER = run_path(STORED / "write.py")


def assert_holds(found, expected):
    """A result may have gained fields, but has lost and changed none."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value)
    else:
        assert_equal(found, expected)


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_a_stored_result_opens_whole(path):
    result, expected = pickle.loads(path.read_bytes())
    assert_holds(WRITER["contents"](result), expected)
    assert repr(result)
    if hasattr(result, "resize"):
        assert_equal(result.resize(result.n_validation).cdf, result.cdf)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/cards/*.json")), ids=name_of)
def test_a_stored_scorecard_answers_as_it_did(path):
    card = Scorecard.from_json(path.read_text())
    rows, answers = json.loads(path.with_suffix(".answers").read_text())
    for method, expected in answers.items():
        assert_allclose(getattr(card, method)(rows), expected, atol=1e-12)
    assert all(name in str(card) for name in card.columns)


NAMES = (STORED / "names.txt").read_text().split()


def test_every_name_that_a_pickle_can_hold_is_found():
    # In a new process, where nothing has imported the package yet.
    code = "".join(
        f"pickle.loads(b'c{module}\\n{name}\\n.')\n"
        for module, _, name in (each.partition(":") for each in reversed(NAMES))
    )
    subprocess.run([sys.executable, "-c", f"import pickle\n{code}"], check=True)


@tolerate.untested_rows
@tolerate.error_in_few_rows
@tolerate.stop_by_few_rows
@tolerate.wild_cells
@tolerate.numbers_as_text
@tolerate.identifiers
def test_the_list_has_every_name_that_is_stored_today():
    found = set()

    class Lister(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}:{name}")
            return super().find_class(module, name)

    fitted = [
        estimator.fit(X, y, **params)
        for _, estimator, X, y, params in WRITER["core_cases"]()
    ]
    upgraded = [pickle.loads(path.read_bytes()) for path in PICKLES + RESULTS]
    Lister(io.BytesIO(pickle.dumps((fitted, upgraded, WRITER["results"]())))).load()
    ours = {name for name in found if name.startswith("skbootstop")}
    assert len(ours) > 40
    assert sorted(ours - set(NAMES)) == []


@pytest.mark.skipif(
    "SKBOOTSTOP_NEEDS_PICKLES" not in os.environ, reason="CI sets this variable"
)
def test_every_release_has_pickles_for_this_scikit_learn():
    releases = {path.name for path in STORED.glob("*.*.*")}
    assert {path.parents[1].name for path in PICKLES} == releases


def test_a_later_format_is_refused():
    state = skbootstop.FeedForwardRegressor().__getstate__()
    state["_skbootstop_format"] += 1
    with pytest.raises(ValueError, match="Upgrade skbootstop"):
        skbootstop.FeedForwardRegressor().__setstate__(state)
