import numpy as np
import pytest

from parzen.report.classified import Classified, class_outcomes
from parzen.report.decision_sections import ranking_sections
from parzen.report.verdict import class_verdict, regression_verdict


def classified(chances, costs=None):
    """The first 20 of 100 rows are bad, and are called so where that is the likelier."""
    logs = np.log(np.column_stack([chances, 1 - chances]))
    outcomes = class_outcomes(logs, logs.argmax(axis=1), np.repeat([0, 1], [20, 80]))
    return Classified(["bad debt", "good"], *outcomes, costs=None if costs is None else np.array(costs))


FIVE_MISSED = np.repeat([0.9, 0.3, 0.1], [15, 5, 80])


def test_with_costs_the_verdict_leads_with_the_cost():
    verdict = class_verdict(classified(FIVE_MISSED, [[0, 5], [1, 0]]), has_rule=True)
    assert verdict.findings[0] == "Its mean cost is 0.250 a row; the cheapest single guess, 'bad debt', costs 0.800."
    assert verdict.warnings == []
    assert class_verdict(classified(FIVE_MISSED), has_rule=False).findings[0].startswith("It is right on 95.0%")


def test_accurate_decisions_that_save_nothing_get_a_warning():
    (warning,) = class_verdict(classified(FIVE_MISSED, [[0, 50], [1, 0]]), has_rule=True).warnings
    assert "not clearly cheaper than always guessing 'bad debt'" in warning


def test_the_rmse_is_called_what_it_is():
    truth = np.arange(100.0)
    verdict = regression_verdict(truth, truth + np.r_[20, np.zeros(99)])
    assert verdict.findings[0].startswith("Its root-mean-square error is 2.00;")


@pytest.mark.parametrize(
    ("chance", "printed"),
    [(0.123456, "0.123"), (0.99987654, "0.999876"), (1 - 1e-15, "0.999999046"), (4.567e-7, "4.56e-07")],
)
def test_a_printed_threshold_can_be_typed_and_still_flags_its_rows(chance, printed):
    (section,) = ranking_sections(classified(np.repeat([chance, 1e-9], [20, 80])))
    assert section.table[1:] == [[printed, "20.0%", "100.0%", "100.0%", "0.0%"]]
    assert f"--threshold 'bad debt={printed}'" in section.text
