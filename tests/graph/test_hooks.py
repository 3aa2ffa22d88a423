import re

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from cragline import Agent, Budget, Document, Knowledge, Principal, UsageError, replay
from cragline.extending import Blocked, Hooks
from cragline.testing import ScriptedModel
from tests.bank import ADA, Bank, decide, outcomes, refunder

LAPTOPS = "How often are laptops replaced?"
LEAVE = "How many weeks of parental leave do I get?"
SIXTEEN = "Every new parent gets 16 weeks of parental leave at full pay [1]."


def no_addresses(text, principal):
    return re.sub(r"\S+@\S+\w", "[email]", text)


def blocking(word, message=""):
    async def hook(text, principal):
        if word in text:
            raise Blocked(message)
        return text

    return hook


def listening(heard, reply):
    def model(*request):
        heard.append(str(request))
        return reply

    return ScriptedModel(model)


def test_a_redacted_question_and_history_are_never_stored(make_agent, tmp_path):
    agent = make_agent(hooks=Hooks(question=no_addresses))
    history = [{"role": "user", "content": "I am sam@example.com."}]

    answer = agent.ask(f"{LEAVE} Reply to sam@example.com", history=history, request_id="redacted")
    agent.trace(answer.run_id).save(tmp_path / "run.jsonl")

    assert agent.trace(answer.run_id).opening.question == f"{LEAVE} Reply to [email]"
    assert "sam@" not in (tmp_path / "run.jsonl").read_text()
    assert agent.ask(f"{LEAVE} Reply to sam@example.com", request_id="redacted").run_id == answer.run_id


def test_a_blocked_question_costs_nothing_and_does_not_block_the_turns_after_it(make_agent):
    agent = make_agent(hooks=Hooks(question=blocking("salary", "Ask HR about pay.")))

    blocked = agent.ask("What is Kim's salary?")
    later = agent.ask(LAPTOPS, history=[{"role": "user", "content": "What is Kim's salary?"}])

    assert (blocked.status, blocked.reason, blocked.text) == ("abstained", "blocked", "Ask HR about pay.")
    assert (agent.trace(blocked.run_id).opening.question, agent.trace(blocked.run_id).calls) == ("[withheld]", [])
    assert later.status == "answered"
    assert agent.trace(later.run_id).opening.history[0].content == "[withheld]"


def test_a_provider_gets_only_what_the_hook_returns_and_the_hook_knows_who_asks(make_agent):
    heard = []
    hooks = Hooks(provider=lambda text, principal: text.replace("parent", principal.id))

    answer = make_agent(listening(heard, SIXTEEN), hooks=hooks).ask(LEAVE, principal=Principal(id="u17"))

    assert answer.text == SIXTEEN
    assert "Every new u17 gets" in heard[0]
    assert "parent" not in "".join(heard)


def test_the_budget_reserves_for_the_text_as_the_hook_left_it(make_agent):
    heard = []
    hooks = Hooks(provider=lambda text, principal: text + " padding" * 2000)

    answer = make_agent(listening(heard, SIXTEEN), hooks=hooks, budget=Budget(max_tokens=4000)).ask(LEAVE)

    assert (heard, answer.usage.model_calls, answer.text) == ([], 0, SIXTEEN)


def test_the_provider_hook_also_stands_before_a_hosted_embedder(tmp_path):
    heard = []

    class Hosted(DeterministicFakeEmbedding):
        def embed_query(self, text):
            heard.append(text)
            return super().embed_query(text)

    with Knowledge(tmp_path, embedder=Hosted(size=8)) as knowledge:
        knowledge.upsert(Document(id="it", text="Laptops are replaced every three years."))
        Agent(knowledge, hooks=Hooks(provider=no_addresses)).ask("When is the laptop of sam@example.com replaced?")
        blocked = Agent(knowledge, hooks=Hooks(provider=blocking("Kim"))).ask("When is Kim's laptop replaced?")

    assert "When is the laptop of [email] replaced?" in heard
    assert not [text for text in heard if "sam@" in text or "Kim" in text]
    assert blocked.reason == "blocked"


@pytest.mark.parametrize("model", [None, SIXTEEN])
def test_a_redacted_sentence_is_in_no_event_claim_or_quote(make_agent, model):
    hooks = Hooks(sentence=lambda text, principal: text.replace("16", "some"))

    events = list(make_agent(model and ScriptedModel(model), hooks=hooks).stream(LEAVE))

    answer = events[-1].answer
    assert answer.text == "".join(event.text for event in events if event.type == "sentence")
    assert answer.text == SIXTEEN.replace("16", "some")
    assert [(cited.doc_id, cited.quote) for cited in answer.citations] == [("handbook/leave.md", "")]
    assert not [event for event in events if "16 weeks" in event.model_dump_json()]


def test_a_blocked_sentence_ends_the_answer_and_what_was_shown_stands(make_agent, handbook):
    second = handbook.search(LEAVE, k=1)[0].text.split(". ")[1]
    model = ScriptedModel(f"{SIXTEEN} {second} [1]. {SIXTEEN}")

    answer = make_agent(model, hooks=Hooks(sentence=blocking(second))).ask(LEAVE)

    assert (answer.status, answer.reason) == ("abstained", "blocked")
    assert answer.text == f"{SIXTEEN}\n\nI can't help with that."


@pytest.mark.parametrize("point", ["question", "provider", "sentence"])
@pytest.mark.parametrize("hook", [lambda text, principal: None, lambda text, principal: int(text)])
def test_a_hook_that_fails_lets_nothing_through(make_agent, point, hook):
    heard = []

    answer = make_agent(listening(heard, SIXTEEN), hooks=Hooks(**{point: hook})).ask(LEAVE)

    assert (answer.status, answer.reason, answer.citations) == ("failed", "hook_failed", ())
    assert len(heard) == (point == "sentence")


def test_a_quoted_answer_of_several_sentences_replays_with_a_sentence_hook(make_agent, knowledge):
    steps = "1. Install the client from the portal.\n2. Sign in with your badge number.\n3. Choose a gateway."
    knowledge.upsert(Document(id="vpn", text=f"# VPN\n\nTo set up the VPN:\n\n{steps}"))
    agent = make_agent(knowledge=knowledge, hooks=Hooks(sentence=no_addresses))

    answer = agent.ask("How do I set up the VPN?")

    assert "3. Choose a gateway" in answer.text
    assert replay(agent.trace(answer.run_id)).difference is None


def test_a_sentence_that_the_hook_empties_is_blocked(make_agent):
    answer = make_agent(hooks=Hooks(sentence=lambda text, principal: "")).ask("Hello")

    assert (answer.reason, answer.text) == ("blocked", "I can't help with that.")


@pytest.mark.parametrize("replies", [["Hello", None], [None, "Hello"]])
def test_a_question_hook_that_fails_once_does_not_make_a_retry_another_question(make_agent, replies):
    left = iter(replies)
    agent = make_agent(hooks=Hooks(question=lambda text, principal: next(left)))

    first, again = (agent.ask("Hello", request_id=str(replies)) for _ in replies)

    assert again == first


def test_a_worker_without_a_runs_hook_sends_nothing_for_it(make_agent, knowledge):
    bank, model = Bank(), refunder()
    hooked = make_agent(refunder(), knowledge, tools=[bank.refund()], hooks=Hooks(provider=no_addresses))
    paused = hooked.ask("Refund order A17 of sam@example.com", principal=ADA)

    with pytest.raises(UsageError, match="began with a provider hook"):
        decide(make_agent(model, knowledge, tools=[bank.refund()]), paused, ADA)

    assert model.calls == []
    assert outcomes(decide(hooked, paused, ADA)) == ["succeeded"]
