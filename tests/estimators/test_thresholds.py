import numpy as np
import pytest
from numpy.testing import assert_array_equal

from parzen import PNNClassifier, SRDEClassifier, load, save
from parzen.errors import InputError

X = np.random.default_rng(0).normal(size=(90, 2))
Y = np.where(X[:, 0] + np.random.default_rng(1).normal(size=90) > 0.5, "bad", "good")


@pytest.mark.parametrize("model", [PNNClassifier(0.5), SRDEClassifier(10)])
def test_a_threshold_moves_the_decisions_only_and_is_saved(model, tmp_path):
    probabilities = model.fit(X, Y).predict_proba(X)
    save(model.set_params(thresholds={"bad": 0.2}), tmp_path / "m")
    for each in model, load(tmp_path / "m"):
        assert_array_equal(each.predict_proba(X), probabilities)
        assert_array_equal(each.predict(X) == "bad", probabilities[:, 0] >= 0.2)
        assert_array_equal(each.decision_function(X) > 0, probabilities[:, 0] < 0.2)


def test_classes_that_are_certain_or_impossible_are_decided():
    model = PNNClassifier(0.5, thresholds={"good": 0.999}).fit(X, Y)
    assert model.decide(np.array([[-np.inf, 0], [0, -np.inf]])).tolist() == ["good", "bad"]


@pytest.mark.parametrize(
    ("thresholds", "cause"),
    [(0.2, "must map classes"), ({"poor": 0.2}, "names 'poor'"), ({"bad": 1}, "between"), ({"bad": "0.2"}, "between")],
)
def test_wrong_thresholds_are_refused_before_the_fit(thresholds, cause):
    with pytest.raises(InputError, match=cause):
        PNNClassifier(thresholds=thresholds).fit(X, Y)
