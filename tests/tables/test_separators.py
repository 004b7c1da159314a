"""Numbers typed with separators are read in one way, or refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from encoded import encode_table
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes

from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.exceptions import DoubtfulCellsWarning


def frame(column):
    return pd.DataFrame({"price": column})


def encode(column, categorical_features=None):
    return encode_table(frame(column), categorical_features=categorical_features)


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["987", "1,177", "-2,050"], [987, 1177, -2050]),
        (["987", "1.177", "2.050"], [987, 1177, 2050]),
        (["1,177.5", "2,000", "3"], [1177.5, 2000, 3]),
        (["1,177,000", "2,000"], [1177000, 2000]),
        (["1.234,5", "2.000", "7,25"], [1234.5, 2000, 7.25]),
        (["1 234", "5\xa0678", "9\u202f000,5"], [1234, 5678, 9000.5]),
        (["1'234", "5\u2019678.5"], [1234, 5678.5]),
        (["3,5", "\u22121,177", "+4"], [3.5, -1.177, 4]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1,23,456", "7,000"], [123456, 7000]),
        (["3,5", 1.177, b"2,5"], [3.5, 1.177, 2.5]),
        (["1.177", "2.050", "3"], [1.177, 2.05, 3]),
        (["1.177", "2.050", "999"], [1.177, 2.05, 999]),
        (["98.765", "45.120", "100"], [98.765, 45.12, 100]),
    ],
)
def test_a_column_with_one_reading(texts, numbers):
    encoded = encode(texts)
    assert encoded.matrix[:, 0].tolist() == numbers
    for text, number in zip(texts, numbers, strict=True):
        for later in (text, number):
            assert encoded.apply(frame([later])).matrix[0, 0] == number


@pytest.mark.parametrize(
    "texts", [["1,177", "2,050"], ["3,5", "2.5"], ["1,177", "1.177"], ["1", "1,125"]]
)
def test_any_other_is_refused_unless_it_holds_labels(texts):
    with pytest.raises(ValueError, match=r"one way in column 'price'.*thousands="):
        encode(texts * 6)
    assert encode(texts * 6, ["price"]).parts == ["indicator"]


def test_later_text_in_another_style_is_unknown():
    later = encode(["987", "1,177"]).apply(frame(["3,5", "2,000"]))
    assert later.unknown == ["unreadable", None]


def test_a_slip_leaves_the_other_numbers_readable():
    with pytest.warns(DoubtfulCellsWarning, match="such as '1,2,3'"):
        encoded = encode([*(f"{i},5" for i in range(20)), "1,2,3"])
    assert_array_equal(encoded.matrix[:20, 0], np.arange(20) + 0.5)


def test_lists_of_answers_are_no_numbers():
    with pytest.warns(DoubtfulCellsWarning, match="unordered categories"):
        assert encode(["1,2", "1,3", "1,2,3"] * 4).parts == ["indicator"] * 3


def test_the_model_is_that_of_the_plain_numbers():
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X.assign(bmi=(X.bmi * 40).round(1).mask(X.index % 9 == 0))[:100]
    german = str.maketrans(".,", ",.")
    typed = X.bmi.map(lambda v: f"{v:,.1f}".translate(german), na_action="ignore")
    plain, read = (
        Regressor(random_state=0).fit(each, y[:100])
        for each in (X, X.assign(bmi=typed))
    )
    read = pickle.loads(pickle.dumps(read))
    assert_array_equal(read.predict(X.assign(bmi=typed)), plain.predict(X))
