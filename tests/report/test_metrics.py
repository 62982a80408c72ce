import numpy as np
import pytest
from scipy.stats import sem
from sklearn import metrics

from parzen.report.classified import Classified, class_outcomes
from parzen.report.metrics import Score, mean_score, regression_scores, root_score

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=400)


def test_copies_in_a_group_do_not_shrink_the_standard_error():
    assert mean_score("mae", VALUES).standard_error == pytest.approx(sem(VALUES))
    copied = mean_score("mae", np.tile(VALUES, 3), groups=np.tile(np.arange(400), 3))
    assert copied.standard_error == pytest.approx(sem(VALUES))


def test_a_perfect_share_still_has_an_error():
    with_one_miss = mean_score("accuracy", np.arange(50) > 0).standard_error
    assert mean_score("accuracy", np.ones(50, bool)).standard_error == pytest.approx(with_one_miss)


def test_the_roots_standard_error_matches_a_bootstrap():
    roots = np.sqrt(np.mean(np.random.default_rng(1).choice(VALUES, (2000, 400)) ** 2, axis=1))
    assert root_score("rmse", VALUES**2).standard_error == pytest.approx(roots.std(), rel=0.1)


def test_regression():
    said = 0.8 * VALUES + 0.1
    scores = {score.key: score.value for score in regression_scores(VALUES, said)}
    assert scores["r2"] == pytest.approx(metrics.r2_score(VALUES, said))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(VALUES, said))


def test_two_classes_have_an_area_under_the_curve():
    second = 1 / (1 + np.exp(-VALUES))
    truth, proba = (np.random.default_rng(2).random(400) < second) * 1, np.column_stack([1 - second, second])
    classified = Classified(["a", "b"], *class_outcomes(np.log(proba), proba.argmax(1), truth))
    scores = {score.key: score.value for score in classified.scores()}
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, second))


@pytest.mark.parametrize(
    ("score", "text"),
    [
        (Score("accuracy", 0.9412, 0.0151), "94.1% ± 1.5%"),
        (Score("rmse", 51234.5, 812.3), "51,234 ± 812"),
        (Score("rmse", 0.0, 0.0), "0 ± 0"),
        (Score("r2", np.nan), "undefined"),
        (Score("mean_log_density", -19.512, 0.031), "-19.51 ± 0.03"),
        (Score("mean_log_density", -np.inf), "-inf"),
    ],
)
def test_text(score, text):
    assert str(score) == text
