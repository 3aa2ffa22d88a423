"""A question that is very long, and text that a store refuses."""

import pytest

from cragline import Agent, Settings, Trace, tool
from cragline.core.documents import Passage
from cragline.testing import ScriptedModel
from examples.support_bot.script import call

ODD = "a\0b\ud800c"


@pytest.mark.parametrize("unit", ["a.", "1 ", " ", "Ab and "])
def test_a_long_question_gives_the_local_checker_no_long_claim(make_agent, unit):
    agent = make_agent()

    trace = agent.trace(agent.ask(f"Which is {unit * 8000:.7880}leave?").run_id)

    asked = [entry.request["texts"] for entry in trace.entries if getattr(entry, "kind", "") == "entail"]
    assert trace.answer.status != "failed"
    assert all(len(claim) <= 600 for _, claim in asked)


@pytest.mark.parametrize("on", ["sqlite", "postgresql"])
def test_a_nul_or_half_a_surrogate_pair_breaks_no_run(request, tmp_path, on):
    found = Passage(id="p", kind="web", doc_id="d", text="It is up.", start=0, end=9)
    found = found.replace(id=ODD, doc_id=ODD, metadata={ODD: ODD})
    status = tool(lambda: [found], name="status", description=ODD, effect="read")
    model = ScriptedModel({"act": [call("status"), "It is up."] * 2, "*": "I don't know."})
    store = request.getfixturevalue("postgres") if on == "postgresql" else tmp_path
    settings = Settings(prompts={"repair": ODD})
    agent = Agent(None, model, tools=[status], instructions=ODD, settings=settings, store=store)

    answers = [agent.ask("Is it up?", thread_id="t") for _ in range(2)]

    agent.trace(answers[0].run_id).save(tmp_path / "trace.jsonl")
    kept = Trace.load(tmp_path / "trace.jsonl")
    assert kept.opening.settings["instructions"] == "a b?c"
    assert '"doc_id": "a b?c"' in kept.dumps()
    assert "failed" not in [answer.status for answer in answers]


@pytest.mark.parametrize("failing", ["tool", "model"])
def test_an_error_that_holds_such_text_leaves_a_trace_that_can_be_saved(tmp_path, caplog, failing):
    caplog.set_level("CRITICAL", logger="cragline")  # pytest's workers cannot report a log that holds such text

    def status():
        raise ValueError(ODD)

    model = ScriptedModel(lambda messages: call("status") if failing == "tool" else RuntimeError(ODD))
    agent = Agent(None, model, tools=[tool(status, effect="read")], store=tmp_path)

    agent.trace(agent.ask("Is it up?").run_id).save(tmp_path / "trace.jsonl")

    assert "a b?c" in (tmp_path / "trace.jsonl").read_text()
