import json
import shutil

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from cragline import Agent, Knowledge, UsageError
from cragline.cli import application
from cragline.storage.tables.catalogue import catalogue

#: Model-written.
LABELS = {
    "How many weeks of parental leave do I get?": ["16 weeks"],
    "How often are laptops replaced?": ["three years"],
    "How long must a password be?": [14],
    "When do unused holidays expire?": ["31 March"],
    "Who approves a refund above £500?": ["team lead"],
    "How long do refunds take to arrive?": ["5 to 7"],
    "In which class are flights booked?": ["economy"],
    "When are approved claims paid?": ["next salary"],
    "What is the hotel limit in London?": ["190"],
    "What is the meal limit in Edinburgh?": ["45"],
    "What does ERR_4417 mean?": ["gateway is full"],
    "Where is the VPN required?": ["outside the office"],
    **{
        f"Who wrote {book}?": []
        for book in ("Emma", "Dracula", "Ulysses", "Beloved", "Kim", "Dune", "Ivanhoe", "Heidi")
    },
}
LAPTOPS = "How often are laptops replaced?"


def calibrate(*arguments):
    result = CliRunner().invoke(application(), ["calibrate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def store(handbook_store, tmp_path):
    return shutil.copytree(handbook_store, tmp_path / "store")


@pytest.fixture
def questions(tmp_path):
    return write(tmp_path / "questions.jsonl", [{"text": text, "answers": right} for text, right in LABELS.items()])


def test_a_stored_calibration_is_used_by_agents_until_it_is_reset(store, questions, make_agent):
    report = json.loads(calibrate(questions, "--precision", 0.7, "--store", store, "--json"))

    assert (report["met"], report["stored"], report["calibration"]["format"]) == (True, True, 1)
    assert report["held_out"]["coverage"]["n"] == 10
    agent = make_agent(knowledge=Knowledge(store))
    assert agent.settings.grading.confident == report["calibration"]["threshold"]
    calibrated = agent.ask(LAPTOPS).confidence

    calibrate("--reset", "--store", store)

    agent = make_agent(knowledge=Knowledge(store))
    assert agent.settings.grading.calibration is None
    assert agent.ask(LAPTOPS).confidence != calibrated


def test_a_target_that_cannot_be_met_is_reported_and_not_stored(store, questions):
    printed = calibrate(questions, "--precision", 0.99, "--store", store)

    assert all(words in printed for words in ("1.0 coverage", "95% intervals", "cannot be met", "Nothing was stored"))
    assert Agent(Knowledge(store)).settings.grading.calibration is None


@pytest.mark.parametrize(
    ("row", "flags", "cause"),
    [
        ({"answers": []}, [], 'Line 1 .* "text"'),
        ({"text": "Why?"}, [], 'Line 1 .* no usable "answers"'),
        ({"text": "Why?", "metadata": {"answers": [], "answerable": True}}, [], 'no usable "answers"'),
        ({"text": "Why?", "answers": []}, [], "needs 20 different questions"),
        ({"text": "Why?", "answers": []}, ["--precision", 95], "between 0 and 1"),
        ({"text": "Why?", "answers": []}, ["--reset"], "--reset alone"),
    ],
)
def test_a_mistake_is_named_before_the_store_is_opened(tmp_path, row, flags, cause):
    with pytest.raises(UsageError, match=cause):
        calibrate(write(tmp_path / "questions.jsonl", [row]), "--store", tmp_path / "none", *flags)


def test_a_calibration_from_a_newer_release_is_refused_with_the_way_out(knowledge):
    with knowledge.database.write() as connection:
        connection.execute(update(catalogue).values(settings={"calibration": '{"format": 2}'}))

    with pytest.raises(UsageError, match="calibrate --reset"):
        Agent(knowledge)
