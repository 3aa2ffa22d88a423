"""What any release recorded replays to an answer, and the report says what has changed."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from benchmarks.replay import KINDS
from cragline import Settings, Trace, replay
from cragline.cli import application
from cragline.runtime.entries import FORMAT, is_of_this_release, release
from cragline.runtime.hashing import request_hash
from cragline.testing import ScriptedModel
from examples.support_bot.script import call
from tests.corpus.record import HERE

TRACES = sorted(HERE.glob("*/traces/*.jsonl"))
FIRST = HERE / "0.1.0" / "traces"
#: The runs whose answer has changed since, with the status and the words that it has now. Effects never change.
CHANGED = {
    # A customer is no longer shown a tool's name and arguments.
    "0.1.0/approvals": ("answered", "A refund of $40 was issued for order A17 [1]."),
    "0.1.0/paused": ("needs_approval", "I need approval before I carry out your request."),
    # It was refused with no writer asked. Today one is, and the trace holds no reply.
    "0.1.0/parallel": ("failed", "the chat model is not available"),
}


def name_of(path):
    return f"{path.parents[1].name}/{path.stem}"


def first(kind):
    return Trace.load(FIRST / f"{kind}.jsonl")


def without(trace, *kinds):
    """As if the release that recorded it had made no such calls."""
    gone = {made.place for made in trace.calls if {made.kind, made.request.get("purpose")} & set(kinds)}
    entries = tuple(one for one in trace.entries if getattr(one, "place", None) not in gone)
    return Trace(trace.opening, entries, trace.answer)


def cragline(*arguments):
    done = CliRunner().invoke(application(), ["replay", *map(str, arguments)])
    return done.exit_code, done.stdout


def test_each_corpus_has_every_kind_of_run():
    assert {folder.name: {path.stem for path in folder.glob("traces/*")} for folder in HERE.glob("[0-9]*")} == {
        path.parents[1].name: set(KINDS) for path in TRACES
    }


@pytest.mark.parametrize("path", TRACES, ids=name_of)
def test_a_trace_replays_to_its_answer_and_once_accepted_replays_exactly(path, tmp_path):
    was, result = Trace.load(path), replay(path)

    if name_of(path) in CHANGED:
        status, words = CHANGED[name_of(path)]
        assert (result.answer.status, result.answer.effects) == (status, was.answer.effects)
        assert (result.outcome, words in result.answer.text) == ("changed", True), result.difference
    else:
        assert result.same, result.difference
    if not is_of_this_release(was.opening):
        assert (result.release, result.answer is None) == (was.opening.version, False)

    result.trace.save(tmp_path / "accepted.jsonl")
    again = replay(tmp_path / "accepted.jsonl")
    assert (again.difference, again.release) == (None, None)


@pytest.mark.parametrize("path", [path for path in TRACES if is_of_this_release(Trace.load(path).opening)], ids=name_of)
def test_this_releases_trace_replays_exactly(path):
    assert replay(path).difference is None


@pytest.mark.parametrize("path", TRACES, ids=name_of)
def test_a_new_field_changes_no_stored_hash(path):
    def grown(request):
        nested = {name: [{**one, "new": 1} for one in request[name]] for name in {"messages", "tools"} & {*request}}
        return {**request, **nested, "new": 1}

    for made in Trace.load(path).calls:
        assert request_hash(made.kind, made.request) == made.request_hash
        if made.kind in ("chat", "search", "tool"):
            assert request_hash(made.kind, grown(made.request)) == made.request_hash


@pytest.mark.parametrize("path", TRACES[: len(KINDS)], ids=name_of)
def test_every_field_of_todays_requests_counts_in_their_hashes(path):
    for made in replay(path).trace.calls:
        for name in made.request.keys() - {"room", "spare_bytes"}:  # these follow from the model's window
            assert request_hash(made.kind, {**made.request, name: "other"}) != made.request_hash, (made.kind, name)


def test_the_report_names_the_release_and_what_was_asked_otherwise():
    trace = first("written")
    older = tuple(one.replace(request_hash="0") if one.type == "call" else one for one in trace.entries)
    settings = {**trace.opening.settings, "history_turns": 7}

    result = replay(Trace(trace.opening.replace(settings=settings), older, trace.answer))

    assert (result.outcome, result.same, result.answer.text) == ("same_answer", True, trace.answer.text)
    assert result.difference.startswith("Recorded by another release, cragline 0.1.0")
    assert "given the recorded result: faq call, search call, chat call (generate)" in result.difference
    assert "Not as recorded: " in result.difference


def test_local_models_run_where_the_trace_has_no_scores():
    result = replay(without(first("quoted"), "rerank", "read", "faq"))

    assert (result.same, result.answer.text) == (True, first("quoted").answer.text)


@pytest.mark.parametrize(("kind", "missing"), [("written", "search"), ("paused", "act"), ("approvals", "tool")])
def test_a_call_that_the_trace_cannot_answer_is_unavailable(kind, missing):
    result = replay(without(first(kind), missing))

    assert (result.outcome, result.same, result.answer.reason != "internal_error") == ("changed", False, True)
    assert missing in next(line for line in result.difference.splitlines() if "unavailable:" in line)


def test_a_tools_result_never_stands_for_other_arguments():
    trace = first("approvals")
    other = ScriptedModel({"act": call("refund", order_id="A99", amount=40), "*": "{}"})

    answer = replay(trace, model=other, changes={"instructions": "Be generous."}, live=True).answer

    assert (answer.effects, "was issued" in answer.text) == ((), False)


def test_settings_that_are_gone_or_new_do_not_raise():
    trace = first("written")
    chosen = {**trace.opening.chosen, "gone": 1, "search": {"also_gone": 2, "depth": 60}, "history_turns": -1}
    opening = trace.opening.replace(chosen=chosen, settings={"budget": trace.opening.settings["budget"]})

    result = replay(Trace(opening, trace.entries, trace.answer))

    assert (result.same, result.trace.opening.chosen["search"]) == (True, {"depth": 60})
    assert {"gone", "search.also_gone", "history_turns"} == set(
        result.difference.split("no longer possible: ")[1].splitlines()[0].rstrip(".").split(", ")
    )


def test_an_upgrade_does_not_excuse_the_applications_own_change():
    trace = first("written")
    as_it_was = Settings.model_validate(trace.opening.chosen)

    changed = replay(trace, settings=as_it_was.replace(instructions="Answer in rhyme."))

    assert replay(trace, settings=as_it_was).same
    assert (changed.outcome, changed.same) == ("same_answer", False)


def test_redaction_drops_a_models_reasoning():
    trace = first("written")
    thought = {"state": {"thinking": "Jane Doe"}}
    entries = [
        one.replace(result=one.result | thought) if getattr(one, "kind", "") == "chat" else one for one in trace.entries
    ]
    thoughtful = Trace(trace.opening, tuple(entries), trace.answer)

    assert ("Jane" in thoughtful.dumps(), "Jane" in thoughtful.redacted(str).dumps()) == (True, False)


def test_one_command_accepts_the_changes(tmp_path):
    same, changed = shutil.copy(FIRST / "written.jsonl", tmp_path), tmp_path / "changed.jsonl"
    trace = first("quoted")
    Trace(trace.opening, trace.entries, trace.answer.replace(text="29 days.")).save(changed)

    assert cragline(same)[0] == 0
    code, said = cragline(tmp_path)
    assert (code, "- text: 29 days." in said, "(from cragline 0.1.0)" in said) == (1, True, True)
    code, said = cragline(tmp_path, "--update")
    assert (code, "recorded again" in said) == (0, True)

    assert cragline(changed) == (0, f"{changed}: same\n")
    opening = Trace.load(changed).opening
    assert (opening.format, opening.version, opening.first_version) == (FORMAT, release(), "0.1.0")


def test_a_stopped_replay_is_not_written_over_its_trace(tmp_path):
    replay(first("written")).trace.save(path := tmp_path / "run.jsonl")
    before = path.read_bytes()

    code, said = cragline(path, "--update", "--json", "--set", "prompts.generate=Answer in rhyme.")

    assert (code, json.loads(said)["updated"], path.read_bytes()) == (1, False, before)


def test_a_live_replay_passes_on_the_same_answer_when_only_answers_count(tmp_path, handbook_store):
    replay(first("refused")).trace.save(path := tmp_path / "run.jsonl")
    live = path, "--live", "--store", shutil.copytree(handbook_store, tmp_path / "store"), "--set", "k=7"

    code, said = cragline(*live, "--answers-only")

    assert (code, "same answer (live calls" in said) == (0, True)
    assert cragline(*live)[0] == 1
    assert cragline(*live, "--answers-only", "--set", "wording.low_confidence=No.")[0] == 1
