"""Text, gaps and dates go straight in, and the container makes no difference."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import pytest
from encoded import encode_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import (
    BootstrapSearchCV,
    FeedForwardClassifier,
    FeedForwardRegressor,
    KernelPathRegressor,
    LinearPathRegressor,
)

N = 80
LEARNERS = [
    FeedForwardRegressor(max_iter=4, random_state=0),
    KernelPathRegressor(),
    LinearPathRegressor(),
]


@pytest.fixture
def clinic():
    rng = np.random.RandomState(0)
    X = pd.DataFrame(
        {
            "site": rng.choice(["north", "south", "west"], N).astype(object),
            "age": rng.randint(20, 80, N).astype(float),
            "smokes": rng.rand(N) < 0.4,
        }
    )
    y = 3 * (X.site == "west") + X.age / 20 + X.smokes + 0.2 * rng.randn(N)
    X.loc[::9, "age"], X.loc[4::13, "site"] = np.nan, None
    return X, y.to_numpy()


def network():
    return FeedForwardRegressor(random_state=0)


def matrix_of(**columns):
    return encode_table(pd.DataFrame(columns)).matrix


def test_the_matrix_is_what_one_would_build_by_hand(clinic):
    X, _ = clinic
    median = np.nanquantile(X.age, 0.5, method="inverted_cdf")
    sites = pd.get_dummies(X.site.fillna(""))
    by_hand = np.column_stack([X.age.fillna(median), X.smokes, sites, X.age.isna()])
    assert_array_equal(matrix_of(**X), by_hand.astype(float))


@pytest.mark.parametrize(
    "hold",
    [
        lambda X: X.convert_dtypes(),
        lambda X: X.astype({"site": "category"}),
        lambda X: X.astype(object).where(X.notna(), pd.NA),
        lambda X: X.astype({"age": "Float32", "smokes": int, "site": "string"}),
        lambda X: X.assign(
            site=pd.Categorical(X.site, ["x", "west", "south", "north"])
        ),
        lambda X: X.assign(site=X.site.fillna(" ") + " "),
        lambda X: X.assign(age=X.age.map(decimal.Decimal)),
        lambda X: X.assign(age=X.age.map(str)),
        lambda X: X.set_axis(range(N, 0, -1)),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        lambda X: np.ma.array(X.fillna({"age": 1, "site": "x"}), mask=X.isna()),
    ],
)
def test_any_container_gives_the_same_model(clinic, hold):
    X, y = clinic
    expected = Regressor(n_iter_no_change=1, random_state=0).fit(X, y)
    held = clone(expected).fit(hold(X), y)
    assert expected.oob_score_ > 0.7
    assert_array_equal(held.predict(hold(X)), expected.predict(X))


def test_gaps_in_arrays(regression):
    X, y = regression
    X[::5, 0], X[X < -1] = np.nan, 0
    expected = network().fit(X, y).predict(X)
    frames = (pd.DataFrame(X).astype(pd.SparseDtype(float, v)) for v in (0, np.nan))
    masked = np.ma.array(np.nan_to_num(X), mask=X != X)
    for held in (masked, sparse.csr_array(X), *frames):
        assert_allclose(network().fit(held, y).predict(held), expected, atol=1e-8)
    assert network().fit(X**3, y).coefs_[0].shape == (4, 8)


@pytest.mark.parametrize(
    "model",
    [
        FeedForwardClassifier(random_state=0),
        Classifier(refit=True, random_state=0),
        Classifier(make_pipeline(FunctionTransformer(), FeedForwardClassifier())),
        BootstrapSearchCV(Classifier(), {"estimator__alpha": [0.01, 1]}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_estimator_takes_a_frame(clinic, model):
    X, y = clinic
    model = pickle.loads(pickle.dumps(model.fit(X, y > 4)))
    assert model.score(X, y > 4) > 0.85


def test_members_and_scorers_get_the_users_table(clinic, check_members):
    X, y = clinic
    check_members(Regressor(random_state=0).fit(X, y), X, y)

    def in_the_west(member, rows, y):
        return -np.abs(member.predict(rows) - y)[rows.site == "west"].mean()

    model = Regressor(scoring=in_the_west, n_iter_no_change=1, tol=0.1, random_state=0)
    assert model.fit(X, y).best_gamma_ < 1


def test_what_is_first_seen_at_predict_time(clinic):
    X, y = clinic
    model = Regressor(random_state=0).fit(X, y)
    sites = ["north", "moon", "west"]
    rows = pd.DataFrame({"site": sites, "age": 50, "smokes": [True] * 3})
    north, unseen, west = model.predict(rows)
    assert north < unseen < west
    no, gap, yes = model.predict(rows.assign(site="west", smokes=[0, None, 1]))
    assert no < gap < yes
    with pytest.warns(UserWarning, match="gaps in column 'site'"):
        assert np.isfinite(model.predict_interval(rows.assign(site=np.nan))).all()


def test_empty_and_nearly_empty_columns(regression):
    X, y = pd.DataFrame(regression[0], columns=list("abcd")), regression[1]
    X = X.assign(
        none=None, nan=np.nan, one=[7.0] + [np.nan] * 59, note=["x"] + [None] * 59
    )
    model = Regressor(random_state=0).fit(X, y)
    assert model.oob_score_ > 0.6
    assert_array_equal(
        model.predict(X.assign(none="a", nan=5, one=9)), model.predict(X)
    )


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("common", [0, 1.25])
def test_a_slope_from_a_few_rows_ends_three_ranges_away(regression, learner, common):
    X, y = regression
    rare = np.r_[1.0, 1.5, 2.0, np.full(57, common)]
    model, on_sparse = (
        clone(learner).fit(hold(np.c_[X, rare]), y)
        for hold in (np.array, sparse.csr_array)
    )
    before, at_end, beyond = (
        np.c_[X, np.full(60, 2 + each * np.ptp(rare))] for each in (2, 3, 4)
    )
    assert_array_equal(model.predict(beyond), model.predict(at_end))
    assert (model.predict(before) != model.predict(at_end)).any()
    assert_allclose(on_sparse.predict(beyond), model.predict(beyond), atol=0.01)


def test_weights_make_a_column_thin_as_repeats_do():
    X, counts = np.arange(1.0, 6)[:, None], [2, 2, 50, 2, 2]
    weighted = LinearPathRegressor().fit(X, X[:, 0], sample_weight=counts)
    repeated = LinearPathRegressor().fit(X.repeat(counts, 0), X[:, 0].repeat(counts))
    assert_allclose(weighted.predict([[20]]), repeated.predict([[20]]))
    assert weighted.predict([[20]]) < 17.01


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_known", [2, 3, 9])
def test_a_nearly_empty_column_is_only_its_flag(regression, hold, n_known):
    X, y = regression
    rare = np.random.RandomState(0).randn(60)
    known = np.where(np.arange(60) < n_known, 1, np.nan)
    model, flag_only = (
        Regressor(n_iter_no_change=1, random_state=0).fit(
            hold(np.c_[X, known * each]), y
        )
        for each in (rare, 1)
    )
    filled = hold(np.c_[X, rare])
    assert_array_equal(model.predict(filled), flag_only.predict(filled))
    assert "Too few values are known in column 4," in model.summary()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("column", "early"),
    [
        ("age", lambda age: age.where(age.index < 4)),
        ("smokes", lambda _: False),
        ("age", lambda _: None),
        ("site", lambda site: site.replace("west", "north")),
        ("site", lambda _: None),
    ],
)
def test_partial_fit_names_a_column_that_gains_values(clinic, learner, column, early):
    X, y = clinic
    first = X.assign(**{column: early(X[column])})
    model = clone(learner).partial_fit(first, y).partial_fit(first, y)
    with pytest.warns(UserWarning, match=rf"Columns \['{column}'\] were constant"):
        model.partial_fit(X, y)


def test_identifiers_are_ignored(clinic):
    X, y = clinic
    named = X.assign(patient=[f"P{i}" for i in range(N)])
    with pytest.warns(UserWarning, match="'patient', as identifiers") as caught:
        model = Regressor(random_state=0).fit(named, y)
    assert [each.filename for each in caught] == [__file__]
    expected = Regressor(random_state=0).fit(X, y).predict(X)
    assert_array_equal(model.predict(named.assign(patient="new")), expected)
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="nothing to learn"):
        network().fit(named[["patient"]], y)


DAYS = np.array([0, 1, 365, 19_000, np.nan, np.nan, 3.0])
STAMPS = pd.Series(pd.to_datetime(DAYS, unit="D"))


@pytest.mark.parametrize(
    "column",
    [
        STAMPS.astype("datetime64[ns]"),
        STAMPS.astype("datetime64[s]"),
        STAMPS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        STAMPS.dt.date,
        STAMPS.dt.to_period("D"),
        STAMPS.astype(object),
        STAMPS - STAMPS[0],
        [None if day != day else datetime.timedelta(day) for day in DAYS],
    ],
)
def test_dates_and_durations_are_days(column):
    assert_allclose(matrix_of(when=column), matrix_of(when=DAYS))


@pytest.mark.parametrize(
    ("values", "meant"),
    [
        (["1.5kg", "2kg", "\u22123kg"] * 4, "numbers"),
        (["-$11.00", "$4"] * 6, "numbers"),
        (["11°C", "4.5°C"] * 6, "numbers"),
        (["12 mg", "5 mg"] * 6, "numbers"),
        (["0.3", "0.5", "<0.1"] * 4, "numbers"),
        (["1 year old", "3 years old", "40 years old"] * 4, "numbers"),
        (["USD 3", "USD 4.50", "USD 1,200"] * 4, "numbers"),
        ([f"{i}W" for i in range(12)], "numbers"),
        ([f"{i:02}.01.2020" for i in range(1, 13)], "dates or times"),
        (["2020/1/5", "2021/11/30"] * 6, "dates or times"),
        (["05JAN2020", "5 March 2021", "3-Feb-19"] * 4, "dates or times"),
        (["Jan 5, 2020", "Sept. 30 2021"] * 6, "dates or times"),
        (["19-Jan", "2020-Jan-19", "Sunday, May 3, 2020"] * 4, "dates or times"),
        (["08:15", "9:30 pm", "23:59:10"] * 4, "dates or times"),
    ],
)
def test_numbers_typed_as_text_are_named(values, meant):
    with pytest.warns(UserWarning, match=f"{meant} typed as text in column 'level'"):
        matrix_of(level=values, other=range(12))


def test_free_text_is_pointed_to_a_pipeline():
    notes = [f"The pump failed on day {i} in May." for i in range(12)]
    with pytest.warns(UserWarning, match="free text in column 'note'.*Pipeline"):
        assert matrix_of(note=notes, other=range(12)).shape == (12, 1)


def test_times_of_day_count_from_midnight():
    times = [datetime.time(6), None, None, datetime.time(18), datetime.time(0, 36)]
    days = [0.25, np.nan, np.nan, 0.75, 0.025]
    assert_allclose(matrix_of(when=times), matrix_of(when=days))


@pytest.mark.parametrize(
    "codes", [("250.1", "250.10"), ("007", "7"), (f"{10**18}", f"{10**18 + 1}")]
)
def test_codes_that_read_as_one_number_are_named(codes):
    with pytest.warns(UserWarning, match="both '{}' and '{}' in col".format(*codes)):
        matrix_of(code=codes * 6)
    assert_array_equal(matrix_of(code=["7", " 7", 7.0, "8"]).ravel(), [7, 7, 7, 8])


def test_the_numbers_of_a_mixed_column_are_used():
    with pytest.warns(UserWarning, match="such as '<0.1'"):
        matrix = matrix_of(level=[0.3, "0.5", 0.9, "<0.1"] * 3)
    assert_array_equal(matrix[:4], [[0.3, 0], [0.5, 0], [0.9, 0], [0.5, 1]])


def test_a_placeholder_does_not_outvote_the_numbers():
    values = np.where(np.arange(50) < 15, np.arange(50.0), np.nan)
    with pytest.warns(UserWarning, match="such as 'NA'"):
        matrix = matrix_of(level=["NA" if v != v else str(v) for v in values])
    assert_array_equal(matrix, matrix_of(level=values))


def test_a_name_is_no_gap():
    assert matrix_of(name=["Nan", "Ann", "nan", "NaN", None] * 3).shape == (15, 3)


def test_a_new_label_among_digits_is_unknown(clinic):
    X, y = clinic
    model = network().fit(X.assign(age=X.age.map(str)), y)
    with pytest.warns(UserWarning, match="column 'age', such as 'other'"):
        predicted = model.predict(X.assign(age="other"))
    # Gaps were learned and have their flag, so the text is filled as the median.
    median = np.nanquantile(X.age, 0.5, method="inverted_cdf")
    assert_array_equal(predicted, model.predict(X.assign(age=median)))


def test_a_known_label_in_other_letters_is_named(clinic):
    X, y = clinic
    with pytest.warns(UserWarning, match="'North' in column 'site'.* had 'north'"):
        network().fit(X, y).predict(X.assign(site=X.site.str.title()))


def test_labels_that_only_look_a_little_like_numbers():
    ages = ["18-24", "25-39", "40+"] * 4
    assert matrix_of(age=ages, deck=["1st", "2nd", "inf"] * 4).shape == (12, 6)
    assert matrix_of(smokes=[True, False, "unknown"] * 4).shape == (12, 3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"age": "old"}, "text in column 'age', such as 'old'"),
        ({"age": pd.Timestamp(0)}, "dates in column 'age'"),
        ({"site": 2}, "numbers in column 'site'"),
        ({"age": [pd.Timestamp(0), 3] * 40}, "mixes dates and numbers"),
    ],
)
def test_a_column_that_changes_its_kind(clinic, change, cause):
    X, y = clinic
    with pytest.raises(ValueError, match=cause):
        network().fit(X, y).predict(X.assign(**change))


def test_rows_of_weight_zero_teach_the_encoding_nothing(clinic):
    X, y = clinic
    X.loc[:9, "site"], X.loc[:9, "age"] = "closed", 1e6
    weighted = Regressor(random_state=0).fit(X, y, sample_weight=np.arange(N) > 9)
    dropped = Regressor(random_state=0).fit(X[10:], y[10:])
    assert_array_equal(weighted.predict(X[10:]), dropped.predict(X[10:]))
