import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from skbootstop.resampling import (
    BlockBootstrap,
    Bootstrap,
    GroupBootstrap,
    StratifiedBootstrap,
)

X = np.zeros((64, 1))
LABELS = np.repeat(["a", "b", "c"], [50, 13, 1])
GROUPS = np.arange(64) % 8
PLANS = [Bootstrap, StratifiedBootstrap, GroupBootstrap, BlockBootstrap]


@pytest.mark.parametrize("kind", PLANS)
def test_a_plan_is_a_seeded_splitter(kind, regression):
    plan = kind(4, random_state=0)
    splits = list(plan.split(X, LABELS, GROUPS))
    assert len(splits) == plan.get_n_splits() == 4
    for (train, test), again in zip(splits, plan.split(X, LABELS, GROUPS), strict=True):
        assert_array_equal(train, again[0])
        assert len(train) == 64 and len(test) and not np.isin(test, train).any()
    X_real, y = regression[0], regression[1] > 0
    assert len(cross_val_score(Ridge(), X_real, y, groups=GROUPS[:60], cv=plan)) == 4


def test_the_share_left_out_is_beta():
    sizes = [len(test) for _, test in Bootstrap(2000, random_state=0).split(X)]
    assert_allclose(np.mean(sizes) / 64, (1 - 1 / 64) ** 64, atol=0.004)


def test_strata_keep_their_sizes():
    for train, _ in StratifiedBootstrap(random_state=0).split(X, LABELS):
        assert_array_equal(np.sort(LABELS[train]), LABELS)
    with pytest.raises(ValueError, match="class labels"):
        next(StratifiedBootstrap().split(X, np.linspace(0, 1, 64)))


def test_groups_stay_whole():
    for train, test in GroupBootstrap(random_state=0).split(X, groups=GROUPS):
        assert not np.ptp(np.bincount(train, minlength=64).reshape(8, 8), axis=0).any()
        assert_array_equal(test, np.flatnonzero(~np.isin(GROUPS, GROUPS[train])))


@pytest.mark.parametrize("gap", [0, 1, 3])
def test_test_rows_are_exactly_those_beyond_the_gap(gap):
    for train, test in BlockBootstrap(gap=gap, random_state=0).split(X):
        distance = np.abs(np.arange(64)[:, None] - train).min(axis=1)
        assert_array_equal(test, np.flatnonzero(distance > gap))
        assert (np.diff(train.reshape(8, 8)) % 64 == 1).all()


@pytest.mark.parametrize("groups", [None, np.repeat([0, 1, 2], [40, 20, 4])])
def test_every_row_is_drawn_equally_and_can_be_left_out(groups):
    trains, tests = zip(
        *BlockBootstrap(1500, random_state=0).split(X, groups=groups), strict=True
    )
    assert_allclose(np.bincount(np.concatenate(trains)) / 1500, 1, atol=0.12)
    assert len(np.unique(np.concatenate(tests))) == 64


def test_blocks_stay_within_interleaved_groups():
    plan = BlockBootstrap(block_length=4, random_state=0)
    for train, _ in plan.split(X, groups=np.arange(64) % 2):
        assert (np.diff(train.reshape(-1, 4)) % 64 == 2).all()


@pytest.mark.parametrize("params", [{"block_length": 64}, {"gap": -1}, {"n_splits": 0}])
def test_invalid_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        list(BlockBootstrap(**params).split(X))
