import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from parzen.validation.folds import deal


@given(seed=st.integers(0, 1000), count=st.integers(2, 5))
def test_an_id_stays_in_one_fold_and_each_class_is_spread_evenly(seed, count):
    rng = np.random.default_rng(seed)
    label_of = rng.choice(3, 40, p=[0.7, 0.2, 0.1])
    ids = np.r_[np.arange(40), rng.integers(0, 40, 60)]
    folds = deal(ids, count, rng, label_of[ids])
    assert (folds == folds[ids]).all()
    for label in np.unique(label_of):
        assert np.ptp(np.bincount(folds[:40][label_of == label], minlength=count)) <= 1
