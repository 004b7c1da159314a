"""Labels are read as they are declared, and as they are spelled."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from encoded import encode_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import LinearPathRegressor
from skbootstop.exceptions import DoubtfulCellsWarning


def frame(column):
    return pd.DataFrame({"c": column})


def encode(column, y=None, categorical_features=None):
    return encode_table(frame(column), y, categorical_features)


def again(encoded, column):
    return encoded.apply(frame(column))


def sites(seed, n_rows=200):
    rng = np.random.default_rng(seed)
    site = rng.integers(10, 35, n_rows)
    return site, rng.normal(size=35)[site], rng.normal(size=n_rows)


def test_integer_codes_are_read_as_letters_and_amounts_as_numbers():
    as_letters, as_numbers = [], []
    for site, effect, noise in map(sites, range(30)):
        declared, letters = pd.Categorical(site), [f"s{each}" for each in site]
        coded, amount = (encode(declared, y + noise) for y in (effect, site / 7))
        as_letters.append(np.array_equal(coded.matrix, encode(letters).matrix))
        as_numbers.append(np.array_equal(amount.matrix, site[:, None]))
        assert "indicator" in coded.parts
    assert np.mean(as_letters) >= 0.8 and np.mean(as_numbers) >= 0.9


@pytest.mark.parametrize("asked", [[1], np.array([1]), [False, True], ["site"], [-1]])
def test_columns_are_declared_by_position_mask_or_name(asked):
    site, effect, noise = sites(0)
    X, y = pd.DataFrame({"x": noise, "site": site}), effect + noise
    expected = Regressor(LinearPathRegressor(), random_state=0)
    expected.fit(X.astype({"site": "category"}), y)
    assert expected.oob_score_ > 0.9
    held = [X] if "site" in list(asked) else [X.to_numpy(), sparse.csr_array(X)]
    model = clone(expected).set_params(categorical_features=asked).fit(held[0], y)
    assert_array_equal(model.predict(held[0]), expected.predict(X))
    for table in held[1:]:
        assert (
            encode_table(table, y, asked).parts == encode_table(held[0], y, asked).parts
        )


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ([4], "positions run from 0 to 3"),
        ([-5], "positions run from 0 to 3"),
        ([True], "entry for each of the 4 columns"),
        (["site"], "names need a frame"),
        ("site", "no single column 'site'"),
        ([0.5], "no single column 0.5"),
    ],
)
def test_a_wrong_declaration_is_refused(regression, asked, cause):
    with pytest.raises(ValueError, match=f"categorical_features .*{cause}"):
        Regressor(categorical_features=asked).fit(*regression)


def test_sites_without_a_main_effect_keep_their_indicators():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, site = rng.normal(size=200), rng.integers(12, size=200)
        y = 2 * rng.normal(size=12)[site] * x + rng.normal(0, 0.5, 200)
        assert encode(pd.Categorical(site), y).parts.count("indicator") == 12


def test_a_named_column_keeps_its_indicators_though_it_is_an_amount():
    site, _, noise = sites(0)
    encoded = encode(site, site + noise, ["c"])
    assert encoded.parts == ["order"] + ["indicator"] * 25


@pytest.mark.parametrize("first", [10**15, 10**17, 2**63 - 99])
@pytest.mark.parametrize(
    "hold",
    [
        np.array,
        pd.Categorical,
        lambda codes: np.array(codes, np.uint64),
        lambda codes: pd.Series(codes, dtype=object),
        lambda codes: pd.array(codes, "Int64"),
        lambda codes: list(map(str, codes)),
    ],
)
def test_long_codes_stay_apart(hold, first):
    site, effect, noise = sites(0)
    codes = hold([first + each for each in site.tolist()])
    encoded = encode(codes, effect + noise, ["c"])
    assert_array_equal(encoded.matrix[:, -25:], np.eye(25)[site - 10])
    later = again(encoded, pd.array([first + 11, first + 35, None], "Int64"))
    assert later.matrix[0, -24] == 1
    assert later.unknown == [None, "new label", "gap"]


def test_long_codes_in_rows_and_as_floats():
    def encode_rows(rows):
        return encode_table(rows, categorical_features=[0])

    rows = [[10**17 + i % 2, 0.5 * i] for i in range(12)]
    close = encode_rows(rows)
    assert close.matrix[:, -1].tolist() == [0, 1] * 6
    assert close.apply([[1e17, 1]]).unknown == ["new label"]
    rows = [[(10**17 + 1) * (1 + i % 2), 0.5 * i] for i in range(12)]
    for first, later in ((rows, np.array(rows)), (np.array(rows), rows)):
        matrix = encode_rows(first).apply(later).matrix
        assert matrix[:, -1].tolist() == [0, 1] * 6


def test_an_order_places_a_label_that_no_row_had():
    rng, names = np.random.default_rng(0), list("onmlkjihgfedcba")
    stage = rng.choice([k for k in range(15) if k != 12], 60)
    declared = pd.Categorical.from_codes(stage, names, ordered=True)
    encoded = encode(declared, stage / 4 + rng.normal(size=60))
    assert_array_equal(encoded.matrix, stage[:, None])
    later = again(encoded, ["c", "z"])
    assert_allclose(later.matrix[:, 0], [12, stage.mean()])
    assert later.unknown == [None, "new label"]


def test_an_ordered_category_keeps_its_indicators_if_they_matter():
    site, effect, noise = sites(0)
    parts = encode(pd.Categorical(site, ordered=True), effect + noise).parts
    assert parts == ["order"] + ["indicator"] * 25


def test_a_new_label_is_filled_as_a_rare_one_and_a_gap_as_the_mean():
    later = again(encode([*"aaaaaabb", "c", "d"]), ["z", None])
    assert_allclose(later.matrix, [[0, 0, 1], [0.6, 0.2, 0.2]])
    assert later.unknown == ["new label", "gap"]


def test_bands_are_the_same_with_and_without_a_gap():
    def band(ages):
        return pd.cut(ages, [0, 18, 65, 100])

    for hold in (lambda each: each, lambda each: pd.Series(each).map(str)):
        encoded = encode(hold(band([5, 40, 80] * 4)))
        later = again(encoded, hold(band([5, 40, 80, np.nan])))
        assert_array_equal(later.matrix[:3], encoded.matrix[:3])
    with pytest.raises(ValueError, match=r"Interval.*y.astype\(str\)"):
        Classifier().fit(np.eye(12), band([5, 40, 80] * 4))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([b"a", b"b", "\xe9".encode()], ["a", "b", "\xe9"]),
        (["12", "1_2", "2_1"], [12, "1_2", "2_1"]),
        (pd.Categorical(["01", "02", "x"]), [1.0, 2, "x"]),
        (["1.1", "1.10", "a", "b", "c"], [" 1.1", "1.10", "a", "b", "c"]),
    ],
)
def test_a_label_is_known_however_it_is_stored(first, later):
    encoded = encode(pd.Series(first).repeat(4))
    assert_array_equal(again(encoded, later).matrix, np.eye(len(first)))


@pytest.mark.parametrize(
    "labels",
    [
        ["<=2", ">2"],
        ["<=2", "3", "4", "5", ">=6"],
        ["1", "2", "3+"],
        ["2WD", "4WD"],
        ["7th", "8th", "9th"],
        ["1. Yes"],
        ["2 or fewer", "3 or more"],
        [f"site {i}" for i in range(12)],
    ],
)
def test_bands_and_types_are_labels_without_a_warning(labels):
    assert "indicator" in encode(labels * 4).parts


def test_a_cell_is_unknown_unless_training_showed_its_like():
    x = np.arange(200.0)
    rare, common = (np.where(x < n, np.nan, x) for n in (4, 20))
    assert encode(rare).unknown == ["gap"] * 4 + [None] * 196
    assert not any(encode(common).unknown)
    later = [50, None, 1e9, "n/a"]
    for column, causes, flags in (
        (rare, [None, "gap", "wild", "unreadable"], []),
        (common, [None, None, None, "unreadable"], [[0, 1, 1, 0]]),
    ):
        encoded = again(encode(column), later)
        assert encoded.unknown == causes
        assert encoded.matrix[:, 1:].T.tolist() == flags


def described(first, later):
    """Return the warnings that a learner gives of the later rows."""
    model = LinearPathRegressor(max_iter=1).fit(frame(first), np.arange(len(first)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DoubtfulCellsWarning)
        model.predict(frame(later))
    return [str(each.message) for each in caught]


LETTERS = list("abcdefghij") * 20


@pytest.mark.parametrize(
    ("first", "later", "said"),
    [
        (range(200), [1e9], "wild values.* at row 0"),
        (range(200), [None] * 10 + [5] * 90, "gaps in column 'c' in 10%.* against 0%"),
        ([None] * 20 + list(range(180)), [None] * 50, "100%.* against 10%"),
        (["None", "a"] * 100, [None, "a"] * 20, "'None' was likely read as a gap"),
        ([None, "a"] * 100, ["NA", "a"] * 20, "If 'NA' was read as a gap in training"),
        (LETTERS, list("xyz"), "such as 'x'.*groups="),
        (LETTERS, list("Abc"), "'A' in column 'c'.* had 'a'"),
        (range(200), [3, "<5"], "text in column 'c', such as '<5'"),
    ],
)
def test_a_real_share_of_doubtful_cells_is_described(first, later, said):
    (sentence,) = described(first, later)
    assert re.search(said, sentence) and sentence.count("X has") == 1


def test_ordinary_rows_are_seldom_described():
    odd = [1e9, None, "n/a", *[5] * 997]
    assert described(range(200), odd) == []
    is_described = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        labels = np.char.add("n", rng.zipf(1.6, 700).astype(str)).astype(object)
        labels[rng.random(700) < rng.uniform(0, 0.1)] = None
        later = labels[200 : 200 + rng.choice([20, 500])]
        is_described.append(bool(described(labels[:200], later)))
    assert np.mean(is_described) <= 0.05


def test_the_summary_says_how_columns_were_read():
    site, _, noise = sites(0)
    X = pd.DataFrame({"x": noise, "site": pd.Categorical(site)})
    summary = Regressor(random_state=0).fit(X, site % 2 + noise).summary()
    assert "It reads column 'x' as numbers; column 'site' as labels." in summary
