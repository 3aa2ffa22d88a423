import random

import pytest

from cragline import UsageError
from cragline.evals.calibration import Labelled, LabelledOutcome, calibrate
from cragline.evals.calibration.drawing import described, verdict
from cragline.evals.calibration.fitting import Share
from cragline.policies import logistic
from cragline.policies.calibration import log_odds, sigmoid

MODELS = {"reranker": "a", "reader": "b", "checker": "c"}


def simulated(count, truth):
    """Answers whose real chance of being right is `truth(shipped chance)`."""
    dice = random.Random(0)
    chances = [sigmoid(dice.gauss(1, 3)) for _ in range(count)]
    return [
        LabelledOutcome(Labelled(text=f"q{n}", answers=("a",)), p, dice.random() < truth(p))
        for n, p in enumerate(chances)
    ]


def test_overconfidence_is_learned_and_the_target_holds_on_unseen_questions():
    report = calibrate(simulated(1600, lambda p: sigmoid(log_odds(p) * 0.7 - 1)), 0.9, MODELS)

    assert report.calibration.slope == pytest.approx(0.7, abs=0.12)
    assert report.calibration.intercept == pytest.approx(-1, abs=0.25)
    assert report.is_met
    assert report.held_out.precision.value == pytest.approx(0.91, abs=0.04)
    assert report.held_out.coverage.whole == 800


def test_a_target_out_of_reach_is_said_to_be():
    report = calibrate(simulated(200, lambda p: 0.6), 0.95, MODELS)

    assert not report.is_met
    assert "cannot be met" in verdict(report)


def test_a_few_right_answers_do_not_prove_a_high_precision():
    assert not calibrate(simulated(20, lambda p: 1), 0.99, MODELS).is_met


def test_the_order_of_the_file_changes_nothing():
    found = simulated(100, lambda p: p)

    assert calibrate(found, 0.8, MODELS) == calibrate(found[::-1], 0.8, MODELS)


def test_the_curve_marks_the_threshold_and_the_target():
    lines = list(described(calibrate(simulated(200, lambda p: p), 0.9, MODELS)))
    plot = [line.partition("|") for line in lines if "|" in line]

    assert sum(marks.count("o") for _, _, marks in plot) == 1
    assert [axis.strip() for axis, _, marks in plot if "." in marks] == ["0.90"]


def test_too_few_questions_and_an_empty_store_are_the_callers_mistakes():
    with pytest.raises(UsageError, match="needs 20"):
        calibrate(simulated(5, lambda p: p) * 10, 0.9, MODELS)
    with pytest.raises(UsageError, match="--store"):
        calibrate([one._replace(chance=None) for one in simulated(30, lambda p: 0)], 0.9, MODELS)


def test_wilsons_interval():
    assert Share(81, 263).bounds() == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert Share(20, 20).bounds() == pytest.approx((0.8389, 1), abs=1e-4)


def test_separable_rows_give_finite_weights():
    slope, intercept = logistic.fit([(-12, 1), (12, 1)], [False, True], prior=(0, 0), stiffness=(1, 1))

    assert 0 < slope < 1
    assert intercept == pytest.approx(0)


@pytest.mark.parametrize(
    ("question", "reference", "answer", "expected"),
    [
        ("What is the limit?", "£1500", "The limit is £1,500 [1].", True),
        ("How many?", "1", "There are 16 [1].", False),
        ("Is it free?", "no", "There is no fee [1].", False),
        ("Is it free?", "no", "No. It costs £5 [1].", True),
        ("Leeds or York?", "York", "Leeds. It is larger than York [1].", False),
        ("在哪里？", "爱丁堡", "议会在爱丁堡建立[1]。", True),
        (
            "Why?",
            "They are banned as they caused our big malware outbreak",
            "They caused our big malware outbreak.",
            True,
        ),
    ],
)
def test_what_counts_as_right(question, reference, answer, expected):
    assert Labelled(text=question, answers=(reference,)).accepts(answer) is expected
